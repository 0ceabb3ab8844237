package play

import (
	"cmp"
	"context"
	"errors"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// wantsStatus reports whether a rate limit or a proxy's error may be just what the turn's step expects.
func (t *Turn) wantsStatus() bool { return expectsStatus(t.Step) }

func expectsStatus(step *suite.Step) bool {
	return step.Outcome == history.OutcomeError && step.ExpectsStatus()
}

// isLimited reports whether a reply is a rate limit that the suite declares.
func (sc *Scenario) isLimited(reply *session.Reply, k *Key) bool {
	declared := sc.Spec.Server.Throttled
	return declared != nil && reply != nil && reply.Answered && declared.Holds(withReply(sc.ScopeFor(k, reply.ID), reply))
}

// Persist makes a request other than a call, such as a handshake or a list, until it meets no setback.
// Request returns nil if it worked, and so does Persist.
func (t *Turn) Persist(ctx context.Context, k *Key, request func() *session.Reply) (failure *session.Reply) {
	session.Persist(ctx, func(after session.Setback) (*session.Reply, session.Setback) {
		if after == session.Lost {
			t.NoteLoss(k)
		}
		switch failure = request(); {
		case t.wantsStatus() || t.Disturbed != nil && t.Disturbed():
			return failure, session.NoSetback
		case t.isLimited(failure, k):
			return failure, session.Throttled
		}
		return failure, session.SetbackOf(failure)
	})
	return failure
}

// NoteLoss records that the answer to a request other than a call was lost, and that the run went on. The key may be nil.
func (r *Run) NoteLoss(k *Key) {
	r.Add(history.Event{Notice: &history.Notice{Key: cmp.Or(k, &Key{}).Ref, At: r.Now(), Text: "an answer was lost", Lost: true}})
}

// Send makes the call, which is not recorded until Finish. If it meets a rate limit, or is repeatable and its
// answer is lost, that attempt is recorded as a call of its own, and the call is made again under a new id.
func (t *Turn) Send(ctx context.Context, l *Link, x *Exchange) {
	unsent := *x.Call
	session.Persist(ctx, func(after session.Setback) (*session.Reply, session.Setback) {
		if after != session.NoSetback {
			again, err := t.Prepare(x.Step, x.Key)
			if err != nil {
				return nil, session.NoSetback
			}
			x.Call.Lost = after == session.Lost
			t.recordSetback(ctx, x)
			call := unsent
			call.ID, again.Call, again.Repeatable, again.Throttled = again.Call.ID, &call, x.Repeatable, x.Throttled || after == session.Throttled
			*x = *again
			x.FirstRow = t.Pacer.Position()
		}
		switch t.sendOnce(ctx, l, x); {
		case expectsStatus(x.Step) || x.Step.Outage || t.Plan.Recorded:
		case x.Call.IsThrottled():
			return x.Reply, session.Throttled
		case x.Repeatable && x.IsLost():
			return x.Reply, session.Lost
		}
		return x.Reply, session.NoSetback
	})
}

// IsLost reports whether the network lost the call or its answer, and the step did not bring that about.
func (x *Exchange) IsLost() bool {
	return x.Reply.IsLost() && x.Call.Outcome != history.OutcomeRefused && !x.Call.Cancelled && !x.Call.Disturbed && !expectsStatus(x.Step) &&
		(x.Call.Asks == nil || x.Call.Asks.Allow == nil)
}

// recordSetback records an attempt of which the step expects nothing, since another follows.
func (t *Turn) recordSetback(ctx context.Context, x *Exchange) {
	x.Call.Expected, x.Call.Asks = "", nil
	switch {
	case x.Call.Concurrent:
		t.Add(history.Event{Call: x.Call})
	case x.Call.Explored():
		t.Pacer.AfterAttempt(ctx, x.Call, &x.Key.Key, x.FirstRow, nil)
		t.Add(history.Event{Call: x.Call})
	default:
		t.Finish(ctx, x, x.Call.Probe == "")
		if !x.Key.Revoked.Load() {
			t.MakeWay(ctx, x)
		}
	}
}

// A lostAction is the error of an action whose request or answer the network lost.
type lostAction struct{ error }

func (e lostAction) Unwrap() error { return e.error }

// IsLost reports whether an action failed for that reason.
func IsLost(err error) bool { return errors.As(err, &lostAction{}) }

// persistently runs an action again while the network loses its answer. It is for actions that do no harm if they are carried out twice.
func (r *Run) persistently(ctx context.Context, k *Key, act func() error) (err error) {
	session.Persist(ctx, func(after session.Setback) (*session.Reply, session.Setback) {
		if after == session.Lost {
			r.NoteLoss(k)
		}
		if err = act(); IsLost(err) {
			return &session.Reply{}, session.Lost
		}
		return nil, session.NoSetback
	})
	return err
}
