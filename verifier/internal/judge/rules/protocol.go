package rules

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var _ = register(Rule{
	Name:    history.Protocol,
	Promise: message.Fixed("The server must speak the MCP revision that it negotiated."),
	Order:   190,
})
