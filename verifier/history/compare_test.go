package history

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestFixedMeansExaminedAgain(t *testing.T) {
	finding := func(step int, rule Rule, about ...string) []Finding {
		return []Finding{{Rule: rule, Verdict: Fail, StepID: step, About: about}}
	}
	// run has two steps, of which the second ran if it examined anything.
	run := func(findings, waived []Finding, examined ...Rule) *Result {
		late := StepResult{PlannedStep: PlannedStep{ID: 2, Name: "late"}, Status: StatusNotRun}
		if examined != nil {
			late.Status, late.Examined, late.Started = StatusPassed, examined, time.Now()
		}
		return &Result{Audit: &Audit{Mapped: []Field{FieldEmail}, Expect: []string{"a"}, Actions: map[string][]string{"get": {"read"}}}, Explored: []Explored{{Target: Target{Name: "get"}, Situations: map[Situation]Status{Plain: StatusPassed}}}, Findings: findings, Waived: waived, Scenarios: []ScenarioResult{{Name: "s", Steps: []StepResult{{PlannedStep: PlannedStep{ID: 1, Name: "early"}}, late}}}}
	}
	known := finding(2, WrongOwner, "get plain")
	altered := func(edit func(*Result)) *Result {
		r := run(nil, nil, WrongOwner)
		edit(r)
		return r
	}
	for name, c := range map[string]struct {
		after *Result
		want  string
	}{
		"examined and right":        {run(nil, nil, WrongOwner), "fixed"},
		"an earlier step fails":     {run(finding(1, Expectation), nil), "new unreached"},
		"the column is unmapped":    {run(nil, nil, MissingRow), "unreached"},
		"the step is in doubt":      {run(finding(2, Incomplete), nil, WrongOwner), "new unreached"},
		"the scenario is gone":      {&Result{}, "unreached"},
		"waived":                    {run(nil, known, WrongOwner), "waived"},
		"as before":                 {run(known, nil, WrongOwner), "still"},
		"now in another tool too":   {run(finding(2, WrongOwner, "get plain", "list plain"), nil, WrongOwner), "new still"},
		"a column less":             {altered(func(r *Result) { r.Audit.Mapped = nil }), "unreached"},
		"a promise less":            {altered(func(r *Result) { r.Audit.Unlogged = []string{"denied"} }), "unreached"},
		"a condition less":          {altered(func(r *Result) { r.Audit.Expect = nil }), "unreached"},
		"a condition more":          {altered(func(r *Result) { r.Audit.Expect = append(r.Audit.Expect, "b") }), "fixed"},
		"another action is allowed": {altered(func(r *Result) { r.Audit.Actions["get"] = []string{"read", "any"} }), "unreached"},
		"another tool has actions":  {altered(func(r *Result) { r.Audit.Actions["list"] = []string{"read"} }), "fixed"},
		"a side effect is excused":  {altered(func(r *Result) { r.Audit.SideEffects = []string{"mail"} }), "unreached"},
		"fewer rows are asked for":  {altered(func(r *Result) { r.Audit.Rows = map[string]Count{"get": {}} }), "unreached"},
		"rows are filtered out":     {altered(func(r *Result) { r.Audit.Where = "user_id = 1" }), "unreached"},
		"rows may come later":       {altered(func(r *Result) { r.Audit.Settle = time.Minute }), "unreached"},
		"that call has no row now":  {altered(func(r *Result) { r.Explored[0].Situations[Plain] = StatusFailed }), "unreached"},
	} {
		d := Compare(run(known, nil, WrongOwner), c.after)
		got := strings.Repeat("new ", len(d.New)) + strings.Repeat("fixed ", len(d.Fixed)) + strings.Repeat("still ", len(d.Still)) +
			strings.Repeat("waived ", len(d.Waived)) + strings.Repeat("unreached ", len(d.NotReached))
		if got != c.want+" " {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestChangesInTools(t *testing.T) {
	c := Compare(&Result{Coverage: []ToolCoverage{{Tool: "gone"}, {Tool: "up"}, {Tool: "down", Verified: 1}}}, &Result{Coverage: []ToolCoverage{{Tool: "new"}, {Tool: "up", Verified: 1}, {Tool: "down"}}})
	if got := fmt.Sprint(c.AddedTools, c.RemovedTools, c.Verified, c.Unverified); got != "[new] [gone] [up] [down]" {
		t.Errorf("got %s", got)
	}
}
