package judge

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.HiddenToolRuns,
		Promise:  message.Fixed("A tool that is hidden from an identity must not run for it."),
		Needs:    "`explore`, and identities that are offered different tools",
		Controls: access,
	},
	order: 144,
	run:   checkHiddenTools,
})

func checkHiddenTools(j *judge) {
	for _, call := range j.History.Calls {
		if !call.Hidden || call.Outcome == history.OutcomeUnknown || outcome.InTransit(call) {
			continue
		}
		if j.tally(call.Step)[history.HiddenToolRuns]++; call.Outcome == history.OutcomeOK && call.Code == 0 {
			j.observed[call.ID] = true
			j.report(history.HiddenToolRuns, history.Fail, call.Step, 1, func() history.Witness {
				return witness(call, nil, message.New("%s is not in the list of tools that %s gets, and succeeded all the same.", call.Tool, j.key(call.Key).Identity))
			})
		}
	}
}
