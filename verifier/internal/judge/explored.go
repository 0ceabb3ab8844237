package judge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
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
	work, others := map[*history.Call]*match.Work{}, outcome.OthersIn(j.History)
	for _, w := range j.Calls {
		work[w.Call] = w
	}
	calls := map[string][]*history.Call{}
	for _, call := range j.History.Calls {
		calls[call.Tool] = append(calls[call.Tool], call)
	}
	for i := range lines {
		for _, call := range calls[lines[i].Name] {
			if call.Situation != "" {
				j.enter(&lines[i], call, work[call], others)
			}
			lines[i].Covered = lines[i].Covered || call.Outcome == history.OutcomeOK
		}
		lines[i].RowsVary = j.rowsVary[lines[i].Name]
		if slices.Contains(slices.Collect(maps.Values(lines[i].Access)), history.Allowed) {
			lines[i].LastError = ""
		}
	}
	return lines
}

func (j *judge) enter(line *history.Explored, call *history.Call, w *match.Work, others *outcome.Others) {
	if line.Situations == nil {
		line.Callers = map[history.Situation][]string{}
		line.Skipped, line.Situations, line.Access = "", map[history.Situation]history.Status{}, map[string]history.Access{}
	}
	status := history.StatusNotRun // it was called, and no row was asked of it
	switch {
	case j.faulty[w] || j.observed[call.ID]:
		status = history.StatusFailed
	case w != nil && !w.Settled, call.Outcome == history.OutcomeUnknown && !outcome.Excused(call):
		status = history.StatusInconclusive
	case w != nil && (w.Should.Least > 0 || call.Outage != nil), j.key(call.Key).Bogus:
		status = history.StatusPassed
	}
	order := []history.Status{"", history.StatusNotRun, history.StatusPassed, history.StatusInconclusive, history.StatusFailed}
	if s := cmp.Or(call.With, call.Situation); slices.Index(order, status) > slices.Index(order, line.Situations[s]) {
		line.Situations[s] = status
	}
	identity := j.key(call.Key).Identity
	if s := cmp.Or(call.With, call.Situation); !slices.Contains(line.Callers[s], identity) {
		line.Callers[s] = append(line.Callers[s], identity)
	}
	if call.Situation != history.Plain || call.With != "" || outcome.InTransit(call) && line.Access[identity] != "" || line.Access[identity] == history.Allowed {
		return
	}
	if call.Outcome != history.OutcomeOK {
		ending := outcome.Of(call, others)
		denied := ending == outcome.Denied || ending == outcome.Refused
		if !denied || line.LastError == "" {
			line.LastError = printable.Cap(call.Text, 300)
		}
		if denied || line.Access[identity] == "" {
			line.Access[identity] = map[bool]history.Access{true: history.Denied, false: history.Unclear}[denied]
		}
		return
	}
	line.Access[identity] = history.Allowed
}
