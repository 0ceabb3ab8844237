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

// tryAtOnce has the identities call the slowest tool that reads at the same time, and then one that writes.
func tryAtOnce(ctx context.Context, e *explorer) {
	if e.run.Env.Tap != nil {
		return // it could not tell whose requests it counts
	}
	var slowest *target
	for _, g := range e.targets {
		if g.reads() && len(g.successes) > 0 && (slowest == nil || g.quickest().took > slowest.quickest().took) {
			slowest = g
		}
	}
	if slowest != nil {
		for range min(4, max(2, int(2*slow/(slowest.quickest().took+1)))) {
			e.race(ctx, slowest, nil)
		}
	}
	if g := e.writeToRace(); g != nil && !e.server.Page.IsSet() {
		for range writeRaces {
			e.raceWrites(ctx, g)
		}
	}
}

// writeRaces is how often the identities write at the same time.
const writeRaces = 4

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

// writeToRace returns an edit that works or, failing that, a creation whose objects are deleted again. It may be nil.
func (e *explorer) writeToRace() *target {
	for _, intent := range []history.EditKind{history.Changed, history.Created} {
		for _, g := range e.targets {
			if g.intent == intent && len(g.successes) > 0 && !g.isTransition() && !g.renames && !g.hides && !g.isUnlogged() && e.owesRows(g) && (intent == history.Changed || g.kind.Delete != nil) {
				return g
			}
		}
	}
	return nil
}

// raceWrites has each identity make the write on an object of its own, at the same time. One that cannot makes a read meanwhile.
// Hooks that log a write often take the actor from a variable that every request sets.
func (e *explorer) raceWrites(ctx context.Context, g *target) {
	var attempts []attempt
	for _, c := range e.callers {
		own := e.some(c)
		for _, s := range g.successes {
			if s.caller == c && s.isPossible() && (s.objects == nil || s.objects[0].Creator == c.key.Identity) {
				own = []attempt{s.attempt}
			}
		}
		isAlike := func(other attempt) bool {
			return e.pacer.IsByWindow() && auditrow.Alike(e.run.Plan.Audit, &c.key.Key, &other.key.Key)
		}
		if l := e.sessions.Links[c.key.Identity]; own != nil && l != nil && !slices.ContainsFunc(attempts, isAlike) {
			attempts = append(attempts, own[0].crossed(&atOnce, l, nil))
		}
	}
	if len(attempts) < 2 || !slices.ContainsFunc(attempts, func(a attempt) bool { return a.target == g }) {
		return
	}
	var records []func(*sending)
	for i, a := range attempts {
		records = append(records, e.watch(ctx, a))
		// Fresh values are drawn one call at a time. A store may take one write at a time, and turn the other back.
		args := e.args.argsOf(a)
		a.fresh, a.mayBeTurnedBack, a.mayBeRedone = nil, true, !a.target.reads()
		attempts[i] = a.edited(a.situation, "", func(map[string]any) map[string]any { return args })
	}
	if e.over(ctx) || slices.ContainsFunc(attempts, func(a attempt) bool { return !a.isPossible() }) {
		return
	}
	sent := make([]*sending, len(attempts))
	var group sync.WaitGroup
	for i, a := range attempts {
		group.Go(func() { sent[i] = e.call(ctx, a) })
	}
	group.Wait()
	for i, record := range records {
		record(sent[i])
	}
}
