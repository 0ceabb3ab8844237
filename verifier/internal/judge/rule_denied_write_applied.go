package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.DeniedWriteApplied,
		Promise:  message.Fixed("A write that was denied or refused must change nothing."),
		Needs:    "`explore`, and [`objects`](explore.md#objects)",
		Controls: access,
	},
	order: 146,
	run:   checkDeniedWrites,
})

// A trace is a writing call's own text, as it turned up in a later result.
type trace struct {
	write, read *history.Call
	stored      bool
}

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
		if t := (trace{byMark[s.Text], byID[s.Call], s.Stored}); t.write != nil && t.read != nil {
			traces = append(traces, t)
		}
	}
	return traces
}

// An effect is what a writing call did to one of the run's objects.
type effect struct {
	*history.Effect
	call *history.Call
}

func (j *judge) effects() (effects []effect) {
	if j.History.Effects == nil {
		return nil
	}
	byID := map[string]*history.Call{}
	for _, call := range j.History.Calls {
		byID[call.ID] = call
	}
	for _, e := range j.History.Effects {
		if byID[e.Call] != nil {
			effects = append(effects, effect{e, byID[e.Call]})
		}
	}
	return effects
}

// whatHappened reads `ticket 7 is gone`, or `the title of ticket 7 went from "a" to "b"`.
func (e effect) whatHappened() message.Text {
	if e.Gone {
		return message.New("%s %s is gone", e.Kind, e.Object)
	}
	f := e.Fields[max(0, slices.IndexFunc(e.Fields, func(f history.FieldChange) bool { return f.Sent }))]
	return message.New("the field %s of %s %s went from %s to %s", f.Name, e.Kind, e.Object, auditrow.Quote(f.Old), auditrow.Quote(f.New))
}

// checkDeniedWrites goes by the object, which was read before and after. A denied creation has none, and shows by its text.
func checkDeniedWrites(j *judge) {
	traces, effects := j.traces(), j.effects()
	if traces == nil && effects == nil {
		return
	}
	others, seen := outcome.OthersIn(j.History), map[*history.Call]bool{}
	turnedDown := func(c *history.Call) bool {
		ending := outcome.Of(c, others)
		return ending == outcome.Denied || ending == outcome.Refused
	}
	report := func(write *history.Call, what message.Text) {
		if !seen[write] {
			seen[write], j.observed[write.ID] = true, true
			j.fail(history.DeniedWriteApplied, write.Step, func() history.Witness {
				return witness(write, nil, message.New("%s %s.", write.Tool, howItEnded(write)), what)
			})
		}
	}
	for _, e := range effects {
		if !turnedDown(e.call) {
			continue
		}
		if j.tally(e.call.Step)[history.DeniedWriteApplied]++; e.Happened() {
			report(e.call, message.New("And yet %s.", e.whatHappened()))
		}
	}
	// That a text was not seen means something only for a tool whose texts do show up when it works.
	visible := map[string]bool{}
	for _, t := range traces {
		if visible[t.write.Tool] = visible[t.write.Tool] || t.stored; t.stored && turnedDown(t.write) {
			report(t.write, message.New("Its own text %s then showed in the result of %s.", t.write.Mark, t.read.Tool))
		}
	}
	for _, call := range j.History.Calls {
		if call.Mark != "" && visible[call.Tool] && turnedDown(call) {
			j.tally(call.Step)[history.DeniedWriteApplied]++
		}
	}
}
