package rules

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// The chain runs through other people's rows, which the history does not keep, so the run checks it.
var _ = register(Rule{
	Name:      history.BrokenChain,
	Promise:   message.Fixed("The log's chain of hashes must have no gap and no fork."),
	Needs:     "`hash` and `previous_hash`",
	Controls:  []string{"AU-9", "ASVS 16.4.2", "MCP08"},
	Order:     125,
	ReadsRows: true,
	Columns:   []history.Field{history.FieldHash},
})
