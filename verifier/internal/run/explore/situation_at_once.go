package explore

import (
	"context"
	"slices"
	"sync"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var atOnce situation

func init() {
	define(&atOnce, situation{
		name: "at-once", meaning: message.Fixed("at the same time as other calls"), order: 120,
		manner: history.Manner{AtOnce: true}, once: tryAtOnce,
	})
}

// tryAtOnce has the identities call the slowest tool that reads, at the same time.
func tryAtOnce(ctx context.Context, e *explorer) {
	var slowest *target
	for _, g := range e.targets {
		if g.reads() && len(g.successes) > 0 && (slowest == nil || g.quickest().took > slowest.quickest().took) {
			slowest = g
		}
	}
	if slowest != nil && e.run.Env.Tap == nil {
		for range min(4, max(2, int(2*slow/(slowest.quickest().took+1)))) {
			e.race(ctx, slowest, nil)
		}
	}
}

// race makes a target's calls at once, with one that repeats an earlier call if that is given. By marker
// each identity makes several. By window, calls whose rows could not be told apart are left out.
func (e *explorer) race(ctx context.Context, g *target, repeat *attempt) {
	audit, each := e.run.Plan.Audit, e.oneEach(g)
	byMarker := audit == nil || audit.Has(history.FieldMarker)
	var attempts []attempt
	for _, s := range each {
		a := s.crossed(&atOnce, e.sessions.Links[s.key.Identity], nil)
		if !byMarker && slices.ContainsFunc(attempts, func(other attempt) bool { return auditrow.Alike(audit, &s.key.Key, &other.key.Key) }) {
			continue
		}
		if byMarker && a.link.Page == nil {
			attempts = append(attempts, a, a)
		}
		if repeat != nil && repeat.caller == s.caller {
			a.repeatOf = repeat.repeatOf
		}
		attempts = append(attempts, a)
	}
	var group sync.WaitGroup
	for _, a := range attempts {
		if len(attempts) > 1 {
			group.Go(func() { e.try(ctx, a) })
		}
	}
	group.Wait()
}
