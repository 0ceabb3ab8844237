package drive

import (
	"context"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// confirmations is how many refusals in a row must follow the first: one
// replica of several may still hold the key.
const confirmations = 3

// revoke shows that the key works, revokes it, and shows that it no longer does.
func (t *turn) revoke(ctx context.Context) {
	if probe := t.step.Probe; probe != nil {
		x := t.callAs(ctx, probe, history.ProbeBefore)
		if x == nil {
			return
		}
		if t.assess(probe, x.scope, x.call.ID); t.status != history.StatusPassed {
			return
		}
	}
	k := t.current(t.step.As)
	revocation := &history.Revocation{ID: t.newID(), Step: t.step.ID, Key: k.Ref}
	t.hurried = true
	t.ledger.phase(ctx, t.setUpFor(history.PhaseRevoke, k), func() {
		revocation.Start = t.now()
		scope, err := t.revokeKey(ctx, k, revocation.ID, t.keepEvidence)
		if revocation.End = t.now(); err != nil {
			t.doubt(err)
			return
		}
		t.add(history.Event{Revocation: revocation})
		t.assess(t.step, scope, "")
	})
	if t.step.Probe == nil || t.status != history.StatusPassed {
		return
	}
	t.probes[k] = t.step
	t.probeUntilRefused(ctx, k, revocation.End.Add(t.suite.Keys.Grace))
}

// probeUntilRefused probes the open session and new ones. Each kind gets its
// refusals in a row, so that a balancer that alternates between two replicas
// cannot always send one kind to the good one.
func (t *turn) probeUntilRefused(ctx context.Context, k *key, deadline time.Time) {
	refusals := map[history.Probe]int{}
	for _, needed := range []int{1, 1 + confirmations} {
		for _, kind := range []history.Probe{history.ProbeOpen, history.ProbeNew} {
			for refusals[kind] < needed && ctx.Err() == nil {
				call := t.probe(ctx, t.step, k, kind)
				switch {
				case call == nil || call.Outcome == history.OutcomeUnknown:
					t.stop(history.StatusInconclusive)
					return
				case call.Outcome == history.OutcomeRefused:
					refusals[kind]++
				case !call.Start.Before(deadline):
					t.stop(history.StatusFailed)
					refusals[kind] = 1 + confirmations
				case len(refusals) == 0:
					sleep(ctx, min(max(t.suite.Keys.Grace/50, 10*time.Millisecond), time.Second, deadline.Sub(t.now())))
				default:
					// Replicas disagree. Trying on until a lucky streak would pass one that never revokes.
					sleep(ctx, deadline.Sub(t.now()))
					t.probeUntilRefused(ctx, k, time.Time{})
					return
				}
			}
		}
	}
}

// probe makes the revoke step's call with a revoked key.
func (t *turn) probe(ctx context.Context, revoke *suite.Step, k *key, kind history.Probe) *history.Call {
	x, err := t.prepare(revoke.Probe, k)
	if err != nil {
		t.doubt(err)
		return nil
	}
	x.call.Step, x.call.Probe, x.call.Expected, x.firstRow = t.step.ID, kind, "", t.ledger.position()
	if kind == history.ProbeOpen {
		t.send(ctx, t.links[k.Identity], x)
	} else if l, failure := t.dial(ctx, k, forProbe); failure != nil {
		t.standIn(x, failure)
	} else {
		t.send(ctx, l, x)
		defer t.hangUp(ctx, l)
	}
	if revoke.Rows != nil && x.call.Outcome == history.OutcomeRefused {
		x.call.Allowed = revoke.Rows.Count
	}
	t.finish(ctx, x, false)
	return x.call
}

// issue gives the identity a new key, and shows that this does not bring a revoked one back.
func (t *turn) issue(ctx context.Context) {
	old := t.current(t.step.As)
	k, err := t.issueKey(ctx, t.step.As)
	if err != nil {
		t.doubt(err)
		return
	}
	if revoke := t.probes[old]; revoke != nil {
		t.hurried = true
		for _, kind := range []history.Probe{history.ProbeOpen, history.ProbeNew} {
			if call := t.probe(ctx, revoke, old, kind); call != nil && call.Outcome != history.OutcomeRefused {
				t.stop(history.StatusFailed)
			}
		}
		t.hurried = false
	}
	t.assess(t.step, t.scopeFor(k, t.newID()), "")
}
