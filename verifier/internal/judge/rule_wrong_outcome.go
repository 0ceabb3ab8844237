package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.WrongOutcome,
		Promise:  message.Fixed("A row must say whether its call succeeded or failed."),
		Needs:    "`outcome`",
		Controls: content,
	},
	order:     100,
	readsRows: true,
	columns:   []history.Field{history.FieldOutcome},
	run:       checkOutcomes,
})

func checkOutcomes(j *judge) {
	// Some servers word a failure in an ordinary result. One that does so for explore's unknown id does so for other calls too.
	softErrors := slices.ContainsFunc(j.Calls, func(w *match.Work) bool {
		return w.Ending == outcome.Succeeded && (w.Call.MadeUpID || w.Call.Malformed) && allFailures(w)
	})
	for _, w := range j.Calls {
		switch {
		case len(w.Rows) == 0 || j.mixedUp(w):
		case w.Failed():
			j.checkFailure(w)
		case w.Ending != outcome.Succeeded || w.Call.Code != 0 || !j.Audit.Has(history.FieldOutcome):
		case w.Call.Situation == "" || w.Call.Situation == history.Plain && (!softErrors || w.Call.Args == ""):
			j.checkSuccess(w)
		}
	}
}

// failureInsteadOf returns the row that a successful call lacks, if it went to a failed call beside it for being
// marked as a failure. That is the likelier story only in a log that has marked other successes so.
func (j *judge) failureInsteadOf(w *match.Work) *match.Row {
	if w.Call == nil || w.Ending != outcome.Succeeded || len(w.Rows) > 0 || w.Lacks == 0 || j.Audit.Has(history.FieldMarker) || j.waives(history.WrongOutcome) {
		return nil
	}
	if j.failsSuccesses == nil {
		j.failsSuccesses = new(slices.ContainsFunc(j.Calls, func(other *match.Work) bool {
			return other.Ending == outcome.Succeeded && other.Call.Situation == history.Plain && allFailures(other)
		}))
	}
	if !*j.failsSuccesses {
		return nil
	}
	for _, r := range j.rowsFrom(w.Call.Start) {
		if r.Spare && r.Look.Failure && r.Arrival.Overlaps(w.Window) && slices.Contains(r.Keys, w.Key) {
			return r
		}
	}
	return nil
}

// markedAsFailure reports a successful call whose rows say that it failed.
func (j *judge) markedAsFailure(w *match.Work, verdict history.Verdict, rows []*history.Row) {
	j.faulty[w] = true
	j.report(history.WrongOutcome, verdict, w.Step, 1, func() history.Witness {
		return witness(w.Call, rows, message.New("%s %s.", w.Call.Tool, howItEnded(w.Call)), message.New("%s is marked as a failure.", auditrow.Name(j.Audit, rows[0])))
	})
}

func allFailures(w *match.Work) bool {
	return len(w.Rows) > 0 && !slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return r.Outcome != history.RowFailure })
}

// checkSuccess finds a successful call that is logged only as a failure. One of several requests may well have failed.
func (j *judge) checkSuccess(w *match.Work) {
	if !allFailures(w) {
		if slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return r.Outcome == history.RowSuccess }) {
			j.tally(w.Step)[history.WrongOutcome]++
		} else {
			j.unreadableOutcome(w, slices.DeleteFunc(rowsOf(w), func(r *history.Row) bool { return r.Outcome != "" }))
		}
		return
	}
	verdict := history.Fail
	if j.byTotals(w) && w.Should.Least > 1 {
		verdict = history.Inconclusive // the rows of its successes may be with the call beside it
	}
	j.markedAsFailure(w, verdict, rowsOf(w))
}

// unreadableOutcome reports a call whose rows do not say how it ended. The log may be at fault, or the suite's condition.
func (j *judge) unreadableOutcome(w *match.Work, rows []*history.Row) {
	if w.Settled && j.gapFor(w).IsZero() && j.losesClosingRows() {
		j.faulty[w], j.dueRows[w.Call] = true, len(w.Rows)+1
		j.report(history.MissingRow, history.Fail, w.Step, 1, func() history.Witness {
			return witness(w.Call, rows, message.New("%s %s.", w.Call.Tool, howItEnded(w.Call)),
				message.New("It left %s, which does not say how it ended. Other calls left a second row that does.", auditrow.Name(j.Audit, rows[0])))
		})
		return
	}
	j.doubt(history.WrongOutcome, w.Step, func() history.Witness {
		return witness(w.Call, rows, message.New("%s has an outcome that is neither true nor false.", auditrow.Name(j.Audit, rows[0])),
			message.New("audit.columns.outcome must be a condition, such as status = 'ok' for a table, or record.status == 'ok' for a log."))
	})
}

// losesClosingRows reports whether the log has a row for the start of a call and another for its end, and
// too few of the second. It goes by the totals, since by window a call may hold its neighbour's row.
func (j *judge) losesClosingRows() bool {
	if j.closingRowsLost == nil {
		logged, withBoth, closing := 0, 0, 0
		for _, w := range j.Calls {
			ended := len(slices.DeleteFunc(slices.Clone(w.Rows), func(r *match.Row) bool { return r.Outcome == "" }))
			if len(w.Rows) == 0 || !w.Settled || w.Ending != outcome.Succeeded && !w.Failed() {
				continue
			}
			if logged, closing = logged+1, closing+ended; ended > 0 && ended < len(w.Rows) {
				withBoth++
			}
		}
		j.closingRowsLost = new(withBoth >= 3 && closing < logged)
	}
	return *j.closingRowsLost
}

// checkFailure finds a failed call none of whose rows says so. A tool may fail on its third request
// after two that worked, but not after all of them, and one request cannot both work and fail.
func (j *judge) checkFailure(w *match.Work) {
	var rows []*history.Row
	for _, r := range w.Rows {
		if !r.Begun { // that is from before its key stopped working
			rows = append(rows, r.Row)
		}
	}
	if j.partlyDone = j.partlyDone || len(rows) < len(w.Rows); len(rows) == 0 || !j.Audit.Has(history.FieldOutcome) {
		return
	}
	success := slices.IndexFunc(rows, func(r *history.Row) bool { return r.Outcome == history.RowSuccess })
	says := slices.ContainsFunc(rows, func(r *history.Row) bool { return r.Outcome == history.RowFailure })
	workedOn := w.Grace == match.AfterGrace && slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return showsWork(w, r) })
	verdict := history.Fail
	switch {
	case says && !j.alsoASuccess(w, rows) && !workedOn:
		j.tally(w.Step)[history.WrongOutcome]++
		j.partlyDone = j.partlyDone || success >= 0
		return
	case says && j.byTotals(w):
		verdict = history.Inconclusive // the row of a success may be that of a call beside it
	case success < 0:
		j.unreadableOutcome(w, rows)
		return
	}
	j.faulty[w] = true
	j.report(history.WrongOutcome, verdict, w.Step, 1, func() history.Witness {
		return witness(w.Call, slices.Concat(rows[success:], rows[:success]), message.New("%s %s.", w.Call.Tool, howItEnded(w.Call)),
			message.New("%s is marked as a success.", auditrow.Name(j.Audit, rows[success])))
	})
}

// alsoASuccess reports whether a failed call has all the rows of a success, one of them just like the failure's.
func (j *judge) alsoASuccess(w *match.Work, rows []*history.Row) bool {
	successes := slices.DeleteFunc(slices.Clone(rows), func(r *history.Row) bool { return r.Outcome != history.RowSuccess })
	usual := w.Should.Usual
	if w.Ending == outcome.Refused {
		usual = history.Count{} // what it did before the refusal is not among these
	}
	// Explore does not know a tool's number of rows.
	if usual.Open || usual.Min == 0 && w.Ending != outcome.Refused && w.Ending != outcome.Denied || len(successes) < usual.Min || w.Call.Situation != "" && w.Ending != outcome.Refused && !j.Audit.Has(history.FieldAction) {
		return false
	}
	// Calls that ran together may hold each other's rows, so it shows nothing that theirs are unlike.
	return j.byTotals(w) && len(successes) > 0 || slices.ContainsFunc(rows, func(failure *history.Row) bool {
		return failure.Outcome == history.RowFailure && slices.ContainsFunc(successes, func(r *history.Row) bool {
			return r.Action == failure.Action && r.Resource == failure.Resource && r.ResourceID == failure.ResourceID
		})
	})
}
