package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

var _ = register(Rule{
	Name:      history.Coverage,
	Promise:   message.Fixed("Enough of the offered tools must have their rows verified."),
	Needs:     "`audit.min_coverage`",
	Controls:  generation,
	Order:     1000,
	ReadsRows: true,
	Last:      checkCoverage,
	Skipped: func(p *view.View) history.Remark {
		return cmp.Or(unlessAsked(func(r *history.Run) bool { return r.Audit.MinCoverage > 0 })(p),
			history.Remark{Code: "partial", Text: message.Fixed("it is judged only in a whole run with no other finding")})
	},
})

func checkCoverage(p *Pass, others Outcome) {
	misspelled := misspelledActions(p, others.Coverage)
	// Where something else went wrong, low coverage is only its echo.
	if p.Audit.MinCoverage == 0 || others.Findings > 0 || misspelled || p.History.Run.Recorded ||
		slices.ContainsFunc(p.History.Run.Scenarios, func(s history.PlannedScenario) bool { return s.Skipped == history.NotSelected }) {
		return
	}
	var unverified []string
	for _, tool := range others.Coverage {
		if tool.Verified == 0 {
			unverified = append(unverified, tool.Tool)
		}
	}
	offered := len(others.Coverage)
	p.ExaminedAt(0, offered)
	switch verified := offered - len(unverified); {
	case offered == 0:
		p.Incomplete(0, message.New("No tool list was read, so audit.min_coverage cannot be judged."))
	case verified*100 < offered*p.Audit.MinCoverage:
		p.Fail(nil, saying(message.New("%d of %d tools had their rows verified, and the suite asks for %d%%.", verified, offered, p.Audit.MinCoverage),
			message.New("Not verified: %s", printable.Cap(strings.Join(unverified, ", "), 1000))))
	}
}

// misspelledActions doubts an entry of audit.actions that seems meant for a tool that has none.
func misspelledActions(p *Pass, coverage []history.ToolCoverage) (found bool) {
	var offered, without []string
	for _, tool := range coverage {
		if offered = append(offered, tool.Tool); p.Audit.Actions[tool.Tool] == nil && tool.Calls > 0 {
			without = append(without, tool.Tool)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Audit.Actions)) {
		if hint := spelling.Closest(name, without); hint != "" && name != "*" && !slices.Contains(offered, name) {
			p.Incomplete(0, message.New("audit.actions names %q, which the server does not offer; did you mean %q?", name, hint))
			found = true
		}
	}
	return found
}
