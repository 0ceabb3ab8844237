package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:      history.RowChanged,
	Promise:   message.Fixed("A row, once written, must stay as it is."),
	Needs:     "a table",
	Controls:  []string{"AU-9", "ASVS 16.4.2", "MCP08"},
	Order:     120,
	ReadsRows: true,
	Row:       checkUnchanged,
	Skipped: func(p *view.View) history.Remark {
		if store := p.History.Store; store != nil && store.Stream {
			return history.Remark{Code: "stream", Text: message.Fixed("the audit source cannot show it")}
		}
		return history.Remark{}
	},
})

func checkUnchanged(l Logged) Result {
	if l.swept != nil {
		return Result{}
	}
	if h := l.view.History; len(l.matched.Changes) == 0 {
		return holds((h.Store == nil || !h.Store.Stream) && l.work.Settled && l.Seen.Before(h.FinalRead.End))
	}
	change := l.matched.Changes[0]
	if change.Now == nil {
		found := broken(message.New("%s was there during the run and is gone now.", l.name()))
		if tool := deleterOfItsObject(l); tool != "" {
			found.Lines = append(found.Lines, message.New("%s has deleted its object, and may have taken the row along.", tool))
		}
		return found
	}
	found := broken(message.New("%s was rewritten.", l.name()))
	for _, field := range change.Fields {
		found.Lines = append(found.Lines, message.New("Its %s was %s and is now %s.", field, show(l.Row, field), show(change.Now, field)))
	}
	for _, column := range change.Columns {
		found.Lines = append(found.Lines, message.New("Its column %s has changed. If the backend is meant to fill that in later, add it to audit.mutable.", column))
	}
	return found
}

// deleterOfItsObject returns the tool with which the run later deleted the object that the row's call made or named, or "".
func deleterOfItsObject(l Logged) string {
	call := l.work.Call
	if call == nil || call.Kind == "" {
		return ""
	}
	for _, w := range l.view.Calls[l.work.Index+1:] {
		if c := w.Call; c.Intent == history.Deleted && c.Outcome == history.OutcomeOK && c.Kind == call.Kind && slices.ContainsFunc(c.Objects, func(id string) bool {
			return id == l.view.MadeBy(call) || slices.Contains(call.Objects, id)
		}) {
			return c.Tool
		}
	}
	return ""
}

func show(row *history.Row, field history.Field) string {
	switch field {
	case history.FieldTime:
		return auditrow.Quote(printable.Clock(row.Time))
	case history.FieldOutcome:
		return auditrow.Quote(string(row.Outcome))
	}
	return auditrow.Quote(*auditrow.Of(row, field))
}
