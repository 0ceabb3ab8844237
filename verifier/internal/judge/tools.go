package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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

// offered returns the names of the tools in any list.
func (j *judge) offered() (names []string) {
	for _, l := range j.h.Listings {
		for _, tool := range l.Tools {
			names = append(names, tool.Name)
		}
	}
	return names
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
		diff := Diff(approved, l.Tools)
		together := max(1, len(diff))
		if slices.ContainsFunc(j.h.Run.Waivers, func(w history.Waiver) bool { return w.Rule == history.ToolDrift }) {
			together = 1 // or a waiver for one line would cover all
		}
		var problems [][]string
		for lines := range slices.Chunk(diff, together) {
			problems = append(problems, append([]string{fmt.Sprintf("The tools of %s differ from the lock file:", l.Subject)}, lines...))
		}
		return problems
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
