package judge

import (
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.WrongAction,
		Promise:  message.Fixed("A row must say what was done."),
		Needs:    "`audit.actions`",
		Controls: content,
	},
	order:     80,
	readsRows: true,
	columns:   []history.Field{history.FieldAction},
	skipped:   unlessAsked(func(r *history.Run) bool { return len(r.Audit.Actions) > 0 }),
	row:       checkAction,
})

func checkAction(l logged) result {
	if l.sweep != nil || !l.isCallers() {
		return result{}
	}
	tool := l.work.Call.Tool
	actions := auditrow.ActionsOf(l.audit, tool)
	if auditrow.FitsTool(l.audit, tool, l.Row) {
		return holds(actions != nil)
	}
	return broken(message.New("%s has the action %s; %s may have %s.", l.name(), auditrow.Quote(l.Action), tool, strings.Join(actions, ", ")))
}
