package judge

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.CrossTenant,
		Promise:  message.Fixed("One tenant must not reach another's objects."),
		Needs:    "[`explore`](explore.md), and identities with a `tenant`",
		Controls: access,
	},
	order: 140,
})
