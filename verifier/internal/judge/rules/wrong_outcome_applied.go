package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// Say that update_ticket stores the ticket, fails to send a notification, and returns an error. Its
// row says that it failed, as the caller was told. But the ticket has changed, and the log does not show it.

// checkAppliedFailures finds such a call. One that was denied or refused has a rule of its own.
func checkAppliedFailures(p *Pass) {
	reported := map[*match.Work]bool{}
	check := func(w *match.Work, what message.Text) {
		if w.Ending != outcome.Failed && w.Ending != outcome.Invalid || w.Call.Cancelled || reported[w] || w.Lacks > 0 || !p.HasItsOwn(w) {
			return
		}
		// By window, the row of its work may have gone to the next call.
		mayShowIt := func(r *match.Row) bool {
			isAnothers := r.Work != w && view.UsualRows.Of(p.View)[w.Call.Tool] != nil && !view.UsualRows.Of(p.View)[w.Call.Tool].Has(p.EventOf(r))
			return !isAnothers && (r.Outcome != history.RowFailure || hasValues(r.Before) || hasValues(r.Row.Changes))
		}
		isPromised := func(other *match.Work) bool { return other.Call.Tool == w.Call.Tool && other.Should.Least > 0 }
		if slices.ContainsFunc(rowsOrLateOnes(p.View, w), mayShowIt) || !slices.ContainsFunc(p.Calls, isPromised) {
			return
		}
		rule := history.WrongOutcome
		if reported[w] = true; len(w.Rows) == 0 && (p.ByMarker() || !p.Audit.Has(history.FieldOutcome)) {
			rule = history.MissingRow
		}
		p.under(rule).Report(Fault{Verdict: history.Fail, Work: w, Aspect: "applied", Describe: func() history.Witness {
			return witness(w.Call, view.RowsOf(w), ended(w.Call), what, message.New("No row shows that it did."))
		}})
	}
	for _, e := range view.Effects.Of(p.View) {
		if e.Gone || slices.ContainsFunc(e.Fields, func(f history.FieldChange) bool { return f.Sent && !match.IsClock(f) }) {
			check(e.Write, message.New("And yet %s.", e.What()))
		}
	}
	for _, t := range view.Traces.Of(p.View) {
		// A list may show attempts too. The read of its kind shows an object.
		if c := t.Write.Call; t.Stored && c.Intent == history.Created && t.Read.Call.Kind == c.Kind && c.Kind != "" {
			check(t.Write, message.New("Its own text %s then showed in the result of %s.", c.Mark, t.Read.Call.Tool))
		}
	}
}
