package run

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/explore"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// Plan says what a run of the suite would write. It opens sessions to list their tools, and calls none.
func Plan(ctx context.Context, s *suite.Suite, o play.Options) (plan history.WritePlan, err error) {
	o.History = io.Discard
	r := play.New(s, o)
	if r.Plan.Policy != nil {
		r.Plan.Policy.Destructive = nil // nothing is called, so a tool that a run would ask about counts as approved
	}
	r.Plan.Audit = nil
	h, err := r.Around(ctx, func() {
		for _, spec := range s.Scenarios {
			sc := r.NewScenario(spec)
			for _, step := range slices.Concat(spec.Steps, spec.Finally) {
				planStep(ctx, sc.Begin(step), &plan)
			}
			sc.Close(ctx)
			sc.RevokeKeys(ctx)
		}
	})
	if err != nil {
		return plan, err
	}
	return plan, trouble(h)
}

func planStep(ctx context.Context, kit *play.Kit, plan *history.WritePlan) {
	step := kit.Step
	if step.Explore != nil {
		own := explore.Plan(ctx, kit)
		plan.Writes, plan.Proposal = append(plan.Writes, own.Writes...), cmp.Or(plan.Proposal, own.Proposal)
		plan.PileUp = slices.Compact(slices.Sorted(slices.Values(append(plan.PileUp, own.PileUp...))))
		return
	}
	if step.Ask != nil {
		planAsk(ctx, kit, plan)
		return
	}
	identity, weights := step.As, 0
	if step.Load != nil {
		identity = step.Load.As[0]
		for _, inner := range step.Load.Mix {
			weights += max(1, inner.Weight)
		}
	}
	for _, call := range append([]*suite.Step{step}, step.Inner()...) {
		if call.Call == "" || onlyReads(ctx, kit, identity, call) {
			continue
		}
		times := 1
		if step.Load != nil {
			times = max(1, step.Load.Calls*max(1, call.Weight)/weights)
		} else if call != step {
			times = 1 + kit.Suite.Keys.Connections // as a probe, which should be refused after the first
		}
		plan.Writes = append(plan.Writes, history.PlannedWrite{Place: kit.Suite.Where(call.Place()), Tool: kit.Log.Text(call.Call), Args: kit.Run.WrittenArgs(call.Args), Times: times})
	}
}

// planAsk lists the writing tools that a model may call, with arguments of its own choice.
func planAsk(ctx context.Context, kit *play.Kit, plan *history.WritePlan) {
	l, _ := kit.Session(ctx, kit.Step.As)
	if l == nil {
		kit.Log.Doubt(message.Errorf("the server's tools could not be listed"))
		return
	}
	for _, tool := range l.Offered {
		if kit.Step.Ask.Permits(tool.Name) && !l.OnlyReads(&suite.Step{Call: tool.Name}) {
			plan.Writes = append(plan.Writes, history.PlannedWrite{Place: kit.Suite.Where(kit.Step.Place()), Tool: kit.Log.Text(tool.Name), Args: "{}", Times: kit.Step.Ask.Trials, Disposable: true})
		}
	}
}

// onlyReads reports whether the server marks a call's tool so. One whose definition cannot be read may write.
func onlyReads(ctx context.Context, kit *play.Kit, identity string, call *suite.Step) bool {
	l, _ := kit.Session(ctx, identity)
	return l != nil && l.OnlyReads(call)
}
