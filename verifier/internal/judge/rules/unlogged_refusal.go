package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
)

var _ = register(Rule{
	Name:      history.UnloggedRefusal,
	Promise:   message.Fixed("Refused calls and revocations must be logged."),
	Needs:     "`audit.refusals`",
	Controls:  []string{"AU-12", "ASVS 16.3.1", "MCP08"},
	Order:     15,
	ReadsRows: true,
	Skipped:   unlessAsked(func(r *history.Run) bool { return r.Audit.Refusals }),
	Run: func(p *Pass) {
		checkCounts(p, slices.DeleteFunc(slices.Concat(p.Calls, p.Revocations), func(w *match.Work) bool { return !isForRefusal(w) }))
	},
})
