package reports

import (
	"fmt"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// This file shows a call beside its rows.

// A pair is a call and its rows, as lists of facts.
type pair struct {
	Call []fact
	Rows []shownRow
	// Note says what to know about the rows, such as that there are none.
	Note string
}

type shownRow struct {
	Title  string
	Fields []fact
}

// A proofView is a proof under its anchor. Printed is set for those that promises point to.
type proofView struct {
	pair
	ID, Title, Finding string
	Printed            bool
}

func proofLink(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint("#proof-", n)
}

func findingLink(n int) string { return fmt.Sprint("#finding-", n-1) }

func proofs(r *history.Result, l Language) (list []proofView) {
	for i, p := range r.Proofs {
		v := proofView{pair: newPair(r, l, p.Identity, p.Call, p.Rows), ID: proofLink(i + 1)[1:], Title: l.say("%s, called by %s", p.Call.Tool, p.Identity)}
		switch {
		case p.Among:
			v.Note = l.say("It was one of many calls at once, and rows have no marker. Only the totals were compared, so this row may be a neighbour's.")
		case p.RowCount > len(p.Rows):
			v.Note = l.say("%d of %d rows; history.jsonl has them all.", len(p.Rows), p.RowCount)
		case p.RowCount == 0 && r.Audit != nil:
			v.Note = l.say("It left no row.")
		}
		if p.Finding > 0 && p.Finding <= mostFindings {
			v.Finding = findingLink(p.Finding)
		}
		v.Printed = slices.ContainsFunc(r.Strengths, func(s history.Strength) bool { return s.Proof == i+1 })
		list = append(list, v)
	}
	return list
}

// witnessPair is the pair of a finding's first witness.
func witnessPair(r *history.Result, l Language, f history.Finding) pair {
	w := f.Witnesses[0]
	p := newPair(r, l, w.Caller, w.Call, w.Rows[:min(len(w.Rows), 3)])
	if f.Rule == history.RowChanged && len(p.Rows) == 2 {
		p.Rows[0].Title, p.Rows[1].Title = p.Rows[0].Title+" · "+l.say("before"), p.Rows[1].Title+" · "+l.say("after")
	}
	if len(w.Rows) == 0 && w.Call != nil && (f.Rule == history.MissingRow || f.Rule == history.UnloggedRefusal) {
		p.Note = l.say("It left no row.")
	}
	return p
}

func newPair(r *history.Result, l Language, caller string, call *history.Call, rows []*history.Row) (p pair) {
	for _, row := range rows {
		p.Rows = append(p.Rows, shownRow{l.say("Row") + " " + row.ID, rowFields(r, row)})
	}
	if call == nil {
		return p
	}
	answer := l.say(string(call.Outcome))
	if call.Code != 0 {
		answer += fmt.Sprint(" ", call.Code)
	}
	p.Call = []fact{{l.say("Caller"), caller}, {l.say("Tool"), call.Tool}, {l.say("Arguments"), call.Args}, {l.say("Time"), clock(r, call.Start)}, {"id", call.ID}, {l.say("Outcome"), answer}}
	for _, request := range call.Requests {
		p.Call = append(p.Call, fact{l.say("Backend"), fmt.Sprintf("%s %s → %d", request.Method, request.URL, request.Status)})
	}
	if call.Text == "" && call.Digest != "" {
		return pair{append(p.Call, fact{l.say("Reply"), l.say("not kept, since it may be your data; its digest is %s", printable.Cap(call.Digest, 16))}), p.Rows, ""}
	}
	return pair{append(p.Call, fact{l.say("Reply"), call.Text}), p.Rows, ""}
}

// rowFields has the columns that the suite maps.
func rowFields(r *history.Result, row *history.Row) (fields []fact) {
	when := row.BadTime
	if !row.Time.IsZero() {
		when = clock(r, row.Time)
	}
	for _, f := range []struct {
		history.Field
		value string
	}{
		{history.FieldTime, when}, {history.FieldActorType, row.ActorType}, {history.FieldUserID, row.UserID}, {history.FieldEmail, row.Email}, {history.FieldTenant, row.Tenant},
		{history.FieldKeyID, row.KeyID}, {history.FieldAction, row.Action}, {history.FieldResource, row.Resource}, {history.FieldResourceID, row.ResourceID},
		{history.FieldOutcome, string(row.Outcome)}, {history.FieldField, row.Field}, {history.FieldBefore, row.Before}, {history.FieldAfter, row.After},
		{history.FieldChanges, row.Changes}, {history.FieldMarker, row.Marker}, {history.FieldAddress, row.Address}, {history.FieldMetadata, row.Metadata},
		{history.FieldHash, row.Hash}, {history.FieldPreviousHash, row.PreviousHash},
	} {
		if r.Audit == nil && f.value != "" || r.Audit != nil && r.Audit.Has(f.Field) {
			fields = append(fields, fact{string(f.Field), f.value})
		}
	}
	return fields
}

// local writes a time in the zone of the run's readers.
func local(r *history.Result, t time.Time, layout string) string {
	if r.Run.UTCOffset == 0 {
		return t.UTC().Format(layout + " UTC")
	}
	return t.In(time.FixedZone("", r.Run.UTCOffset)).Format(layout + " UTC-07:00")
}

func clock(r *history.Result, t time.Time) string { return local(r, t, "2006-01-02 15:04:05.000") }
