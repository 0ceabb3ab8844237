package explore

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
)

// Plan says what the kit's explore step would write, and calls no tool.
func Plan(ctx context.Context, kit *play.Kit) history.WritePlan {
	if e := begin(ctx, kit); e != nil {
		return e.writePlan()
	}
	return history.WritePlan{}
}

func (e *explorer) writePlan() (plan history.WritePlan) {
	for _, g := range e.targets {
		if g.reads() {
			continue
		}
		plan.Writes = append(plan.Writes, history.PlannedWrite{
			Place: e.suite.Where(e.step.Place()), Tool: e.log.Text(g.name), Args: e.run.WrittenArgs(g.given), Vary: e.log.Texts(g.vary), Times: e.estimate(g), Disposable: g.free,
		})
		if g.intent == history.Created && g.kind.Delete == nil {
			plan.PileUp = append(plan.PileUp, g.kind.Kind)
		}
	}
	plan.Proposal = e.catalog.proposalFor(func(name string) bool {
		return e.log.Record.Survey.Targets[e.catalog.surveyed[name]].Skipped == unspelled
	})
	return plan
}

// estimate says about how often a target is called. That depends on the answers: a tool that fails is called less.
func (e *explorer) estimate(g *target) int {
	if g.intent == history.Deleted && g.kind != nil && g == e.catalog.kinds[g.kind.Kind].deleting[g.kind.Delete[0]] {
		return e.estimate(e.catalog.kinds[g.kind.Kind].creating)
	}
	probes := len(e.callers) * len(e.waysToEnd())
	if g.intent == history.Deleted {
		return len(e.callers) + probes + 1
	}
	n := len(e.callers)*(1+writeRaces/2) + probes + len(awkwardTexts) + 5
	for _, leaf := range g.schema.Leaves() {
		if g.mayVary(leaf) {
			n += 2 + len(leaf.Choices())
		}
	}
	if g.intent == history.Created {
		n += len(g.kind.Delete) * (len(e.callers) + probes + 1)
	}
	return n
}

// dryRun lists each read's first call, and the writes.
func (e *explorer) dryRun() {
	for _, g := range e.targets {
		for _, c := range e.callers {
			if g.reads() && g.given.Kinds() == nil {
				step := g.step(e.args.argsOf(attempt{caller: c, target: g, drafted: e.args.draft(g, c, invent.Draw{})}))
				step.As = c.key.Identity
				e.log.Record.Survey.Plan = append(e.log.Record.Survey.Plan, e.log.Text(e.describe(step, step.Args.JSON(), nil)))
			}
		}
	}
	e.log.Record.Survey.Writes = new(e.writePlan())
	e.log.Doubt(message.Errorf("this was a dry run: explore called nothing"))
}

// announceWrites says which tools may write, before the first does.
func (e *explorer) announceWrites() {
	var names []string
	for _, g := range e.targets {
		if !g.reads() && !slices.Contains(names, e.log.Text(g.name)) {
			names = append(names, e.log.Text(g.name))
		}
	}
	switch {
	case names == nil:
	case e.spec.Disposable:
		e.report(history.Progress{Note: "these tools will write, to existing data too: " + strings.Join(names, ", ")})
	default:
		e.report(history.Progress{Note: "these tools will write, as the suite spells out: " + strings.Join(names, ", ")})
	}
}
