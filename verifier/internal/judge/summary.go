package judge

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// needs maps each audit rule to the columns of which it needs one.
var needs = map[history.Rule][]history.Field{
	history.MissingRow: nil, history.ExtraRow: nil, history.RowChanged: nil, history.UnloggedRefusal: nil, history.Coverage: nil,
	history.WrongActorType:  {history.FieldActorType},
	history.WrongOwner:      {history.FieldUserID, history.FieldEmail},
	history.WrongKey:        {history.FieldKeyID},
	history.MissingMetadata: {history.FieldMetadata},
	history.WrongAction:     {history.FieldAction},
	history.WrongValue:      nil,
	history.WrongResource:   {history.FieldResourceID},
	history.WrongOutcome:    {history.FieldOutcome},
	history.WrongTime:       {history.FieldTime},
}

// whyNot says why a rule examined nothing.
func (j *judge) whyNot(rule history.Rule) history.Remark {
	columns, readsRows := needs[rule]
	switch {
	case readsRows && j.audit == nil:
		return history.Remark{Code: "no-audit", Text: "the suite has no audit section"}
	case columns != nil && !slices.ContainsFunc(columns, j.audit.Has):
		return history.Remark{Code: "unmapped", Text: "its column is not mapped"}
	case rule == history.WrongAction && len(j.audit.Actions) == 0,
		rule == history.MissingMetadata && len(j.audit.Metadata) == 0,
		rule == history.WrongValue && len(j.audit.Expect) == 0,
		rule == history.UnloggedRefusal && !j.audit.Refusals,
		rule == history.Coverage && j.audit.MinCoverage == 0,
		rule == history.PolicyRule && j.h.Run.Policy == nil:
		return history.Remark{Code: "not-asked", Text: "the suite does not ask for it"}
	case rule == history.RowChanged && j.h.Store != nil && j.h.Store.Stream:
		return history.Remark{Code: "stream", Text: "the audit source cannot show it"}
	case rule == history.WrongOwner && len(j.h.Calls) == 0 && len(j.h.Steps) > 0 && slices.ContainsFunc(j.h.Steps, func(s *history.Step) bool { return j.plan[s.ID].Verb == "sweep" }):
		return history.Remark{Code: "no-owners", Text: "the sweep has no query under owners"}
	case rule == history.WrongResource && len(j.h.Rows) > 0:
		return history.Remark{Code: "other-ids", Text: "no row's resource_id is an argument of its call"}
	case rule == history.Coverage:
		return history.Remark{Code: "partial", Text: "it is judged only in a whole run with no other finding"}
	case rule == history.ToolDrift && j.h.Run.Lock == nil:
		return history.Remark{Code: "no-lock", Text: "there is no lock file"}
	}
	return history.Remark{Code: "nothing", Text: "it had nothing to examine"}
}

// byScenario sums up what was examined. It is for when the rules have been applied.
func (j *judge) byScenario() map[int]map[history.Rule]int {
	if j.summed == nil {
		j.summed = map[int]map[history.Rule]int{}
		for step, counts := range j.examined {
			scenario := j.scenarioOf(step)
			if j.summed[scenario] == nil {
				j.summed[scenario] = map[history.Rule]int{}
			}
			for rule, n := range counts {
				j.summed[scenario][rule] += n
			}
		}
	}
	return j.summed
}

// ruleResult concludes about a rule in the scenarios that in accepts.
func (j *judge) ruleResult(rule history.Rule, in func(scenario int) bool) history.RuleResult {
	result := history.RuleResult{Rule: rule, Status: history.StatusPassed}
	for scenario, counts := range j.byScenario() {
		if in(scenario) {
			result.Examined += counts[rule]
		}
	}
	concerns := func(f *history.Finding) bool { return f.Rule == rule && in(j.scenarioOf(f.StepID)) }
	why := j.whyNot(rule)
	_, readsRows := needs[rule]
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

func (j *judge) statusOf(concerns func(*history.Finding) bool) history.Status {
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

func (j *judge) summary() *history.Result {
	// A failed condition on rows is often only the echo of the step's other finding.
	late := map[history.Rule]int{history.Expectation: 1}
	slices.SortStableFunc(j.findings, func(a, b *history.Finding) int {
		return cmp.Or(cmp.Compare(b.Verdict, a.Verdict), cmp.Compare(a.StepID, b.StepID), late[a.Rule]-late[b.Rule])
	})
	r := &history.Result{
		Version: history.Version, Verdict: history.Pass, Run: j.h.Run.About, Store: j.h.Store, Audit: j.audit,
		Findings: []history.Finding{},
		Totals:   history.Totals{Steps: len(j.h.Steps), Calls: len(j.h.Calls)},
	}
	for _, row := range j.Rows {
		if row.Writer != nil && row.Writer.Call != nil {
			r.Totals.Rows++
		}
	}
	if r.Totals.OtherRows = len(j.h.Rows) - r.Totals.Rows; j.h.Store != nil {
		r.Totals.OtherRows += j.h.Store.Omitted
	}
	r.Tested, r.Titles, r.Waits = j.h.Tested, j.h.Run.Titles, j.h.Waits
	byStep := map[int]history.Verdict{}
	for _, f := range j.findings {
		r.Findings, r.Verdict = append(r.Findings, *f), r.Verdict.Worst(f.Verdict)
		byStep[f.StepID] = byStep[f.StepID].Worst(f.Verdict)
	}
	for _, f := range j.waived {
		r.Waived = append(r.Waived, *f)
	}
	if !j.h.End.IsZero() {
		r.Seconds = j.h.End.Sub(j.h.Run.Started).Seconds()
	}
	for _, s := range j.h.Sessions {
		if !slices.Contains(r.Servers, s.Server) {
			r.Servers = append(r.Servers, s.Server)
		}
	}
	for _, rule := range history.Rules() {
		r.Rules = append(r.Rules, j.ruleResult(rule, func(int) bool { return true }))
	}
	steps := make(map[int]*history.Step, len(j.h.Steps))
	for _, step := range j.h.Steps {
		steps[step.ID] = step
	}
	for i := range j.h.Run.Scenarios {
		scenario := j.scenarioResult(i, steps, byStep)
		if r.Scenarios = append(r.Scenarios, scenario); scenario.Status != history.StatusNotRun {
			r.Totals.Scenarios++
		}
	}
	r.Matching, r.Assumptions = j.assumptions()
	return r
}

func (j *judge) scenarioResult(index int, steps map[int]*history.Step, byStep map[int]history.Verdict) history.ScenarioResult {
	planned := j.h.Run.Scenarios[index]
	result := history.ScenarioResult{Name: planned.Name, Place: planned.Place, Skipped: planned.Skipped, Status: history.StatusNotRun}
	verdict, whole := history.Pass, !j.unaudited[index]
	for _, p := range planned.Steps {
		step := history.StepResult{PlannedStep: p, Status: history.StatusNotRun}
		if ran := steps[p.ID]; ran != nil {
			step.Status, step.Started, step.Seconds = history.StatusPassed, ran.Start, ran.Duration().Seconds()
			step.Vacuous, step.StepEvidence = ran.Vacuous, ran.StepEvidence
			for rule, n := range j.examined[p.ID] {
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
	for _, rule := range history.Rules() {
		r := j.ruleResult(rule, func(scenario int) bool { return scenario == index })
		// Every audit rule is listed, so that a reader sees which did not apply.
		_, readsRows := needs[rule]
		always := j.audit != nil && readsRows && !slices.Contains([]history.Rule{history.UnloggedRefusal, history.Coverage, history.WrongValue, history.WrongResource}, rule)
		if rule != history.Expectation && (always || r.Status != history.StatusNotRun) {
			result.Rules = append(result.Rules, r)
		}
	}
	return result
}
