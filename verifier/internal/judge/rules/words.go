package rules

import (
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

func witness(call *history.Call, rows []*history.Row, detail ...message.Text) history.Witness {
	return history.Witness{Messages: detail, Call: call, Rows: rows[:min(len(rows), 5)]}
}

// saying describes a fault that has no call and no row.
func saying(lines ...message.Text) func() history.Witness {
	return func() history.Witness { return witness(nil, nil, lines...) }
}

// twoReadings describes work whose rows can be read in two ways. The row may be nil.
func twoReadings(audit *history.Audit, w *match.Work, r *match.Row, line, advice message.Text) func() history.Witness {
	return func() history.Witness {
		if r == nil {
			return witness(w.Call, nil, line, advice)
		}
		return witness(w.Call, []*history.Row{r.Row}, line, says(audit, r.Row), advice)
	}
}

// says sums up a row for a reader who has to decide whose it is.
func says(audit *history.Audit, row *history.Row) message.Text {
	parts := []message.Text{auditrow.Person(row.UserID, row.Email)}
	for _, field := range []history.Field{history.FieldActorType, history.FieldKeyID, history.FieldAction} {
		if audit.Has(field) {
			parts = append(parts, message.Of(string(field)+" "+auditrow.Quote(*auditrow.Of(row, field))))
		}
	}
	return message.New("%s: %s.", auditrow.Name(audit, row), message.Join(parts...))
}

// ended reads "search failed with code 500: …".
func ended(call *history.Call) message.Text {
	return message.New("%s %s.", call.Tool, howItEnded(call))
}

// howItEnded reads "was refused with code 401: …".
func howItEnded(call *history.Call) message.Text {
	text := message.New("failed")
	switch call.Outcome {
	case history.OutcomeOK:
		return message.New("succeeded")
	case history.OutcomeUnknown:
		text = message.New("got no answer")
	case history.OutcomeRefused:
		text = message.New("was refused")
	}
	if call.Handshake {
		text = message.New("%s in the handshake", text)
	}
	if call.Code != 0 {
		text = message.New("%s with code %d", text, call.Code)
	}
	if call.Text != "" {
		text = message.New("%s: %s", text, strings.TrimSuffix(printable.Cap(call.Text, 400), "."))
	}
	return text
}
