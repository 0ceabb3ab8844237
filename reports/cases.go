package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// maxBody caps a case's text: some CI servers stop reading a large file.
const maxBody = 8 << 10

// A testCase is a step or a rule, as test dashboards want it.
type testCase struct {
	name     string
	status   history.Status
	seconds  float64
	findings []history.Finding
	// note says why the case was skipped.
	note string
	step *history.StepResult
}

// A testGroup is a scenario's cases, or the run's own. Names are unique at both levels.
type testGroup struct {
	name    string
	seconds float64
	cases   []testCase
}

func testGroups(r *history.Result) (groups []testGroup) {
	byStep := map[int][]history.Finding{}
	for _, f := range slices.Concat(r.Findings, r.Waived) {
		byStep[f.StepID] = append(byStep[f.StepID], f)
	}
	for _, scenario := range r.Scenarios {
		g := testGroup{name: printable.Line(r.Run.Suite + " › " + scenario.Name), seconds: scenario.Seconds}
		var all []history.Finding
		for i, step := range scenario.Steps {
			all = append(all, byStep[step.ID]...)
			g.cases = append(g.cases, testCase{
				name: printable.Line(fmt.Sprintf("step %d: %s", i+1, step.Name)), status: step.Status, seconds: step.Seconds,
				findings: byStep[step.ID], note: cmp.Or(scenario.Skipped, "not run: the scenario had stopped"), step: &scenario.Steps[i],
			})
		}
		for _, rule := range scenario.Rules {
			own := slices.DeleteFunc(slices.Clone(all), func(f history.Finding) bool { return f.Rule != rule.Rule })
			g.cases = append(g.cases, testCase{name: "rule " + string(rule.Rule), status: rule.Status, findings: own, note: "not checked: " + rule.Why.Text})
		}
		groups = append(groups, g)
	}
	if uncovered := uncoveredCases(r); uncovered != nil {
		groups = append(groups, testGroup{name: printable.Line(r.Run.Suite + " › tools that are not covered"), cases: uncovered})
	}
	// What concerns no step needs a case too, or a run that never started would look green.
	if findings := byStep[0]; findings != nil {
		run := testCase{name: "the run as a whole", status: history.StatusWaived, findings: findings}
		if first := findings[0]; first.Verdict != history.Fail {
			run.status = history.StatusInconclusive
		} else if first.Waiver == "" {
			run.status = history.StatusFailed
		}
		groups = append(groups, testGroup{name: printable.Line(r.Run.Suite), cases: []testCase{run}})
	}
	return groups
}

// uncoveredCases has a skipped case for each tool of which no call succeeded, with the line that would cover it.
func uncoveredCases(r *history.Result) (cases []testCase) {
	for _, e := range r.Explored {
		if e.Covered {
			continue
		}
		note := e.Skipped
		if note == "" {
			note = fmt.Sprintf("it never succeeded. Add to the explore step: args: {%s: {…}}. Its last error: %s", e.Name, e.LastError)
		}
		cases = append(cases, testCase{name: printable.Line("tool " + e.Name), status: history.StatusNotRun, note: printable.Line("not covered: " + note)})
	}
	return cases
}

// message is a one-line summary, and body the findings in full.
func (c testCase) message() string {
	switch {
	case c.status == history.StatusNotRun:
		return c.note
	case len(c.findings) == 0:
		return "the audit table could not be read"
	case c.status == history.StatusWaived:
		return printable.Line("waived: " + c.findings[0].Waiver)
	}
	f := c.findings[0]
	return printable.Cap(printable.Line(fmt.Sprintf("%s: %s", f.Rule, strings.Join(f.Witnesses[0].Detail, " "))), 500)
}

func (c testCase) body() string {
	texts := []string{c.message()}
	for _, f := range c.findings[:min(len(c.findings), 20)] {
		texts = append(texts, Finding(f))
	}
	return printable.Cap(strings.Join(texts, "\n\n"), maxBody)
}
