package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

var _ = register(Rule{
	Name:        history.Expectation,
	Promise:     message.Fixed("A step must turn out as the suite expects."),
	Order:       180,
	AboutEnding: true,
	Run:         checkExpectations,
})

// checkExpectations compares how each call ended with how it should have. A step's conditions come as observations.
func checkExpectations(p *Pass) {
	for _, step := range p.History.Steps {
		p.ExaminedAt(step.ID, step.Asserted)
	}
	revoked := view.FirstRevocations.Of(p.View)
	for _, w := range p.Calls {
		call, revocation := w.Call, revoked[w.Call.Key]
		overtaken := revocation != nil && call.Concurrent && !call.End.Before(revocation.Start)
		switch {
		case outcome.Excused(call) && call.Outcome != history.OutcomeOK && call.Outcome != history.OutcomeRefused:
		case outcome.ShowsNothing(call) && (!overtaken || call.Outcome == history.OutcomeUnknown):
			p.under(history.Incomplete).Doubt(w, func() history.Witness { return witness(call, nil, whyNothing(call)) })
		case call.Expected == "" || overtaken:
		case call.Outcome == call.Expected:
			p.Examined(w)
		default:
			p.Fail(w, func() history.Witness { return unexpected(p, call) })
		}
	}
}

func whyNothing(call *history.Call) message.Text {
	switch {
	case call.Handshake && call.Outcome == history.OutcomeUnknown:
		return message.New("No session could be opened for %s: %s.", call.Tool, call.Text)
	case call.Handshake:
		return message.New("No session could be opened for %s: the server answered with code %d: %s.", call.Tool, call.Code, printable.Cap(call.Text, 200))
	case call.Outcome == history.OutcomeUnknown:
		return message.New("Whether %s took effect is unknown: %s.", call.Tool, call.Text)
	}
	return message.New("The answer to %s, code %d, is not the tool's: %s. If that status is the test, expect call.code.", call.Tool, call.Code, printable.Cap(call.Text, 200))
}

func unexpected(p *Pass, call *history.Call) history.Witness {
	line := message.New("%s should have succeeded, but it %s.", call.Tool, howItEnded(call))
	switch call.Expected {
	case history.OutcomeError:
		line = message.New("%s should have failed with an error, but it %s.", call.Tool, howItEnded(call))
	case history.OutcomeRefused:
		line = message.New("%s should have been refused, but it %s.", call.Tool, howItEnded(call))
	}
	w, offered := witness(call, nil, line), p.Offered()
	if nearest := spelling.Closest(call.Tool, offered); nearest != "" && call.Outcome == history.OutcomeError && !slices.Contains(offered, call.Tool) {
		w.Messages = append(w.Messages, message.New("The server offers no such tool; did you mean %q?", nearest))
	}
	if call.Probe == history.ProbeBefore {
		w.Messages = append(w.Messages, message.New("A probe that does not work before the revocation proves nothing after it."))
	}
	return w
}
