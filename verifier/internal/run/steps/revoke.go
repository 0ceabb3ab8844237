package steps

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/ending"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
)

// endKey shows that the key works, ends it as the step says, and shows that it no longer does.
func endKey(ctx context.Context, kit *play.Kit) {
	for _, probe := range kit.Step.Probe {
		if x := callAs(ctx, kit, probe, history.ProbeBefore); x != nil {
			kit.Assess(ctx, probe, x.Scope, x.Call.ID)
		}
		if kit.Log.Stopped() {
			return
		}
	}
	prover, r := ending.Prover{Kit: kit}, &play.Revoked{Key: kit.Keys.Current(kit.Step.As), Step: kit.Step, Probes: kit.Step.Probe}
	if r.Probes == nil { // in a load, whose calls are the probes
		prover.End(ctx, r, nil)
		return
	}
	own := kit.Sessions.Links[r.Key.Identity]
	reading := slices.IndexFunc(r.Probes, own.OnlyReads)
	open := prover.OpenSessions(ctx, r, own, kit.Suite.Keys.Connections)
	for _, l := range open[1:] {
		if reading < 0 || ctx.Err() != nil {
			break // a call that writes is not repeated, and listing the tools has had to do
		}
		if x, err := kit.Sender.Prepare(r.Probes[reading], r.Key); err == nil {
			x.Call.Probe, x.Call.Expected, x.Repeatable = history.ProbeWarm, "", true
			kit.Sender.MakeWay(ctx, x)
			kit.Sender.Send(ctx, l, x)
			kit.Sender.Finish(ctx, x, true)
		}
	}
	defer func() {
		for _, l := range open[1:] {
			kit.Sessions.HangUp(ctx, l)
		}
	}()
	if kit.Log.Stopped() {
		return
	}
	prover.TryForeignTokens(ctx, r.Key, r.Probes[max(0, reading)], own.Offered)
	for _, w := range kit.Scenario.Wrote {
		if why, _ := kit.Run.Gate.Veto(ctx, w.Call); why.IsZero() && w.As == kit.Step.As && kit.Step.Writes {
			r.Probes = append(slices.Clip(r.Probes), w)
		}
	}
	if successor := prover.End(ctx, r, open); successor != nil {
		kit.Keys.Adopt(successor)
	}
}

// issue gives the identity a new key, and shows that this does not bring a revoked one back.
func issue(ctx context.Context, kit *play.Kit) {
	old := kit.Keys.Current(kit.Step.As)
	k, err := kit.Keys.Issue(ctx, kit.Step.As)
	if err != nil {
		kit.Log.Doubt(err)
		return
	}
	if i := slices.IndexFunc(kit.Scenario.Revoked, func(r *play.Revoked) bool { return r.Key == old }); i >= 0 {
		ending.Prover{Kit: kit}.ProbeAgain(ctx, kit.Scenario.Revoked[i], kit.Sessions.Links[old.Identity])
	}
	kit.Assess(ctx, kit.Step, kit.Scopes.For(k, kit.Log.NewID()), "")
}
