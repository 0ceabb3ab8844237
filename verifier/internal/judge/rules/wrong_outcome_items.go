package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A write on a list of objects may work for one and not for another. A row for each item then has that item's outcome, and not the call's.

// isOfAnItemDone reports whether a row of a success, in a call that failed, may be that of an object which the call has changed all the same.
func isOfAnItemDone(v *view.View, r *match.Row) bool {
	w := r.Work
	if !w.Call.Several || !w.Failed() || r.Outcome != history.RowSuccess {
		return false
	}
	// One with no id of the list's may be the row of the whole call, unless another says that it failed.
	mayBeAnItems := !slices.Contains(w.Call.Objects, r.ResourceID) && slices.ContainsFunc(w.Rows, func(other *match.Row) bool { return other.Outcome == history.RowFailure })
	return slices.ContainsFunc(view.Effects.Of(v), func(e view.Effect) bool {
		return e.Write == w && e.Happened() && (r.ResourceID == e.Object || mayBeAnItems)
	})
}

// checkItemsPassedOver finds an item that could not be done, and has the same row of a success as the one that was.
// One row for the whole call says only how the call ended. One with old values is of a record that the store has kept.
func checkItemsPassedOver(p *Pass) {
	for _, e := range p.History.Effects {
		w := p.Call(e.Call)
		if !e.PassedOver || w == nil || !p.HasItsOwn(w) {
			continue
		}
		rows := p.OwnRows(w)
		i := slices.IndexFunc(rows, func(r *match.Row) bool {
			return r.ResourceID == e.Object && r.Outcome == history.RowSuccess && !hasOldValues(r) && slices.ContainsFunc(rows, func(other *match.Row) bool {
				return other.ResourceID != e.Object && slices.Contains(w.Call.Objects, other.ResourceID) && sayTheSame(r, other)
			})
		})
		if i >= 0 {
			p.Report(Fault{Verdict: history.Fail, Work: w, Aspect: "item", Describe: func() history.Witness {
				return witness(w.Call, view.RowsOf(w),
					message.New("%s was given a list with %s %s, which had been deleted. Its result was not what it is for two that exist.", w.Call.Tool, e.Kind, e.Object),
					message.New("%s has that object, and is marked as a success.", auditrow.Name(p.Audit, rows[i].Row)))
			}})
		}
	}
}

// sayTheSame reports whether two rows tell of the same thing done, with the same outcome, to whichever object.
func sayTheSame(a, b *match.Row) bool {
	return a.Resource == b.Resource && a.Action == b.Action && a.Outcome == b.Outcome
}
