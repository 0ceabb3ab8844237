package rules

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:            history.ExtraRow,
	Promise:         message.Fixed("A call must leave no more rows than its own."),
	Needs:           "`audit`",
	Controls:        generation,
	Order:           20,
	ReadsRows:       true,
	RestsOnMatching: true,
	Run:             checkExtraRows,
	Echoes:          true,
	Broken:          message.Fixed("%s are logged more than once"),
	SelfTest: &SelfTest{
		Promise: message.Fixed("No call is logged twice"), Nothing: callATool, Contrast: toolsWithTwoEntries,
		Plants: []Plant{
			Plant{Suits: isOwed, Row: func(v *view.View, _ *match.Work, r history.Row) []history.Row {
				return []history.Row{r, copyOf(v, r)}
			}}.where(func(v *view.View, w *match.Work, _ *match.Row) bool {
				return w.Ending == outcome.Succeeded && !w.Call.Several && (!v.ByTotals(w) || !w.Call.Explored())
			}),
			// Error handlers often log a failure again, and know nothing of the request's id.
			{Throughout: true, Suits: func(v *view.View, w *match.Work, _ *match.Row) bool {
				return w.Failed() && !w.Nameless && w.Should.Least > 0 && v.ByMarker()
			}, Row: func(v *view.View, _ *match.Work, r history.Row) []history.Row {
				again := copyOf(v, r)
				again.Marker = ""
				return []history.Row{r, again}
			}},
		},
	},
})

func checkExtraRows(p *Pass) {
	for _, w := range p.Calls {
		if w.Settled && !w.Should.Open && w.Ending != outcome.Refused && !p.MayBeCoveredFor(w) {
			p.Examined(w)
		}
	}
	for _, x := range p.Extras {
		if !unmarkedRows.Of(p.View).taken[x.Row] {
			reportExtra(p, x)
		}
	}
	for _, d := range p.Doubts {
		if d.Reason == match.MayBeCopy {
			p.Report(Fault{Work: d.Work, Describe: twoReadings(p.Audit, d.Work, d.Row,
				message.New("A row is either one too many for %s, or that of other work at the same time.", d.Call.Tool),
				message.New("Name the tools' actions in audit.actions, or have every row of the session carry the marker."))})
		}
	}
	findCopies(p)
	findRepeatedTwins(p)
	findDoubleEntries(p)
	findUnmarkedCopies(p)
}

func reportExtra(p *Pass, x match.Extra) {
	verdict, step, hints := history.Fail, p.StepAt(x.Seen), []message.Text{says(p.Audit, x.Row.Row)}
	var call *history.Call
	w := cmp.Or(x.Twin, x.During)
	if w != nil {
		step, call = w.Step, w.Call
	}
	line := message.New("A row that belongs to no call is logged under %s.", auditrow.KeyName(x.Key))
	switch {
	case w == nil:
	case slices.Contains(x.CallIDs, call.ID):
		line = message.New("%s should have left %s and left more.", call.Tool, message.New("%d rows", w.Should.Least))
	case x.During != nil && x.During.Ending == outcome.Refused && !p.Audit.Has(history.FieldOutcome):
		hints = append(hints, message.New("It came during a refused call. If refusals are logged, map audit.columns.outcome or give that step rows."))
	case x.Twin != nil:
		hints = append(hints, message.New("It looks like a second copy of a row of %s.", call.Tool))
	}
	if w == nil && !p.ByMarker() && p.Audit.Patience > 0 && mayBeShifted(p, x) {
		verdict = history.Inconclusive
		hints = append(hints, message.New("It may be a call's own, if all rows come over %s late and the call has taken an earlier one. State in audit.settle how late they may come.", p.Audit.Settle))
	}
	if auditrow.Mode(p.Audit, x.Key) == history.ByOwner {
		verdict = history.Inconclusive
		hints = append(hints, message.New("Without key_id or marker it could also be another agent of the same person; map one of them."))
	}
	p.Report(Fault{Verdict: verdict, Work: w, Row: x.Row, Step: step, Describe: func() history.Witness {
		rows := []*history.Row{x.Row.Row}
		if x.Twin != nil {
			rows = append(rows, view.RowsOf(x.Twin)...)
		}
		return witness(call, rows, append([]message.Text{line}, hints...)...)
	}})
}

// mayBeShifted reports whether a row came after the window of the key's last call before it, and that call's row came later than
// it would from a log that writes at once. Say that every row takes 3 s, and a session is opened 2 s before a call. The call
// then gets the session's row after 1 s, and its own is left over.
func mayBeShifted(p *Pass, x match.Extra) bool {
	for _, w := range slices.Backward(p.Calls) {
		if w.Key == x.Key && w.Call.Start.Before(x.Seen) {
			return !w.Call.Explored() && x.Arrival.From > w.Window.To && slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return r.Absent.After(w.Call.End) })
		}
	}
	return false
}

func copyOf(v *view.View, r history.Row) history.Row {
	r.Ref, r.ID = r.Ref+len(v.History.Rows)+1_000_000_000, r.ID+"-planted"
	return r
}

// toolsWithTwoEntries lowers the level if each plain success of a tool leaves two rows for one action on one object, which differ
// in their details. They may be a start and an end, or a middleware's and a handler's. Only the suite can say that both are meant.
func toolsWithTwoEntries(v *view.View) (s history.Strength) {
	usual := view.UsualRows.Of(v)
	for _, tool := range slices.Sorted(maps.Keys(usual)) {
		hasOne := func(w *match.Work) bool { return len(entriesOfOneEvent(w.Rows)) < 2 }
		if calls := usual[tool].Calls; promisedRows(v, calls[0]) == oneRow && !slices.ContainsFunc(calls, hasOne) {
			s.Level, s.Missed, s.Advice = history.PartlyShown, append(s.Missed, tool), message.Fixed("each success leaves two rows for the same action; if that is meant, say so in audit.rows")
		}
	}
	return s
}
