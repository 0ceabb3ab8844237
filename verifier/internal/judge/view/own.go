package view

import (
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
)

// Some systems log more than a call's own work. Each call of kubectl first asks which APIs there are, and leaves
// rows for that. Such background rows come alike with most tools, and so prove nothing about any one of them.

// background has the contents of those rows. A row is one of them if it comes with more than half of the
// tools, beside a row that those tools do not share. A log that has the same row for every tool, and no other, has none.
var background = NewFact(func(v *View) map[Content]bool {
	tools, used := map[string]bool{}, map[Content]map[string]bool{}
	successes := slices.DeleteFunc(slices.Clone(v.Calls), func(w *match.Work) bool {
		return !w.Call.IsPlain() || w.Call.NoTool || w.Ending != outcome.Succeeded || len(w.Rows) == 0 || !v.HasItsOwn(w)
	})
	if !slices.ContainsFunc(successes, func(w *match.Work) bool { return len(w.Rows) > 1 }) {
		return nil
	}
	for _, w := range successes {
		tools[w.Call.Tool] = true
		for _, r := range w.Rows {
			addTo(used, v.workIn(r), w.Call.Tool)
		}
	}
	isMost := func(some map[string]bool) bool { return len(some) > 1 && 2*len(some) > len(tools) }
	beside := map[Content]map[string]bool{}
	for _, w := range successes {
		for _, r := range w.Rows {
			if isMost(used[v.workIn(r)]) && slices.ContainsFunc(w.Rows, func(other *match.Row) bool { return !isMost(used[v.workIn(other)]) }) {
				addTo(beside, v.workIn(r), w.Call.Tool)
			}
		}
	}
	found := map[Content]bool{}
	for content, with := range beside {
		if isMost(with) {
			found[content] = true
		}
	}
	return found
})

func addTo[K comparable](sets map[K]map[string]bool, key K, item string) {
	if sets[key] == nil {
		sets[key] = map[string]bool{}
	}
	sets[key][item] = true
}

// OwnRows returns the rows of a call that tell it from other tools' calls.
func (v *View) OwnRows(w *match.Work) []*match.Row {
	shared := background.Of(v)
	if len(shared) == 0 {
		return w.Rows
	}
	return slices.DeleteFunc(slices.Clone(w.Rows), func(r *match.Row) bool { return shared[v.workIn(r)] })
}

// Usual is what a tool's plain successes leave.
type Usual struct {
	// Calls are those successes. Rows is how many each left in time, unless Varies is set.
	Calls  []*match.Work
	Rows   int
	Varies bool
	// Actions counts, by action, the rows that every one of them left.
	Actions map[string]int
	// Events are those that every one of them left.
	Events map[Event]bool
}

// Has reports whether every plain success has left the event. The receiver may be nil.
func (u *Usual) Has(event Event) bool { return u != nil && u.Events[event] }

// UsualRows has that for each tool. Nobody tells explore how many rows a tool leaves, so its other calls are held to this.
var UsualRows = NewFact(func(v *View) map[string]*Usual {
	tools := map[string]*Usual{}
	for _, w := range v.Calls {
		if !w.Call.IsPlain() || w.Call.NoTool || w.Ending != outcome.Succeeded || len(w.Rows) == 0 || v.Audit == nil || !v.HasItsOwn(w) {
			continue
		}
		u, left, events := tools[w.Call.Tool], ByAction(w.Rows), v.Events(w.Rows)
		if u == nil {
			u = &Usual{Rows: InTime(w), Actions: left, Events: events}
			tools[w.Call.Tool] = u
		}
		u.Calls, u.Varies = append(u.Calls, w), u.Varies || u.Rows != InTime(w)
		maps.DeleteFunc(u.Events, func(e Event, _ bool) bool { return !events[e] })
		for action, n := range u.Actions {
			if u.Actions[action] = min(n, left[action]); left[action] == 0 {
				delete(u.Actions, action)
			}
		}
	}
	return tools
})

// ByAction counts rows by their actions.
func ByAction(rows []*match.Row) map[string]int {
	counts := map[string]int{}
	for _, r := range rows {
		counts[r.Action]++
	}
	return counts
}

// InTime counts the rows that came within a call's window.
func InTime(w *match.Work) (rows int) {
	for _, r := range w.Rows {
		if r.Arrival.From <= w.Window.To {
			rows++
		}
	}
	return rows
}
