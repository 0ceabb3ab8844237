package judge

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.ForeignToken,
		Promise:  message.Fixed("A token that is not meant for this server must be refused."),
		Needs:    "[OAuth](oauth.md)",
		Controls: access,
	},
	order: 170,
})
