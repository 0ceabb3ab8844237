package judge

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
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
	if f.Count > 1 && (verb == "explore" || verb == "load") && aspects != nil {
		f.Summary = j.summarize(f, rule, rest, right)
	}
}

// rightCalls counts, by their traits, the calls of a step that the rule examined and has nothing against.
func (j *judge) rightCalls(rule *rules.Rule, step int) map[history.Case]int {
	right := map[history.Case]int{}
	for _, w := range j.Calls {
		if w.Step == step && j.report.ExaminedBy[w.Index]&(1<<rule.Index) != 0 && !j.breaks(w, rule) {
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

// cover takes, again and again, the description that fits the most faulty calls that are left and no right one.
// It returns the cases that remain. One call alone makes no pattern, unless there was no other to compare it with.
func cover(faulty tally, right map[history.Case]int) (patterns []history.Pattern, left []history.Case) {
	fitsRight, ways := map[history.Case]bool{}, map[history.Case][]history.Case{}
	for c := range right {
		for _, d := range descriptions(c) {
			fitsRight[d] = true
		}
	}
	for _, c := range faulty.order {
		ways[c] = slices.DeleteFunc(descriptions(c), func(d history.Case) bool { return fitsRight[d] })
	}
	for left = slices.Clone(faulty.order); len(left) > 0; {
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
		p := history.Pattern{Traits: best, Calls: fitting.calls[best]}
		left = slices.DeleteFunc(left, func(c history.Case) bool {
			if c.Has(best) && c.Tool != "" && !slices.Contains(p.Tools, c.Tool) {
				p.Tools = append(p.Tools, c.Tool)
			}
			return c.Has(best)
		})
		patterns = append(patterns, p)
	}
	return patterns, left
}

// summarize words the patterns. Those that differ only in their tool or their aspect share a sentence.
func (j *judge) summarize(f *finding, rule *rules.Rule, rest tally, right map[history.Case]int) (lines []message.Text) {
	type sentence struct {
		traits history.Case
		byTool bool
	}
	var order []sentence
	calls, tools, seen := map[sentence]int{}, map[sentence][]string{}, map[history.Case]bool{}
	for _, p := range f.Patterns {
		if p.Traits.Aspect = ""; seen[p.Traits] {
			continue
		}
		seen[p.Traits] = true
		s := sentence{p.Traits, p.Traits.Tool != ""}
		if s.traits.Tool = ""; calls[s] == 0 {
			order = append(order, s)
		}
		calls[s], tools[s] = calls[s]+p.Calls, append(tools[s], p.Tools...)
	}
	broken := cmp.Or(rule.Broken, message.Fixed("%s break this rule"))
	for _, s := range order {
		// The rule may have examined just one tool's calls.
		byTool := s.byTool || s.traits == history.Case{} && len(tools[s]) == 1
		what := message.Text{ID: broken, Args: []message.Text{subject(s.traits, tools[s], byTool)}}
		if byTool || tools[s] == nil {
			lines = append(lines, message.New("%s: %d of %d.", what, calls[s], calls[s]))
		} else {
			lines = append(lines, message.New("%s: %d of %d, on %s.", what, calls[s], calls[s], toolList(tools[s])))
		}
	}
	var names []string
	odd, others := 0, 0
	for _, c := range rest.order {
		if odd += rest.calls[c]; c.Tool != "" && !slices.Contains(names, c.Tool) {
			names = append(names, c.Tool)
		}
	}
	for _, n := range right {
		others += n
	}
	isOnlyOne := !slices.ContainsFunc(slices.Concat(j.findings, j.waived), func(o *finding) bool { return o != f && o.Rule == f.Rule && o.StepID == f.StepID })
	wasAlone := func(one *fault) bool {
		return one.Work == nil || one.Work.Call == nil || !one.Work.Call.Concurrent && !one.Work.Call.AtOnce
	}
	isAllAtOnce := j.Step(f.StepID).Verb == "explore" && !slices.ContainsFunc(f.faults, wasAlone)
	switch {
	// What is left beside a pattern mostly has the same cause, which these traits do not capture.
	case odd > 0 && lines != nil && names == nil:
		lines = append(lines, message.New("Further calls at fault: %d. They ran together, so their tools are not known.", odd))
	case odd > 0 && lines != nil && !isAllAtOnce:
		lines = append(lines, message.New("Further calls at fault: %d, on %s.", odd, toolList(names)))
	case odd > 0 && isAllAtOnce:
		lines = append(lines, message.New("%d of %d calls are at fault, on %s. Each was made at the same time as other calls.", odd, odd+others, toolList(names)))
	case odd > 0 && names == nil:
		lines = append(lines, message.New("%d of %d calls are at fault, in no pattern.", odd, odd+others))
	case odd > 0:
		lines = append(lines, message.New("%d of %d calls are at fault, in no pattern, on %s.", odd, odd+others, toolList(names)))
	case others > 0 && isOnlyOne:
		lines = append(lines, message.Text{ID: cmp.Or(rule.Kept, message.Fixed("All other calls were right."))})
	}
	return lines
}

func toolList(names []string) message.Text {
	if len(names) == 1 {
		return message.Of(names[0])
	}
	return message.New("%d tools (%s)", len(names), strings.Join(names, ", "))
}

var callsThatEnded = map[string]string{
	"": message.Fixed("The calls"), "succeeded": message.Fixed("Successful calls"), "failed": message.Fixed("Failed calls"), "denied": message.Fixed("Denied calls"),
	"invalid": message.Fixed("Calls with invalid arguments"), "refused": message.Fixed("Refused calls"), "throttled": message.Fixed("Throttled calls"),
	"unanswered": message.Fixed("Calls that got no answer"),
}

// subject reads "Denied calls of export by bob".
func subject(c history.Case, tools []string, byTool bool) message.Text {
	text := message.Text{ID: callsThatEnded[c.Ending]}
	if c == (history.Case{}) && !byTool {
		return message.New("All calls")
	}
	if byTool {
		text = message.New("%s of %s", text, strings.Join(tools, ", "))
	}
	if c.Reads {
		text = message.New("%s that only read", text)
	}
	if c.Identity != "" {
		text = message.New("%s by %s", text, c.Identity)
	}
	if c.Code != 0 {
		text = message.New("%s with code %d", text, c.Code)
	}
	if c.Argument != "" {
		text = message.New("%s with the argument %s", text, c.Argument)
	}
	if c.After != "" {
		text = message.New("%s after %s", text, c.After)
	}
	switch c.Probe {
	case history.ProbeOpen:
		text = message.New("%s on sessions that were open", text)
	case history.ProbeNew:
		text = message.New("%s on new sessions", text)
	}
	if c.Situation != "" {
		text = message.New("%s in the situation %s", text, string(c.Situation))
	}
	return text
}
