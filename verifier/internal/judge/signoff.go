package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// rank orders the statuses that keep an item from passing.
var rank = map[history.Status]int{history.StatusNotRun: 1, history.StatusInconclusive: 2, history.StatusFailed: 3}

func worse(a, b history.Status) history.Status {
	if rank[b] > rank[a] {
		return b
	}
	return a
}

// signOff ticks the checklist, and says whether a release may rest on the run.
func (j *judge) signOff(r *history.Result) {
	whole := status(r.Verdict)
	for _, item := range j.History.Run.Checklist {
		result := j.itemResult(item, r.Scenarios)
		for _, rule := range item.Rules {
			if result.Status == history.StatusPassed && isUnshown(r, rule) {
				result.Status, result.Unchecked = history.StatusNotRun, append(result.Unchecked, rule)
			}
		}
		if r.Checklist = append(r.Checklist, result); !item.Optional && !item.Summary {
			whole = worse(whole, result.Status)
		}
	}
	// With no checklist to say what matters, every scenario does.
	required := func(item history.Item) bool { return !item.Optional && !item.Summary }
	if !slices.ContainsFunc(j.History.Run.Checklist, required) && r.Totals.Scenarios < len(r.Scenarios) {
		whole = worse(whole, history.StatusNotRun)
	}
	everywhere := func(int) bool { return true }
	if a := j.Audit; a != nil && a.MinCoverage > 0 && !j.History.Run.Recorded && j.ruleResult(history.Coverage, everywhere).Status == history.StatusNotRun {
		whole = worse(whole, history.StatusNotRun)
	}
	// A run with no audit section, or with only a sweep, has no self-test, and has not shown that calls are logged.
	lacksPromise := r.Strengths == nil || slices.ContainsFunc(rules.All, func(rule *rules.Rule) bool {
		return rule.SelfTest != nil && rule.SelfTest.Required && isUnshown(r, rule.Name)
	})
	if lacksPromise || slices.ContainsFunc(r.Explored, func(e history.Explored) bool { return !e.Covered && !e.Exempt }) {
		whole = worse(whole, history.StatusNotRun)
	}
	others := whole
	for i, item := range r.Checklist {
		if item.Summary {
			r.Checklist[i] = j.restOnRules(history.ItemResult{Item: item.Item, Status: others}, everywhere)
			whole = worse(whole, r.Checklist[i].Status)
		}
	}
	switch whole {
	case history.StatusPassed:
		r.SignOff = history.Accepted
	case history.StatusFailed:
		r.SignOff = history.Rejected
	default:
		r.SignOff = history.Unfinished
	}
}

func (j *judge) itemResult(item history.Item, scenarios []history.ScenarioResult) history.ItemResult {
	result := history.ItemResult{Item: item, Status: history.StatusPassed}
	covers := func(i int) bool {
		return i != view.NoScenario && slices.Contains(j.History.Run.Scenarios[i].Covers, item.ID)
	}
	for i, scenario := range scenarios {
		if !covers(i) {
			continue
		}
		result.Scenarios, result.Status = append(result.Scenarios, scenario.Name), worse(result.Status, j.statusFor(item, i, scenario))
		for _, step := range scenario.Steps {
			if step.Attestation != nil {
				result.Attestations = append(result.Attestations, *step.Attestation)
			}
			way := howShown(step, j.History.Run.Scenarios[i])
			if !way.IsZero() && !slices.ContainsFunc(result.ShownBy, func(known message.Text) bool { return known.String() == way.String() }) {
				result.ShownBy = append(result.ShownBy, way)
			}
		}
	}
	// What the item's own steps expect is what its title says. A waiver lets the run pass, but does not make that true.
	isWaived := slices.ContainsFunc(j.waived, func(f *finding) bool { return f.Rule == history.Expectation && covers(j.scenarioOf(f.StepID)) })
	if isWaived && result.Status == history.StatusPassed {
		result.Status, result.Unchecked = history.StatusNotRun, []history.Rule{history.Expectation}
	}
	if result.Scenarios == nil {
		result.Status = history.StatusNotRun
	}
	return j.restOnRules(result, covers)
}

// howShown says by what means a step gave its evidence. A tick must not suggest that a real client was there when none was.
func howShown(step history.StepResult, scenario history.PlannedScenario) message.Text {
	switch {
	case step.Started.IsZero():
	case step.Recording != nil && step.Recording.Client != "":
		return message.New("a recorded conversation in %s", step.Recording.Client)
	case step.Recording != nil:
		return message.New("a recorded conversation in a client that gave no name")
	case len(step.Trials) > 0:
		return message.New("a conversation with the model %s", step.Trials[0].Model)
	case step.Verb == "scan":
		return message.New("a search of the repository")
	case step.Verb == "sweep":
		return message.New("a look through the audit trail")
	case slices.Contains([]string{"goto", "see", "click", "fill", "read", "browser"}, step.Verb):
		return message.New("a browser")
	case slices.Contains([]string{"http", "exec", "shell", "sql", "manual", "issue", "restart"}, step.Verb):
	case scenario.FromClientConfig:
		return message.New("mcpverify in the client's place, with its configuration; the client itself was not run")
	default:
		return message.New("mcpverify's own client")
	}
	return message.Text{}
}

// statusFor returns how a scenario counts for an item. A new tool is found wherever a session lists its tools.
// It says nothing against an item that rests on other rules.
func (j *judge) statusFor(item history.Item, index int, scenario history.ScenarioResult) history.Status {
	isAside := func(f *finding) bool {
		aboutTheList := (f.Rule == history.ToolDrift || f.Rule == history.PolicyRule) && !slices.ContainsFunc(f.faults, func(one *fault) bool { return one.Work != nil })
		return aboutTheList && !slices.Contains(item.Rules, history.ToolDrift) && !slices.Contains(item.Rules, history.PolicyRule)
	}
	if scenario.Status != history.StatusFailed {
		return scenario.Status
	}
	result := j.statusOf(func(f *finding) bool { return j.scenarioOf(f.StepID) == index && !isAside(f) })
	if j.unaudited[index] || slices.ContainsFunc(scenario.Steps, func(s history.StepResult) bool { return s.Started.IsZero() }) {
		return worse(result, history.StatusInconclusive)
	}
	return result
}

// restOnRules lets an item pass only if each of its rules passed in the scenarios that cover it.
func (j *judge) restOnRules(result history.ItemResult, covers func(scenario int) bool) history.ItemResult {
	if result.Status != history.StatusPassed {
		return result
	}
	for _, rule := range result.Rules {
		in := covers
		if rule == history.Coverage {
			in = func(int) bool { return true } // it is judged for the run as a whole
		}
		if status := j.ruleResult(rule, in).Status; status != history.StatusPassed {
			result.Unchecked = append(result.Unchecked, rule)
			result.Status = worse(worse(result.Status, history.StatusNotRun), status)
		}
	}
	return result
}
