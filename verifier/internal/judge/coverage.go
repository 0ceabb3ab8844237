package judge

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// coverage says which tools had their rows verified.
func (j *judge) coverage() []history.ToolCoverage {
	if j.audit == nil {
		return nil
	}
	byTool := map[string]*history.ToolCoverage{}
	for _, name := range j.offered() {
		byTool[name] = &history.ToolCoverage{Tool: name}
	}
	// Where calls are told only by totals, a fault of one is a fault of all.
	spoiled := map[int]bool{}
	for w := range j.faulty {
		spoiled[w.Step] = spoiled[w.Step] || j.byTotals(w)
	}
	for _, w := range j.Calls {
		if c := byTool[w.Call.Tool]; c != nil {
			sound := !j.faulty[w] && !spoiled[w.Step] && !j.unaudited[j.scenarioOf(w.Step)]
			if c.Calls++; sound && w.Call.Outcome == history.OutcomeOK && w.Call.Rows.Min > 0 && !j.Blurred(w) {
				c.Verified++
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
	j.misspelledActions(coverage)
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

// misspelledActions doubts an entry of audit.actions that seems meant for a tool that has none.
func (j *judge) misspelledActions(coverage []history.ToolCoverage) {
	var offered, without []string
	for _, tool := range coverage {
		if offered = append(offered, tool.Tool); j.audit.Actions[tool.Tool] == nil && tool.Calls > 0 {
			without = append(without, tool.Tool)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.audit.Actions)) {
		if hint := spelling.Nearest(name, without); hint != "" && name != "*" && !slices.Contains(offered, name) {
			j.doubtText(0, fmt.Sprintf("audit.actions names %q, which the server does not offer%s", name, hint))
		}
	}
}
