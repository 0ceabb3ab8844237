package audit

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// snapshotSize is how many rows from before a run are watched.
const snapshotSize = 1000

// A Snapshot is the newest rows at one time.
type Snapshot struct {
	table *Table
	rows  []*history.Row
	// condition selects them again, among others.
	condition string
}

// Snapshot reads the newest rows, without those that may still be being completed.
func (t *Table) Snapshot(ctx context.Context) (*Snapshot, error) {
	sample, err := t.sample(ctx)
	order, byID := t.Columns[history.FieldTime], sample.ordered() || t.Columns[history.FieldTime] == ""
	if byID {
		order = t.Columns[history.FieldID]
	}
	if err != nil || order == "" {
		return nil, err
	}
	s, recent := &Snapshot{table: t}, t.Now().Add(-t.Settle-t.Skew)
	n, err := t.query(ctx, fmt.Sprintf("%s ORDER BY %s DESC LIMIT %d", t.selectRows(""), order, snapshotSize), func(values []sql.RawBytes) error {
		row := &history.Row{}
		if t.decode(values, row); row.Time.Before(recent) {
			s.rows = append(s.rows, row)
		}
		if id, err := strconv.ParseInt(row.ID, 10, 64); byID && err == nil {
			s.condition = fmt.Sprintf("%s >= %d", order, id)
		} else if !byID && !row.Time.IsZero() {
			s.condition = t.since(row.Time.Add(-time.Second))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the newest rows of %s: %w", t.From, err)
	}
	if n < snapshotSize {
		s.condition = ""
	}
	return s, nil
}

// Lost returns the rows that are not there any more as they were, and how many it looked for.
func (s *Snapshot) Lost(ctx context.Context, mutable []history.Field) (lost []*history.Row, examined int, err error) {
	t := s.table
	content := func(row history.Row) string {
		var b strings.Builder
		for _, field := range auditrow.Fields {
			if !slices.Contains(mutable, field) && !slices.Contains(t.derived, field) {
				b.WriteString(*auditrow.Of(&row, field) + "\x00")
			}
		}
		if !slices.Contains(mutable, history.FieldOutcome) {
			b.WriteString(string(row.Outcome))
		}
		if !slices.Contains(mutable, history.FieldTime) {
			b.WriteString(row.Time.String())
		}
		return b.String()
	}
	wanted := map[string]int{}
	for _, row := range s.rows {
		wanted[content(*row)]++
	}
	_, err = t.query(ctx, t.selectRows(s.condition), func(values []sql.RawBytes) error {
		var row history.Row
		if t.decode(values, &row); wanted[content(row)] > 0 {
			wanted[content(row)]--
		}
		return nil
	})
	if err != nil {
		return nil, 0, fmt.Errorf("cannot read the rows from before the run again: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(s.rows), func(row *history.Row) bool {
		wanted[content(*row)]--
		return wanted[content(*row)] < 0
	}), len(s.rows), nil
}

// MayHaveAged reports whether lost rows are just the table's oldest, as those are that a retention job removes.
func (s *Snapshot) MayHaveAged(lost []*history.Row) bool {
	return s.condition == "" && len(lost) < len(s.rows) && slices.Equal(lost, s.rows[len(s.rows)-len(lost):])
}

// IsBypassedBy reports whether a later row of a tenant's chain follows a hash that one of these
// rows follows already, or no hash at all but a word such as GENESIS or 000…. The snapshot may be nil.
func (s *Snapshot) IsBypassedBy(later *history.Row) bool {
	has := func(hash string) bool {
		return hash != "" && slices.ContainsFunc(s.rows, func(row *history.Row) bool { return row.Hash == hash })
	}
	if s == nil || has(later.Hash) { // it was written as the run began
		return false
	}
	previous := later.PreviousHash
	beginsAnew := !has(previous) && 2*len(strings.Trim(previous, "0")) < len(later.Hash)
	return slices.ContainsFunc(s.rows, func(row *history.Row) bool {
		return row.Tenant == later.Tenant && row.Hash != "" && (beginsAnew || row.PreviousHash == previous)
	})
}
