package judge

import (
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file finds the duplicates among the rows of explored calls, for the rule extra-row.

// sameness is all that a row says but its id and its time.
type sameness struct {
	texts                    [9]string
	metadata, rest, requests uint64
}

func samenessOf(r *match.Row) sameness {
	metadata, requests := auditrow.Digest("metadata", r.Metadata)
	// A tool may send its backend two like requests. But a row that is about the tool itself is about one call, whatever id it gives that.
	if requests += r.Requests; r.Work != nil && r.Work.Call != nil && strings.HasSuffix(r.Action, r.Work.Call.Tool) {
		requests = 0
	}
	return sameness{[9]string{r.ActorType, r.UserID, r.Email, r.Action, r.Resource, r.ResourceID, r.Tenant, r.KeyID, string(r.Outcome)}, metadata, r.Rest, requests}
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
		calls[caller{w.Key.Ref, w.Call.Tool}] += objectsOf(w)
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
	j.findRepeatedTwins()
	j.findDoubleEntries()
}

// objectsOf is how many objects an explored call names. Each may get a row, and the log need not say which.
func objectsOf(w *match.Work) int {
	if w.Call.Several {
		return 2
	}
	return 1
}

// findRepeatedTwins finds, by window, a duplicate that only some arguments cause, and that the totals therefore
// hide. One call may hold a late row of its neighbour's. The same call made again does not, too.
func (j *judge) findRepeatedTwins() {
	type request struct {
		caller
		args      string
		situation history.Situation
	}
	last := map[request]*match.Work{}
	for _, w := range j.Calls {
		if w.Call.WentOn.IsZero() || w.Call.Rounds > 0 || objectsOf(w) > 1 || j.faulty[w] || j.mixedUp(w) || j.promisedRows(w) != (history.Count{Min: 1}) {
			continue
		}
		same := request{caller{w.Key.Ref, w.Call.Tool}, outcome.ArgumentsOf(w.Call), w.Call.Situation}
		switch first, second := twinsOf(w); {
		case first == nil:
			delete(last, same)
		case last[same] != nil:
			j.reportTwins(w, first, second, true)
		default:
			last[same] = w
		}
	}
}

// twinsOf returns two rows that say the same, and came while the run waited for the call's.
func twinsOf(w *match.Work) (first, second *match.Row) {
	seen := map[sameness]*match.Row{}
	for _, r := range w.Rows {
		if len(w.Rows) < 2 || r.Seen.After(w.Call.WentOn) {
			continue
		}
		same := samenessOf(r)
		if seen[same] != nil {
			return seen[same], r
		}
		seen[same] = r
	}
	return nil, nil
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
			most += count.Min * objectsOf(rows[0].Work)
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
	j.reportDuplicate(w, []*history.Row{first.Row, second.Row}, distinctRows(w), sure,
		message.New("%s left the same row twice: apart from its id and time, %s is a copy of an earlier one.", w.Call.Tool, auditrow.Name(j.Audit, second.Row)))
}

// reportDuplicate reports an explored call that was logged twice, in these rows, and should have left due rows in all.
func (j *judge) reportDuplicate(w *match.Work, rows []*history.Row, due int, sure bool, line message.Text) {
	verdict := history.Fail
	if !sure || auditrow.Mode(j.Audit, w.Key) == history.ByOwner {
		verdict = history.Inconclusive
	}
	j.faulty[w], j.dueRows[w.Call] = true, due
	j.report(history.ExtraRow, verdict, w.Step, 1, func() history.Witness {
		return witness(w.Call, rows, line, message.New("If the tool is meant to do that, give its number of rows in audit.rows."))
	})
}

// distinctRows counts a call's rows without their copies.
func distinctRows(w *match.Work) (n int) {
	seen := map[sameness]int{}
	for _, r := range w.Rows {
		same := samenessOf(r)
		if seen[same]++; seen[same] <= objectsOf(w) {
			n++
		}
	}
	return n
}
