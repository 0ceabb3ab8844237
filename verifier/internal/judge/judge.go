// Package judge judges a history. Its functions are pure: they read no clock,
// file or database, so a stored run gives the same result whenever it is judged.
//
// The package view matches rows to calls, and the package rules checks them. This one chooses among
// the faults that the rules report, groups them into findings, runs the self-test, and writes the result.
package judge

import (
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// A judge is one history with what has been made of it.
type judge struct {
	*view.View
	report *rules.Report
	// faults are those that stand, waived or not, and findings and waived their groups.
	faults           []*fault
	findings, waived []*finding
	// broke has, for each call that a fault is about, a bit for each rule. FaultyRows has the refs of the rows that break one.
	broke      map[*match.Work]uint64
	faultyRows map[int]bool
	// proved has the number of each call's proof.
	proved map[*match.Work]int
	// unaudited marks scenarios with calls whose rows could not be judged.
	unaudited map[int]bool
	coverage  []history.ToolCoverage
	// shelved sums up the calls that were judged apart, and that the history lacks.
	shelved shelved
}

// Judge applies every rule to the history, and measures how much a pass is worth.
func Judge(h *history.History) *history.Result { return applyRules(h).conclude() }

// Findings is Judge without the self-test and the sign-off.
func Findings(h *history.History) *history.Result { return applyRules(h).result() }

func applyRules(h *history.History) *judge { return applyRulesTo(view.New(h)) }

func applyRulesTo(v *view.View) *judge {
	j := &judge{View: v, broke: map[*match.Work]uint64{}, faultyRows: map[int]bool{}, unaudited: map[int]bool{}}
	j.report = rules.Apply(j.View)
	j.add(j.choose(append(j.unsettled(), j.report.Faults...))...)
	j.measureCoverage()
	return j
}

func (j *judge) conclude() *history.Result {
	result := j.result()
	result.Strengths = j.selfTest(result)
	j.addProofs(result)
	j.noteQuestions(result)
	j.signOff(result)
	return result
}

func (j *judge) result() *history.Result {
	j.add(j.choose(j.report.ApplyLast(j.View, rules.Outcome{Findings: len(j.findings), Coverage: j.coverage}))...)
	j.completeness()
	leftovers, lost, explored := j.leftovers(), j.lostAnswers(), j.explored()
	j.requireNamedTools(explored)
	result := j.summary()
	result.Totals.Lost = lost
	result.Revocations, result.Coverage, result.Leftovers, result.Explored = rules.Revocations(j.View), j.coverage, leftovers, explored
	for _, step := range j.History.Steps {
		if step.Survey != nil {
			result.Situations = step.Survey.Situations
		}
	}
	result.OnlyPresent, result.Edits, result.Undertaken = j.onlyPresent(result), j.edits(), j.undertaken()
	j.measure(result)
	return result
}

func (j *judge) scenarioOf(step int) int { return j.Step(step).Scenario }

// isFaulty reports whether a finding, waived or not, is about the call.
func (j *judge) isFaulty(w *match.Work) bool { return j.broke[w] != 0 }

// hasFaultyRows reports whether such a finding is about its rows.
func (j *judge) hasFaultyRows(w *match.Work) bool {
	return j.isFaulty(w) && slices.ContainsFunc(rules.All, func(r *rules.Rule) bool {
		return (r.ReadsRows || r.Name == history.SecretLeak) && j.breaks(w, r)
	})
}

func (j *judge) breaks(w *match.Work, r *rules.Rule) bool { return j.broke[w]&(1<<r.Index) != 0 }

// measureCoverage says which tools had their rows verified. A call with a finding does not count.
func (j *judge) measureCoverage() {
	if j.Audit == nil {
		return
	}
	byTool := map[string]*history.ToolCoverage{}
	for _, name := range j.Offered() {
		byTool[name] = &history.ToolCoverage{Tool: name}
	}
	// Where calls are told only by totals, a fault of one is a fault of all.
	spoiled := map[int]bool{}
	for w := range j.broke {
		spoiled[w.Step] = spoiled[w.Step] || j.ByTotals(w) && j.hasFaultyRows(w)
	}
	for _, w := range j.Calls {
		if c := byTool[w.Call.Tool]; c != nil {
			atFault := j.hasFaultyRows(w) || spoiled[w.Step] && j.ByTotals(w)
			sound := !atFault && !j.unaudited[j.scenarioOf(w.Step)]
			if c.Calls++; sound && w.Call.Outcome == history.OutcomeOK && w.Should.Least > 0 && !j.MayBeCoveredFor(w) {
				c.Verified++
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byTool)) {
		j.coverage = append(j.coverage, *byTool[name])
	}
}
