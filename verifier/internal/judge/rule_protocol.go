package judge

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var _ = register(rule{
	Rule: Rule{
		Name:    history.Protocol,
		Promise: message.Fixed("The server must speak the MCP revision that it negotiated."),
	},
	order: 190,
})
