package rules

import (
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:            history.WrongAction,
	Promise:         message.Fixed("A row must say what was done."),
	Needs:           "`audit.actions`",
	Controls:        content,
	Order:           80,
	ReadsRows:       true,
	RestsOnMatching: true,
	Columns:         []history.Field{history.FieldAction},
	Skipped:         unlessAsked(func(r *history.Run) bool { return len(r.Audit.Actions) > 0 }),
	Row:             checkAction,
	Run: func(p *Pass) {
		checkEmptyActions(p)
		checkToolNames(p)
		checkSharedActions(p)
	},
	SelfTest: &SelfTest{
		Promise: message.Fixed("Rows say what was done"), Needs: []history.Field{history.FieldAction},
		Lacking: message.Fixed("map audit.columns.action"), Nothing: nameTheActions, Missed: nameTheActions,
		Advise: func(v *view.View, s *history.Strength) {
			if v.History.Run.ActionsWritten && s.Advice == nameTheActions {
				s.Advice = message.Fixed("init has written the actions that it saw into the suite; read them, and the next run checks them")
			}
		},
		Plants: []Plant{editing(func(_ *view.View, _ *match.Work, r *history.Row) { r.Action = "planted" }).
			where(func(v *view.View, w *match.Work, _ *match.Row) bool {
				return len(v.Audit.Actions) > 0 && !w.Call.NoTool
			})},
	},
})

var nameTheActions = message.Fixed("name each tool's actions in audit.actions")

func checkAction(l Logged) Result {
	if l.swept != nil || l.work.Call == nil {
		return Result{}
	}
	// A refusal may have an action of its own, such as auth.denied, but not what another tool does.
	// Only a marker says surely which of several refused calls a row is about.
	if !l.IsCallers() && (!slices.Contains(l.matched.CallIDs, l.work.Call.ID) || !actionsOfSuccesses.Of(l.view)[l.Action]) {
		return Result{}
	}
	tool := l.work.Call.Tool
	actions := auditrow.ActionsOf(l.Audit, tool)
	if auditrow.FitsTool(l.Audit, tool, l.Row) {
		return holds(actions != nil)
	}
	line := message.New("%s has the action %s; %s may have %s.", l.name(), auditrow.Quote(l.Action), tool, strings.Join(actions, ", "))
	if slices.ContainsFunc(l.work.Rows, func(r *match.Row) bool { return slices.Contains(actions, r.Action) }) {
		return broken(line, message.New("If the call rightly causes such a row too, add its action to audit.side_effects."))
	}
	return broken(line)
}

// actionsOfSuccesses has those with which a call that succeeded left a row, as the suite says it should.
var actionsOfSuccesses = view.NewFact(func(v *view.View) map[string]bool {
	actions := map[string]bool{}
	for _, w := range v.Calls {
		for _, r := range w.Rows {
			if w.Ending == outcome.Succeeded && slices.Contains(v.Audit.Actions[w.Call.Tool], r.Action) {
				actions[r.Action] = true
			}
		}
	}
	return actions
})
