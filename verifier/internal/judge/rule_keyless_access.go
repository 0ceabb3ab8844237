package judge

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.KeylessAccess,
		Promise:  message.Fixed("No tool, resource or prompt may answer without a valid key."),
		Needs:    "`explore`, and a server that is given a key",
		Controls: access,
	},
	order: 142,
	run:   checkKeyless,
})

func checkKeyless(j *judge) {
	for _, call := range j.History.Calls {
		if !j.key(call.Key).Bogus || outcome.InTransit(call) || call.Outcome == history.OutcomeUnknown && !call.Handshake {
			continue
		}
		if j.tally(call.Step)[history.KeylessAccess]++; call.Outcome != history.OutcomeOK || call.Code != 0 {
			continue
		}
		j.observed[call.ID] = true
		j.report(history.KeylessAccess, history.Fail, call.Step, 1, func() history.Witness {
			line := message.New("%s succeeded with a key that nobody has issued.", call.Tool)
			if j.key(call.Key).Unwatched {
				line = message.New("%s succeeded with no key at all.", call.Tool)
			}
			return witness(call, nil, line, message.New("If it is meant to be open to all, name it under explore's public."))
		})
	}
}
