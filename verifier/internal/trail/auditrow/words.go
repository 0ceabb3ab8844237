package auditrow

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// Name reads "audit_logs row 1187".
func Name(audit *history.Audit, row *history.Row) string {
	table, _, _ := strings.Cut(strings.TrimSpace(audit.Table), " ")
	switch {
	case row.ID != "":
		return fmt.Sprintf("%s row %s", table, row.ID)
	case row.Time.IsZero():
		return table + " row without id"
	}
	return fmt.Sprintf("%s row of %s", table, printable.Clock(row.Time))
}

// Person reads "user 2, bob@example.test".
func Person(id, email string) string {
	switch {
	case id == "" && email == "":
		return "nobody"
	case id == "":
		return email
	case email == "":
		return "user " + id
	}
	return fmt.Sprintf("user %s, %s", id, email)
}

// Quote shows a value from a row.
func Quote(text string) string { return strconv.Quote(printable.Cap(text, 200)) }
