package view

import (
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file has the questions about matched calls that several rules ask.

// ByTotals reports whether the call's rows cannot be told from those of the calls beside it.
func (v *View) ByTotals(w *match.Work) bool {
	return w.Call != nil && w.Call.Concurrent && !v.History.Run.Recorded && v.Audit != nil && !v.ByMarker()
}

// HasItsOwn reports whether the call's rows are all there, and are known to be this call's.
func (v *View) HasItsOwn(w *match.Work) bool {
	return w.Settled && !v.ByTotals(w) && !v.MixedUp(w) && v.GapFor(w).IsZero()
}

// RowsOf returns the rows that were matched to work.
func RowsOf(w *match.Work) []*history.Row { return Plain(w.Rows) }

// Plain returns rows as the history has them.
func Plain(matched []*match.Row) []*history.Row {
	rows := make([]*history.Row, len(matched))
	for i, r := range matched {
		rows[i] = r.Row
	}
	return rows
}

// RowsFrom returns the first 200 rows that were seen after a time.
func (v *View) RowsFrom(start time.Time) []*match.Row {
	first, _ := slices.BinarySearchFunc(v.Rows, start, func(r *match.Row, t time.Time) int { return r.Seen.Compare(t) })
	return v.Rows[first:min(len(v.Rows), first+200)]
}

// Around returns the rows of a call's window that no work has.
func (v *View) Around(call *history.Call) (rows []*match.Row) {
	for _, r := range v.RowsFrom(call.Start) {
		if r.Work == nil && !r.Absent.After(call.End.Add(v.Audit.Settle)) {
			rows = append(rows, r)
		}
	}
	return rows
}

// GapFor says why the store was out of reach, if it was so in the time of all of the work.
func (v *View) GapFor(all ...*match.Work) (why message.Text) {
	for _, w := range all {
		var work history.Interval
		if w.Call != nil {
			work = w.Call.Interval
		} else if w.Revocation != nil {
			work = w.Revocation.Interval
		}
		// A logger that retries takes a while to catch up.
		i := slices.IndexFunc(v.History.Gaps, func(g *history.Gap) bool {
			return !g.Start.After(work.End.Add(v.Audit.Settle)) && !g.End.Add(min(g.Duration(), time.Minute)).Before(work.Start)
		})
		if i < 0 {
			return message.Text{}
		}
		why = v.History.Gaps[i].Why
	}
	return why
}

// openTools has, by step and key, the tools that succeeded and may leave any number of rows.
var openTools = NewFact(func(v *View) map[[2]int][]string {
	tools := map[[2]int][]string{}
	for _, w := range v.Calls {
		if at := [2]int{w.Step, w.Key.Ref}; w.Call.Concurrent && w.Should.Open && w.Ending == outcome.Succeeded && !slices.Contains(tools[at], w.Call.Tool) {
			tools[at] = append(tools[at], w.Call.Tool)
		}
	}
	return tools
})

// MayBeCoveredFor reports whether, in a load, the spare rows of a tool that may leave any number could hide that the call left none.
func (v *View) MayBeCoveredFor(w *match.Work) bool {
	return v.ByTotals(w) && slices.ContainsFunc(openTools.Of(v)[[2]int{w.Step, w.Key.Ref}], func(tool string) bool {
		return tool != w.Call.Tool && slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return auditrow.FitsTool(v.Audit, tool, r.Row) })
	})
}
