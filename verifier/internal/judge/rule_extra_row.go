package judge

import (
	"cmp"
	"maps"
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

// findCopies finds rows that were written twice by calls of explore, which may leave several rows, but not the same one again.
//
// By window a call may hold its neighbour's row. So there it takes more such rows than there
// are calls that could have written one: then some call has written two, whichever it was.
func (j *judge) findCopies() {
	type tally struct {
		rows  []*match.Row
		tools map[string]bool
	}
	var order []*tally
	alike, calls := map[sameness]*tally{}, map[[2]string]int{}
	for _, w := range j.Calls {
		if w.Call.Situation == "" {
			continue
		}
		if j.Audit.Has(history.FieldMarker) {
			clear(alike)
		}
		calls[[2]string{w.Key.Identity, w.Call.Tool}]++
		_, named := j.Audit.Rows[w.Call.Tool]
		mayRepeat := named || w.Call.Asks != nil || j.Audit.Rows["*"] != history.Count{Min: 1}
		for _, r := range w.Rows {
			same := samenessOf(r)
			if alike[same] == nil {
				alike[same] = &tally{tools: map[string]bool{}}
				order = append(order, alike[same])
			}
			alike[same].rows, alike[same].tools[w.Call.Tool] = append(alike[same].rows, r), mayRepeat
		}
		if !mayRepeat && len(w.Rows) > 0 {
			j.tally(w.Step)[history.ExtraRow]++
		}
	}
	for _, t := range order {
		most := 1
		if !j.Audit.Has(history.FieldMarker) {
			most = 0
			for tool := range t.tools {
				most += calls[[2]string{t.rows[0].Work.Key.Identity, tool}]
			}
		}
		if len(t.rows) > most && !slices.Contains(slices.Collect(maps.Values(t.tools)), true) {
			j.reportCopy(t.rows)
		}
	}
}

func (j *judge) reportCopy(rows []*match.Row) {
	for i, r := range rows[1:] {
		if first, w := rows[i], r.Work; w == first.Work {
			verdict := history.Fail
			if j.faulty[w] = true; auditrow.Mode(j.Audit, w.Key) == history.ByOwner {
				verdict = history.Inconclusive
			}
			j.report(history.ExtraRow, verdict, w.Step, 1, func() history.Witness {
				return witness(w.Call, []*history.Row{first.Row, r.Row},
					message.New("%s left the same row twice: %s differs from %s only in its id and time.", w.Call.Tool, auditrow.Name(j.Audit, r.Row), auditrow.Name(j.Audit, first.Row)),
					message.New("If the tool is meant to do that, give its number of rows in audit.rows."))
			})
			return
		}
	}
}
