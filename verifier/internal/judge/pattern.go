package judge

import (
	"math/bits"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
)

// A finding of explore may have hundreds of calls. This file finds the shortest description that sets them apart
// from the calls that the rule examined and found right: "denied calls", or "calls of export by bob".

// A trait keeps one property of a case. They are in the order of preference.
var traits = []func(from history.Case, to *history.Case){
	func(from history.Case, to *history.Case) { to.Ending = from.Ending },
	func(from history.Case, to *history.Case) { to.Tool = from.Tool },
	func(from history.Case, to *history.Case) { to.Code = from.Code },
	func(from history.Case, to *history.Case) { to.Identity = from.Identity },
	func(from history.Case, to *history.Case) { to.After = from.After },
	func(from history.Case, to *history.Case) { to.Probe = from.Probe },
	func(from history.Case, to *history.Case) { to.Situation = from.Situation },
	func(from history.Case, to *history.Case) { to.Situation = from.With },
	func(from history.Case, to *history.Case) { to.Argument = from.Argument },
	func(from history.Case, to *history.Case) { to.Reads = from.Reads },
}

// traitSets are the choices of up to three traits, the shortest first.
var traitSets = func() (sets []uint) {
	for set := range uint(1) << len(traits) {
		if bits.OnesCount(set) <= 3 {
			sets = append(sets, set)
		}
	}
	slices.SortStableFunc(sets, func(a, b uint) int { return bits.OnesCount(a) - bits.OnesCount(b) })
	return sets
}()

// descriptions returns the ways of describing a case, the shortest first.
func descriptions(c history.Case) (all []history.Case) {
	for _, set := range traitSets {
		var d history.Case
		for i, keep := range traits {
			if set&(1<<i) != 0 {
				keep(c, &d)
			}
		}
		if !slices.Contains(all, d) {
			all = append(all, d)
		}
	}
	return all
}

// A tally counts calls by their traits, and remembers the order in which those came.
type tally struct {
	order []history.Case
	calls map[history.Case]int
}

func (t *tally) add(c history.Case, n int) {
	if t.calls == nil {
		t.calls = map[history.Case]int{}
	}
	if t.calls[c] == 0 {
		t.order = append(t.order, c)
	}
	t.calls[c] += n
}

// findPatterns fills in a finding's cases, its patterns and its summary.
func (j *judge) findPatterns(f *finding) {
	f.Cases, f.About, f.Patterns, f.Summary, f.Sporadic = nil, nil, nil, nil, nil
	type counted struct {
		*match.Work
		aspect string
	}
	var all tally
	isCounted, rule := map[counted]bool{}, rules.Named(f.Rule)
	for _, one := range f.faults {
		for _, c := range j.casesOf(one.Fault, one.parts) {
			if id := (counted{one.Work, c.Aspect}); !isCounted[id] || one.Work == nil {
				isCounted[id] = true
				all.add(c, one.Count)
			}
		}
	}
	f.Cases = all.order
	verb := j.Step(f.StepID).Verb
	for _, c := range f.Cases {
		if (verb == "explore" || verb == "load") && c.Tool != "" && !slices.Contains(f.About, c.About()) {
			f.About = append(f.About, c.About())
		}
	}
	if rule.Index < 0 {
		return
	}
	right, byAspect := j.rightCalls(rule, f.StepID), map[string]*tally{}
	var aspects []string
	for _, c := range f.Cases {
		aspect, n := c.Aspect, all.calls[c]
		if c.Aspect = ""; c.Identity == "" {
			continue // it is about no call
		}
		if byAspect[aspect] == nil {
			byAspect[aspect], aspects = &tally{}, append(aspects, aspect)
		}
		byAspect[aspect].add(c, n)
	}
	var rest tally
	for _, aspect := range aspects {
		patterns, left := cover(*byAspect[aspect], right)
		for _, p := range patterns {
			p.Traits.Aspect = aspect
			f.Patterns = append(f.Patterns, p)
		}
		for _, c := range left {
			if rest.add(c, byAspect[aspect].calls[c]); right[c] > 0 && !slices.Contains(f.Sporadic, aspect) {
				f.Sporadic = append(f.Sporadic, aspect)
			}
		}
	}
	isOfCalls := slices.ContainsFunc(f.faults, func(one *fault) bool { return one.Work == nil || one.Work.Call != nil }) // and not of revocations
	if f.Count > 1 && (verb == "explore" || verb == "load") && aspects != nil && isOfCalls {
		f.Summary = j.summarize(f, rule, rest, right)
	}
}

// rightCalls counts, by their traits, the calls of a step that the rule examined and has nothing against.
func (j *judge) rightCalls(rule *rules.Rule, step int) map[history.Case]int {
	right := map[history.Case]int{}
	for _, w := range j.Calls {
		if j.isRight(w, rule, step) {
			right[rule.Traits(j.CaseOf(w))]++
		}
	}
	for away, n := range j.shelved.cases {
		if away.step == step && away.examinedBy&(1<<rule.Index) != 0 {
			right[rule.Traits(away.Case)] += n
		}
	}
	return right
}

func (j *judge) isRight(w *match.Work, rule *rules.Rule, step int) bool {
	return w.Step == step && j.report.ExaminedBy[w.Index]&(1<<rule.Index) != 0 && !j.breaks(w, rule)
}

// cover returns the patterns of the faulty calls, and the cases that are in none.
func cover(faulty tally, right map[history.Case]int) (patterns []history.Pattern, left []history.Case) {
	chosen := chooseDescriptions(faulty, right)
	// "Reads" may fit the most calls, and then "with no key" and "with a made-up key" fit those and the rest.
	for _, d := range slices.Clone(chosen) {
		others := slices.DeleteFunc(slices.Clone(chosen), func(other history.Case) bool { return other == d })
		if !slices.ContainsFunc(faulty.order, func(c history.Case) bool { return c.Has(d) && !slices.ContainsFunc(others, c.Has) }) {
			chosen = others
		}
	}
	left = slices.Clone(faulty.order)
	for _, d := range chosen {
		p := history.Pattern{Traits: d}
		left = slices.DeleteFunc(left, func(c history.Case) bool {
			if !c.Has(d) {
				return false
			}
			if p.Calls += faulty.calls[c]; c.Tool != "" && !slices.Contains(p.Tools, c.Tool) {
				p.Tools = append(p.Tools, c.Tool)
			}
			return true
		})
		patterns = append(patterns, p)
	}
	return patterns, left
}

// chooseDescriptions takes, again and again, the description that fits the most faulty calls that are left and no right one.
// One call alone makes no pattern, unless there was no other to compare it with.
func chooseDescriptions(faulty tally, right map[history.Case]int) (chosen []history.Case) {
	fitsRight, ways := map[history.Case]bool{}, map[history.Case][]history.Case{}
	for c := range right {
		for _, d := range descriptions(c) {
			fitsRight[d] = true
		}
	}
	for _, c := range faulty.order {
		ways[c] = slices.DeleteFunc(descriptions(c), func(d history.Case) bool { return fitsRight[d] })
	}
	for left := slices.Clone(faulty.order); len(left) > 0; {
		var fitting tally
		for _, c := range left {
			for _, d := range ways[c] {
				fitting.add(d, faulty.calls[c])
			}
		}
		if fitting.order == nil {
			break
		}
		best := slices.MaxFunc(fitting.order, func(a, b history.Case) int { return fitting.calls[a] - fitting.calls[b] })
		if fitting.calls[best] < 2 && len(right) > 0 {
			break
		}
		chosen, left = append(chosen, best), slices.DeleteFunc(left, func(c history.Case) bool { return c.Has(best) })
	}
	return chosen
}
