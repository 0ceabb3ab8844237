package rules

import (
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:      history.WrongActorType,
	Promise:   message.Fixed("An agent's call must be marked as an agent's."),
	Needs:     "the column `actor_type`",
	Controls:  content,
	Order:     30,
	ReadsRows: true,
	Columns:   []history.Field{history.FieldActorType},
	Row:       checkActorType,
	Unsettles: true,
	SelfTest: &SelfTest{
		Promise: message.Fixed("Rows are marked as an agent's"), Needs: []history.Field{history.FieldActorType},
		Lacking: message.Fixed("map audit.columns.actor_type"), Nothing: callATool,
		Plants: []Plant{editing(func(v *view.View, _ *match.Work, r *history.Row) { r.ActorType = "not " + v.Audit.ActorType })},
	},
})

// SideEffect, followed by a row's action, is the aspect under which a further row names nobody.
const SideEffect = "side effect "

func checkActorType(l Logged) Result {
	want := l.Audit.ActorType
	if l.swept == nil && l.work.Call != nil && !l.work.Nameless && !l.isSideEffect() && l.mayBeSideEffect() {
		found := unsure(message.New("%s left a further row that names nobody: %s", l.work.Call.Tool, says(l.Audit, l.Row)),
			sideEffectAdvice(l.Row))
		found.aspect = SideEffect + l.Action
		return found
	}
	// A sweep cannot tell which rows should be an agent's, but it knows "Agent" for a slip.
	applies := l.IsCallers() || l.swept != nil && strings.EqualFold(strings.TrimSpace(l.ActorType), want)
	if !applies || l.ActorType == want {
		return holds(applies && l.swept == nil)
	}
	found := broken(message.New("%s has the actor type %s, not %s.", l.name(), auditrow.Quote(l.ActorType), auditrow.Quote(want)))
	if !slices.Contains([]string{"", "user", "human", "person", strings.ToLower(want)}, strings.ToLower(l.ActorType)) && (l.swept != nil || !marksAgents.Of(l.view)) {
		found.Lines = append(found.Lines, message.New("If that is how this table marks an agent, set audit.actor_type."))
	}
	return found
}

// marksAgents is set if some call's row has the suite's actor type, which is then not what needs mending.
var marksAgents = view.NewFact(func(v *view.View) bool {
	return slices.ContainsFunc(v.Rows, func(r *match.Row) bool { return r.Work != nil && r.ActorType == v.Audit.ActorType })
})
