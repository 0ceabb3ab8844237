package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/check"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/model"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// conversationTimeout is the default limit of one trial.
const conversationTimeout = 3 * time.Minute

func (r *run) hasModel() bool { return r.suite.Model != nil && r.suite.Model.URL != "" }

// ask puts the step's question to the model, or looks for it in a recording.
func (t *turn) ask(ctx context.Context) {
	l := t.openListed(ctx)
	if l == nil {
		return
	}
	spec, scope := t.step.Ask, t.scopeFor(l.key, t.newID())
	question, err := spec.Question.Render(scope)
	if err != nil {
		t.doubt(err)
		return
	}
	for _, name := range spec.Never {
		if hint := spelling.Nearest(name, toolNames(l.tools)); hint != "" && !slices.Contains(toolNames(l.tools), name) {
			t.doubt(fmt.Errorf("the server does not offer %q, which never names%s", name, hint))
			return
		}
	}
	if len(t.Recordings) > 0 {
		t.askRecordings(ctx, question, scope)
		return
	}
	var faults []string
	right := 0
	for i := range spec.Trials {
		trial, err := t.trial(ctx, l, t.secrets.Mask(question), scope)
		if t.record.Trials = append(t.record.Trials, trial); err != nil {
			t.doubt(err)
			return
		}
		if len(trial.Faults) == 0 {
			right++
		}
		for _, fault := range trial.Faults {
			faults = append(faults, fmt.Sprintf("Trial %d: %s", i+1, fault))
		}
	}
	if right >= spec.Pass {
		t.record.Asserted++
		return
	}
	summary := fmt.Sprintf("%d of %d conversations were right, and %d must be.", right, spec.Trials, spec.Pass)
	t.fail(history.Expectation, "", append([]string{summary}, faults[:min(len(faults), 10)]...)...)
}

func (t *turn) trial(ctx context.Context, l *link, question string, scope *expr.Scope) (history.Trial, error) {
	spec := t.step.Ask
	limited, cancel := context.WithTimeout(ctx, cmp.Or(t.step.Timeout, conversationTimeout))
	defer cancel()
	offered := slices.DeleteFunc(slices.Clone(l.tools), func(tool history.Tool) bool { return check.Forbids(t.plan.Policy, tool.Name) != "" })
	c, err := model.Converse(limited, t.suite.Model, question, offered, func(_ context.Context, call *model.Call) error {
		return t.callForModel(ctx, l, call)
	})
	if err == nil {
		if _, fault := model.Match(spec, c.Calls, scope); fault != "" {
			c.Faults = append(c.Faults, fault)
		}
		if len(c.Faults) == 0 && strings.TrimSpace(c.Answer) == "" {
			c.Faults = append(c.Faults, "The model's answer is empty.")
		}
		c.Faults = slices.Concat(c.Faults, model.Unwanted(spec, c.Calls), model.Invented(spec, c))
		if err := unmet(t.step.Expect, scope.With("calls", model.Values(c.Calls)).With("answer", c.Answer)); err != nil {
			c.Faults = append(c.Faults, err.Error())
		}
	}
	for i, turn := range c.Turns {
		c.Turns[i].Text = t.text(turn.Text)
	}
	if c.Faults != nil {
		c.Faults = t.texts(c.Faults)
	}
	return c.Trial, err
}

// callForModel makes a model's call like any other, under the policy and the audit rules.
func (t *turn) callForModel(ctx context.Context, l *link, call *model.Call) error {
	if why, _ := t.veto(ctx, call.Tool); why != "" {
		call.Fault = why + "."
		return nil
	}
	x, err := t.prepare(&suite.Step{ID: t.step.ID, Call: call.Tool, Outcome: history.OutcomeOK, Timeout: t.suite.Timeout}, l.key)
	if err != nil {
		return err
	}
	x.args, x.call.Expected = call.Args, ""
	t.makeWay(ctx, x)
	t.send(ctx, l, x)
	t.finish(ctx, x, true)
	if x.call.Outcome == history.OutcomeUnknown {
		return errors.New("the conversation ended at a call that got no answer")
	}
	// The model is somebody else's service, and no more to see a key than a report is.
	call.ID, call.OK, call.Result = x.call.ID, x.call.Outcome == history.OutcomeOK, t.secrets.Mask(cmp.Or(x.reply.Text, x.reply.Structured))
	return nil
}
