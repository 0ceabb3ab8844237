package steps

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/ending"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
)

// end shows that the key works, ends it as the step says, and shows that it no longer does.
func (t actor) end(ctx context.Context) {
	for _, probe := range t.Step.Probe {
		if x := t.CallAs(ctx, probe, history.ProbeBefore); x != nil {
			t.Assess(probe, x.Scope, x.Call.ID)
		}
		if t.Status != history.StatusPassed {
			return
		}
	}
	prover, r := ending.Prover{Turn: t.Turn}, &play.Revoked{Key: t.Current(t.Step.As), Step: t.Step, Probes: t.Step.Probe}
	if r.Probes == nil { // in a load, whose calls are the probes
		prover.End(ctx, r, nil)
		return
	}
	own := t.Links[r.Key.Identity]
	reading := slices.IndexFunc(r.Probes, own.OnlyReads)
	open := prover.OpenSessions(ctx, r, own, t.Suite.Keys.Connections)
	for _, l := range open[1:] {
		if reading < 0 || ctx.Err() != nil {
			break // a call that writes is not repeated, and listing the tools has had to do
		}
		if x, err := t.Prepare(r.Probes[reading], r.Key); err == nil {
			x.Call.Probe, x.Call.Expected, x.Repeatable = history.ProbeWarm, "", true
			t.MakeWay(ctx, x)
			t.Send(ctx, l, x)
			t.Finish(ctx, x, true)
		}
	}
	defer func() {
		for _, l := range open[1:] {
			t.HangUp(ctx, l)
		}
	}()
	if t.Status != history.StatusPassed {
		return
	}
	t.TryForeignTokens(ctx, r.Key, r.Probes[max(0, reading)], own.Offered)
	for _, w := range t.Wrote {
		if why, _ := t.Veto(ctx, w.Call); why.IsZero() && w.As == t.Step.As && t.Step.Writes {
			r.Probes = append(slices.Clip(r.Probes), w)
		}
	}
	if successor := prover.End(ctx, r, open); successor != nil {
		t.Adopt(successor)
	}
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
		ending.Prover{Turn: t.Turn}.ProbeAgain(ctx, t.Revoked[i], t.Links[old.Identity])
	}
	t.Assess(t.Step, t.ScopeFor(k, t.NewID()), "")
}
