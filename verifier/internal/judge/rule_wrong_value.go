package judge

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.WrongValue,
		Promise:  message.Fixed("A row's values must be the ones that the suite expects."),
		Needs:    "`audit.expect`",
		Controls: content,
	},
	order:     70,
	readsRows: true,
	skipped:   unlessAsked(func(r *history.Run) bool { return len(r.Audit.Expect) > 0 }),
})
