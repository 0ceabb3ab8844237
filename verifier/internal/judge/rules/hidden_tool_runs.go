package rules

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
)

var _ = register(Rule{
	Name:        history.HiddenToolRuns,
	Promise:     message.Fixed("A tool that is hidden from an identity must not run for it."),
	Needs:       "`explore`, and identities that are offered different tools",
	Controls:    access,
	Order:       144,
	AboutEnding: true,
	Run:         checkHiddenTools,
})

func checkHiddenTools(p *Pass) {
	for _, w := range p.Calls {
		call := w.Call
		if !call.Hidden || call.Outcome == history.OutcomeUnknown || outcome.InTransit(call) {
			continue
		}
		if p.Examined(w); call.Outcome == history.OutcomeOK && call.Code == 0 {
			p.Fail(w, func() history.Witness {
				return witness(call, nil, message.New("%s is not in the list of tools that %s gets, and succeeded all the same.", call.Tool, w.Key.Identity))
			})
		}
	}
}
