package play

import (
	"cmp"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// makePlan writes down what is to be done, and every setting that the rules need.
// What they compare with rows and tools is masked as those will be.
func (r *Run) makePlan() *history.Run {
	s, started := r.Suite, r.Journal.Now()
	plan := &history.Run{
		Version: history.Version,
		About: history.About{
			ID: started.Format("20060102-150405-") + r.Journal.Prefix[2:], Started: started, Verifier: r.Version,
			Suite: r.Journal.Text(s.Name), SuiteFile: filepath.Base(s.File), SuiteDigest: s.Digest, Reference: r.Reference,
		},
		CallPrefix: r.Journal.Prefix, CallIDLength: len(r.Journal.NewID()),
		Grace: s.Keys.Grace, Policy: planPolicy(s.Policy), Lock: r.planLock(), Access: r.Access, Leaves: r.Leaves,
		EndsKeys: s.Keys.Issue != nil && s.Keys.Revoke != nil,
	}
	_, plan.UTCOffset = started.Local().Zone()
	if a := s.Audit; a != nil && a.Zone != nil && plan.UTCOffset == 0 {
		_, plan.UTCOffset = started.In(a.Zone).Zone()
	}
	if a := s.Audit; a != nil {
		plan.Audit = &history.Audit{
			Table: r.Journal.Text(a.From), Where: r.Journal.Text(a.Where), Mapped: slices.Sorted(maps.Keys(a.Mapping)), ActorType: r.Journal.Text(a.ActorType),
			Metadata: r.Journal.Texts(a.Metadata), Settle: a.Settle, Skew: a.Skew, Refusals: a.Refusals, MinCoverage: a.MinCoverage,
			Actions: map[string][]string{}, Rows: map[string]history.Count{}, Attempts: a.Attempts, NamesNobody: a.NamesNobody(),
		}
		for tool, count := range a.Rows {
			plan.Audit.Rows[r.Journal.Text(tool)] = count.Count
			r.Journal.ExpectValues(r.Journal.Text(tool))
		}
		for tool, actions := range a.Actions {
			plan.Audit.Actions[r.Journal.Text(tool)] = r.Journal.Texts(actions)
			r.Journal.ExpectValues(append(r.Journal.Texts(actions), r.Journal.Text(tool))...)
		}
		r.Journal.ExpectValues(plan.Audit.ActorType)
		plan.Audit.Patience = a.Patience
		plan.Audit.SideEffects, plan.Audit.Revoked = r.Journal.Texts(a.SideEffects), r.Journal.Texts(a.Revoked)
		plan.Audit.Compared = compared(a)
		for _, kind := range a.Unlogged {
			plan.Audit.Unlogged = append(plan.Audit.Unlogged, string(kind))
		}
		for _, condition := range a.Expect {
			plan.Audit.Expect = append(plan.Audit.Expect, r.Journal.Text(condition.Source))
		}
		for _, field := range a.Mutable {
			plan.Audit.Mutable = append(plan.Audit.Mutable, history.Field(field))
		}
	}
	for _, w := range s.Waivers {
		plan.Waivers = append(plan.Waivers, history.Waiver{
			Rule: w.Rule, Match: w.Match, Tool: w.Tool, Situation: w.Situation,
			Ending: w.Ending, Identity: w.Identity, Argument: w.Argument, Until: w.Lapses, Reason: r.Journal.Text(w.Reason),
		})
	}
	for _, item := range s.Checklist {
		plan.Checklist = append(plan.Checklist, history.Item{
			ID: item.ID, Title: item.Title, TitleZH: item.TitleZH, Rules: item.Rules, Optional: item.Optional, Summary: item.Summary,
		})
	}
	titles := map[string]string{}
	for _, scenario := range s.Scenarios {
		plan.Scenarios = append(plan.Scenarios, r.planScenario(scenario))
		titles[r.Journal.Text(scenario.Name)] = r.Journal.Text(scenario.NameZH)
		for _, step := range slices.Concat(scenario.Steps, scenario.Finally) {
			if step.Ask != nil {
				plan.Asked = append(plan.Asked, r.Journal.Text(step.Ask.Question.String()))
			}
			titles[r.Journal.Text(step.Title())] = cmp.Or(r.Journal.Text(step.NameZH), titles[r.Journal.Text(step.Title())])
		}
	}
	if maps.DeleteFunc(titles, func(_, title string) bool { return title == "" }); len(titles) > 0 {
		plan.Titles = titles
	}
	return plan
}

// Amend returns a run's plan with what a later version of its suite declares. How the run waited stays as it was.
func Amend(plan history.Run, s *suite.Suite) *history.Run {
	later := New(s, Options{History: io.Discard}).Plan
	if later.Audit != nil {
		later.Audit.Settle, later.Audit.Patience, later.Audit.Actions = plan.Audit.Settle, plan.Audit.Patience, plan.Audit.Actions
	}
	plan.SuiteDigest, plan.Scenarios, plan.Audit, plan.Waivers = later.SuiteDigest, later.Scenarios, later.Audit, later.Waivers
	return &plan
}

func (r *Run) planScenario(scenario *suite.Scenario) history.PlannedScenario {
	place := func(at suite.Place) string { return r.Suite.Where(at) }
	planned := history.PlannedScenario{Name: r.Journal.Text(scenario.Name), Place: place(scenario.Place()), Covers: scenario.Covers}
	planned.FromClientConfig = scenario.Server != nil && scenario.Server.Client != nil
	for _, step := range slices.Concat(scenario.Steps, scenario.Finally) {
		planned.Steps = append(planned.Steps, history.PlannedStep{ID: step.ID, Name: r.Journal.Text(step.Title()), Verb: step.Verb, Place: place(step.Place())})
		if step.Ask != nil && !r.hasModel() && len(r.Recordings) == 0 {
			planned.Skipped = history.NoModel
		}
	}
	if r.Select != nil && !r.Select.MatchString(scenario.Name) {
		planned.Skipped = history.NotSelected
	}
	return planned
}

// compared lists the metadata fields whose values audit.expect reads.
func compared(a *suite.Audit) (fields []string) {
	for _, condition := range a.Expect {
		for _, ref := range condition.Refs {
			if len(ref.Path) > 2 && ref.Path[0] == "row" && ref.Path[1] == "metadata" {
				fields = append(fields, strings.Join(ref.Path[2:], "."))
			}
		}
	}
	for field, column := range a.Mapping {
		if name, ok := strings.CutPrefix(column, "metadata."); ok {
			fields = append(fields, string(field)+"="+name)
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

func planPolicy(p *suite.Policy) *history.Policy {
	if p == nil {
		return nil
	}
	policy := &history.Policy{Environment: p.Environment, Capabilities: p.Capabilities}
	for _, lists := range []*suite.ToolLists{&p.ToolLists, p.Environments[p.Environment]} {
		if lists == nil {
			continue
		}
		if lists.Allow != nil {
			policy.Allow = append(policy.Allow, lists.Allow)
		}
		policy.Deny, policy.Destructive = append(policy.Deny, lists.Deny...), append(policy.Destructive, lists.Destructive...)
	}
	return policy
}

func (r *Run) planLock() map[string][]history.Tool {
	lock := maps.Clone(r.Lock)
	for subject, tools := range lock {
		lock[subject] = slices.Clone(tools)
		for i, tool := range tools {
			lock[subject][i], _ = r.Journal.MaskTool(tool)
		}
	}
	return lock
}

// maskEnvironment masks what the suite reads from the environment, if its name
// or its shape says that it is a secret. A secret that it does not read may be part of a URL that it does.
func (r *Run) maskEnvironment() {
	for name, value := range r.Suite.Env {
		if len(value) >= 8 && vocabulary.IsSecretVariable(name) && slices.ContainsFunc(r.Suite.EnvUsed, func(used string) bool { return strings.Contains(r.Suite.Env[used], value) }) {
			r.Journal.MaskVariable(name, value)
		}
	}
	for _, name := range r.Suite.EnvUsed {
		r.Journal.MaskVariable(name, r.Suite.Env[name])
	}
	if r.Suite.Model != nil {
		r.Journal.Secrets.Add(r.Suite.Model.Key)
	}
}

func (r *Run) hasModel() bool { return r.Suite.Model != nil && r.Suite.Model.URL != "" }
