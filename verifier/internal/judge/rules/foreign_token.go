package rules

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var _ = register(Rule{
	Name:        history.ForeignToken,
	Promise:     message.Fixed("A token that is not meant for this server must be refused."),
	Needs:       "[OAuth](oauth.md)",
	Controls:    access,
	Order:       170,
	AboutEnding: true,
})
