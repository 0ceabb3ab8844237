package rules

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// The probes of a revocation show this too, so revoked-key-accepted reports it.
var _ = register(Rule{
	Name:        history.WrongRefusal,
	Promise:     message.Fixed("A revoked key must be refused in the agreed way."),
	Needs:       "the same",
	Controls:    access,
	Order:       160,
	AboutEnding: true,
})
