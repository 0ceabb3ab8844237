package judge

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// explored builds the two matrices.
func (j *judge) explored() (lines []history.Explored) {
	for _, step := range j.History.Steps {
		if step.Survey == nil {
			continue
		}
		for _, target := range step.Survey.Targets {
			if !slices.ContainsFunc(lines, func(l history.Explored) bool { return l.Name == target.Name }) {
				lines = append(lines, history.Explored{Target: target})
			}
		}
	}
	if lines == nil {
		return nil
	}
	calls := map[string][]*match.Work{}
	for _, w := range j.Calls {
		calls[w.Call.Tool] = append(calls[w.Call.Tool], w)
	}
	for i := range lines {
		for _, w := range calls[lines[i].Name] {
			if w.Call.Explored() {
				j.enter(&lines[i], w)
			}
			lines[i].Covered = lines[i].Covered || w.Ending == outcome.Succeeded
		}
		if usual := view.UsualRows.Of(j.View)[lines[i].Name]; usual != nil {
			lines[i].RowsVary, lines[i].Leaves = usual.Varies && j.ByMarker(), usual.Actions
		}
		if slices.Contains(slices.Collect(maps.Values(lines[i].Access)), history.Allowed) {
			lines[i].LastError = ""
		}
	}
	return lines
}

// columnOf returns the situation under which the matrix has a call.
func columnOf(call *history.Call) history.Situation { return cmp.Or(call.With, call.Situation) }

func (j *judge) statusOfCall(w *match.Work) history.Status {
	switch call := w.Call; {
	case j.isFaulty(w):
		return history.StatusFailed
	case !w.Settled, call.Outcome == history.OutcomeUnknown && !outcome.Excused(call) && !call.Lost:
		return history.StatusInconclusive
	case w.Should.Least > 0 || call.Outage != nil, w.Key.Bogus:
		return history.StatusPassed
	}
	return history.StatusNotRun // it was called, and no row was asked of it
}

func (j *judge) enter(line *history.Explored, w *match.Work) {
	call := w.Call
	if line.Situations == nil {
		line.Callers, line.Faulty = map[history.Situation][]string{}, map[history.Situation][]string{}
		line.Skipped, line.Situations, line.Access = "", map[history.Situation]history.Status{}, map[string]history.Access{}
	}
	s, status, identity := columnOf(call), j.statusOfCall(w), w.Key.Identity
	order := []history.Status{"", history.StatusNotRun, history.StatusPassed, history.StatusInconclusive, history.StatusFailed}
	if slices.Index(order, status) > slices.Index(order, line.Situations[s]) {
		line.Situations[s] = status
	}
	if !slices.Contains(line.Callers[s], identity) {
		line.Callers[s] = append(line.Callers[s], identity)
	}
	if status == history.StatusFailed && !slices.Contains(line.Faulty[s], identity) {
		line.Faulty[s] = append(line.Faulty[s], identity)
	}
	if call.Situation != history.Plain || call.With != "" || outcome.InTransit(call) && line.Access[identity] != "" || line.Access[identity] == history.Allowed {
		return
	}
	if call.Outcome != history.OutcomeOK {
		denied := w.Ending == outcome.Denied || w.Ending == outcome.Refused
		// A denial need not have a code. The error that helps is that of whoever may do most.
		if mayDoLess := func(other string) bool { return j.toolsOf(identity) < j.toolsOf(other) }; line.LastError == "" || !denied && !slices.ContainsFunc(line.Callers[s], mayDoLess) {
			line.LastError = printable.Cap(call.Text, 300)
		}
		if denied {
			line.Access[identity] = history.Denied
		} else if line.Access[identity] == "" {
			line.Access[identity] = history.Unclear
		}
		return
	}
	line.Access[identity] = history.Allowed
}

// toolsOf counts the tools that have worked for an identity.
func (j *judge) toolsOf(identity string) int { return len(workingTools.Of(j.View)[identity]) }

var workingTools = view.NewFact(func(v *view.View) map[string]map[string]bool {
	tools := map[string]map[string]bool{}
	for _, w := range v.Calls {
		if tools[w.Key.Identity] == nil {
			tools[w.Key.Identity] = map[string]bool{}
		}
		if w.Ending == outcome.Succeeded {
			tools[w.Key.Identity][w.Call.Tool] = true
		}
	}
	return tools
})

// RowsSeen is what a tool's calls left in a run.
type RowsSeen struct {
	// Fewest counts the rows of the plain success that left the fewest, and All those of the calls that owed one.
	// Any other call may hold its neighbour's.
	Fewest, All int
	// Most counts those of the success that left the most.
	Most int
	// Actions is nil unless the tool has succeeded, and its rows' actions will be the same in another run. /tickets/7 will not.
	Actions []string
}

// RowsByTool sums up a run for init.
func RowsByTool(h *history.History) map[string]*RowsSeen {
	v := view.New(h)
	seen, varies := map[string]*RowsSeen{}, map[string]bool{}
	for _, w := range v.Calls {
		c := w.Call
		if seen[c.Tool] == nil {
			seen[c.Tool] = &RowsSeen{}
		}
		s := seen[c.Tool]
		if w.Should.Least > 0 {
			s.All += len(w.Rows)
		}
		if w.Ending == outcome.Succeeded && c.Situation == history.Plain && len(w.Rows) > 0 {
			s.Fewest = min(cmp.Or(s.Fewest, len(w.Rows)), len(w.Rows))
		}
		if w.Ending == outcome.Succeeded && !v.ByTotals(w) {
			s.Most = max(s.Most, len(w.Rows))
		}
		if w.Nameless {
			continue // a refusal may have an action of its own, or none, and by window it may hold the row of its key's revocation
		}
		for _, r := range w.Rows {
			for _, value := range gjson.Parse(c.Args).Map() {
				varies[c.Tool] = varies[c.Tool] || c.MadeUpID && value.String() != "" && strings.Contains(r.Action, value.String())
			}
			if varies[c.Tool] = varies[c.Tool] || r.Action == ""; !v.MixedUp(w) {
				s.Actions = append(s.Actions, r.Action)
			}
		}
	}
	for tool, s := range seen {
		if s.Actions = slices.Compact(slices.Sorted(slices.Values(s.Actions))); s.Fewest == 0 || varies[tool] {
			s.Actions = nil
		}
	}
	return seen
}
