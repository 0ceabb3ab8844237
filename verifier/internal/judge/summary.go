package judge

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// ruleResult concludes about a rule in the scenarios that in accepts.
func (j *judge) ruleResult(name history.Rule, in func(scenario int) bool) history.RuleResult {
	return j.ruleResultAt(name, in, j.stepsIn(in))
}

// stepsIn returns the ids of those scenarios' steps. The run as a whole has the step 0.
func (j *judge) stepsIn(in func(scenario int) bool) (steps []int) {
	if in(view.NoScenario) {
		steps = append(steps, 0)
	}
	for i, scenario := range j.History.Run.Scenarios {
		for n := 0; in(i) && n < len(scenario.Steps); n++ {
			steps = append(steps, scenario.Steps[n].ID)
		}
	}
	return steps
}

func (j *judge) ruleResultAt(name history.Rule, in func(scenario int) bool, steps []int) history.RuleResult {
	rule := rules.Named(name)
	if rule.Index < 0 {
		return history.RuleResult{Rule: name, Status: history.StatusNotRun} // a stored run may name a rule of a later release
	}
	result := history.RuleResult{Rule: name, Promise: rule.Promise, Status: history.StatusPassed}
	for _, step := range steps {
		result.Examined += j.report.Examined[step][name]
	}
	concerns := func(f *finding) bool { return f.Rule == name && in(j.scenarioOf(f.StepID)) }
	why, readsRows := rule.WhyNot(j.View), rule.ReadsRows
	unread := false
	for scenario := range j.unaudited {
		unread = unread || in(scenario)
	}
	switch status := j.statusOf(concerns); {
	case status != history.StatusPassed:
		result.Status = status
	case slices.ContainsFunc(j.waived, concerns):
		result.Status = history.StatusWaived
	case readsRows && unread && why.Code == "nothing":
		result.Status = history.StatusInconclusive
	case result.Examined == 0:
		result.Status, result.Why = history.StatusNotRun, why
	}
	return result
}

func (j *judge) statusOf(concerns func(*finding) bool) history.Status {
	verdict := history.Pass
	for _, f := range j.findings {
		if concerns(f) {
			verdict = verdict.Worst(f.Verdict)
		}
	}
	return status(verdict)
}

func status(v history.Verdict) history.Status {
	switch v {
	case history.Pass:
		return history.StatusPassed
	case history.Fail:
		return history.StatusFailed
	}
	return history.StatusInconclusive
}

// endedEarly is 1 for the finding that the run was interrupted or cut short. That comes first, since it may be the cause of the others.
func endedEarly(f *finding) int {
	if f.Rule == history.Incomplete && slices.ContainsFunc(f.faults, func(one *fault) bool {
		return slices.Contains([]string{"The run was interrupted.", "The run was cut short: its history has no end."}, one.Aspect)
	}) {
		return 1
	}
	return 0
}

func (j *judge) summary() *history.Result {
	// A failed condition on rows is often only the echo of the step's other finding.
	late := map[history.Rule]int{history.Expectation: 1}
	slices.SortStableFunc(j.findings, func(a, b *finding) int {
		return cmp.Or(endedEarly(b)-endedEarly(a), cmp.Compare(b.Verdict, a.Verdict), cmp.Compare(a.StepID, b.StepID), late[a.Rule]-late[b.Rule])
	})
	r := &history.Result{
		Version: history.Version, Verdict: history.Pass, Run: j.History.Run.About, Store: j.History.Store, Audit: j.Audit,
		Findings: []history.Finding{},
		Totals:   history.Totals{Steps: len(j.History.Steps), Calls: len(j.History.Calls) + j.shelved.calls},
	}
	for _, row := range j.Rows {
		if row.Work != nil && row.Work.Call != nil {
			r.Totals.Rows++
		}
	}
	if r.Totals.OtherRows = len(j.History.Rows) - r.Totals.Rows; j.History.Store != nil {
		r.Totals.OtherRows += j.History.Store.Omitted
	}
	r.Totals.Rows += j.shelved.rows
	r.Tested, r.Titles, r.Waits = j.History.Tested, j.History.Run.Titles, j.History.Waits
	byStep := map[int]history.Verdict{}
	for _, f := range j.findings {
		r.Findings, r.Verdict = append(r.Findings, j.describe(f)), r.Verdict.Worst(f.Verdict)
		byStep[f.StepID] = byStep[f.StepID].Worst(f.Verdict)
	}
	for _, f := range j.waived {
		r.Waived = append(r.Waived, j.describe(f))
	}
	if !j.History.End.IsZero() {
		r.Seconds = j.History.End.Sub(j.History.Run.Started).Seconds()
	}
	for _, s := range j.History.Sessions {
		if !slices.Contains(r.Servers, s.Server) {
			r.Servers = append(r.Servers, s.Server)
		}
	}
	for _, rule := range rules.All {
		r.Rules = append(r.Rules, j.ruleResult(rule.Name, func(int) bool { return true }))
	}
	steps := make(map[int]*history.Step, len(j.History.Steps))
	for _, step := range j.History.Steps {
		steps[step.ID] = step
	}
	for i := range j.History.Run.Scenarios {
		scenario := j.scenarioResult(i, steps, byStep)
		if r.Scenarios = append(r.Scenarios, scenario); scenario.Status != history.StatusNotRun {
			r.Totals.Scenarios++
		}
	}
	r.Matching, r.Assumptions = j.assumptions()
	return r
}

func (j *judge) scenarioResult(index int, steps map[int]*history.Step, byStep map[int]history.Verdict) history.ScenarioResult {
	planned := j.History.Run.Scenarios[index]
	result := history.ScenarioResult{Name: planned.Name, Place: planned.Place, Skipped: planned.Skipped, Status: history.StatusNotRun}
	verdict, whole := history.Pass, !j.unaudited[index]
	for _, p := range planned.Steps {
		step := history.StepResult{PlannedStep: p, Status: history.StatusNotRun}
		if ran := steps[p.ID]; ran != nil {
			step.Status, step.Started, step.Seconds = history.StatusPassed, ran.Start, ran.Duration().Seconds()
			step.Vacuous, step.StepEvidence = ran.Vacuous, ran.StepEvidence
			for rule, n := range j.report.Examined[p.ID] {
				if n > 0 {
					step.Examined = append(step.Examined, rule)
				}
			}
			slices.Sort(step.Examined)
		} else {
			whole = false
		}
		if v, found := byStep[p.ID]; found {
			step.Status, verdict = status(v), verdict.Worst(v)
		}
		result.Steps, result.Seconds = append(result.Steps, step), result.Seconds+step.Seconds
	}
	if planned.Skipped != "" {
		return result
	}
	if !whole {
		verdict = verdict.Worst(history.Inconclusive)
	}
	result.Status = status(verdict)
	isThis := func(scenario int) bool { return scenario == index }
	own := j.stepsIn(isThis)
	for _, rule := range rules.All {
		r := j.ruleResultAt(rule.Name, isThis, own)
		// Every audit rule is listed, so that a reader sees which did not apply.
		always := j.Audit != nil && rule.ReadsRows && !slices.Contains([]history.Rule{history.UnloggedRefusal, history.Coverage, history.WrongValue, history.WrongResource, history.WrongChange}, rule.Name)
		if r.Promise = ""; rule.Name != history.Expectation && (always || r.Status != history.StatusNotRun) {
			result.Rules = append(result.Rules, r)
		}
	}
	return result
}
