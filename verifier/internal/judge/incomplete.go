package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// This file says what a run has left unchecked or undone.

func (j *judge) doubtText(step int, line message.Text) {
	j.add(j.choose([]*rules.Fault{rules.Incomplete(step, line)})...)
}

// unsettled keeps a call from passing whose window was not over when the trail was last read.
func (j *judge) unsettled() (faults []*rules.Fault) {
	// A run that could not read the table has said so once, with the cause.
	explained := slices.ContainsFunc(j.History.Observations, func(o *history.Observation) bool { return o.Step == 0 && o.Rule == history.Incomplete })
	for _, w := range j.Calls {
		if w.Settled || j.unaudited[j.scenarioOf(w.Step)] {
			continue
		}
		if j.unaudited[j.scenarioOf(w.Step)] = true; !explained {
			faults = append(faults, rules.Incomplete(w.Step, message.New("The audit table was not read after this call had settled, so its rows cannot be judged.")))
		}
	}
	return faults
}

// lostAnswers counts the requests whose answers the network lost. A few are made up for. Many leave too much unseen.
func (j *judge) lostAnswers() (lost int) {
	const tolerated, percent = 3, 5
	for _, call := range j.History.Calls {
		if call.Lost {
			lost++
		}
	}
	for _, notice := range j.History.Notices {
		if notice.Lost {
			lost++
		}
	}
	requests := len(j.History.Calls) + j.shelved.calls + len(j.History.Phases)
	if lost > tolerated && lost*100 > requests*percent && !slices.ContainsFunc(j.findings, func(f *finding) bool { return f.Rule == history.Incomplete }) {
		j.doubtText(0, message.New("The network lost the answers to %d of %d requests, which is too many to go by the rest.", lost, requests))
	}
	return lost
}

// requireNamedTools keeps a run from passing that did not cover a tool which its suite asks for by name.
func (j *judge) requireNamedTools(lines []history.Explored) {
	for _, step := range j.History.Steps {
		if step.Survey == nil || step.Stopped || slices.ContainsFunc(j.findings, func(f *finding) bool { return f.StepID == step.ID && f.Rule == history.Incomplete }) {
			continue
		}
		for _, target := range step.Survey.Targets {
			line := lines[slices.IndexFunc(lines, func(l history.Explored) bool { return l.Name == target.Name })]
			if target.Named && !target.Exempt && !line.Covered && line.Skipped == "" && slices.Contains(slices.Collect(maps.Values(line.Access)), history.Unclear) {
				j.doubtText(step.ID, message.New("The suite names %s, and no call of it succeeded. Its last error: %s", line.Name, line.LastError))
			}
		}
	}
}

// leftovers returns what the run has not been shown to have undone.
func (j *judge) leftovers() (left []history.Duty) {
	for _, d := range j.History.Duties {
		if d.Done {
			continue
		}
		duty := *d
		duty.Vars, duty.Why = "", cmp.Or(d.Why, message.Fixed("the run ended before it was undone"))
		if left = append(left, duty); d.Failed {
			j.doubtText(0, message.New("Not all that the run changed could be undone; mcpverify cleanup tries again."))
		}
	}
	return left
}

// onlyPresent lists the required metadata fields whose values no rule examined.
func (j *judge) onlyPresent(r *history.Result) (fields []string) {
	examined := func(rule history.Rule) bool {
		return slices.ContainsFunc(r.Rules, func(result history.RuleResult) bool { return result.Rule == rule && result.Examined > 0 })
	}
	if !examined(history.MissingMetadata) {
		return nil
	}
	for _, name := range j.Audit.Metadata {
		compared := func(as string, rule history.Rule) bool {
			return slices.Contains(j.Audit.Compared, as+name) && examined(rule)
		}
		if !compared("", history.WrongValue) && !compared("key_id=", history.WrongKey) && !compared("user_id=", history.WrongOwner) && !compared("email=", history.WrongOwner) {
			fields = append(fields, name)
		}
	}
	return fields
}

// completeness keeps a run that stopped early from passing.
func (j *judge) completeness() {
	if j.History.End.IsZero() {
		line := message.New("The run was cut short: its history has no end.")
		if j.History.Run.Recorded {
			line = message.New("The recording was cut short: its history has no end.")
		}
		j.doubtText(0, line)
	}
	ran, explained := map[int]bool{}, map[int]bool{}
	for _, step := range j.History.Steps {
		ran[step.ID] = true
	}
	for _, f := range j.findings {
		explained[j.scenarioOf(f.StepID)] = true
	}
	if explained[view.NoScenario] {
		return
	}
	for _, step := range j.History.Steps {
		if p := j.Step(step.ID); step.Stopped && !explained[p.Scenario] && slices.Contains([]string{"revoke", "rotate", "expire", "disable", "load", "explore"}, p.Verb) {
			j.doubtText(step.ID, message.New("The step stopped at a finding. That is waived, but the rest of the step's work was not done."))
		}
	}
	for i, scenario := range j.History.Run.Scenarios {
		missed := slices.IndexFunc(scenario.Steps, func(s history.PlannedStep) bool { return !ran[s.ID] })
		if missed >= 0 && scenario.Skipped == "" && !explained[i] {
			j.doubtText(scenario.Steps[missed].ID, message.New("The scenario stopped before this step."))
		}
	}
	if len(ran) == 0 {
		j.doubtText(0, message.New("No step was run."))
	}
}

// noteQuestions keeps init's run from passing while a question is open. It comes after the self-test, since it casts no doubt on anything else.
func (j *judge) noteQuestions(result *history.Result) {
	if j.History.Run.Questions == nil {
		return
	}
	w := history.Witness{Messages: []message.Text{message.New("These questions are open. The rest was judged as if each answer were yes.")}}
	for n, question := range j.History.Run.Questions {
		w.Messages = append(w.Messages, message.Of(fmt.Sprintf("%d. %s", n+1, question)))
	}
	w.Detail = message.Strings(w.Messages)
	result.Findings = append(result.Findings, history.Finding{Rule: history.Incomplete, Verdict: history.Inconclusive, Count: 1, Witnesses: []history.Witness{w}})
	if result.Verdict == history.Pass {
		result.Verdict = history.Inconclusive
	}
}
