package steps

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/send"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// This file makes the calls that a suite spells out, on the session of their identity.

// callAs makes one call on the identity's session, with all the pacing that
// matching needs. It returns nil if the step cannot go on.
func callAs(ctx context.Context, kit *play.Kit, step *suite.Step, probe history.Probe) *send.Exchange {
	if !permitted(ctx, kit, step.Call) {
		return nil
	}
	k, err := kit.Keys.Of(ctx, step.As)
	var x *send.Exchange
	if err == nil {
		x, err = kit.Sender.Prepare(step, k)
	}
	if err != nil {
		kit.Log.Doubt(err)
		return nil
	}
	x.Call.Probe = probe
	l, x := deliver(ctx, kit, x, true)
	if kit.Log.Stopped() {
		return nil
	}
	switch {
	case outcome.ShowsNothing(x.Call) && !outcome.Excused(x.Call):
		kit.Log.Stop(history.StatusInconclusive)
	case x.Call.Outcome == step.Outcome || x.Call.Expected == "":
		requireListed(ctx, kit, l, x)
	default:
		kit.Log.Stop(history.StatusFailed)
	}
	if kit.Log.Stopped() {
		return nil
	}
	if x.Call.Outcome == history.OutcomeOK && probe == "" && !l.OnlyReads(step) {
		remember(kit, x)
	}
	return x
}

// remember keeps the latest writing call of each tool, for a revoke step to probe.
func remember(kit *play.Kit, x *send.Exchange) {
	kit.Scenario.Wrote = slices.DeleteFunc(kit.Scenario.Wrote, func(w *suite.Step) bool { return w.As == x.Key.Identity && w.Call == x.Step.Call })
	kit.Scenario.Wrote = append(kit.Scenario.Wrote, &suite.Step{As: x.Key.Identity, Call: x.Step.Call, Args: suite.Fixed(x.Args), Outcome: history.OutcomeOK})
}

// deliver sends a call on the session that its step asks for, and records it.
func deliver(ctx context.Context, kit *play.Kit, x *send.Exchange, mayRenew bool) (*dial.Link, *send.Exchange) {
	x.FirstRow = kit.Pacer.Position()
	l, failure := linkFor(ctx, kit, x)
	if l != nil && l != kit.Sessions.Links[l.Key.Identity] {
		defer kit.Sessions.HangUp(ctx, l)
	}
	switch {
	case kit.Log.Stopped():
		return nil, x
	case failure != nil:
		kit.Sender.StandIn(x, failure)
	case x.Step.Outage:
		kit.Sender.CallDuringOutage(ctx, map[*send.Exchange]*dial.Link{x: l})
		return l, x
	default:
		kit.Sender.MakeWay(ctx, x)
		x.Repeatable = l.OnlyReads(x.Step)
		if kit.Sender.Send(ctx, l, x); !mayRenew || l != kit.Sessions.Links[x.Key.Identity] {
			break
		}
		if again := kit.Sender.Renew(ctx, l, x); again != nil {
			delete(kit.Sessions.Links, x.Key.Identity)
			return deliver(ctx, kit, again, false)
		}
	}
	kit.Sender.Finish(ctx, x, true)
	return l, x
}

func linkFor(ctx context.Context, kit *play.Kit, x *send.Exchange) (*dial.Link, *dial.Failure) {
	if !x.Step.Batch && x.Step.Session == "" {
		return kit.Sessions.LinkOf(ctx, x.Key)
	}
	k, err := kit.Keys.Of(ctx, cmp.Or(x.Step.Session, x.Key.Identity))
	if err != nil {
		kit.Log.Doubt(err)
		return nil, nil
	}
	revision := dial.WithSessions
	if own := kit.Sessions.Links[k.Identity]; x.Step.Batch {
		revision = dial.WithBatches
	} else if own != nil && own.Server().Protocol <= revision {
		return kit.Sessions.LinkOf(ctx, k) // what its owner has done on it may matter
	}
	l, failure := kit.Sessions.Dial(ctx, k, dial.Opening{For: dial.ForLoad, Revision: revision})
	if failure == nil && x.Step.Batch && l.Server().Protocol != dial.WithBatches {
		kit.Log.Doubt(message.Errorf("only revision %s has batches, and the session is of %s", dial.WithBatches, l.Server().Protocol))
	}
	return l, failure
}

// requireListed keeps a misspelled tool from passing for the error that was expected.
func requireListed(ctx context.Context, kit *play.Kit, l *dial.Link, x *send.Exchange) {
	listed := func() bool { return slices.Contains(dial.ToolNames(l.Offered), x.Step.Call) }
	if l == nil || x.Step.Call == "" || x.Step.Unlisted || x.Call.Outcome != history.OutcomeError || listed() || l.Offered == nil && x.Call.Foreign && kit.Log.Ending(x.Call) != outcome.Unanswered {
		return
	}
	if kit.Sessions.Relist(ctx, l); l.Offered == nil {
		kit.Log.Doubt(message.Errorf("the tools cannot be listed, so the error of %s may only mean that there is no such tool; if that is in order, add unlisted: true", x.Step.Call))
	} else if !listed() {
		line := message.New("The server offers no tool %q.", x.Step.Call)
		if nearest := spelling.Closest(x.Step.Call, dial.ToolNames(l.Offered)); nearest != "" {
			line = message.New("The server offers no tool %q; did you mean %q?", x.Step.Call, nearest)
		}
		kit.Log.Fail(history.Expectation, x.Call.ID, line, message.New("Its error therefore shows nothing. If calling an unknown tool is the test, add unlisted: true."))
	}
}

func permitted(ctx context.Context, kit *play.Kit, tool string) bool {
	why, violation := kit.Run.Gate.Veto(ctx, tool)
	switch {
	case violation:
		kit.Log.Fail(history.PolicyRule, "", message.Sentence(why))
	case !why.IsZero():
		kit.Log.Doubt(message.Errorf("the tool %s", why))
	}
	return why.IsZero()
}

// openSession returns the session of the step's identity, or nil after saying why not.
func openSession(ctx context.Context, kit *play.Kit) *dial.Link {
	l, failure := kit.Session(ctx, kit.Step.As)
	if failure != nil {
		kit.Log.Doubt(failure)
	}
	return l
}

// openListed returns the identity's session with an up-to-date tool list, or nil.
func openListed(ctx context.Context, kit *play.Kit) *dial.Link {
	known := kit.Sessions.Links[kit.Step.As]
	l := openSession(ctx, kit)
	if l == nil || l != known && l.Offered != nil {
		return l // opening it has just listed them
	}
	var failure *session.Reply
	kit.Pacer.Phase(ctx, kit.Sessions.SetUpFor(history.PhaseList, l.Key), func() bool {
		failure = kit.Sessions.List(ctx, l)
		return failure == nil
	})
	switch {
	case failure == nil:
		return l
	case failure.Answered:
		kit.Log.Fail(history.Expectation, "", message.New("tools/list failed with code %d: %s", failure.Code(), failure.Text))
	default:
		kit.Log.Doubt(message.Errorf("the tools cannot be listed: %s", failure.Trouble))
	}
	return nil
}
