package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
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
			// A write is made again only if that may clear a doubt.
			if f.StepID == step && w != nil && w.Call != nil && w.Call.Repeat != "" && w.Call.RepeatOf == "" && (w.Call.Intent == "" || mayBeChance) && !slices.Contains(calls, w.Call) {
				calls = append(calls, w.Call)
			}
			if !mayBeChance {
				break // a doubt goes away only if each of its calls has been repeated
			}
		}
	}
	return calls
}
