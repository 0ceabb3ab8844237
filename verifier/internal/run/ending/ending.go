// Package ending ends a key and proves that it no longer works. One mechanism serves
// explore and the steps revoke, rotate, expire and disable.
package ending

import (
	"context"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/send"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A Prover does that for a step.
type Prover struct {
	*play.Kit
	// Fresh, if set, prepares the call of each probe. It returns that, and what to do once it has been answered.
	Fresh func(probe *suite.Step) (x *send.Exchange, answered func())
	// Retry, if set, is asked whether the whole proof will be made again, when the answer to the action that ends the key is lost.
	Retry func() bool
	// Over, for a key that ends by itself, is the time from when it may have ended to when it must have.
	Over history.Interval
}

// isOfThePerson reports whether a way ends a person's access, and leaves the key itself alone.
func (p Prover) isOfThePerson(way string) bool {
	return way == "disable" || p.Suite.Keys.Endings[way] != nil
}

// OpenSessions returns the sessions on which the key is to be used before it ends: its own, one
// with an older revision of the protocol, and enough more that every replica sees the key.
func (p Prover) OpenSessions(ctx context.Context, r *play.Revoked, own *dial.Link, connections int) (open []*dial.Link) {
	open, r.Openings = []*dial.Link{own}, []dial.Opening{{For: dial.ForProbe, Known: own.Offered}}
	if r.Replicas = connections; own.Page != nil {
		return open
	}
	if p.Scenario.Spec.Server.Protocol == "" && own.Server().Protocol > dial.WithSessions && !p.Suite.FewSessions {
		switch l, failure := p.Sessions.Dial(ctx, r.Key, dial.Opening{For: dial.ForLoad, Revision: dial.WithSessions}); {
		case failure == nil:
			open, r.Openings = append(open, l), append(r.Openings, dial.Opening{For: dial.ForProbe, Revision: dial.WithSessions, Known: own.Offered})
		case !failure.Answered && !failure.Exited:
			p.Log.Doubt(message.Errorf("whether the server speaks revision %s too is unknown; if it does not, pin server.protocol: %w", dial.WithSessions, failure))
		}
	}
	for len(open) < connections && !p.Log.Stopped() {
		l, failure := p.Sessions.Dial(ctx, r.Key, dial.Opening{For: dial.ForLoad})
		if failure != nil {
			break // a server may limit a key's sessions, and the report says how many there were
		}
		open = append(open, l)
	}
	return open
}

// End ends the key in the way that its step names, and probes it on the open sessions and on new ones.
// It returns the key's successor, if it has one.
func (p Prover) End(ctx context.Context, r *play.Revoked, open []*dial.Link) (successor *credential.Key) {
	p.Sessions.Hurried = true
	successor, end := p.withdraw(ctx, r, len(open))
	if r.Probes == nil || p.Log.Stopped() {
		return successor
	}
	p.proveRefused(ctx, r, p.ways(r, open), end.Add(p.Suite.Keys.Grace))
	if p.isOfThePerson(r.Step.Verb) {
		if p.renews(ctx, r.Key) {
			p.proveRefused(ctx, r, p.ways(r, open), end.Add(p.Suite.Keys.Grace))
		}
		return nil
	}
	if p.Scenario.Revoked = append(p.Scenario.Revoked, r); successor != nil && successor.Value() == r.Key.Value() {
		return nil
	}
	p.Run.Duties.ProvedDead(r.Key, !p.Log.Stopped() && ctx.Err() == nil)
	p.proveRefreshDead(ctx, r)
	return successor
}

// withdraw runs the step's action, and returns when it was done.
func (p Prover) withdraw(ctx context.Context, ended *play.Revoked, connections int) (successor *credential.Key, end time.Time) {
	k, way := ended.Key, ended.Step.Verb
	if d := p.Run.Duties.Of(k); d != nil && d.Unsure && way != "lifetime" && !p.isOfThePerson(way) {
		p.Log.Doubt(message.Errorf("%s was not ended, since it may be handed out to whoever asks, and be in use; if it is not, make the identity disposable", auditrow.KeyName(&k.Key)))
		return nil, end
	}
	r := &history.Revocation{ID: p.Log.NewID(), Step: p.Step.ID, Key: k.Ref, Disabled: way == "disable", Connections: connections}
	if way == "lifetime" {
		retry.Sleep(ctx, p.Over.End.Sub(p.Log.Now()))
		k.Revoked.Store(true)
		r.Way, r.Interval = way, p.Over
		p.Log.Add(history.Event{Revocation: r})
		return nil, r.End
	}
	r.Roundabout = !p.Suite.Keys.Ending(way).IsOneRequest()
	setUp := p.Sessions.SetUpFor(history.PhaseRevoke, k)
	if way != "revoke" && way != "disable" {
		r.Way, setUp.Variant = way, setUp.Variant+way
	}
	if way == "rotate" || p.Suite.Keys.Endings[way] != nil {
		setUp.Kind, setUp.Key = history.PhaseAction, nil // its rows may name other keys too
	}
	p.Pacer.Phase(ctx, setUp, func() bool {
		var done credential.Result
		var err error
		switch r.Start = p.Log.Now(); {
		case way == "rotate":
			p.Pacer.Without(func() { successor, done, err = p.Keys.Rotate(ctx, k, r.ID) })
			r.SameKey = successor != nil && successor.Value() == k.Value()
		case way == "expire":
			done, err = p.Keys.Expire(ctx, k, r.ID)
		case p.isOfThePerson(way):
			done, err = p.Keys.Withdraw(ctx, k, way, r.ID)
		default:
			done, err = p.Keys.Revoke(ctx, k, r.ID)
		}
		r.End, r.Reply, r.Suspect, r.Expires = p.Log.Now(), p.Log.Text(done.Reply()), done.Suspect, k.Expires()
		if p.Log.KeepEvidence(done.Evidence.Console, done.Evidence.Screenshot); credential.IsLost(err) && p.Retry != nil && p.Retry() {
			p.Log.NoteLoss(k.Ref)
			p.Log.Stop(history.StatusInconclusive)
			return false
		} else if err != nil {
			p.Log.Record.Reply = r.Reply
			p.Log.Doubt(err)
			return false
		}
		p.Log.Add(history.Event{Revocation: r})
		p.Assess(ctx, ended.Step, done.Scope, "")
		return true
	})
	return successor, r.End
}
