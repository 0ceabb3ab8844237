package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:            history.WrongTime,
	Promise:         message.Fixed("A row's time must be the time of its call."),
	Needs:           "`time`",
	Controls:        []string{"AU-8", "ASVS 16.2.2", "MCP08"},
	Order:           110,
	ReadsRows:       true,
	RestsOnMatching: true,
	Columns:         []history.Field{history.FieldTime},
	Row:             checkTime,
})

// checkTime wants a row's time to lie from skew before its call to settle and skew after it.
func checkTime(l Logged) Result {
	if l.swept != nil {
		return Result{}
	}
	w, r, skew := l.work, l.matched, l.Audit.Skew
	when, known := w.Window, true
	switch {
	case w.Revocation != nil:
	case w.Call == nil || w.Unanswered(): // a call without an answer may go on for any time
		when = match.Span{To: r.Arrival.To + l.Audit.Settle}
	case !l.Audit.Has(history.FieldMarker) || len(r.CallIDs) > 1: // the row may be that of other work at the same time
		when, known = l.view.WorkAround(r)
	}
	stamp := l.view.Since(l.Time)
	if (len(r.CallIDs) > 0 || l.Audit.Patience > 0) && w.Call != nil && stamp >= w.Window.From-skew && stamp <= w.Window.To+skew || known && stamp >= when.From-skew && stamp <= when.To+skew {
		return holds(true)
	}
	if l.view.ByTotals(w) && stamp >= -skew && (!known || stamp < when.From) && stamp <= r.Arrival.To && shortSteps.Of(l.view)[w.Step] {
		return Result{} // it is the late row of an earlier call of the load, which is reported as lacking one
	}
	if l.BadTime != "" {
		return unsure(message.New("%s has the time %s, which mcpverify cannot read. Have audit.columns.time give it as RFC 3339.", l.name(), auditrow.Quote(l.BadTime)))
	}
	if l.Time.IsZero() {
		return broken(message.New("%s has no time.", l.name()))
	}
	if why := l.view.GapFor(w); !why.IsZero() && stamp > 0 && l.Time.Before(l.Seen.Add(skew)) {
		return unsure(message.New("A row has a later time than its call, but %s at the time, so that may not be the system's fault.", why))
	}
	at, first := l.Seen, message.New("The row was first read at %s.", printable.Clock(l.Seen))
	if w.Call != nil {
		at, first = w.Call.Start, message.New("The call was made at %s.", printable.Clock(w.Call.Start))
	}
	return broken(first, message.New("%s says %s, which is off by %s.", l.name(), printable.Clock(l.Time), printable.About(l.Time.Sub(at))),
		message.New("If the table keeps local times, set audit.timezone; if the clocks differ, audit.skew."))
}

// shortSteps has the steps in which some call lacks a row.
var shortSteps = view.NewFact(func(v *view.View) map[int]bool {
	short := map[int]bool{}
	for _, w := range v.Calls {
		short[w.Step] = short[w.Step] || w.Lacks > 0 || slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return r.Late })
	}
	return short
})
