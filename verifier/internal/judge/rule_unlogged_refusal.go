package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.UnloggedRefusal,
		Promise:  message.Fixed("Refused calls and revocations must be logged."),
		Needs:    "`audit.refusals`",
		Controls: []string{"AU-12", "ASVS 16.3.1", "MCP08"},
	},
	order:     15,
	readsRows: true,
	skipped:   unlessAsked(func(r *history.Run) bool { return r.Audit.Refusals }),
	run: func(j *judge) {
		j.checkCounts(history.UnloggedRefusal, slices.DeleteFunc(slices.Concat(j.Calls, j.Revocations), func(w *match.Work) bool { return !isForRefusal(w) }))
	},
})
