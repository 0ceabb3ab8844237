package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// An Interim is the history of a run that is still going on, with its rows matched. The run asks it what to do next.
type Interim struct{ view *view.View }

// SoFar matches the rows that have come.
func SoFar(h *history.History) Interim { return Interim{view.New(h)} }

// A Share is the rows that were matched to one call.
type Share struct {
	Call *history.Call
	Rows []*history.Row
	// Lacks is set if the call has fewer rows than it should.
	Lacks bool
	// Exact is set unless they may be those of a call beside it. Named is set if they should name the caller.
	Exact, Named bool
}

// Shares says which rows are each call's.
func (i Interim) Shares() (shares []Share) {
	for _, w := range i.view.Calls {
		shares = append(shares, Share{Call: w.Call, Rows: view.RowsOf(w), Lacks: w.Lacks > 0, Exact: !i.view.ByTotals(w), Named: !w.Nameless})
	}
	return shares
}

// LacksRows reports whether a call has fewer rows than it should.
func (i Interim) LacksRows() bool {
	return slices.ContainsFunc(applyRulesTo(i.view).faults, func(f *fault) bool {
		return (f.Rule.Name == history.MissingRow || f.Rule.Name == history.UnloggedRefusal) && f.Verdict == history.Fail && f.Aspect != "late" && f.Work != nil && f.Work.Call != nil
	})
}

// Suspects returns the calls that explore should make again: the first of each of a step's findings, and each that a coincidence may have put in doubt.
func (i Interim) Suspects(step int) (calls []*history.Call) {
	for _, f := range applyRulesTo(i.view).findings {
		for _, one := range f.faults {
			w, mayBeChance := one.Work, one.Chance && f.Verdict != history.Fail
			// A write is made again only if that may clear it.
			mayBeCleared := mayBeChance || one.Rule.RestsOnMatching && !i.view.ByMarker()
			if f.StepID == step && w != nil && w.Call != nil && w.Call.Repeat != "" && w.Call.RepeatOf == "" && (w.Call.Intent == "" || mayBeCleared) && !slices.Contains(calls, w.Call) {
				calls = append(calls, w.Call)
			}
			if !mayBeChance {
				break // a doubt goes away only if each of its calls has been repeated
			}
		}
	}
	return calls
}

// Borrowers returns the step's explored calls that may have no row of their own, and pass on another call's.
//
// By window, explore goes on as soon as a call has a row. Say that search leaves a second row a moment after its first,
// and list, which is called next, loses its only one. Then list holds search's. Such a call has no row with an action that
// its tool's plain calls all left, but only such as came beside other calls' rows. Made again after a pause, it shows what it leaves.
func (i Interim) Borrowers(step int) (calls []*history.Call) {
	if i.view.ByMarker() {
		return nil
	}
	usual, beside := view.UsualRows.Of(i.view), map[string]bool{}
	for _, w := range i.view.Calls {
		for _, r := range w.Rows {
			beside[r.Action] = beside[r.Action] || len(w.Rows) > 1 && !w.Call.Concurrent
		}
	}
	listed := map[view.Request]bool{}
	for _, w := range i.view.Calls {
		own := usual[w.Call.Tool]
		if w.Step != step || w.Call.WentOn.IsZero() || w.Should.Least == 0 || own == nil || len(own.Actions) == 0 || listed[view.RequestOf(w)] {
			continue
		}
		if len(w.Rows) > 0 && !slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return own.Has(r.Action) || !beside[r.Action] }) {
			calls, listed[view.RequestOf(w)] = append(calls, w.Call), true
		}
	}
	return calls
}
