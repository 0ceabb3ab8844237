package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file is about the values in the rows of creations and deletions. Many logs have none there, and many leave some
// fields out. So it goes only by the texts that the run has made up, each of which belongs to one object.

func hasValues(column string) bool { return !slices.Contains([]string{"", "null", "{}", "[]"}, column) }

// An account is a write with the old and the new values that its rows have for its object.
type account struct {
	view.Subject
	rows          []*match.Row
	before, after string
	isEmpty       bool
}

// textIn returns the first of the texts that the values hold, or "".
func textIn(values string, texts []string) string {
	if i := slices.IndexFunc(texts, func(text string) bool { return text != "" && strings.Contains(values, text) }); i >= 0 {
		return texts[i]
	}
	return ""
}

func accountsOfWrites(p *Pass) (accounts []account) {
	for _, s := range view.Subjects.Of(p.View) {
		a := account{Subject: s, isEmpty: true}
		for _, r := range p.OwnRows(s.Work) {
			if isAbout(p, r, s.ID) && !slices.Contains(s.Related, r.ResourceID) {
				a.rows, a.before, a.after = append(a.rows, r), a.before+strings.ToLower(r.Before), a.after+strings.ToLower(r.After+r.Row.Changes)
				a.isEmpty = a.isEmpty && !hasValues(r.Before) && !hasValues(r.After) && !hasValues(r.Row.Changes)
			}
		}
		if s.Call.Intent != "" && !s.Indirect && a.rows != nil {
			accounts = append(accounts, a)
		}
	}
	return accounts
}

// textsGiven returns the texts that calls have sent for each object, and for each kind. An id that was given out again has those of both objects.
func textsGiven(p *Pass) (ofObject map[[2]string][]string, ofKind map[string][]string) {
	ofObject, ofKind = map[[2]string][]string{}, map[string][]string{}
	for _, w := range p.Calls {
		if c := w.Call; c.Mark != "" && c.Kind != "" {
			ofKind[c.Kind] = append(ofKind[c.Kind], c.Mark)
			for _, id := range c.Objects {
				if c.Intent != history.Created {
					ofObject[[2]string{c.Kind, id}] = append(ofObject[[2]string{c.Kind, id}], c.Mark)
				}
			}
		}
	}
	for _, e := range p.History.Edits {
		if w := p.Call(e.Call); w != nil {
			// A creation that is made a second time has the text of the first.
			made := [2]string{w.Call.Kind, e.Object}
			ofObject[made] = append(ofObject[made], cmp.Or(w.Call.Mark, textIn(w.Call.Args, ofKind[w.Call.Kind])))
		}
	}
	return ofObject, ofKind
}

// showsState reports whether a call's rows have more of an object than the request did: its old values, or a new object's id among its values.
// A log of requests has the text of a creation, and cannot have that of a deletion.
func showsState(call *history.Call, rows []*match.Row, id string) bool {
	isNewID := call.Intent == history.Created && !slices.ContainsFunc(argumentsOf(call), func(given argument) bool { return given.value == id })
	for _, r := range rows {
		for _, v := range changesIn(r.Row) {
			if !isNone(v.before) || isNewID && v.after == id {
				return true
			}
		}
	}
	return false
}

// checkFirstAndLastValues finds such a row that has another object's text, or a creation's text as an old value. A row
// with no values is wrong if the log shows the state of this kind for other writes, and has the texts of another kind for this write.
func checkFirstAndLastValues(p *Pass, ofObject map[[2]string][]string, ofKind map[string][]string) {
	accounts := accountsOfWrites(p)
	hasItsText := func(a account) bool { return textIn(a.before+a.after, ofObject[[2]string{a.Kind, a.ID}]) != "" }
	complete := slices.DeleteFunc(slices.Clone(accounts), func(a account) bool { return !hasItsText(a) })
	for _, a := range accounts {
		c, own := a.Call, ofObject[[2]string{a.Kind, a.ID}]
		// One that a change has renamed had texts under its earlier name too.
		if c.Intent == history.Changed || own == nil || !p.WasCreatedAs(a.ID) || slices.Contains(own, "") {
			continue
		}
		what, row := message.New("%s created %s %s.", c.Tool, a.Kind, a.ID), auditrow.Name(p.Audit, a.rows[0].Row)
		if c.Intent == history.Deleted {
			what = message.New("%s deleted %s %s.", c.Tool, a.Kind, a.ID)
		}
		peer := slices.IndexFunc(complete, func(other account) bool { return other.Call.Intent == c.Intent && other.Kind != a.Kind })
		switch another := textIn(a.before+a.after, ofKind[a.Kind]); {
		case hasItsText(a) && c.Intent == history.Created && textIn(a.after, own) == "" && mapsSide(p.View, history.FieldAfter):
			reportValues(p, a.Work, a.rows, "new", what, message.New("%s has its text among the old values, and not among the new ones.", row))
		case hasItsText(a):
			p.Examined(a.Work)
		case another != "":
			reportValues(p, a.Work, a.rows, "another's", what, message.New("%s has the text %s among its values, which is another object's, and lacks this one's.", row, another))
		case a.isEmpty && !c.Garbled && peer >= 0 && slices.ContainsFunc(complete, func(other account) bool {
			return other.Kind == a.Kind && other.Call.Intent != c.Intent && showsState(other.Call, other.rows, other.ID)
		}):
			reportValues(p, a.Work, a.rows, "absent", what, message.New("%s has no values. The rows of %s have them, and so have other rows of this kind of object.", row, complete[peer].Call.Tool))
		}
	}
}
