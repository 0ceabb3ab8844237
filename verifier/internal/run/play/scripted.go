package play

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// CallAs makes one call on the identity's session, with all the pacing that
// matching needs. It returns nil if the step cannot go on.
func (t *Turn) CallAs(ctx context.Context, step *suite.Step, probe history.Probe) *Exchange {
	if !t.Permitted(ctx, step.Call) {
		return nil
	}
	k, err := t.KeyOf(ctx, step.As)
	var x *Exchange
	if err == nil {
		x, err = t.Prepare(step, k)
	}
	if err != nil {
		t.Doubt(err)
		return nil
	}
	x.Call.Probe = probe
	l, x := t.deliver(ctx, x, true)
	if t.Status != history.StatusPassed {
		return nil
	}
	switch {
	case outcome.ShowsNothing(x.Call) && !outcome.Excused(x.Call):
		t.Stop(history.StatusInconclusive)
	case x.Call.Outcome == step.Outcome || x.Call.Expected == "":
		t.RequireListed(ctx, l, x)
	default:
		t.Stop(history.StatusFailed)
	}
	if t.Status != history.StatusPassed {
		return nil
	}
	if x.Call.Outcome == history.OutcomeOK && probe == "" && !l.OnlyReads(step) {
		t.remember(x)
	}
	return x
}

// remember keeps the latest writing call of each tool, for a revoke step to probe.
func (sc *Scenario) remember(x *Exchange) {
	sc.Wrote = slices.DeleteFunc(sc.Wrote, func(w *suite.Step) bool { return w.As == x.Key.Identity && w.Call == x.Step.Call })
	sc.Wrote = append(sc.Wrote, &suite.Step{As: x.Key.Identity, Call: x.Step.Call, Args: suite.Fixed(x.Args), Outcome: history.OutcomeOK})
}

// deliver sends a call on the session that its step asks for, and records it.
func (t *Turn) deliver(ctx context.Context, x *Exchange, mayRenew bool) (*Link, *Exchange) {
	x.FirstRow = t.Pacer.Position()
	l, failure := t.linkFor(ctx, x)
	if l != nil && l != t.Links[x.Key.Identity] {
		defer t.HangUp(ctx, l)
	}
	switch {
	case t.Status != history.StatusPassed:
		return nil, x
	case failure != nil:
		t.StandIn(x, failure)
	case x.Step.Outage:
		t.CallDuringOutage(ctx, map[*Exchange]*Link{x: l})
		return l, x
	default:
		t.MakeWay(ctx, x)
		x.Repeatable = l.OnlyReads(x.Step)
		if t.Send(ctx, l, x); !mayRenew || l != t.Links[x.Key.Identity] {
			break
		}
		if again := t.Renew(ctx, l, x); again != nil {
			delete(t.Links, x.Key.Identity)
			return t.deliver(ctx, again, false)
		}
	}
	t.Finish(ctx, x, true)
	return l, x
}

// Revisions that a step may need a session of.
const (
	// WithBatches is the only one that has them.
	WithBatches = "2025-03-26"
	// WithSessions is the last that has them.
	WithSessions = "2025-11-25"
)

func (t *Turn) linkFor(ctx context.Context, x *Exchange) (*Link, *FailedOpen) {
	if !x.Step.Batch && x.Step.Session == "" {
		return t.LinkOf(ctx, x.Key)
	}
	k, err := t.KeyOf(ctx, cmp.Or(x.Step.Session, x.Key.Identity))
	if err != nil {
		t.Doubt(err)
		return nil, nil
	}
	l, failure := t.Dial(ctx, k, Opening{For: ForLoad, Revision: map[bool]string{true: WithBatches, false: WithSessions}[x.Step.Batch]})
	if failure == nil && x.Step.Batch && l.Server().Protocol != WithBatches {
		t.Doubt(message.Errorf("only revision %s has batches, and the session is of %s", WithBatches, l.Server().Protocol))
	}
	return l, failure
}

// CallDuringOutage makes and records calls while the audit store is unwritable.
// Each may fail without a row; one that succeeds has until the outage has settled.
func (t *Turn) CallDuringOutage(ctx context.Context, calls map[*Exchange]*Link) {
	end, err := t.DuringOutage(ctx, func() {
		var group sync.WaitGroup
		for x, l := range calls {
			group.Go(func() { t.Send(ctx, l, x) })
		}
		group.Wait()
	})
	for x := range calls {
		if x.Reply == nil {
			continue
		}
		x.Call.Outage = &history.StoreOutage{End: end, Failed: err != nil}
		t.Add(history.Event{Call: x.Call})
	}
	if t.Pacer.AfterOutage(ctx, end); err != nil {
		t.Doubt(err)
	}
}

// RequireListed keeps a misspelled tool from passing for the error that was expected.
func (t *Turn) RequireListed(ctx context.Context, l *Link, x *Exchange) {
	listed := func() bool { return slices.Contains(ToolNames(l.Offered), x.Step.Call) }
	if l == nil || x.Step.Call == "" || x.Step.Unlisted || x.Call.Outcome != history.OutcomeError || listed() || l.Offered == nil && x.Call.Foreign && t.Ending(x.Call) != outcome.Unanswered {
		return
	}
	if t.Relist(ctx, l); l.Offered == nil {
		t.Doubt(message.Errorf("the tools cannot be listed, so the error of %s may only mean that there is no such tool; if that is in order, add unlisted: true", x.Step.Call))
	} else if !listed() {
		line := message.New("The server offers no tool %q.", x.Step.Call)
		if nearest := spelling.Closest(x.Step.Call, ToolNames(l.Offered)); nearest != "" {
			line = message.New("The server offers no tool %q; did you mean %q?", x.Step.Call, nearest)
		}
		t.Fail(history.Expectation, x.Call.ID, line, message.New("Its error therefore shows nothing. If calling an unknown tool is the test, add unlisted: true."))
	}
}

// ToolNames returns the names of the tools.
func ToolNames(tools []history.Tool) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return names
}
