// Package view is what a rule gets to see: a history whose rows have been matched to its calls, and the
// facts that several rules need. Rules only read it.
package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match/marker"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match/window"
)

// A View is a matched history.
type View struct {
	*match.Result
	steps map[int]Step
	facts map[any]any
}

// A Step is one that the suite declares, with the number of its scenario.
type Step struct {
	history.PlannedStep
	Scenario int
}

// NoScenario stands for the run as a whole.
const NoScenario = -1

// New says which rows of a history are whose.
func New(h *history.History) *View {
	v := &View{Result: match.Prepare(h), steps: map[int]Step{}, facts: map[any]any{}}
	for i, scenario := range h.Run.Scenarios {
		for _, step := range scenario.Steps {
			v.steps[step.ID] = Step{step, i}
		}
	}
	switch {
	case v.Audit == nil:
		return v
	case v.ByMarker():
		marker.Match(v.Result)
	default:
		window.Match(v.Result)
	}
	v.ForgiveDelays()
	return v
}

// A Fact is something that is worked out from a view when it is first asked for, and only once.
type Fact[T any] struct{ compute func(*View) T }

// NewFact defines a fact.
func NewFact[T any](compute func(*View) T) *Fact[T] { return &Fact[T]{compute} }

// Of returns the fact about a view.
func (f *Fact[T]) Of(v *View) T {
	value, known := v.facts[f]
	if !known {
		value = f.compute(v)
		v.facts[f] = value
	}
	return value.(T)
}

// ByMarker reports whether rows carry the ids of their calls.
func (v *View) ByMarker() bool { return v.Audit != nil && v.Audit.Has(history.FieldMarker) }

// Step returns a step as it was planned. The id 0 gives none, in no scenario.
func (v *View) Step(id int) Step {
	if step, planned := v.steps[id]; planned {
		return step
	}
	return Step{Scenario: NoScenario}
}

// HasStep reports whether a step with the verb was carried out.
func (v *View) HasStep(verb string) bool {
	return slices.ContainsFunc(v.History.Steps, func(s *history.Step) bool { return v.steps[s.ID].Verb == verb })
}

// StepAt returns the step that had last started at a time.
func (v *View) StepAt(at time.Time) (id int) {
	var latest time.Time
	for _, step := range v.History.Steps {
		if !step.Start.After(at) && step.Start.After(latest) {
			id, latest = step.ID, step.Start
		}
	}
	return id
}

var byID = NewFact(func(v *View) map[string]*match.Work {
	calls := make(map[string]*match.Work, len(v.Calls))
	for _, w := range slices.Backward(v.Calls) {
		calls[w.Call.ID] = w
	}
	return calls
})

// Call returns the call with an id, or nil.
func (v *View) Call(id string) *match.Work {
	if id == "" {
		return nil
	}
	return byID.Of(v)[id]
}

// CaseOf returns the traits of a call. Where calls are told only by totals, that is who made it.
func (v *View) CaseOf(w *match.Work) history.Case {
	c := w.Call
	if c == nil || v.ByTotals(w) {
		return history.Case{Identity: w.Key.Identity}
	}
	traits := history.Case{Tool: c.Tool, Ending: w.Ending.String(), Code: c.Code, Identity: w.Key.Identity, Situation: c.Situation, With: c.With, Argument: c.Argument, Reads: c.OnlyReads()}
	if r := FirstRevocations.Of(v)[c.Key]; r != nil && !c.Start.Before(r.End) {
		traits.After, traits.Probe = cmp.Or(r.Way, "revoke"), c.Probe
	}
	return traits
}

// FirstRevocations has each key's first.
var FirstRevocations = NewFact(func(v *View) map[int]*history.Revocation {
	revoked := map[int]*history.Revocation{}
	for _, r := range slices.Backward(v.History.Revocations) {
		revoked[r.Key] = r
	}
	return revoked
})

// Offered returns the names of the tools in any list.
func (v *View) Offered() (names []string) {
	for _, l := range v.History.Listings {
		for _, tool := range l.Tools {
			names = append(names, tool.Name)
		}
	}
	return names
}
