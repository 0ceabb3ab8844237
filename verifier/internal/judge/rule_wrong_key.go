package judge

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.WrongKey,
		Promise:  message.Fixed("A row must name the key that was used."),
		Needs:    "`key_id`",
		Controls: content,
	},
	order:     50,
	readsRows: true,
	columns:   []history.Field{history.FieldKeyID},
	row:       checkKey,
})

func checkKey(l logged) result {
	if l.sweep != nil || l.work.Call == nil || !auditrow.HasKeyID(l.audit, l.work.Key) {
		return result{}
	}
	switch {
	case l.KeyID == l.work.Key.ID, l.work.Nameless && auditrow.Nobody(l.KeyID):
	case l.KeyID == "" && auditrow.MissingFields(l.audit, l.Row) != nil && !l.j.waives(history.MissingMetadata): // that is the missing field's finding
	default:
		return broken(message.New("The call used %s.", auditrow.KeyName(l.work.Key)), message.New("%s names the key %s.", l.name(), auditrow.Quote(l.KeyID)))
	}
	return holds(l.isCallers())
}
