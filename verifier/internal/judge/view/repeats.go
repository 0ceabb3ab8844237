package view

import (
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// By window, explore goes on before a call's window is over, so a call may hold a row of another.
// We do not guess whether it does. Explore makes the call again, and it is the repeat that counts.

// Repeats has, by the id of a finding's call, the calls that made it again.
var Repeats = NewFact(func(v *View) map[string][]*match.Work {
	calls := map[string][]*match.Work{}
	for _, w := range v.Calls {
		if w.Call.RepeatOf != "" && !outcome.InTransit(w.Call) {
			calls[w.Call.RepeatOf] = append(calls[w.Call.RepeatOf], w)
		}
	}
	return calls
})

var repeatsApart = NewFact(func(v *View) map[*match.Work]*match.Work {
	apart := map[*match.Work]*match.Work{}
	for id, repeats := range Repeats.Of(v) {
		w := v.Call(id)
		for _, again := range repeats {
			if w != nil && again.Ending == w.Ending && !v.followsUnsettled(again) {
				apart[w] = again
				break
			}
		}
	}
	return apart
})

// followsUnsettled reports whether the call began before the rows of earlier calls with such a key were due.
func (v *View) followsUnsettled(w *match.Work) bool {
	return slices.ContainsFunc(v.Calls[:w.Index], func(earlier *match.Work) bool {
		return earlier.Window.To > w.Window.From && auditrow.Alike(v.Audit, earlier.Key, w.Key)
	})
}

// RepeatApart returns the first repeat of the call that ended as it did, and that can hold no earlier call's row. It may be nil.
func (v *View) RepeatApart(w *match.Work) *match.Work { return repeatsApart.Of(v)[w] }

// MixedUp reports whether the call may hold a row of another, and was made again for that reason.
func (v *View) MixedUp(w *match.Work) bool {
	return v.waitedBesideAnOddRow(w) || v.RowWentElsewhere(w)
}

var redone = NewFact(func(v *View) (windows match.Timeline[*match.Work]) {
	for _, w := range v.Calls {
		if w.Call.MixedUp {
			windows.Add(w.Window, w)
		}
	}
	return windows
})

// waitedBesideAnOddRow reports whether several calls were waiting at once, and a row came that none of them usually leaves.
func (v *View) waitedBesideAnOddRow(w *match.Work) bool {
	if !w.Call.MixedUp && w.Call.Actions == nil {
		return false
	}
	for other := range redone.Of(v).All(v.Waited(w)) {
		if auditrow.Alike(v.Audit, w.Key, other.Key) {
			return true
		}
	}
	return false
}

// RowWentElsewhere reports whether the run went on too soon, or waited for the wrong rows. The call's repeat
// then left a row that the call does not hold, and such a row did come in the call's window.
func (v *View) RowWentElsewhere(w *match.Work) bool {
	if w.Call.WentOn.IsZero() && w.Call.Actions == nil {
		return false
	}
	again := v.RepeatApart(w)
	if again == nil {
		return false
	}
	// Unexpected has the events of the repeat's rows that the call neither got in time nor was waiting for.
	unexpected := v.Events(again.Rows)
	for _, r := range w.Rows {
		if !r.Late {
			delete(unexpected, v.EventOf(r))
		}
	}
	maps.DeleteFunc(unexpected, func(e Event, _ bool) bool { return slices.Contains(w.Call.Actions, e.Action) })
	return slices.ContainsFunc(v.RowsFrom(w.Call.Start), func(r *match.Row) bool {
		return unexpected[v.EventOf(r)] && r.Arrival.Overlaps(w.Window) && slices.Contains(r.Keys, w.Key)
	})
}
