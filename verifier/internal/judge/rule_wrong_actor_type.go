package judge

import (
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.WrongActorType,
		Promise:  message.Fixed("An agent's call must be marked as an agent's."),
		Needs:    "the column `actor_type`",
		Controls: content,
	},
	order:     30,
	readsRows: true,
	columns:   []history.Field{history.FieldActorType},
	row:       checkActorType,
})

func checkActorType(l logged) result {
	want := l.audit.ActorType
	// A sweep cannot tell which rows should be an agent's, but it knows "Agent" for a slip.
	applies := l.isCallers() || l.sweep != nil && strings.EqualFold(strings.TrimSpace(l.ActorType), want)
	if !applies || l.ActorType == want {
		return holds(applies && l.sweep == nil)
	}
	found := broken(message.New("%s has the actor type %s, not %s.", l.name(), auditrow.Quote(l.ActorType), auditrow.Quote(want)))
	if !slices.Contains([]string{"", "user", "human", "person", strings.ToLower(want)}, strings.ToLower(l.ActorType)) {
		found.detail = append(found.detail, message.New("If that is how this table marks an agent, set audit.actor_type."))
	}
	return found
}
