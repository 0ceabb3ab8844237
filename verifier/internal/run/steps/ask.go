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
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/model"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// conversationTimeout is the default limit of one trial.
const conversationTimeout = 3 * time.Minute

// ask puts the step's question to the model, or looks for it in a recording.
func ask(ctx context.Context, kit *play.Kit) {
	l := openListed(ctx, kit)
	if l == nil {
		return
	}
	spec, scope := kit.Step.Ask, kit.Scopes.For(l.Key, kit.Log.NewID())
	question, err := spec.Question.Render(scope)
	if err != nil {
		kit.Log.Doubt(err)
		return
	}
	for _, name := range spec.Never {
		if hint := spelling.Nearest(name, dial.ToolNames(l.Offered)); hint != "" && !slices.Contains(dial.ToolNames(l.Offered), name) {
			kit.Log.Doubt(message.Errorf("the server does not offer %q, which never names%s", name, hint))
			return
		}
	}
	if len(kit.Run.Recordings) > 0 {
		askRecordings(ctx, kit, question, scope)
		return
	}
	var faults []message.Text
	right := 0
	for i := range spec.Trials {
		kit.Report(history.Progress{Note: fmt.Sprintf("asking %s, trial %d of %d", kit.Suite.Model.Name, i+1, spec.Trials)})
		trial, wrong, err := converse(ctx, kit, l, kit.Log.Secrets.Mask(question), scope)
		if kit.Log.Record.Trials = append(kit.Log.Record.Trials, trial); err != nil {
			kit.Log.Doubt(err)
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
		kit.Log.Record.Asserted++
		return
	}
	summary := message.New("%d of %d conversations were right, and %d must be.", right, spec.Trials, spec.Pass)
	kit.Log.Fail(history.Expectation, "", append([]message.Text{summary}, faults[:min(len(faults), 10)]...)...)
}

func converse(ctx context.Context, kit *play.Kit, l *dial.Link, question string, scope *expr.Scope) (history.Trial, []message.Text, error) {
	spec := kit.Step.Ask
	limited, cancel := context.WithTimeout(ctx, cmp.Or(kit.Step.Timeout, conversationTimeout))
	defer cancel()
	offered := slices.DeleteFunc(slices.Clone(l.Offered), func(tool history.Tool) bool { return !policy.Forbids(kit.Run.Plan.Policy, tool.Name).IsZero() })
	c, err := model.Converse(limited, kit.Suite.Model, question, offered, func(_ context.Context, call *model.Call) error {
		kit.Report(history.Progress{Note: kit.Log.Text("the model calls " + call.Tool + " " + printable.Cap(expr.JSON(call.Args), 100))})
		return callForModel(ctx, kit, l, call)
	})
	if err == nil {
		if _, fault := model.Match(spec, c.Calls, scope); !fault.IsZero() {
			c.Faults = append(c.Faults, fault)
		}
		if len(c.Faults) == 0 && strings.TrimSpace(c.Answer) == "" {
			c.Faults = append(c.Faults, message.New("The model's answer is empty."))
		}
		c.Faults = slices.Concat(c.Faults, model.Unwanted(spec, c.Calls), model.Invented(spec, c))
		if err := expr.Unmet(kit.Step.Expect, scope.With("calls", model.Values(c.Calls)).With("answer", c.Answer)); err != nil {
			c.Faults = append(c.Faults, message.Of(err))
		}
	}
	for i, turn := range c.Turns {
		c.Turns[i].Text = kit.Log.Content(turn.Text)
	}
	if c.Faults != nil {
		c.Trial.Faults = message.Strings(kit.Log.Messages(c.Faults))
	}
	return c.Trial, c.Faults, err
}

// callForModel makes a model's call like any other, under the policy and the audit rules.
// A model chooses its own arguments, and they may name real data. So a tool that may write needs the step's permission.
func callForModel(ctx context.Context, kit *play.Kit, l *dial.Link, call *model.Call) error {
	if why, _ := kit.Run.Gate.Veto(ctx, call.Tool); !why.IsZero() {
		call.Fault = message.Sentence(why)
		return nil
	}
	spec, step := kit.Step.Ask, &suite.Step{ID: kit.Step.ID, Call: call.Tool, Args: suite.Fixed(call.Args), Outcome: history.OutcomeOK, Timeout: kit.Suite.Timeout}
	switch {
	case spec.RulesOut(call.Tool):
		call.Result = "This tool is not allowed here." // the trial is wrong in any case
		return nil
	case !l.OnlyReads(step) && !spec.Permits(call.Tool):
		return message.Errorf("the model wanted to call %s, which the server does not mark read-only, so it was not called; name it under may or never", call.Tool)
	}
	x, err := kit.Sender.Prepare(step, l.Key)
	if err != nil {
		return err
	}
	x.Call.Expected = ""
	kit.Sender.MakeWay(ctx, x)
	kit.Sender.Send(ctx, l, x)
	kit.Sender.Finish(ctx, x, true)
	if x.Call.Outcome == history.OutcomeUnknown {
		return message.Errorf("the conversation ended at a call that got no answer")
	}
	// The model is somebody else's service, and no more to see a key than a report is.
	call.ID, call.OK, call.Result = x.Call.ID, x.Call.Outcome == history.OutcomeOK, kit.Log.Secrets.Mask(cmp.Or(x.Reply.Text, x.Reply.Structured))
	return nil
}
