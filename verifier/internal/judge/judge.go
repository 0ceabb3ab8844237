// Package judge judges a history. Its functions are pure: they read no clock,
// file or database, so a stored run gives the same result whenever it is judged.
package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match/marker"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match/window"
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
	*match.Result
	keys map[int]*history.Key
	plan map[int]plannedStep

	findings, waived []*history.Finding
	groups           map[group]*history.Finding
	// examined counts, by step and rule, the things that were looked at, and summed the same by scenario.
	examined, summed map[int]map[history.Rule]int
	// faulty marks the work that a finding is about, and faultyRows, by ref, the rows that break a rule that is not waived.
	faulty     map[*match.Work]bool
	faultyRows map[int]bool
	// explained marks the left-over rows that a finding of a missing one accounts for.
	explained map[*match.Row]bool
	// observed has the ids of the calls that a finding names, other than for their rows, and named the calls that are witnesses.
	observed map[string]bool
	named    map[*history.Call]bool
	// unaudited marks scenarios with calls whose rows could not be judged.
	unaudited map[int]bool

	// shelved sums up the calls that were judged apart, and that the history lacks.
	shelved shelved

	// What single rules keep for themselves, or leave for the result.
	uses            map[int]use
	failedBefore    map[failure]bool
	openTools       map[[2]int][]string
	short           map[int]bool
	crowded         *match.Timeline[*match.Work]
	partlyDone      bool
	failsSuccesses  *bool
	closingRowsLost *bool
	successActions  map[string]bool
	// dueRows is, for an explored call that was logged twice or only in part, the number of rows that it should have left.
	dueRows map[*history.Call]int
	// loggedArguments has the arguments that rows were seen to hold, by tool and, under "", for any.
	// unproven marks the calls whose rows hold an id that is not theirs, and could yet be another call's.
	loggedArguments map[[2]string]bool
	unproven        map[*match.Work]bool
	rowsVary        map[string]bool
	revocations     []history.RevocationResult
	coverage        []history.ToolCoverage
}

func newJudge(h *history.History) *judge {
	j := &judge{
		Result: &match.Result{History: h}, keys: map[int]*history.Key{}, plan: map[int]plannedStep{},
		groups: map[group]*history.Finding{}, examined: map[int]map[history.Rule]int{}, unaudited: map[int]bool{},
		faulty: map[*match.Work]bool{}, faultyRows: map[int]bool{}, explained: map[*match.Row]bool{},
		failedBefore: map[failure]bool{}, observed: map[string]bool{}, named: map[*history.Call]bool{},
		dueRows: map[*history.Call]int{},
	}
	for _, key := range h.Keys {
		j.keys[key.Ref] = key
	}
	for i, scenario := range h.Run.Scenarios {
		for _, step := range scenario.Steps {
			j.plan[step.ID] = plannedStep{step, i}
		}
	}
	if h.Run.Audit != nil {
		j.Result = Match(h)
	}
	return j
}

// Match says which rows of a history with an audit section are whose.
func Match(h *history.History) *match.Result {
	m := match.Prepare(h)
	if m.Audit.Has(history.FieldMarker) {
		marker.Match(m)
	} else {
		window.Match(m)
	}
	return m
}

// Judge applies every rule to the history, and measures how much a pass is worth.
func Judge(h *history.History) *history.Result { return applyRules(h).conclude() }

func (j *judge) conclude() *history.Result {
	result := j.result()
	result.Strengths = j.selfTest(result)
	j.signOff(result)
	return result
}

// Findings is Judge without the self-test and the sign-off.
func Findings(h *history.History) *history.Result { return applyRules(h).result() }

func applyRules(h *history.History) *judge {
	j := newJudge(h)
	if j.Audit != nil {
		j.noteUnsettled()
		j.checkRows()
	}
	j.observations()
	for _, r := range table {
		if r.run != nil && (j.Audit != nil || !r.readsRows) {
			r.run(j)
		}
	}
	j.dropEchoes()
	j.countRepeats()
	return j
}

func (j *judge) result() *history.Result {
	j.completeness()
	leftovers := j.leftovers()
	result := j.summary()
	result.Revocations, result.Coverage, result.Leftovers, result.Explored = j.revocations, j.coverage, leftovers, j.explored()
	for _, step := range j.History.Steps {
		if step.Survey != nil {
			result.Situations = step.Survey.Situations
		}
	}
	result.OnlyPresent, result.Edits = j.onlyPresent(result), j.edits()
	j.measure(result)
	return result
}

// Share says which rows are each call's.
func Share(h *history.History) (shares []auditrow.Share) {
	j := newJudge(h)
	for _, w := range j.Calls {
		shares = append(shares, auditrow.Share{Lacks: w.Lacks > 0, Call: w.Call, Rows: rowsOf(w), Exact: !j.byTotals(w), Named: !w.Nameless})
	}
	return shares
}

func (j *judge) hasStep(verb string) bool {
	return slices.ContainsFunc(j.History.Steps, func(s *history.Step) bool { return j.plan[s.ID].Verb == verb })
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
	for _, step := range j.History.Steps {
		if !step.Start.After(at) && step.Start.After(latest) {
			id, latest = step.ID, step.Start
		}
	}
	return id
}

// observations takes over the judgements that were made while driving.
func (j *judge) observations() {
	for _, o := range j.History.Observations {
		if o.Verdict == history.Pass {
			j.tally(o.Step)[o.Rule] += o.Count
			continue
		}
		if o.Rule == history.SecretLeak && o.Key != 0 && !j.isSecret(o.Key) {
			continue
		}
		if o.Rule == history.WrongValue && o.Row != nil && j.faultyRows[o.Row.Ref] {
			continue // a condition on a field that is missing says nothing more
		}
		if o.Call != "" {
			j.observed[o.Call] = true
		}
		j.report(o.Rule, o.Verdict, o.Step, max(1, o.Count), func() history.Witness {
			w := history.Witness{Messages: o.Detail}
			if i := slices.IndexFunc(j.History.Calls, func(c *history.Call) bool { return c.ID == o.Call }); i >= 0 {
				w.Call = j.History.Calls[i]
			}
			if i := slices.IndexFunc(j.History.Steps, func(s *history.Step) bool { return s.ID == o.Step && s.Reply != "" }); i >= 0 {
				w.Messages = append(slices.Clip(w.Messages), message.New("The action answered: %s", printable.Cap(j.History.Steps[i].Reply, 400)))
			}
			if o.Row != nil {
				w.Rows = []*history.Row{o.Row}
			}
			return w
		})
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
			j.doubt(history.Incomplete, 0, func() history.Witness {
				return witness(nil, nil, message.New("Not all that the run changed could be undone; mcpverify cleanup tries again."))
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
	if explained[noScenario] {
		return
	}
	for _, step := range j.History.Steps {
		if p := j.plan[step.ID]; step.Stopped && !explained[p.scenario] && slices.Contains([]string{"revoke", "rotate", "expire", "disable", "load", "explore"}, p.Verb) {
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
