package steps

import (
	"context"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// revoke shows that the key works, revokes it or disables its owner, and shows that it no longer does.
func (t actor) revoke(ctx context.Context) {
	for _, probe := range t.Step.Probe {
		if x := t.CallAs(ctx, probe, history.ProbeBefore); x != nil {
			t.Assess(probe, x.Scope, x.Call.ID)
		}
		if t.Status != history.StatusPassed {
			return
		}
	}
	r := &play.Revoked{Key: t.Current(t.Step.As), Step: t.Step, Probes: t.Step.Probe}
	open := t.warm(ctx, r)
	defer func() {
		for _, l := range open[min(1, len(open)):] {
			t.HangUp(ctx, l)
		}
	}()
	if t.Status != history.StatusPassed {
		return
	}
	if i := slices.IndexFunc(r.Probes, func(probe *suite.Step) bool { return open[0].OnlyReads(probe) }); r.Probes != nil {
		t.TryForeignTokens(ctx, r.Key, r.Probes[max(0, i)], open[0].Offered)
	}
	t.Hurried = true
	end := t.withdraw(ctx, r.Key, len(open))
	if t.Step.Probe == nil || t.Status != history.StatusPassed {
		return
	}
	for _, w := range t.Wrote {
		if why, _ := t.Veto(ctx, w.Step.Call); why.IsZero() && w.Step.As == t.Step.As && (w.Explored || t.Step.Writes) {
			r.Probes = append(slices.Clip(r.Probes), w.Step)
		}
	}
	if t.Step.Verb == "revoke" {
		t.Revoked = append(t.Revoked, r)
	}
	t.proveRefused(ctx, r, t.ways(r, open), end.Add(t.Suite.Keys.Grace))
	t.ProvedDead(r.Key, t.Status == history.StatusPassed)
	if t.Step.Verb == "revoke" {
		t.ProveRefreshDead(ctx, r.Key)
	}
}

// warm returns the sessions on which the key has worked: the scenario's, one in the
// other era of the protocol, and enough more that every replica has seen the key.
func (t actor) warm(ctx context.Context, r *play.Revoked) (open []*play.Link) {
	if r.Probes == nil {
		return nil
	}
	own := t.Links[r.Key.Identity]
	open, r.Openings = []*play.Link{own}, []play.Opening{{For: play.ForProbe, Known: own.Offered}}
	if own.Page != nil {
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
	for len(open) < t.Suite.Keys.Connections && t.Status == history.StatusPassed {
		l, failure := t.Dial(ctx, r.Key, play.Opening{For: play.ForLoad})
		if failure != nil {
			break // a server may limit a key's sessions, and the report says how many there were
		}
		open = append(open, l)
	}
	// A call that writes is not repeated. Listing the tools has then had to do.
	if i := slices.IndexFunc(r.Probes, own.OnlyReads); i >= 0 {
		for _, l := range open[1:] {
			if x, err := t.Prepare(r.Probes[i], r.Key); err == nil && ctx.Err() == nil {
				x.Call.Probe, x.Call.Expected = history.ProbeWarm, ""
				t.MakeWay(ctx, x)
				t.Send(ctx, l, x)
				t.Finish(ctx, x, true)
			}
		}
	}
	return open
}

// withdraw runs the step's action, and returns when it was done.
func (t actor) withdraw(ctx context.Context, k *play.Key, connections int) time.Time {
	r := &history.Revocation{ID: t.NewID(), Step: t.Step.ID, Key: k.Ref, Disabled: t.Step.Verb == "disable", Connections: connections}
	act := t.RevokeKey
	if r.Disabled {
		act = t.Disable
	}
	t.Pacer.Phase(ctx, t.SetUpFor(history.PhaseRevoke, k), func() bool {
		r.Start = t.Now()
		done, err := act(ctx, k, r.ID)
		r.End, r.Reply, r.Suspect, r.Expires = t.Now(), t.Text(done.Reply()), done.Suspect, k.Expires()
		if t.KeepEvidence(done.Evidence); err != nil {
			t.Record.Reply = r.Reply
			t.Doubt(err)
			return false
		}
		t.Add(history.Event{Revocation: r})
		t.Assess(t.Step, done.Scope, "")
		return true
	})
	return r.End
}

// issue gives the identity a new key, and shows that this does not bring a revoked one back.
func (t actor) issue(ctx context.Context) {
	old := t.Current(t.Step.As)
	k, err := t.IssueKey(ctx, t.Step.As)
	if err != nil {
		t.Doubt(err)
		return
	}
	if i := slices.IndexFunc(t.Revoked, func(r *play.Revoked) bool { return r.Key == old }); i >= 0 {
		t.probeAgain(ctx, t.Revoked[i], t.Links[old.Identity])
	}
	t.Assess(t.Step, t.ScopeFor(k, t.NewID()), "")
}
