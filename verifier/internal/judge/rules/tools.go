package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// eachListing applies a rule to every distinct tool list. A bad list is
// reported where it was first offered, and counts as unexamined after that.
func eachListing(p *Pass, problems func(*history.Listing) []Fault) {
	clean := map[string]bool{}
	for _, l := range p.History.Listings {
		if l.Tools != nil {
			found := problems(l)
			clean[l.Subject] = len(found) == 0
			for _, f := range found {
				f.Verdict, f.Step = history.Fail, l.Step
				p.Report(f)
			}
		}
		if clean[l.Subject] {
			p.ExaminedAt(l.Step, 1)
		}
	}
}

// aboutTool is a fault of one tool in a list.
func aboutTool(tool string, line message.Text) Fault {
	return Fault{Parts: []Part{{Aspect: line.ID, Tool: tool, Line: line}}, Describe: saying()}
}

// Diff lists the differences between two tool lists, - for the old and + for the new.
func Diff(before, after []history.Tool) (lines []string) {
	for _, d := range differences(before, after) {
		lines = append(lines, d.line)
	}
	return lines
}

type difference struct{ tool, line string }

func differences(before, after []history.Tool) (lines []difference) {
	old, now := flatten(before), flatten(after)
	for _, tool := range sortedUnion(old, now) {
		switch {
		case old[tool] == nil:
			lines = append(lines, difference{tool, "+ " + tool})
		case now[tool] == nil:
			lines = append(lines, difference{tool, "- " + tool})
		default:
			for _, field := range sortedUnion(old[tool], now[tool]) {
				for i, side := range []map[string]string{old[tool], now[tool]} {
					if old[tool][field] != now[tool][field] && side[field] != "" {
						lines = append(lines, difference{tool, fmt.Sprintf("%c %s%s: %s", "-+"[i], tool, field, printable.Cap(side[field], 1000))})
					}
				}
			}
		}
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
