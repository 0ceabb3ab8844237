package judge

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.ExtraRow,
		Promise:  message.Fixed("A call must leave no more rows than its own."),
		Needs:    "`audit`",
		Controls: generation,
	},
	order:     20,
	readsRows: true,
	run:       checkExtraRows,
})

func checkExtraRows(j *judge) {
	for _, w := range j.Calls {
		if w.Settled && !w.Should.Open && w.Ending != outcome.Refused && !j.blurred(w) {
			j.tally(w.Step)[history.ExtraRow]++
		}
	}
	for _, x := range j.Extras {
		if !j.explained[x.Row] {
			j.reportExtra(x)
		}
	}
	for _, d := range j.Doubts {
		if d.Reason == match.MayBeCopy {
			j.reportDoubt(history.ExtraRow, d.Work, d.Row,
				message.New("A row is either one too many for %s, or that of other work at the same time.", d.Call.Tool),
				message.New("Name the tools' actions in audit.actions, or have every row of the session carry the marker."))
		}
	}
	j.findCopies()
}

func (j *judge) reportExtra(x match.Extra) {
	verdict, step, hints := history.Fail, j.stepAt(x.Seen), []message.Text{j.says(x.Row.Row)}
	var call *history.Call
	w := cmp.Or(x.Twin, x.During)
	if w != nil {
		j.faulty[w], step, call = true, w.Step, w.Call
	}
	line := message.New("A row that belongs to no call is logged under %s.", auditrow.KeyName(x.Key))
	switch {
	case w == nil:
	case slices.Contains(x.CallIDs, call.ID):
		line = message.New("%s should have left %s and left more.", call.Tool, message.New("%d rows", w.Should.Least))
	case x.During != nil && x.During.Ending == outcome.Refused && !j.Audit.Has(history.FieldOutcome):
		hints = append(hints, message.New("It came during a refused call. If refusals are logged, map audit.columns.outcome or give that step rows."))
	case x.Twin != nil:
		hints = append(hints, message.New("It looks like a second copy of a row of %s.", call.Tool))
	}
	if auditrow.Mode(j.Audit, x.Key) == history.ByOwner {
		verdict = history.Inconclusive
		hints = append(hints, message.New("Without key_id or marker it could also be another agent of the same person; map one of them."))
	}
	j.report(history.ExtraRow, verdict, step, 1, func() history.Witness {
		rows := []*history.Row{x.Row.Row}
		if x.Twin != nil {
			rows = append(rows, rowsOf(x.Twin)...)
		}
		return witness(call, rows, append([]message.Text{line}, hints...)...)
	})
}

// sameness is all that a row says but its id and its time.
type sameness struct {
	texts          [9]string
	metadata, rest uint64
}

func samenessOf(r *match.Row) sameness {
	return sameness{[9]string{r.ActorType, r.UserID, r.Email, r.Action, r.Resource, r.ResourceID, r.Tenant, r.KeyID, string(r.Outcome)}, auditrow.Digest("metadata", r.Metadata), r.Rest}
}

// A caller is a tool as one key calls it.
type caller struct {
	key  int
	tool string
}

// findCopies finds rows that were written twice by calls of explore, which may leave several rows, but not the same one again.
func (j *judge) findCopies() {
	var groups [][]*match.Row
	successes := map[caller][]*match.Work{}
	index, calls, held := map[sameness]int{}, map[caller]int{}, map[caller]int{}
	for _, w := range j.Calls {
		if w.Call.Situation == "" || w.Call.Rounds > 0 {
			continue
		}
		if j.Audit.Has(history.FieldMarker) {
			clear(index) // each call's rows are known, and are compared among themselves
		}
		if w.Ending == outcome.Succeeded && !w.Call.WentOn.IsZero() {
			successes[caller{w.Key.Ref, w.Call.Tool}] = append(successes[caller{w.Key.Ref, w.Call.Tool}], w)
		}
		calls[caller{w.Key.Ref, w.Call.Tool}]++
		held[caller{w.Key.Ref, w.Call.Tool}] += len(w.Rows)
		for _, r := range w.Rows {
			same := samenessOf(r)
			if _, known := index[same]; !known {
				index[same], groups = len(groups), append(groups, nil)
			}
			groups[index[same]] = append(groups[index[same]], r)
		}
		if len(w.Rows) > 0 && j.promisedRows(w) == (history.Count{Min: 1}) {
			j.tally(w.Step)[history.ExtraRow]++
		}
	}
	for _, rows := range groups {
		if most, sure := j.mostAlike(rows, calls, held); len(rows) > most {
			j.reportCopy(rows, sure)
		} else if w := j.doubledFor(rows, successes); w != nil {
			j.reportTwins(w, rows[0], rows[1], true)
		}
	}
}

// promisedRows is the number of rows that the suite gives for an explored call.
func (j *judge) promisedRows(w *match.Work) history.Count {
	if asks := w.Call.Asks; asks != nil && asks.Rows != nil && asks.RowsFor != "" {
		return *asks.Rows
	}
	if count, named := j.Audit.Rows[w.Call.Tool]; named {
		return count
	}
	return j.Audit.Rows["*"]
}

// mostAlike returns how many such rows their calls may have written.
//
// By window a call may hold its neighbour's row, so only the total counts: one for each call of the tools
// that hold such rows. A tool for which the suite gives 3 rows may write as many as its other rows leave room for.
// Those others may be a neighbour's too, so that bound is not sure.
func (j *judge) mostAlike(rows []*match.Row, calls, held map[caller]int) (most int, sure bool) {
	alike, promised := map[caller]int{}, map[caller]history.Count{}
	for _, r := range rows {
		c := caller{r.Work.Key.Ref, r.Work.Call.Tool}
		alike[c], promised[c] = alike[c]+1, j.promisedRows(r.Work)
	}
	sure = true
	for c, count := range promised {
		switch {
		case count.Open || count.PerRequest || count.Min == 0:
			return len(rows), false
		case j.Audit.Has(history.FieldMarker):
			most += count.Min
		case count.Min == 1:
			most += calls[c]
		default:
			most, sure = most+max(calls[c], count.Min*calls[c]-(held[c]-alike[c])), false
		}
	}
	return most, sure
}

// doubledFor finds copies that come late, and so land among other calls' rows. If such a row came with
// every success of one tool, not with every success of any other, and there are just twice as many in all, it returns the first of those calls.
func (j *judge) doubledFor(rows []*match.Row, successes map[caller][]*match.Work) (first *match.Work) {
	const fewest = 3
	if len(rows) < 2*fewest || rows[0].Action == "" {
		return nil
	}
	explained, regular := 0, 0
	for _, calls := range successes {
		with := slices.DeleteFunc(slices.Clone(calls), func(w *match.Work) bool {
			return !slices.ContainsFunc(rows, func(r *match.Row) bool { return r.Seen.After(w.Call.Start) && !r.Seen.After(w.Call.WentOn) })
		})
		if len(with) == len(calls) {
			regular++
		}
		if len(with) == len(calls) && len(calls) >= fewest && j.promisedRows(calls[0]) == (history.Count{Min: 1}) {
			explained, first = len(calls), calls[0]
		}
	}
	if len(rows) != 2*explained || regular > 1 {
		return nil
	}
	return first
}

func (j *judge) reportCopy(rows []*match.Row, sure bool) {
	for i, r := range rows[1:] {
		if r.Work == rows[i].Work {
			j.reportTwins(r.Work, rows[i], r, sure)
			return
		}
	}
}

func (j *judge) reportTwins(w *match.Work, first, second *match.Row, sure bool) {
	verdict := history.Fail
	if j.faulty[w] = true; !sure || auditrow.Mode(j.Audit, w.Key) == history.ByOwner {
		verdict = history.Inconclusive
	}
	j.report(history.ExtraRow, verdict, w.Step, 1, func() history.Witness {
		return witness(w.Call, []*history.Row{first.Row, second.Row},
			message.New("%s left the same row twice: %s differs from %s only in its id and time.", w.Call.Tool, auditrow.Name(j.Audit, second.Row), auditrow.Name(j.Audit, first.Row)),
			message.New("If the tool is meant to do that, give its number of rows in audit.rows."))
	})
}
