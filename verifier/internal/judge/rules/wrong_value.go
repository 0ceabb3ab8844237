package rules

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var _ = register(Rule{
	Name:      history.WrongValue,
	Promise:   message.Fixed("A row's values must be the ones that the suite expects."),
	Needs:     "`audit.expect`",
	Controls:  content,
	Order:     70,
	ReadsRows: true,
	Skipped:   unlessAsked(func(r *history.Run) bool { return len(r.Audit.Expect) > 0 }),
	// The run has checked the conditions, since they read unmasked values. This only notes which calls it checked.
	Run: func(p *Pass) {
		for _, w := range p.Calls {
			if len(p.Audit.Expect) > 0 && len(w.Rows) > 0 && !w.Nameless {
				p.compared(w)
			}
		}
	},
})
