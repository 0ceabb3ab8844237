// Package ending ends a key and proves that it no longer works. One mechanism serves
// explore and the steps revoke, rotate, expire and disable.
package ending

import (
	"context"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A Prover does that in a turn.
type Prover struct {
	*play.Turn
	// Fresh, if set, prepares the call of each probe. It returns that, and what to do once it has been answered.
	Fresh func(probe *suite.Step) (x *play.Exchange, answered func())
	// Retry, if set, is asked whether the whole proof will be made again, when the answer to the action that ends the key is lost.
	Retry func() bool
	// Over, for a key that ends by itself, is the time from when it may have ended to when it must have.
	Over history.Interval
}

// isOfThePerson reports whether a way ends a person's access, and leaves the key itself alone.
func (t Prover) isOfThePerson(way string) bool {
	return way == "disable" || t.Suite.Keys.Endings[way] != nil
}

// OpenSessions returns the sessions on which the key is to be used before it ends: its own, one
// with an older revision of the protocol, and enough more that every replica sees the key.
func (t Prover) OpenSessions(ctx context.Context, r *play.Revoked, own *play.Link, connections int) (open []*play.Link) {
	open, r.Openings = []*play.Link{own}, []play.Opening{{For: play.ForProbe, Known: own.Offered}}
	if r.Replicas = connections; own.Page != nil {
		return open
	}
	if t.Spec.Server.Protocol == "" && own.Server().Protocol > play.WithSessions {
		switch l, failure := t.Dial(ctx, r.Key, play.Opening{For: play.ForLoad, Revision: play.WithSessions}); {
		case failure == nil:
			open, r.Openings = append(open, l), append(r.Openings, play.Opening{For: play.ForProbe, Revision: play.WithSessions, Known: own.Offered})
		case !failure.Answered && !failure.Exited:
			t.Doubt(message.Errorf("whether the server speaks revision %s too is unknown; if it does not, pin server.protocol: %w", play.WithSessions, failure))
		}
	}
	for len(open) < connections && t.Status == history.StatusPassed {
		l, failure := t.Dial(ctx, r.Key, play.Opening{For: play.ForLoad})
		if failure != nil {
			break // a server may limit a key's sessions, and the report says how many there were
		}
		open = append(open, l)
	}
	return open
}

// End ends the key in the way that its step names, and probes it on the open sessions and on new ones.
// It returns the key's successor, if it has one.
func (t Prover) End(ctx context.Context, r *play.Revoked, open []*play.Link) (successor *play.Key) {
	t.Hurried = true
	successor, end := t.withdraw(ctx, r, len(open))
	if r.Probes == nil || t.Status != history.StatusPassed {
		return successor
	}
	t.proveRefused(ctx, r, t.ways(r, open), end.Add(t.Suite.Keys.Grace))
	if t.isOfThePerson(r.Step.Verb) {
		return nil
	}
	if t.Revoked = append(t.Revoked, r); successor != nil && successor.Value() == r.Key.Value() {
		return nil
	}
	t.ProvedDead(r.Key, t.Status == history.StatusPassed && ctx.Err() == nil)
	t.ProveRefreshDead(ctx, r.Key)
	return successor
}

// withdraw runs the step's action, and returns when it was done.
func (t Prover) withdraw(ctx context.Context, ended *play.Revoked, connections int) (successor *play.Key, end time.Time) {
	k, way := ended.Key, ended.Step.Verb
	r := &history.Revocation{ID: t.NewID(), Step: t.Step.ID, Key: k.Ref, Disabled: way == "disable", Connections: connections}
	if way == "lifetime" {
		retry.Sleep(ctx, t.Over.End.Sub(t.Now()))
		k.Revoked.Store(true)
		r.Way, r.Interval = way, t.Over
		t.Add(history.Event{Revocation: r})
		return nil, r.End
	}
	r.Roundabout = !t.Suite.Keys.Ending(way).IsOneRequest()
	setUp := t.SetUpFor(history.PhaseRevoke, k)
	if way != "revoke" && way != "disable" {
		r.Way, setUp.Variant = way, setUp.Variant+way
	}
	if way == "rotate" || t.Suite.Keys.Endings[way] != nil {
		setUp.Kind, setUp.Key = history.PhaseAction, nil // its rows may name other keys too
	}
	t.Pacer.Phase(ctx, setUp, func() bool {
		var done play.ActionResult
		var err error
		switch r.Start = t.Now(); {
		case way == "rotate":
			t.Pacer.Without(func() { successor, done, err = t.Rotate(ctx, k, r.ID) })
			r.SameKey = successor != nil && successor.Value() == k.Value()
		case way == "expire":
			done, err = t.Expire(ctx, k, r.ID)
		case t.isOfThePerson(way):
			done, err = t.Withdraw(ctx, k, way, r.ID)
		default:
			done, err = t.RevokeKey(ctx, k, r.ID)
		}
		r.End, r.Reply, r.Suspect, r.Expires = t.Now(), t.Text(done.Reply()), done.Suspect, k.Expires()
		if t.KeepEvidence(done.Evidence); play.IsLost(err) && t.Retry != nil && t.Retry() {
			t.NoteLoss(k)
			t.Stop(history.StatusInconclusive)
			return false
		} else if err != nil {
			t.Record.Reply = r.Reply
			t.Doubt(err)
			return false
		}
		t.Add(history.Event{Revocation: r})
		t.Assess(ended.Step, done.Scope, "")
		return true
	})
	return successor, r.End
}
