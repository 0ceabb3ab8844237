package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:            history.WrongOutcome,
	Promise:         message.Fixed("A row must say whether its call succeeded or failed."),
	Needs:           "`outcome`",
	Controls:        content,
	Order:           100,
	ReadsRows:       true,
	RestsOnMatching: true,
	Columns:         []history.Field{history.FieldOutcome},
	Run:             checkOutcomes,
	Unsettles:       true,
	Echoes:          true,
	SelfTest: &SelfTest{
		Promise: message.Fixed("Failures are logged as failures"), Needs: []history.Field{history.FieldOutcome},
		Lacking: message.Fixed("map audit.columns.outcome"), Nothing: message.Fixed("add a call that fails and leaves a row"),
		Plants: []Plant{{
			Suits: func(v *view.View, w *match.Work, r *match.Row) bool {
				return w.Failed() && !w.Nameless && len(v.OwnRows(w)) == 1 && r.Outcome == history.RowFailure
			},
			Row: func(_ *view.View, _ *match.Work, r history.Row) []history.Row {
				r.Outcome = history.RowSuccess
				return []history.Row{r}
			},
		}},
	},
})

func checkOutcomes(p *Pass) {
	mapped, soft, marksSuccesses := p.Audit.Has(history.FieldOutcome), false, false
	// sound has the results of calls that are logged as successes, and works the tools that have such a call.
	sound, works := map[[2]string]bool{}, map[string]bool{}
	var awkward []*history.Call
	for _, w := range p.Calls {
		switch c := w.Call; {
		case !mapped || !c.Explored() || w.Ending != outcome.Succeeded || len(w.Rows) == 0:
		case !allFailures(p.OwnRows(w)):
			sound[[2]string{c.Tool, c.Digest}], works[c.Tool] = true, true
		case c.MadeUpID || c.Malformed:
			soft = true
		case c.Duplicate:
		case !c.Garbled:
			marksSuccesses = true
		case c.Prose:
			awkward = append(awkward, c)
		}
	}
	// Some servers word a failure in an ordinary result. One that does so for a call which explore has spoiled does so for others too.
	// An awkward text is legal, so it shows that only if the tool answered it in words that it has for none of its successes.
	soft = soft || slices.ContainsFunc(awkward, func(c *history.Call) bool { return works[c.Tool] && !sound[[2]string{c.Tool, c.Digest}] })
	for _, w := range p.Calls {
		switch c := w.Call; {
		case len(w.Rows) == 0 && marksSuccesses:
			checkMislaidRow(p, w)
		case len(w.Rows) == 0 || p.MixedUp(w):
		case w.Failed():
			checkFailure(p, w)
		case w.Ending != outcome.Succeeded || c.Code != 0 || !mapped || c.InvitesRefusal() || c.Garbled || c.BadKey || c.Cancelled:
		case !soft || !c.Explored() || c.Args == "" || sound[[2]string{c.Tool, c.Digest}]:
			checkSuccess(p, w)
		default:
			p.Assume("soft", message.Fixed("The server words some failures as ordinary results. Where such a result's row says that the call failed, the row is right."))
		}
	}
	checkAppliedFailures(p)
	checkItemsPassedOver(p)
}

// checkMislaidRow finds the row that a successful call lacks, if it went to a failed call beside it for being
// marked as a failure. That is the likelier story only in a log that has marked other successes so.
func checkMislaidRow(p *Pass, w *match.Work) {
	if w.Ending != outcome.Succeeded || w.Lacks == 0 || p.ByMarker() || p.ByTotals(w) {
		return
	}
	for _, r := range p.RowsFrom(w.Call.Start) {
		if r.Spare && r.Look.Failure && r.Arrival.Overlaps(w.Window) && slices.Contains(r.Keys, w.Key) {
			markedAsFailure(p, w, history.Fail, []*history.Row{r.Row})
			return
		}
	}
}

// markedAsFailure reports a successful call whose rows say that it failed.
func markedAsFailure(p *Pass, w *match.Work, verdict history.Verdict, rows []*history.Row) {
	p.Report(Fault{Verdict: verdict, Work: w, Aspect: "success", Describe: func() history.Witness {
		return witness(w.Call, rows, ended(w.Call), message.New("%s is marked as a failure.", auditrow.Name(p.Audit, rows[0])),
			message.New("If the server returns its errors as ordinary results, say how to tell them in server.failed."))
	}})
}

// allFailures reports whether there are rows that say how a call ended, and all say that it failed.
func allFailures(rows []*match.Row) bool {
	return slices.ContainsFunc(rows, func(r *match.Row) bool { return r.Outcome == history.RowFailure }) &&
		!slices.ContainsFunc(rows, func(r *match.Row) bool { return r.Outcome == history.RowSuccess })
}

// checkSuccess finds a successful call that is logged only as a failure. One of several requests may well have failed.
func checkSuccess(p *Pass, w *match.Work) {
	switch rows := p.OwnRows(w); {
	case len(rows) == 0:
	case slices.ContainsFunc(rows, func(r *match.Row) bool { return r.Outcome == history.RowSuccess }):
		p.Examined(w)
	case !allFailures(rows):
		unreadableOutcome(p, w, view.Plain(rows))
	default:
		verdict := history.Fail
		if p.ByTotals(w) && w.Should.Least > 1 {
			verdict = history.Inconclusive // the rows of its successes may be with the call beside it
		}
		markedAsFailure(p, w, verdict, slices.DeleteFunc(view.Plain(rows), func(r *history.Row) bool { return r.Outcome == "" }))
	}
}

// unreadableOutcome reports a call whose rows do not say how it ended. The log may be at fault, or the suite's condition.
func unreadableOutcome(p *Pass, w *match.Work, rows []*history.Row) {
	// It may hold two rows of a start, and the call beside it both ends. Explore does not wait after a call that needs no row, so that may hold the start of the next.
	if p.ByTotals(w) || !p.ByMarker() && w.Call.Explored() && w.Should.Least == 0 {
		return
	}
	p.Report(Fault{Work: w, Aspect: "unreadable", Describe: func() history.Witness {
		return witness(w.Call, rows, message.New("%s has an outcome that is neither true nor false.", auditrow.Name(p.Audit, rows[0])),
			message.New("audit.columns.outcome must be a condition, such as status = 'ok' for a table, or record.status == 'ok' for a log. It must not be null for the row that ends a call; coalesce can see to that."))
	}})
}

func assumePartlyDone(p *Pass) {
	p.Assume("partly", message.Fixed("Where a failed call has a row that says so, or a revocation may have cut it short, its rows of successes are of work that was done before it failed."))
}

// checkFailure finds a failed call none of whose rows says so. A tool may fail on its third request
// after two that worked, but not after all of them, and one request cannot both work and fail.
func checkFailure(p *Pass, w *match.Work) {
	var rows []*history.Row
	for _, r := range p.OwnRows(w) {
		wasKeyStillGood := r.Begun && actionsOfWork.Of(p.View)[r.Action]
		if wasKeyStillGood || isOfAnItemDone(p.View, r) {
			assumePartlyDone(p)
		} else if !isSideEffect(p.View, w, r) {
			rows = append(rows, r.Row)
		}
	}
	if len(rows) == 0 || !p.Audit.Has(history.FieldOutcome) {
		return
	}
	success := slices.IndexFunc(rows, func(r *history.Row) bool { return r.Outcome == history.RowSuccess })
	saysSo := slices.ContainsFunc(rows, func(r *history.Row) bool { return r.Outcome == history.RowFailure })
	workedOn := w.Grace == match.AfterGrace && slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return showsWork(w, r) })
	verdict := history.Fail
	switch {
	case saysSo && !alsoASuccess(p, w, rows) && !hasWholeSuccess(p, w) && !workedOn:
		if p.Examined(w); success >= 0 {
			assumePartlyDone(p)
		}
		return
	case saysSo && p.ByTotals(w):
		verdict = history.Inconclusive // the row of a success may be that of a call beside it
	case success < 0:
		unreadableOutcome(p, w, rows)
		return
	}
	p.Report(Fault{Verdict: verdict, Work: w, Describe: func() history.Witness {
		return witness(w.Call, slices.Concat(rows[success:], rows[:success]), ended(w.Call), message.New("%s is marked as a success.", auditrow.Name(p.Audit, rows[success])))
	}})
}

// alsoASuccess reports whether a failed call has all the rows of a success, one of them just like the failure's.
func alsoASuccess(p *Pass, w *match.Work, rows []*history.Row) bool {
	successes := slices.DeleteFunc(slices.Clone(rows), func(r *history.Row) bool { return r.Outcome != history.RowSuccess })
	usual := w.Should.Usual
	if w.Ending == outcome.Refused {
		usual = history.Count{} // what it did before the refusal is not among these
	}
	// The tool's number includes the rows that it shares with other tools. Explore does not know that number.
	shared := len(w.Rows) - len(p.OwnRows(w))
	if usual.Open || usual.Min == 0 && w.Ending != outcome.Refused && w.Ending != outcome.Denied || len(successes)+shared < usual.Min || w.Call.Situation != "" && w.Ending != outcome.Refused && !p.Audit.Has(history.FieldAction) {
		return false
	}
	// Calls that ran together may hold each other's rows, so it shows nothing that theirs are unlike.
	return p.ByTotals(w) && len(successes) > 0 || slices.ContainsFunc(rows, func(failure *history.Row) bool {
		return failure.Outcome == history.RowFailure && slices.ContainsFunc(successes, func(r *history.Row) bool {
			return r.Action == failure.Action && r.Resource == failure.Resource && r.ResourceID == failure.ResourceID
		})
	})
}

// hasWholeSuccess reports, by marker, whether a failed call has every row of a success that any success of its tool has left.
// An error handler's row beside those does not take them back.
func hasWholeSuccess(p *Pass, w *match.Work) bool {
	if !p.ByMarker() || !p.Audit.Has(history.FieldAction) || w.Ending == outcome.Refused {
		return false
	}
	whole, left := rowsOfSuccesses.Of(p.View)[w.Call.Tool], successesByAction(p.View, w)
	for action, n := range whole {
		if left[action] < n {
			return false
		}
	}
	return len(whole) > 0
}

// rowsOfSuccesses has, by tool and action, the most rows marked as successes that a successful call has left.
var rowsOfSuccesses = view.NewFact(func(v *view.View) map[string]map[string]int {
	tools := map[string]map[string]int{}
	for _, w := range v.Calls {
		if w.Ending != outcome.Succeeded || w.Call.Concurrent || w.Call.Varied {
			continue
		}
		if tools[w.Call.Tool] == nil {
			tools[w.Call.Tool] = map[string]int{}
		}
		for action, n := range successesByAction(v, w) {
			tools[w.Call.Tool][action] = max(n, tools[w.Call.Tool][action])
		}
	}
	return tools
})

func successesByAction(v *view.View, w *match.Work) map[string]int {
	return view.ByAction(slices.DeleteFunc(slices.Clone(w.Rows), func(r *match.Row) bool {
		return r.Outcome != history.RowSuccess || isSideEffect(v, w, r) || isOfAnItemDone(v, r)
	}))
}

// actionsOfWork has those of the rows of calls that succeeded. Only such a row can be of work that a refused call had begun.
var actionsOfWork = view.NewFact(func(v *view.View) map[string]bool {
	actions := map[string]bool{}
	for _, w := range v.Calls {
		for _, r := range w.Rows {
			actions[r.Action] = actions[r.Action] || w.Ending == outcome.Succeeded
		}
	}
	return actions
})
