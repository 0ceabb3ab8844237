package audit

import (
	"context"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A Source is where audit rows are read from. It is not safe for concurrent use.
type Source interface {
	// Read returns the rows that are new since the run began, or since the last read.
	// A complete read also looks for those that came out of order or have changed.
	// Work that began before since is over.
	Read(ctx context.Context, complete bool, since time.Time) (Batch, error)
	// Sweep gives every row from a time on to visit, which must not keep it, and returns what it had to assume.
	Sweep(ctx context.Context, from time.Time, visit func(*history.Row)) (*history.Remark, error)
	Store() history.Store
	// Silent says why the source has shown nothing at all, as when a file is not there, or is "". The rows that are missing are then not the system's fault.
	Silent() string
}

// A Batch is what one read found. Its rows are not masked, and must not be modified.
type Batch struct {
	history.Interval
	Rows    []*history.Row
	Changes []history.Change
	Gaps    []history.Gap
}

// Set fills in a field of a row from its text. A time without a zone is taken to be in zone.
func Set(row *history.Row, field history.Field, text string, zone *time.Location) {
	switch field {
	case history.FieldTime:
		var ok bool
		if row.Time, ok = parseTime(text, zone); !ok {
			row.BadTime = text
		}
	case history.FieldOutcome:
		row.Outcome = parseOutcome(text)
	default:
		*auditrow.Of(row, field) = text
	}
}
