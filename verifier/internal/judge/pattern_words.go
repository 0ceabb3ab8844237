package judge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
)

// summarize says which calls are at fault: by the patterns and what the rest have in common or, if that is shorter, by what all have in common.
func (j *judge) summarize(f *finding, rule *rules.Rule, rest tally, right map[history.Case]int) []message.Text {
	rule = new(*rule)
	isDoubt := f.Verdict == history.Inconclusive
	if others := slices.DeleteFunc(slices.Clone(f.faults), (*fault).isLate); 2*len(others) < len(f.faults) {
		rule.Broken, rule.Kept = message.Fixed("%s were not logged in time"), ""
	} else if isDoubt {
		rule.Broken = message.Fixed("%s are in doubt")
	}
	lines := wordPatterns(f.Patterns, rule)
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
	isAllSaid := others > 0 && !slices.ContainsFunc(slices.Concat(j.findings, j.waived), func(o *finding) bool { return o != f && o.Rule == f.Rule && o.StepID == f.StepID })
	if all, ofRest, untold := j.likenesses(f, rule, rest); all.isTelling() && all.bits < lengthOf(f.Patterns)+ofRest.bits {
		lines, odd, names, isAllSaid = []message.Text{all.sentence(rule)}, untold, nil, isAllSaid && all.right == 0
	} else if ofRest.isTelling() {
		lines, odd, names, isAllSaid = append(lines, ofRest.sentence(rule)), untold, nil, isAllSaid && ofRest.right == 0
	}
	switch {
	case odd > 0 && isDoubt:
		return append(lines, withCounts(rule, subjectOfRest(lines), odd, odd+others, names, false))
	case odd > 0 && lines != nil && names == nil:
		return append(lines, message.New("Further calls at fault: %d. They ran together, so their tools are not known.", odd))
	case odd > 0 && lines != nil:
		return append(lines, message.New("Further calls at fault: %d, on %s.", odd, toolList(names)))
	case odd > 0 && names == nil:
		return append(lines, message.New("%d of %d calls are at fault, in no pattern.", odd, odd+others))
	case odd > 0:
		return append(lines, message.New("%d of %d calls are at fault, in no pattern, on %s.", odd, odd+others, toolList(names)))
	case isAllSaid:
		return append(lines, message.Text{ID: cmp.Or(rule.Kept, message.Fixed("All other calls were right."))})
	}
	return lines
}

// subjectOfRest words the calls that none of the sentences so far is about.
func subjectOfRest(sentences []message.Text) message.Text {
	if sentences == nil {
		return message.New("Some calls")
	}
	return message.New("Further calls")
}

// wordPatterns gives one sentence to the patterns that differ only in their tool or their aspect.
func wordPatterns(patterns []history.Pattern, rule *rules.Rule) (lines []message.Text) {
	type sentence struct {
		traits history.Case
		byTool bool
	}
	var order []sentence
	calls, tools, seen := map[sentence]int{}, map[sentence][]string{}, map[history.Case]bool{}
	for _, p := range patterns {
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
	for _, s := range order {
		// The rule may have examined just one tool's calls.
		byTool := s.byTool || s.traits == history.Case{} && len(tools[s]) == 1
		lines = append(lines, withCounts(rule, subject(s.traits, tools[s], byTool), calls[s], calls[s], tools[s], byTool))
	}
	return lines
}

// withCounts reads "Denied calls lack a row: 8 of 8, on export."
func withCounts(rule *rules.Rule, calls message.Text, faulty, all int, tools []string, namesTools bool) message.Text {
	what := message.Text{ID: cmp.Or(rule.Broken, message.Fixed("%s break this rule")), Args: []message.Text{calls}}
	if namesTools || tools == nil {
		return message.New("%s: %d of %d.", what, faulty, all)
	}
	return message.New("%s: %d of %d, on %s.", what, faulty, all, toolList(tools))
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
