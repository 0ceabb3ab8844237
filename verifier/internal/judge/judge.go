// Package judge judges a history. Its functions are pure: they read no clock,
// file or database, so a stored run gives the same result whenever it is judged.
package judge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// noScenario stands for the run as a whole.
const noScenario = -1

type plannedStep struct {
	history.PlannedStep
	scenario int
}

// A judge holds what the rules share while they go over one history.
type judge struct {
	// partlyDone is set if a failed call has rows of successes too.
	partlyDone bool
	h          *history.History
	audit      *history.Audit
	keys       map[int]*history.Key
	plan       map[int]plannedStep

	*match.Matching
	// faulty marks the writers that a finding is about, and explained the rows that one accounts for.
	faulty    map[*match.Writer]bool
	explained map[*match.Row]bool

	findings []*history.Finding
	waived   []*history.Finding
	groups   map[group]*history.Finding
	// examined counts, by step and rule, the things that were looked at, and summed the same by scenario.
	examined, summed map[int]map[history.Rule]int
	// unaudited marks scenarios with calls whose rows could not be judged.
	unaudited map[int]bool
	uses      map[int]use
	// observed has the ids of the calls that a finding names, other than for their rows.
	observed map[string]bool
	// named has the calls that are witnesses.
	named map[*history.Call]bool
	// failedBefore has the failures of keys that were revoked afterwards.
	failedBefore map[failure]bool
}

func newJudge(h *history.History) *judge {
	j := &judge{
		h: h, audit: h.Run.Audit, keys: map[int]*history.Key{}, plan: map[int]plannedStep{},
		groups: map[group]*history.Finding{}, examined: map[int]map[history.Rule]int{}, unaudited: map[int]bool{},
		Matching: &match.Matching{}, faulty: map[*match.Writer]bool{}, explained: map[*match.Row]bool{},
		failedBefore: map[failure]bool{}, observed: map[string]bool{}, named: map[*history.Call]bool{},
	}
	for _, key := range h.Keys {
		j.keys[key.Ref] = key
	}
	for i, scenario := range h.Run.Scenarios {
		for _, step := range scenario.Steps {
			j.plan[step.ID] = plannedStep{step, i}
		}
	}
	if j.audit != nil {
		j.Matching = match.Of(h)
	}
	return j
}

// Judge applies every rule to the history.
func Judge(h *history.History) *history.Result {
	j := newJudge(h)
	j.observations()
	j.outcomes()
	revocations := j.revocations()
	if j.audit != nil {
		j.auditRules()
	}
	j.leaks()
	j.drift()
	j.policy()
	explored := j.explored()
	coverage := j.coverage()
	j.completeness()
	leftovers := j.leftovers()

	result := j.summary()
	result.Revocations, result.Coverage, result.Leftovers, result.Explored = revocations, coverage, leftovers, explored
	result.OnlyPresent, result.Edits = j.onlyPresent(result), j.edits()
	j.measure(result)
	j.signOff(result)
	return result
}

// Share says which rows are each call's.
func Share(h *history.History) (shares []auditrow.Share) {
	j := newJudge(h)
	for _, w := range j.Calls {
		sound := !w.Nameless() && !slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return j.Broken(w, r) != nil })
		shares = append(shares, auditrow.Share{Call: w.Call, Rows: rowsOf(w), Exact: !j.byTotals(w), Sound: sound})
	}
	return shares
}

func (j *judge) key(ref int) *history.Key {
	if key := j.keys[ref]; key != nil {
		return key
	}
	return &history.Key{Unwatched: true}
}

func (j *judge) scenarioOf(step int) int {
	if planned, ok := j.plan[step]; ok {
		return planned.scenario
	}
	return noScenario
}

// tally returns the step's counters.
func (j *judge) tally(step int) map[history.Rule]int {
	if j.examined[step] == nil {
		j.examined[step] = map[history.Rule]int{}
	}
	return j.examined[step]
}

// stepAt returns the step that had last started at a time.
func (j *judge) stepAt(at time.Time) (id int) {
	var latest time.Time
	for _, step := range j.h.Steps {
		if !step.Start.After(at) && step.Start.After(latest) {
			id, latest = step.ID, step.Start
		}
	}
	return id
}

// observations takes over the judgements that were made while driving.
func (j *judge) observations() {
	for _, o := range j.h.Observations {
		if o.Verdict == history.Pass {
			j.tally(o.Step)[o.Rule] += o.Count
			continue
		}
		if o.Rule == history.SecretLeak && o.Key != 0 && !j.isSecret(o.Key) {
			continue
		}
		if o.Call != "" {
			j.observed[o.Call] = true
		}
		j.report(o.Rule, o.Verdict, o.Step, max(1, o.Count), func() history.Witness {
			w := history.Witness{Detail: o.Detail}
			if i := slices.IndexFunc(j.h.Calls, func(c *history.Call) bool { return c.ID == o.Call }); i >= 0 {
				w.Call = j.h.Calls[i]
			}
			if i := slices.IndexFunc(j.h.Steps, func(s *history.Step) bool { return s.ID == o.Step && s.Reply != "" }); i >= 0 {
				w.Detail = append(slices.Clip(w.Detail), "The action answered: "+printable.Cap(j.h.Steps[i].Reply, 400))
			}
			if o.Row != nil {
				w.Rows = []*history.Row{o.Row}
			}
			return w
		})
	}
	for _, step := range j.h.Steps {
		j.tally(step.ID)[history.Expectation] += step.Asserted
	}
}

// outcomes compares how each call ended with how it should have.
func (j *judge) outcomes() {
	revoked := j.revokedKeys()
	for _, call := range j.h.Calls {
		revocation := revoked[call.Key]
		switch {
		case call.Excused && call.Outcome != history.OutcomeOK && call.Outcome != history.OutcomeRefused:
		case call.Outcome == history.OutcomeUnknown:
			j.doubt(history.Incomplete, call.Step, func() history.Witness {
				if call.Handshake {
					return witness(call, nil, fmt.Sprintf("No session could be opened for %s: %s.", call.Tool, call.Text))
				}
				return witness(call, nil, fmt.Sprintf("Whether %s took effect is unknown: %s.", call.Tool, call.Text))
			})
		case call.Expected == "", revocation != nil && call.Concurrent && !call.End.Before(revocation.Start):
		case call.Outcome == call.Expected:
			j.tally(call.Step)[history.Expectation]++
		default:
			j.observed[call.ID] = true
			j.fail(history.Expectation, call.Step, func() history.Witness {
				w := witness(call, nil, fmt.Sprintf("%s should have %s, but it %s.", call.Tool, expected[call.Expected], ending(call)))
				if offered := j.offered(); call.Outcome == history.OutcomeError && !slices.Contains(offered, call.Tool) {
					if hint := spelling.Nearest(call.Tool, offered); hint != "" {
						w.Detail = append(w.Detail, "The server offers no such tool"+hint)
					}
				}
				if call.Probe == history.ProbeBefore {
					w.Detail = append(w.Detail, "A probe that does not work before the revocation proves nothing after it.")
				}
				return w
			})
		}
	}
}

var expected = map[history.Outcome]string{
	history.OutcomeOK: "succeeded", history.OutcomeError: "failed with an error", history.OutcomeRefused: "been refused",
}

// leftovers returns what the run has not been shown to have undone.
func (j *judge) leftovers() (left []history.Duty) {
	for _, d := range j.h.Duties {
		if d.Done {
			continue
		}
		duty := *d
		duty.Vars, duty.Why = "", cmp.Or(d.Why, "the run ended before it was undone")
		if left = append(left, duty); d.Failed {
			j.doubt(history.Incomplete, 0, func() history.Witness {
				return witness(nil, nil, "Not all that the run changed could be undone; mcpverify cleanup tries again.")
			})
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
	for _, name := range j.audit.Metadata {
		compared := func(as string, rule history.Rule) bool {
			return slices.Contains(j.audit.Compared, as+name) && examined(rule)
		}
		if !compared("", history.WrongValue) && !compared("key_id=", history.WrongKey) && !compared("user_id=", history.WrongOwner) && !compared("email=", history.WrongOwner) {
			fields = append(fields, name)
		}
	}
	return fields
}

// completeness keeps a run that stopped early from passing.
func (j *judge) completeness() {
	if j.h.End.IsZero() {
		noun := "run"
		if j.h.Run.Recorded {
			noun = "recording"
		}
		j.doubtText(0, fmt.Sprintf("The %s was cut short: its history has no end.", noun))
	}
	ran, explained := map[int]bool{}, map[int]bool{}
	for _, step := range j.h.Steps {
		ran[step.ID] = true
	}
	for _, f := range j.findings {
		explained[j.scenarioOf(f.StepID)] = true
	}
	if explained[noScenario] {
		return
	}
	for _, step := range j.h.Steps {
		if p := j.plan[step.ID]; step.Stopped && !explained[p.scenario] && slices.Contains([]string{"revoke", "disable", "load", "explore"}, p.Verb) {
			j.doubtText(step.ID, "The step stopped at a finding. That is waived, but the rest of the step's work was not done.")
		}
	}
	for i, scenario := range j.h.Run.Scenarios {
		missed := slices.IndexFunc(scenario.Steps, func(s history.PlannedStep) bool { return !ran[s.ID] })
		if missed >= 0 && scenario.Skipped == "" && !explained[i] {
			j.doubtText(scenario.Steps[missed].ID, "The scenario stopped before this step.")
		}
	}
	if len(ran) == 0 {
		j.doubtText(0, "No step was run.")
	}
}
