package judge

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// The chain runs through other people's rows, which the history does not keep, so the run checks it.
var _ = register(rule{
	Rule: Rule{
		Name:     history.BrokenChain,
		Promise:  message.Fixed("The log's chain of hashes must have no gap and no fork."),
		Needs:    "`hash` and `previous_hash`",
		Controls: []string{"AU-9", "ASVS 16.4.2", "MCP08"},
	},
	order:     125,
	readsRows: true,
	columns:   []history.Field{history.FieldHash},
})
