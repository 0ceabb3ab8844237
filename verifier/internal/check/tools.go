package check

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// eachListing applies a rule to every distinct tool list. A bad list is
// reported where it was first offered, and counts as unexamined after that.
func (j *judge) eachListing(rule history.Rule, problems func(*history.Listing) [][]string) {
	clean := map[string]bool{}
	for _, l := range j.h.Listings {
		if l.Tools != nil {
			found := problems(l)
			clean[l.Subject] = len(found) == 0
			for _, detail := range found {
				j.fail(rule, l.Step, func() history.Witness { return witness(nil, nil, detail...) })
			}
		}
		if clean[l.Subject] {
			j.tally(l.Step)[rule]++
		}
	}
}

func (j *judge) drift() {
	if j.h.Run.Lock == nil {
		return
	}
	j.eachListing(history.ToolDrift, func(l *history.Listing) [][]string {
		approved, locked := j.h.Run.Lock[l.Subject]
		if !locked && len(l.Tools) > 0 {
			return [][]string{{fmt.Sprintf("The lock file has no tools for %s; review them and run mcpverify lock.", l.Subject)}}
		}
		if diff := Diff(approved, l.Tools); diff != nil {
			return [][]string{append([]string{fmt.Sprintf("The tools of %s differ from the lock file:", l.Subject)}, diff...)}
		}
		return nil
	})
}

// Diff lists the differences between two tool lists, - for the old and + for the new.
func Diff(before, after []history.Tool) (lines []string) {
	const mostLines = 40
	old, now := flatten(before), flatten(after)
	for _, tool := range sortedUnion(old, now) {
		switch {
		case old[tool] == nil:
			lines = append(lines, "+ "+tool)
		case now[tool] == nil:
			lines = append(lines, "- "+tool)
		default:
			for _, field := range sortedUnion(old[tool], now[tool]) {
				for i, side := range []map[string]string{old[tool], now[tool]} {
					if old[tool][field] != now[tool][field] && side[field] != "" {
						lines = append(lines, fmt.Sprintf("%c %s%s: %s", "-+"[i], tool, field, printable.Cap(side[field], 1000)))
					}
				}
			}
		}
	}
	if len(lines) > mostLines {
		lines = append(lines[:mostLines], fmt.Sprintf("and %d more", len(lines)-mostLines))
	}
	return lines
}

func sortedUnion[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// flatten maps each tool to its values by path.
func flatten(tools []history.Tool) map[string]map[string]string {
	flat := map[string]map[string]string{}
	for _, tool := range tools {
		name := tool.Name
		for flat[name] != nil {
			name += " (again)"
		}
		flat[name] = map[string]string{}
		leaves(gjson.ParseBytes(tool.Definition), "", func(path string, value gjson.Result) {
			// The same string can be escaped in more than one way.
			if flat[name][path] = strings.Join(strings.Fields(value.Raw), ""); value.Type == gjson.String {
				flat[name][path] = fmt.Sprintf("%q", value.Str)
			}
		})
	}
	return flat
}

func leaves(value gjson.Result, path string, visit func(string, gjson.Result)) {
	empty := true
	if value.Type == gjson.JSON {
		value.ForEach(func(key, item gjson.Result) bool {
			empty = false
			leaves(item, path+"."+gjson.Escape(key.String()), visit)
			return true
		})
	}
	if empty {
		visit(path, value)
	}
}

// Matches reports whether one of the glob patterns matches the tool's name.
func Matches(patterns []string, tool string) bool {
	// To path.Match a slash is special, and in a tool's name it is not.
	plain := strings.NewReplacer("/", "\x00").Replace
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(plain(pattern), plain(tool)) // the suite's patterns have been checked
		return matched
	})
}

// Forbids returns why the policy does not allow a tool, or "".
func Forbids(p *history.Policy, tool string) string {
	if p == nil {
		return ""
	}
	where := ""
	if p.Environment != "" {
		where = " in " + p.Environment
	}
	if Matches(p.Deny, tool) {
		return "the policy denies it" + where
	}
	if slices.ContainsFunc(p.Allow, func(allowed []string) bool { return !Matches(allowed, tool) }) {
		return "the policy does not allow it" + where
	}
	return ""
}

func (j *judge) policy() {
	p := j.h.Run.Policy
	if p == nil {
		return
	}
	j.eachListing(history.PolicyRule, func(l *history.Listing) (problems [][]string) {
		for _, tool := range l.Tools {
			if why := Forbids(p, tool.Name); why != "" {
				problems = append(problems, []string{fmt.Sprintf("%s is offered to %s, but %s.", tool.Name, l.Subject, why)})
			}
			leaves(gjson.ParseBytes(tool.Definition), "", func(path string, value gjson.Result) {
				if r := hiddenIn(path + " " + value.Str); r != 0 {
					problems = append(problems, []string{fmt.Sprintf("%s%s contains the hidden character %U, which a model reads and a person does not see.", tool.Name, path, r)})
				}
			})
		}
		return problems
	})
	reported := map[string]bool{}
	for _, s := range j.h.Sessions {
		for _, capability := range s.Capabilities {
			if p.Capabilities != nil && !slices.Contains(p.Capabilities, capability) && !reported[capability] {
				reported[capability] = true
				j.fail(history.PolicyRule, s.Step, func() history.Witness {
					return witness(nil, nil, fmt.Sprintf("The server declares the capability %s, which the policy does not allow.", capability))
				})
			}
		}
	}
}

// hiddenIn returns the first character that takes no room on screen, or 0.
// Emoji and some scripts need a single joiner or selector after a character
// of their own; after ASCII or in a row, they can only be carrying a message.
func hiddenIn(text string) rune {
	previous := ' '
	for _, r := range text {
		switch {
		case r == '\n' || r == '\r' || r == '\t':
		case r == 0x200c || r == 0x200d || r == 0x200e || r == 0x200f || r == 0xfe0e || r == 0xfe0f:
			keycap := r == 0xfe0f && strings.ContainsRune("#*0123456789", previous)
			shaped := previous > unicode.MaxASCII && !unicode.In(previous, unicode.Cf, unicode.Han) && previous != r
			if !keycap && !shaped {
				return r
			}
		case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
			return r
		}
		previous = r
	}
	return 0
}

// coverage says which tools had their rows verified.
func (j *judge) coverage() []history.ToolCoverage {
	if j.audit == nil {
		return nil
	}
	byTool := map[string]*history.ToolCoverage{}
	for _, l := range j.h.Listings {
		for _, tool := range l.Tools {
			byTool[tool.Name] = &history.ToolCoverage{Tool: tool.Name}
		}
	}
	for _, s := range j.slots {
		sound := !s.faulty && len(s.rows) > 0 && !j.unaudited[j.scenarioOf(s.step())]
		for _, call := range s.calls {
			if c := byTool[call.Tool]; c != nil {
				if c.Calls++; sound && call.Outcome == history.OutcomeOK && call.Rows.Min > 0 {
					c.Verified++
				}
			}
		}
	}
	var coverage []history.ToolCoverage
	var unverified []string
	for _, name := range slices.Sorted(maps.Keys(byTool)) {
		if coverage = append(coverage, *byTool[name]); byTool[name].Verified == 0 {
			unverified = append(unverified, name)
		}
	}
	j.minimumCoverage(len(coverage), unverified)
	return coverage
}

func (j *judge) minimumCoverage(offered int, unverified []string) {
	// Where something else went wrong, low coverage is only its echo.
	if j.audit.MinCoverage == 0 || len(j.findings) > 0 || j.h.Run.Recorded || slices.ContainsFunc(j.h.Run.Scenarios, func(s history.PlannedScenario) bool { return s.Skipped == history.NotSelected }) {
		return
	}
	j.tally(0)[history.Coverage] += offered
	switch verified := offered - len(unverified); {
	case offered == 0:
		j.doubtText(0, "No tool list was read, so audit.min_coverage cannot be judged.")
	case verified*100 < offered*j.audit.MinCoverage:
		j.fail(history.Coverage, 0, func() history.Witness {
			return witness(nil, nil, fmt.Sprintf("%d of %d tools had their rows verified, and the suite asks for %d%%.", verified, offered, j.audit.MinCoverage),
				"Not verified: "+printable.Cap(strings.Join(unverified, ", "), 1000))
		})
	}
}
