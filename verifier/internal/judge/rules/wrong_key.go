package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:      history.WrongKey,
	Promise:   message.Fixed("A row must name the key that was used."),
	Needs:     "`key_id`",
	Controls:  content,
	Order:     50,
	ReadsRows: true,
	Columns:   []history.Field{history.FieldKeyID},
	Row:       checkKey,
	Unsettles: true,
	SelfTest: &SelfTest{
		Promise: message.Fixed("Rows name the key that was used"), Needs: []history.Field{history.FieldKeyID},
		Lacking: message.Fixed("map audit.columns.key_id"), Nothing: message.Fixed("give each identity its key_id"),
		Plants: []Plant{editing(func(v *view.View, w *match.Work, r *history.Row) {
			r.KeyID = otherKey(v, func(k *history.Key) bool { return k.ID != "" && k.ID != w.Key.ID }).ID
		}).where(func(_ *view.View, w *match.Work, _ *match.Row) bool { return w.Key.ID != "" })},
		Contrast: func(v *view.View) history.Strength {
			if distinct(v, func(w *match.Work) string { return w.Key.ID }) < 2 {
				return history.Strength{Level: history.NotShown, Advice: message.Fixed("only one key was used, so a log that always names it would look right; add a second")}
			}
			return history.Strength{}
		},
	},
})

func checkKey(l Logged) Result {
	if l.swept != nil || l.work.Call == nil || !auditrow.HasKeyID(l.Audit, l.work.Key) {
		return Result{}
	}
	// A system that turns a key away may not know its id, and writes "unknown", the key's first letters or its digest.
	// That is wrong only if it is the id of another key.
	isExcused := !l.IsCallers() && auditrow.Nobody(l.KeyID) ||
		l.work.Nameless && !slices.ContainsFunc(l.view.History.Keys, func(other *history.Key) bool { return other.ID == l.KeyID })
	if l.KeyID == l.work.Key.ID || isExcused {
		return holds(l.IsCallers())
	}
	found := broken(message.New("The call used %s.", auditrow.KeyName(l.work.Key)), message.New("%s names the key %s.", l.name(), auditrow.Quote(l.KeyID)))
	if l.KeyID == "" {
		found.givesWayTo = func(other *Fault) bool { return other.Row == l.matched && other.Rule.Name == history.MissingMetadata }
	}
	return found
}
