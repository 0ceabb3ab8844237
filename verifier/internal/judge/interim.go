package judge

import (
	"slices"
	"sync"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// An Interim is the history of a run that is still going on, with its rows matched. The run asks it what to do next.
type Interim struct {
	view *view.View
	// judged applies the rules, once.
	judged func() *judge
}

// SoFar matches the rows that have come.
func SoFar(h *history.History) Interim {
	v := view.New(h)
	return Interim{v, sync.OnceValue(func() *judge { return applyRulesTo(v) })}
}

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
	return slices.ContainsFunc(i.judged().faults, func(f *fault) bool {
		return (f.Rule.Name == history.MissingRow || f.Rule.Name == history.UnloggedRefusal) && f.Verdict == history.Fail && f.Aspect != rules.CameLate && f.Work != nil && f.Work.Call != nil
	})
}

// Suspects returns the calls that explore should make again: the first of each of a step's findings, and each that a coincidence may have put in doubt.
func (i Interim) Suspects(step int) (calls []*history.Call) {
	for _, f := range i.judged().findings {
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

// Unclear returns the step's explored calls whose rows may be wrong, though no rule can say so yet. Made again after a pause, each shows what it leaves.
//
// By window, explore goes on as soon as a call has a row. Say that search leaves a second row a moment after its first, and list is
// called next. If list loses its only row, it holds search's and passes. And two like rows may be a duplicate, or one may be an earlier call's.
func (i Interim) Unclear(step int) (calls []*history.Call) {
	v := i.view
	if v.ByMarker() {
		return nil
	}
	// MayStray has the events that are some tool's own, or that came together with others and so may come late.
	mayStray := map[view.Event]bool{}
	for _, w := range v.Calls {
		for event := range v.Events(w.Rows) {
			mayStray[event] = mayStray[event] || len(w.Rows) > 1 && !w.Call.Concurrent || view.UsualRows.Of(v)[w.Call.Tool].Has(event)
		}
	}
	mayHaveBorrowed := func(w *match.Work) bool {
		usual := view.UsualRows.Of(v)[w.Call.Tool]
		return w.Should.Least > 0 && len(w.Rows) > 0 && usual != nil && len(usual.Events) > 0 &&
			!slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return usual.Has(v.EventOf(r)) || !mayStray[v.EventOf(r)] })
	}
	doubling := map[string]bool{}
	for _, f := range i.judged().faults {
		if f.Rule.Name == history.ExtraRow && f.Work != nil && f.Work.Call != nil {
			doubling[f.Work.Call.Tool] = true
		}
	}
	listed := map[view.Request]bool{}
	for _, w := range v.Calls {
		if w.Step != step || w.Call.WentOn.IsZero() || listed[view.RequestOf(w)] {
			continue
		}
		if mayHaveBorrowed(w) || !doubling[w.Call.Tool] && rules.MayBeDoubled(v, w) {
			calls, listed[view.RequestOf(w)] = append(calls, w.Call), true
		}
	}
	return calls
}
