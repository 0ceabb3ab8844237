package auditrow

import (
	"strconv"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// Name reads "audit_logs row 1187".
func Name(audit *history.Audit, row *history.Row) message.Text {
	table, _, _ := strings.Cut(strings.TrimSpace(audit.Table), " ")
	switch {
	case row.ID != "":
		return message.New("%s row %s", table, row.ID)
	case row.Time.IsZero():
		return message.New("%s row without id", table)
	}
	return message.New("%s row of %s", table, printable.Clock(row.Time))
}

// Person reads "user 2, bob@example.test".
func Person(id, email string) message.Text {
	switch {
	case id == "" && email == "":
		return message.New("nobody")
	case id == "":
		return message.Of(email)
	case email == "":
		return message.New("user %s", id)
	}
	return message.New("user %s, %s", id, email)
}

// Quote shows a value from a row.
func Quote(text string) string { return strconv.Quote(printable.Cap(text, 200)) }

// KeyName reads "alice's key 7".
func KeyName(key *history.Key) message.Text {
	if key.ID == "" {
		return message.New("%s's key", key.Identity)
	}
	return message.New("%s's key %s", key.Identity, key.ID)
}
