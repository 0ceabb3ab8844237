package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/model"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// conversationTimeout is the default limit of one trial.
const conversationTimeout = 3 * time.Minute

// ask puts the step's question to the model, or looks for it in a recording.
func (t actor) ask(ctx context.Context) {
	l := t.OpenListed(ctx)
	if l == nil {
		return
	}
	spec, scope := t.Step.Ask, t.ScopeFor(l.Key, t.NewID())
	question, err := spec.Question.Render(scope)
	if err != nil {
		t.Doubt(err)
		return
	}
	for _, name := range spec.Never {
		if hint := spelling.Nearest(name, play.ToolNames(l.Offered)); hint != "" && !slices.Contains(play.ToolNames(l.Offered), name) {
			t.Doubt(message.Errorf("the server does not offer %q, which never names%s", name, hint))
			return
		}
	}
	if len(t.Recordings) > 0 {
		t.askRecordings(ctx, question, scope)
		return
	}
	var faults []message.Text
	right := 0
	for i := range spec.Trials {
		t.Report(history.Progress{Note: fmt.Sprintf("asking %s, trial %d of %d", t.Suite.Model.Name, i+1, spec.Trials)})
		trial, wrong, err := t.trial(ctx, l, t.Secrets.Mask(question), scope)
		if t.Record.Trials = append(t.Record.Trials, trial); err != nil {
			t.Doubt(err)
			return
		}
		if len(wrong) == 0 {
			right++
		}
		for _, fault := range wrong {
			faults = append(faults, message.New("Trial %d: %s", i+1, fault))
		}
	}
	if right >= spec.Pass {
		t.Record.Asserted++
		return
	}
	summary := message.New("%d of %d conversations were right, and %d must be.", right, spec.Trials, spec.Pass)
	t.Fail(history.Expectation, "", append([]message.Text{summary}, faults[:min(len(faults), 10)]...)...)
}

func (t actor) trial(ctx context.Context, l *play.Link, question string, scope *expr.Scope) (history.Trial, []message.Text, error) {
	spec := t.Step.Ask
	limited, cancel := context.WithTimeout(ctx, cmp.Or(t.Step.Timeout, conversationTimeout))
	defer cancel()
	offered := slices.DeleteFunc(slices.Clone(l.Offered), func(tool history.Tool) bool { return !policy.Forbids(t.Plan.Policy, tool.Name).IsZero() })
	c, err := model.Converse(limited, t.Suite.Model, question, offered, func(_ context.Context, call *model.Call) error {
		t.Report(history.Progress{Note: t.Text("the model calls " + call.Tool + " " + printable.Cap(expr.JSON(call.Args), 100))})
		return t.callForModel(ctx, l, call)
	})
	if err == nil {
		if _, fault := model.Match(spec, c.Calls, scope); !fault.IsZero() {
			c.Faults = append(c.Faults, fault)
		}
		if len(c.Faults) == 0 && strings.TrimSpace(c.Answer) == "" {
			c.Faults = append(c.Faults, message.New("The model's answer is empty."))
		}
		c.Faults = slices.Concat(c.Faults, model.Unwanted(spec, c.Calls), model.Invented(spec, c))
		if err := play.Unmet(t.Step.Expect, scope.With("calls", model.Values(c.Calls)).With("answer", c.Answer)); err != nil {
			c.Faults = append(c.Faults, message.Of(err))
		}
	}
	for i, turn := range c.Turns {
		c.Turns[i].Text = t.Content(turn.Text)
	}
	if c.Faults != nil {
		c.Trial.Faults = message.Strings(t.Messages(c.Faults))
	}
	return c.Trial, c.Faults, err
}

// callForModel makes a model's call like any other, under the policy and the audit rules.
func (t actor) callForModel(ctx context.Context, l *play.Link, call *model.Call) error {
	if why, _ := t.Veto(ctx, call.Tool); !why.IsZero() {
		call.Fault = message.Sentence(why)
		return nil
	}
	x, err := t.Prepare(&suite.Step{ID: t.Step.ID, Call: call.Tool, Outcome: history.OutcomeOK, Timeout: t.Suite.Timeout}, l.Key)
	if err != nil {
		return err
	}
	x.Args, x.Call.Expected = call.Args, ""
	t.MakeWay(ctx, x)
	t.Send(ctx, l, x)
	t.Finish(ctx, x, true)
	if x.Call.Outcome == history.OutcomeUnknown {
		return message.Errorf("the conversation ended at a call that got no answer")
	}
	// The model is somebody else's service, and no more to see a key than a report is.
	call.ID, call.OK, call.Result = x.Call.ID, x.Call.Outcome == history.OutcomeOK, t.Secrets.Mask(cmp.Or(x.Reply.Text, x.Reply.Structured))
	return nil
}
