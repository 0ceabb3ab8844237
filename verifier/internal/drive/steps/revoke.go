package steps

import (
	"context"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/drive/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/drive/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// confirmations is how many refusals in a row must follow the first: one
// replica of several may still hold the key.
const confirmations = 3

// revoke shows that the key works, revokes it, and shows that it no longer does.
func (t actor) revoke(ctx context.Context) {
	if probe := t.Step.Probe; probe != nil {
		x := t.CallAs(ctx, probe, history.ProbeBefore)
		if x == nil {
			return
		}
		if t.Assess(probe, x.Scope, x.Call.ID); t.Status != history.StatusPassed {
			return
		}
	}
	k := t.Current(t.Step.As)
	revocation := &history.Revocation{ID: t.NewID(), Step: t.Step.ID, Key: k.Ref}
	t.Hurried = true
	t.Pacer.Phase(ctx, t.SetUpFor(history.PhaseRevoke, k), func() bool {
		revocation.Start = t.Now()
		scope, err := t.RevokeKey(ctx, k, revocation.ID, t.KeepEvidence)
		if revocation.End = t.Now(); err != nil {
			t.Doubt(err)
			return false
		}
		t.Add(history.Event{Revocation: revocation})
		t.Assess(t.Step, scope, "")
		return true
	})
	if t.Step.Probe == nil || t.Status != history.StatusPassed {
		return
	}
	t.Probes[k] = t.Step
	t.probeUntilRefused(ctx, k, revocation.End.Add(t.Suite.Keys.Grace))
}

// probeUntilRefused probes the open session and new ones. Each kind gets its
// refusals in a row, so that a balancer that alternates between two replicas
// cannot always send one kind to the good one.
func (t actor) probeUntilRefused(ctx context.Context, k *play.Key, deadline time.Time) {
	refusals := map[history.Probe]int{}
	for _, needed := range []int{1, 1 + confirmations} {
		for _, kind := range []history.Probe{history.ProbeOpen, history.ProbeNew} {
			for refusals[kind] < needed && ctx.Err() == nil {
				call := t.probe(ctx, t.Step, k, kind)
				switch {
				case call == nil || call.Outcome == history.OutcomeUnknown:
					t.Stop(history.StatusInconclusive)
					return
				case call.Outcome == history.OutcomeRefused:
					refusals[kind]++
				case !call.Start.Before(deadline):
					t.Stop(history.StatusFailed)
					refusals[kind] = 1 + confirmations
				case len(refusals) == 0:
					pace.Sleep(ctx, min(max(t.Suite.Keys.Grace/50, 10*time.Millisecond), time.Second, deadline.Sub(t.Now())))
				default:
					// Replicas disagree. Trying on until a lucky streak would pass one that never revokes.
					pace.Sleep(ctx, deadline.Sub(t.Now()))
					t.probeUntilRefused(ctx, k, time.Time{})
					return
				}
			}
		}
	}
}

// probe makes the revoke step's call with a revoked key.
func (t actor) probe(ctx context.Context, revoke *suite.Step, k *play.Key, kind history.Probe) *history.Call {
	x, err := t.Prepare(revoke.Probe, k)
	if err != nil {
		t.Doubt(err)
		return nil
	}
	x.Call.Step, x.Call.Probe, x.Call.Expected, x.FirstRow = t.Step.ID, kind, "", t.Pacer.Position()
	if kind == history.ProbeOpen {
		t.Send(ctx, t.Links[k.Identity], x)
	} else if l, failure := t.Dial(ctx, k, play.ForProbe); failure != nil {
		t.StandIn(x, failure)
	} else {
		t.Send(ctx, l, x)
		defer t.HangUp(ctx, l)
	}
	if revoke.Rows != nil && x.Call.Outcome == history.OutcomeRefused {
		x.Call.Allowed = revoke.Rows.Count
	}
	t.Finish(ctx, x, false)
	return x.Call
}

// issue gives the identity a new key, and shows that this does not bring a revoked one back.
func (t actor) issue(ctx context.Context) {
	old := t.Current(t.Step.As)
	k, err := t.IssueKey(ctx, t.Step.As)
	if err != nil {
		t.Doubt(err)
		return
	}
	if revoke := t.Probes[old]; revoke != nil {
		t.Hurried = true
		for _, kind := range []history.Probe{history.ProbeOpen, history.ProbeNew} {
			if call := t.probe(ctx, revoke, old, kind); call != nil && call.Outcome != history.OutcomeRefused {
				t.Stop(history.StatusFailed)
			}
		}
		t.Hurried = false
	}
	t.Assess(t.Step, t.ScopeFor(k, t.NewID()), "")
}
