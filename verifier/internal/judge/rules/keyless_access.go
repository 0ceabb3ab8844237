package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
)

var _ = register(Rule{
	Name:        history.KeylessAccess,
	Promise:     message.Fixed("No tool, resource or prompt may answer without a valid key."),
	Needs:       "`explore`, and a server that is given a key",
	Controls:    access,
	Order:       142,
	AboutEnding: true,
	Run:         checkKeyless,
})

func checkKeyless(p *Pass) {
	ifPublic := message.New("If it is meant to be open to all, name it under explore's public.")
	given := map[string]bool{}
	for _, w := range p.Calls {
		given[w.Call.Digest] = given[w.Call.Digest] || !w.Key.Bogus
	}
	for _, w := range p.Calls {
		call := w.Call
		if !w.Key.Bogus || slices.Contains(p.History.Run.Public, call.Tool) || outcome.InTransit(call) || call.Outcome == history.OutcomeUnknown && !call.Handshake {
			continue
		}
		if p.Examined(w); call.Outcome != history.OutcomeOK || call.Code != 0 {
			continue
		}
		if mayBeRefused(w) || call.Prose && !given[call.Digest] {
			p.Report(Fault{Verdict: history.Inconclusive, Work: w, Describe: func() history.Witness {
				return witness(call, nil, append(askAboutTheResult(call), ifPublic)...)
			}})
			continue
		}
		p.Fail(w, func() history.Witness {
			line := message.New("%s succeeded with a key that nobody has issued.", call.Tool)
			if w.Key.Unwatched {
				line = message.New("%s succeeded with no key at all.", call.Tool)
			}
			return witness(call, nil, line, ifPublic)
		})
	}
}
