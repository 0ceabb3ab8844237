package rules

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:      history.MissingRow,
	Promise:   message.Fixed("Every call must leave its rows in the audit log."),
	Needs:     "`audit`",
	Controls:  generation,
	Order:     10,
	ReadsRows: true,
	Run: func(p *Pass) {
		checkCounts(p, slices.DeleteFunc(slices.Clone(p.Calls), isForRefusal))
		checkOwnRows(p)
		checkUsualRows(p)
		checkLockedRows(p)
		checkClosingRows(p)
		checkChangedObjects(p)
		checkChangedParents(p)
		checkCreatedTogether(p)
		checkWritesLoggedAsReads(p)
	},
	Supersedes: []history.Rule{history.WrongChange},
	Unsettles:  true,
	Broken:     message.Fixed("%s lack a row"),
	Kept:       message.Fixed("All other calls were logged."),
	SelfTest: &SelfTest{
		Promise: message.Fixed("Every call is logged"), Required: true, Nothing: callATool,
		Plants: []Plant{
			{Suits: isOwed, Row: func(*view.View, *match.Work, history.Row) []history.Row { return nil }},
			editing(func(v *view.View, w *match.Work, r *history.Row) {
				r.Absent = w.Call.End.Add(2*v.Audit.Settle + time.Second)
				r.Seen = r.Absent.Add(time.Millisecond)
			}).where(func(v *view.View, w *match.Work, _ *match.Row) bool {
				return v.Audit.Patience == 0 && !v.ByTotals(w) && w.Call.Outage == nil && !w.Call.Cancelled
			}),
		},
		Contrast: func(v *view.View) history.Strength {
			if !slices.ContainsFunc(v.Calls, func(w *match.Work) bool { return w.Call.Concurrent && len(w.Rows) > 0 }) {
				return oneAtATime(v, message.Fixed("no two calls were made at once; add an explore or a load step"))
			}
			if s := cascadesNotSeen(v); s.Missed != nil {
				return s
			}
			return denialsNotTried(v)
		},
	},
})

// cascadesNotSeen lowers the level if a deletion may take children along that the run cannot read.
func cascadesNotSeen(v *view.View) (s history.Strength) {
	for _, step := range v.History.Steps {
		for _, target := range cmp.Or(step.Survey, &history.Survey{}).Targets {
			if target.Omitted["cascade"] == outcome.ChildHasNoRead && !slices.Contains(v.Audit.Unlogged, "cascade") {
				s.Level, s.Missed, s.Advice = history.PartlyShown, append(s.Missed, target.Name), outcome.ChildHasNoRead
			}
		}
	}
	return s
}

// denialsNotTried lowers the level if somebody who was denied one write was never made to try another. Its denial may leave no row.
func denialsNotTried(v *view.View) (s history.Strength) {
	works, called, denied := map[string]bool{}, map[[2]string]bool{}, map[string]bool{}
	for _, w := range v.Calls {
		if c := w.Call; c.Intent != "" && !w.Key.Bogus {
			called[[2]string{c.Tool, w.Key.Identity}], works[c.Tool] = true, works[c.Tool] || w.Ending == outcome.Succeeded
			denied[w.Key.Identity] = denied[w.Key.Identity] || c.Situation == history.Plain && w.Ending == outcome.Denied && w.Should.Least > 0
		}
	}
	for _, tool := range slices.Sorted(maps.Keys(works)) {
		for identity, wasDenied := range denied {
			if works[tool] && wasDenied && !called[[2]string{tool, identity}] && !slices.Contains(s.Missed, tool) {
				s.Level, s.Missed = history.PartlyShown, append(s.Missed, tool)
				s.Advice = message.Fixed("somebody who is denied other writes had no object to try it on; give each kind a read that works for them, and add a colleague who may create")
			}
		}
	}
	return s
}

// lacking reports a call that has some rows, and by comparison with other calls not all.
func lacking(p *Pass, w *match.Work, verdict history.Verdict, lines ...message.Text) {
	p.Report(Fault{Verdict: verdict, Work: w, Due: len(w.Rows) + 1, GivesWayTo: toSurerOnes, Chance: true, Describe: func() history.Witness {
		return witness(w.Call, view.RowsOf(w), lines...)
	}})
}

// hasSomeRows reports whether a call owes a row, has at least one, and has no exact number to be held to.
func hasSomeRows(p *Pass, w *match.Work) bool {
	return w.Should.Open && w.Should.Least > 0 && !w.Nameless && len(w.Rows) > 0 && p.HasItsOwn(w)
}

// checkOwnRows finds a call that left only the rows that come with most tools.
func checkOwnRows(p *Pass) {
	without, all := map[view.Request][]*match.Work{}, map[view.Request]int{}
	var order []view.Request
	for _, w := range p.Calls {
		// A call with a garbled argument may fail in the steps that all tools share, before it gets to its own.
		stoppedEarly := w.Call.Cancelled || (w.Call.Garbled || w.Call.Malformed) && (w.Ending == outcome.Failed || w.Ending == outcome.Invalid)
		if w.Call.NoTool || stoppedEarly || !hasSomeRows(p, w) {
			continue
		}
		request := view.RequestOf(w)
		if all[request]++; len(p.OwnRows(w)) == 0 {
			if without[request] = append(without[request], w); len(without[request]) == 1 {
				order = append(order, request)
			}
		}
	}
	for _, request := range order {
		calls, verdict := without[request], history.Fail
		// By window, a call's own row may have come late and gone to the next call. That does not happen each time.
		if !p.ByMarker() && (len(calls) < all[request] || len(calls) == 1) {
			if verdict = history.Inconclusive; len(calls) < all[request] || nextHasMore(p, calls[0]) {
				continue
			}
		}
		for _, w := range calls {
			lacking(p, w, verdict, message.New("%s left no row of its own. It left %s, like those that come with most tools beside their own.", w.Call.Tool, message.New("%d rows", len(w.Rows))))
		}
	}
}

// nextHasMore reports whether one of the calls that followed within the window holds more rows than its tool usually leaves.
func nextHasMore(p *Pass, w *match.Work) bool {
	for _, next := range p.Calls[w.Index+1:] {
		if next.Window.From > w.Window.To {
			break
		}
		if usual := view.UsualRows.Of(p.View)[next.Call.Tool]; usual != nil && next.Key == w.Key && (usual.Varies || len(next.Rows) > usual.Rows) {
			return true
		}
	}
	return false
}

// checkUsualRows finds a success that left fewer rows than the tool's plain calls did, although it had the same
// arguments or gave the same result. That takes a marker: by window, a call may hold its neighbour's row.
func checkUsualRows(p *Pass) {
	for _, w := range p.Calls {
		usual := view.UsualRows.Of(p.View)[w.Call.Tool]
		if !p.ByMarker() || !w.Call.Explored() || w.Ending != outcome.Succeeded || w.Call.Cancelled || usual == nil || len(usual.Calls) < 2 || view.InTime(w) >= usual.Rows || usual.Varies || !hasSomeRows(p, w) {
			continue
		}
		if slices.ContainsFunc(usual.Calls, func(plain *match.Work) bool {
			return plain.Key == w.Key && outcome.ArgumentsOf(plain.Call) == outcome.ArgumentsOf(w.Call) || plain.Call.Digest == w.Call.Digest && !w.Call.Varied
		}) {
			lacking(p, w, history.Fail, message.New("Each of %d plain calls of %s left %s, and this one left %d.", len(usual.Calls), w.Call.Tool, message.New("%d rows", usual.Rows), view.InTime(w)))
		}
	}
}

// checkLockedRows finds a tool that leaves fewer rows than it did in the run that the lock file was made from.
func checkLockedRows(p *Pass) {
	locked := p.History.Run.Leaves
	for _, tool := range slices.Sorted(maps.Keys(locked)) {
		usual := view.UsualRows.Of(p.View)[tool]
		if usual == nil {
			continue
		}
		for _, action := range slices.Sorted(maps.Keys(locked[tool])) {
			short := slices.DeleteFunc(slices.Clone(usual.Calls), func(w *match.Work) bool { return view.ByAction(w.Rows)[action] >= locked[tool][action] })
			if !p.ByMarker() && len(short) < len(usual.Calls) {
				continue // by window, a call may hold its neighbour's row
			}
			for _, w := range short {
				lacking(p, w, history.Fail, message.New("By the lock file, %s leaves %s with the action %s, and it left %d. If that is meant, run mcpverify lock again.",
					tool, message.New("%d rows", locked[tool][action]), auditrow.Quote(action), view.ByAction(w.Rows)[action]))
			}
		}
	}
}

// checkClosingRows is for a log that has a row for the start of a call and another for its end. It finds calls that lack the second.
// That there are too few of those goes by the totals, since by window a call may hold its neighbour's row.
func checkClosingRows(p *Pass) {
	if !p.Audit.Has(history.FieldOutcome) {
		return
	}
	var open []*match.Work
	logged, withBoth, closing := 0, 0, 0
	for _, w := range p.Calls {
		if len(w.Rows) == 0 || !w.Settled || w.Ending != outcome.Succeeded && !w.Failed() {
			continue
		}
		ends := 0
		for _, r := range w.Rows {
			if r.Outcome != "" {
				ends++
			}
		}
		if closing += ends; w.Should.Least == 0 && !p.ByMarker() {
			continue // it may have left nothing, and hold its neighbour's start
		}
		if logged++; ends == 0 && !p.MixedUp(w) && p.GapFor(w).IsZero() {
			open = append(open, w)
		} else if ends > 0 && ends < len(w.Rows) {
			withBoth++
		}
	}
	for i := 0; i < len(open) && withBoth >= 3 && closing < logged; i++ {
		w := open[i]
		lacking(p, w, history.Fail, ended(w.Call), message.New("It left %s, which does not say how it ended. Other calls left a second row that does.", auditrow.Name(p.Audit, w.Rows[0].Row)))
	}
}
