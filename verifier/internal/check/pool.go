package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// countByAction reconciles a pool's totals for each tool whose actions are
// known, so that one tool's rows cannot stand in for another's.
func (j *judge) countByAction(s *slot) {
	if !s.mixed || s.faulty || len(j.audit.Actions) == 0 {
		return
	}
	owed, left := map[string]int{}, map[string]int{}
	for _, call := range s.calls {
		owed[call.Tool] += call.Rows.Min
	}
	for _, row := range s.rows {
		if s.counts(row) {
			left[row.Action]++
		}
	}
	// After a duplicate, it is a good row that is left over.
	for _, stray := range j.strays {
		if j.within(s, stray.row) {
			left[stray.row.Action]++
		}
	}
	for _, tool := range slices.Sorted(maps.Keys(owed)) {
		actions, known := j.actionsOf(tool)
		need, have := 0, 0
		for other, rows := range owed {
			if theirs, ok := j.actionsOf(other); ok && !slices.ContainsFunc(theirs, func(a string) bool { return !slices.Contains(actions, a) }) {
				need += rows
			}
		}
		for action, rows := range left {
			if slices.Contains(actions, action) {
				have += rows
			}
		}
		if !known || have >= need {
			continue
		}
		rule := history.MissingRow
		if s.faulty = true; !s.need.Open {
			rule = history.WrongAction // the total is right
		}
		j.report(rule, history.Fail, s.step(), need-have, func() history.Witness {
			return witness(nil, s.rows, fmt.Sprintf("%s should have left %s with an action of %s (%s), and left %d.",
				s.subject(), printable.Count(need, "row"), tool, strings.Join(actions, ", "), have))
		})
	}
}

// blurred reports whether spare rows of other tools in the pool could hide that the call left none.
func (j *judge) blurred(s *slot, call *history.Call) bool {
	if !s.mixed || !s.need.Open {
		return false
	}
	_, known := j.audit.Actions[call.Tool]
	return !known
}

// owedByPool reports whether the row has an action of a pool that it came in
// time for. A duplicate fills a pool early, so what is left over is a good row.
func (j *judge) owedByPool(row *history.Row) bool {
	return slices.ContainsFunc(j.slots, func(s *slot) bool {
		return s.mixed && !s.refused && j.within(s, row) && slices.ContainsFunc(s.calls, func(call *history.Call) bool {
			return slices.Contains(j.audit.Actions[call.Tool], row.Action)
		})
	})
}
