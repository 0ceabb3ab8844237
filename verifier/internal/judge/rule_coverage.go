package judge

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.Coverage,
		Promise:  message.Fixed("Enough of the offered tools must have their rows verified."),
		Needs:    "`audit.min_coverage`",
		Controls: generation,
	},
	order:     1000,
	readsRows: true,
	run:       checkCoverage,
	skipped: func(j *judge) history.Remark {
		return cmp.Or(unlessAsked(func(r *history.Run) bool { return r.Audit.MinCoverage > 0 })(j),
			history.Remark{Code: "partial", Text: message.Fixed("it is judged only in a whole run with no other finding")})
	},
})

// checkCoverage says which tools had their rows verified. It comes last, since a call with a finding does not count.
func checkCoverage(j *judge) {
	byTool := map[string]*history.ToolCoverage{}
	for _, name := range j.offered() {
		byTool[name] = &history.ToolCoverage{Tool: name}
	}
	// Where calls are told only by totals, a fault of one is a fault of all.
	spoiled := map[int]bool{}
	for w, faulty := range j.faulty {
		spoiled[w.Step] = spoiled[w.Step] || faulty && j.byTotals(w)
	}
	for _, w := range j.Calls {
		if c := byTool[w.Call.Tool]; c != nil {
			sound := !j.faulty[w] && !spoiled[w.Step] && !j.unaudited[j.scenarioOf(w.Step)]
			if c.Calls++; sound && w.Call.Outcome == history.OutcomeOK && w.Should.Least > 0 && !j.blurred(w) {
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
	j.coverage = coverage
}

func (j *judge) minimumCoverage(offered int, unverified []string) {
	// Where something else went wrong, low coverage is only its echo.
	if j.Audit.MinCoverage == 0 || len(j.findings) > 0 || j.History.Run.Recorded || slices.ContainsFunc(j.History.Run.Scenarios, func(s history.PlannedScenario) bool { return s.Skipped == history.NotSelected }) {
		return
	}
	j.tally(0)[history.Coverage] += offered
	switch verified := offered - len(unverified); {
	case offered == 0:
		j.doubtText(0, message.New("No tool list was read, so audit.min_coverage cannot be judged."))
	case verified*100 < offered*j.Audit.MinCoverage:
		j.fail(history.Coverage, 0, func() history.Witness {
			return witness(nil, nil, message.New("%d of %d tools had their rows verified, and the suite asks for %d%%.", verified, offered, j.Audit.MinCoverage),
				message.New("Not verified: %s", printable.Cap(strings.Join(unverified, ", "), 1000)))
		})
	}
}

// misspelledActions doubts an entry of audit.actions that seems meant for a tool that has none.
func (j *judge) misspelledActions(coverage []history.ToolCoverage) {
	var offered, without []string
	for _, tool := range coverage {
		if offered = append(offered, tool.Tool); j.Audit.Actions[tool.Tool] == nil && tool.Calls > 0 {
			without = append(without, tool.Tool)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.Audit.Actions)) {
		if hint := spelling.Closest(name, without); hint != "" && name != "*" && !slices.Contains(offered, name) {
			j.doubtText(0, message.New("audit.actions names %q, which the server does not offer; did you mean %q?", name, hint))
		}
	}
}
