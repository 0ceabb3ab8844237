package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// checkBulkRows finds a call that changed several objects, and whose rows name one of them and leave another out.
// A row for each object is in order, and so is one row that holds the whole list, or that names no object at all.
// An object counts only if it read differently after the call: one that was archived already needs no row.
func (j *judge) checkBulkRows() {
	changed := map[string][]string{}
	for _, e := range j.History.Effects {
		if e.Happened() && !e.Indirect {
			changed[e.Call] = append(changed[e.Call], e.Object)
		}
	}
	for _, w := range j.Calls {
		if changed[w.Call.ID] == nil || w.Ending != outcome.Succeeded || !w.Settled || j.faulty[w] || !j.gapFor(w).IsZero() {
			continue
		}
		named := rowOfListedObject(w)
		if named == nil {
			continue
		}
		rows := j.rowsLike(w, named)
		for _, object := range changed[w.Call.ID] {
			if slices.ContainsFunc(rows, func(r *match.Row) bool { return slices.Contains(r.Objects, object) }) {
				continue
			}
			j.faulty[w], j.dueRows[w.Call] = true, len(w.Rows)+1
			j.report(history.MissingRow, history.Fail, w.Step, 1, func() history.Witness {
				return witness(w.Call, rowsOf(w), message.New("%s changed the object %s, but none of its rows names that object, in any column.", w.Call.Tool, auditrow.Quote(object)),
					message.New("%s names only the object %s, from the same list.", auditrow.Name(j.Audit, named.Row), auditrow.Quote(named.ResourceID)))
			})
			break
		}
	}
}

// rowOfListedObject returns a row of the call whose object is one of several in a list argument, or nil.
func rowOfListedObject(w *match.Work) *match.Row {
	objects, _ := argumentsOf(w.Call)
	for _, r := range w.Rows {
		var holders []argument
		for _, a := range objects {
			if a.value == r.ResourceID {
				holders = append(holders, a)
			}
		}
		// If the id stands in another argument too, the row may be about that one.
		if len(holders) == 1 && slices.ContainsFunc(objects, func(a argument) bool { return a.name == holders[0].name && a != holders[0] }) {
			return r
		}
	}
	return nil
}

// rowsLike returns the call's rows, and those with the same action that may be its own too. By window, the row
// of a call's second object may come late, and go to the next call.
func (j *judge) rowsLike(w *match.Work, like *match.Row) []*match.Row {
	rows := slices.Clone(w.Rows)
	for _, r := range j.rowsFrom(w.Call.Start) {
		if r.Action == like.Action && r.CallIDs == nil && !r.Absent.After(w.Call.End.Add(4*j.Audit.Settle)) {
			rows = append(rows, r)
		}
	}
	return rows
}
