package view

import (
	"hash/crc32"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
)

// By window, a row that went to the wrong call is noticed by what it says was done. That need not be in the action: a
// log may say "read" or "tool_call" for every tool, and name the tool in its resource or its metadata. Comparing calls finds that field.

// An Event is what a row says was done: its action, and its value in the field that names tools.
type Event struct {
	Action string
	named  uint32
}

// EventOf returns what a row says was done.
func (v *View) EventOf(r *match.Row) Event { return v.eventBy(namingField.Of(v), r) }

// resourceField stands for the resource among the paths of a row's fields.
const resourceField = "=resource"

func (v *View) eventBy(path string, r *match.Row) Event {
	switch path {
	case "":
		return Event{Action: r.Action}
	case resourceField:
		return Event{r.Action, crc32.ChecksumIEEE([]byte(r.Resource))}
	}
	return Event{r.Action, v.Fields(r)[path]}
}

// namingField is the path of the field that tells the most tools apart, or empty if none does better than the action alone.
var namingField = NewFact(func(v *View) (best string) {
	if v.ByMarker() {
		return ""
	}
	successes, paths := map[string][]*match.Work{}, map[string]bool{resourceField: true}
	for _, w := range v.Calls {
		if !w.Call.Explored() || w.Ending != outcome.Succeeded || len(w.Rows) == 0 || v.ByTotals(w) {
			continue
		}
		if successes[w.Call.Tool] = append(successes[w.Call.Tool], w); len(successes[w.Call.Tool]) == 1 {
			for path := range v.Fields(w.Rows[0]) {
				paths[path] = true
			}
		}
	}
	most := v.eventsOfTools("", successes)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if n := v.eventsOfTools(path, successes); n > most {
			best, most = path, n
		}
	}
	return best
})

// eventsOfTools counts the events that go with a tool, if the field is taken to name them. Such an event
// comes with three quarters of the tool's successes, which rules out a duration and an argument. Most tools must have one.
func (v *View) eventsOfTools(path string, successes map[string][]*match.Work) int {
	found, tools := map[Event]bool{}, map[string]bool{}
	for tool, calls := range successes {
		with, last := map[Event]int{}, map[Event]*match.Work{}
		for _, w := range calls {
			for _, r := range w.Rows {
				if event := v.eventBy(path, r); last[event] != w {
					with[event], last[event] = with[event]+1, w
				}
			}
		}
		for event, n := range with {
			if n > 1 && 4*n >= 3*len(calls) {
				found[event], tools[tool] = true, true
			}
		}
	}
	if 2*len(tools) <= len(successes) {
		return 0
	}
	return len(found)
}

// Events returns the events of rows.
func (v *View) Events(rows []*match.Row) map[Event]bool {
	events := map[Event]bool{}
	for _, r := range rows {
		events[v.EventOf(r)] = true
	}
	return events
}
