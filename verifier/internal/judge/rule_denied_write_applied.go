package judge

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
)

// A write with no free text is checked by the run, which reads its object before and after.
var _ = register(rule{
	Rule: Rule{
		Name:     history.DeniedWriteApplied,
		Promise:  message.Fixed("A write that was denied or refused must change nothing."),
		Needs:    "`explore` with `writes`",
		Controls: access,
	},
	order: 146,
	run:   checkDeniedWrites,
})

// A trace is a writing call's own text, as it turned up in a later result.
type trace struct{ write, read *history.Call }

// traces pairs each sighting of a mark with the first call that sent it.
func (j *judge) traces() (traces []trace) {
	if j.History.Sightings == nil {
		return nil
	}
	byID, byMark := map[string]*history.Call{}, map[string]*history.Call{}
	for _, call := range j.History.Calls {
		if byID[call.ID] = call; call.Mark != "" && (byMark[call.Mark] == nil || call.Outcome == history.OutcomeOK || call.Outcome == history.OutcomeUnknown) {
			byMark[call.Mark] = call // of several attempts, one that may have worked explains the text
		}
	}
	for _, s := range j.History.Sightings {
		if t := (trace{byMark[s.Text], byID[s.Call]}); t.write != nil && t.read != nil {
			traces = append(traces, t)
		}
	}
	return traces
}

func checkDeniedWrites(j *judge) {
	traces := j.traces()
	if traces == nil {
		return
	}
	others, seen := outcome.OthersIn(j.History), map[*history.Call]bool{}
	turnedDown := func(c *history.Call) bool {
		ending := outcome.Of(c, others)
		return ending == outcome.Denied || ending == outcome.Refused
	}
	// That a text was not seen means something only for a tool whose texts do show up when it works.
	visible := map[string]bool{}
	for _, t := range traces {
		if visible[t.write.Tool] = true; turnedDown(t.write) && !seen[t.write] {
			seen[t.write], j.observed[t.write.ID] = true, true
			j.report(history.DeniedWriteApplied, history.Fail, t.write.Step, 1, func() history.Witness {
				return witness(t.write, nil, message.New("%s %s.", t.write.Tool, howItEnded(t.write)),
					message.New("Its own text %s then showed in the result of %s.", t.write.Mark, t.read.Tool))
			})
		}
	}
	for _, call := range j.History.Calls {
		if call.Mark != "" && visible[call.Tool] && turnedDown(call) {
			j.tally(call.Step)[history.DeniedWriteApplied]++
		}
	}
}
