package steps

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// By window, a load is judged by its totals, and no suite need say how many rows a failure leaves. Say that a load has
// 98 successes and 2 failures, and 99 rows come. If failures are logged, a row is lost. So the first two of each step that
// is meant to fail are made before the rest, and the rest are held to what those left.

// A failure is a step of the mix as one identity meets it.
type failure struct {
	step     *suite.Step
	identity string
	code     int
}

// learnFailures makes those calls, and takes them out of the draws.
func (c *workload) learnFailures(ctx context.Context, kit *play.Kit, workers []*worker) {
	const calls = 2
	for _, step := range c.spec.Mix {
		if step.Outcome != history.OutcomeError || step.Rows != nil || !kit.Pacer.IsByWindow() {
			continue
		}
		// The first workers have one identity each. One wait serves for all.
		first, made := workers[:min(len(workers), len(c.spec.As))], map[*worker][]*history.Call{}
		for _, w := range first {
			kit.Pacer.BeforeAttempt(ctx, &w.link.Key.Key, nil)
		}
		firstRow := kit.Pacer.Position()
		for _, w := range first {
			for range calls {
				if i := slices.Index(c.draws, step); i >= 0 && w.link != nil && !w.kit.Log.Stopped() {
					c.draws[i], made[w] = nil, append(made[w], w.callOnce(ctx, c, step))
				}
			}
		}
		for w, both := range made {
			if len(both) < calls || w.link == nil || slices.ContainsFunc(both, func(call *history.Call) bool {
				return call == nil || call.Outcome != step.Outcome || call.Lost || call.Code != both[0].Code
			}) {
				continue
			}
			if rows, known := kit.Pacer.RowsOfEach(ctx, &w.link.Key.Key, firstRow, calls); known {
				c.failures[failure{step, w.identity, both[0].Code}] = &rows
			}
		}
	}
}
