package history

import (
	"maps"
	"slices"
	"strings"
)

// A Comparison says what has changed from one run of a suite to another.
type Comparison struct {
	// New and Still are findings of the later run. Waived are those of the earlier one that it sets aside.
	New, Still, Waived []Finding
	// Fixed were examined again and found right. NotReached were not examined again.
	Fixed, NotReached []Finding
	// AddedTools and RemovedTools are about what is offered, Verified and Unverified about whose rows were.
	AddedTools, RemovedTools, Verified, Unverified []string
}

// A place is where a finding is, by what survives an edit of the suite: names, and the count among steps of one name.
type place struct {
	scenario, step string
	nth            int
}

func (r *Result) places() map[int]place {
	places, seen := map[int]place{}, map[place]int{}
	for _, scenario := range r.Scenarios {
		for _, step := range scenario.Steps {
			p := place{scenario: scenario.Name, step: step.Name}
			places[step.ID] = place{p.scenario, p.step, seen[p]}
			seen[p]++
		}
	}
	return places
}

// Compare holds a result against an earlier one.
func Compare(before, after *Result) (c Comparison) {
	then, now := before.places(), after.places()
	same := func(old Finding) func(Finding) bool {
		return func(f Finding) bool {
			return f.Rule == old.Rule && f.Verdict == old.Verdict && now[f.StepID] == then[old.StepID]
		}
	}
	for _, f := range after.Findings {
		i := slices.IndexFunc(before.Findings, func(old Finding) bool { return same(old)(f) })
		if i < 0 {
			c.New = append(c.New, f)
			continue
		}
		// A step may make many calls, and a known fault in some must not hide a new one in others.
		old := &before.Findings[i]
		if f.Cases == nil {
			f.Cases = casesOfVersion2(f)
		}
		known := func(one Case) bool {
			// A fault that strikes at random strikes other calls each time. One that has a pattern is not that fault.
			return old.covers(one) || slices.Contains(old.Sporadic, one.Aspect) && !f.hasPatternFor(one)
		}
		fresh := f.only(func(one Case) bool { return !known(one) })
		if len(fresh.Cases) > 0 {
			c.New = append(c.New, fresh)
		}
		if len(fresh.Cases) == 0 || slices.ContainsFunc(f.Cases, known) {
			c.Still = append(c.Still, f.only(known))
		}
	}
	for _, old := range before.Findings {
		switch waived := slices.IndexFunc(after.Waived, same(old)); {
		case slices.ContainsFunc(after.Findings, same(old)):
		case waived >= 0:
			c.Waived = append(c.Waived, after.Waived[waived])
		case after.foundRight(old.Rule, then[old.StepID], now) && after.asksAsMuch(before, old):
			c.Fixed = append(c.Fixed, old)
		default:
			c.NotReached = append(c.NotReached, old)
		}
	}
	c.compareTools(before.Coverage, after.Coverage)
	return c
}

// only narrows a finding to some of its cases.
func (f Finding) only(wanted func(Case) bool) Finding {
	cases := slices.DeleteFunc(slices.Clone(f.Cases), func(c Case) bool { return !wanted(c) })
	if len(cases) == len(f.Cases) {
		return f
	}
	f.Cases, f.Summary = cases, nil
	f.About = slices.DeleteFunc(slices.Clone(f.About), func(about string) bool {
		return !slices.ContainsFunc(cases, func(c Case) bool { return c.About() == about })
	})
	f.Witnesses = slices.DeleteFunc(slices.Clone(f.Witnesses), func(w Witness) bool { return !wanted(w.Case) })
	return f
}

// asksAsMuch reports whether the run looked where the old finding was, with no column or promise less.
func (r *Result) asksAsMuch(before *Result, old Finding) bool {
	if was, is := before.Audit, r.Audit; was != nil && is != nil && old.Rule != Expectation && old.Rule != Incomplete && !is.asksAsMuch(was) {
		return false
	}
	return !slices.ContainsFunc(old.About, func(about string) bool {
		tool, situation, explored := strings.Cut(about, " ")
		return explored && !slices.ContainsFunc(r.Explored, func(e Explored) bool { return e.Name == tool && e.Situations[Situation(situation)] == StatusPassed })
	})
}

// asksAsMuch reports whether the audit section has each promise of an earlier one, and no further excuse.
func (a *Audit) asksAsMuch(was *Audit) bool {
	for tool, actions := range was.Actions {
		if a.Actions[tool] == nil || !includes(actions, a.Actions[tool]) {
			return false
		}
	}
	promises := includes(a.Mapped, was.Mapped) && includes(a.Metadata, was.Metadata) && includes(a.Expect, was.Expect) &&
		(a.Attempts || !was.Attempts) && (a.Refusals || !was.Refusals) && a.MinCoverage >= was.MinCoverage
	excuses := includes(was.Unlogged, a.Unlogged) && includes(was.SideEffects, a.SideEffects) && includes(was.Mutable, a.Mutable) && includes(was.Revoked, a.Revoked) &&
		a.Settle <= was.Settle && a.Skew <= was.Skew
	return promises && excuses && a.Where == was.Where && a.ActorType == was.ActorType && maps.Equal(a.Rows, was.Rows)
}

func includes[T comparable](all, some []T) bool {
	return !slices.ContainsFunc(some, func(one T) bool { return !slices.Contains(all, one) })
}

func (r *Result) foundRight(rule Rule, at place, places map[int]place) bool {
	if slices.ContainsFunc(slices.Concat(r.Findings, r.Waived), func(f Finding) bool { return (f.Rule == rule || f.Rule == Incomplete) && places[f.StepID] == at }) {
		return false
	}
	passed := func(results []RuleResult) bool {
		return slices.ContainsFunc(results, func(result RuleResult) bool { return result.Rule == rule && result.Status == StatusPassed })
	}
	if at == (place{}) {
		return rule == Incomplete || passed(r.Rules)
	}
	for _, scenario := range r.Scenarios {
		for _, step := range scenario.Steps {
			if places[step.ID] != at || step.Started.IsZero() {
				continue
			}
			whole := step.Status == StatusPassed && (rule == Expectation || rule == Incomplete)
			return whole || rule != Expectation && slices.Contains(step.Examined, rule)
		}
	}
	return false
}

func (c *Comparison) compareTools(before, after []ToolCoverage) {
	if len(before) == 0 || len(after) == 0 {
		return // a run that listed no tools says nothing of them
	}
	find := func(list []ToolCoverage, tool string) int {
		return slices.IndexFunc(list, func(t ToolCoverage) bool { return t.Tool == tool })
	}
	for _, tool := range after {
		switch i := find(before, tool.Tool); {
		case i < 0:
			c.AddedTools = append(c.AddedTools, tool.Tool)
		case before[i].Verified == 0 && tool.Verified > 0:
			c.Verified = append(c.Verified, tool.Tool)
		case before[i].Verified > 0 && tool.Verified == 0:
			c.Unverified = append(c.Unverified, tool.Tool)
		}
	}
	for _, tool := range before {
		if find(after, tool.Tool) < 0 {
			c.RemovedTools = append(c.RemovedTools, tool.Tool)
		}
	}
}
