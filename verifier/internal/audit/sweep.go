package audit

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// Sweep gives every row from a time on to visit, which must not keep it. It
// streams one query, bounded by the context.
func (t *Table) Sweep(ctx context.Context, from time.Time, visit func(*history.Row)) error {
	if err := retry(ctx, func() error { _, err := t.sample(ctx); return err }); err != nil {
		return fmt.Errorf("cannot read %s: %w", t.From, err)
	}
	var row history.Row
	_, err := t.stream(ctx, t.selectRows(t.since(from)), func(values []sql.RawBytes) error {
		row = history.Row{}
		if t.decode(values, &row); row.Time.IsZero() || !row.Time.Before(from) {
			visit(&row)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", t.From, err)
	}
	return nil
}

// Users runs a query that gives user ids and emails.
func (t *Table) Users(ctx context.Context, query string) (map[string]string, error) {
	users := map[string]string{}
	return users, t.pairs(ctx, query, func(id, email, _ string) error {
		users[id] = email
		return nil
	})
}

// Revoked runs a query that gives key ids and the times of their revocation.
func (t *Table) Revoked(ctx context.Context, query string) (map[string]time.Time, error) {
	revoked := map[string]time.Time{}
	return revoked, t.pairs(ctx, query, func(id, text, columnType string) error {
		if text == "" {
			return nil
		}
		zone := t.zoneOf(columnType)
		// Only MySQL's driver leaves a time without a zone as it is; the others call it UTC.
		if naive, err := time.Parse(time.RFC3339Nano, text); err == nil && (columnType == "TIMESTAMP" || columnType == "DATETIME") && naive.Location() == time.UTC {
			text = naive.Format("2006-01-02 15:04:05.999999999")
		}
		at, ok := parseTime(text, zone)
		if !ok {
			return fmt.Errorf("%q is not a time", text)
		}
		revoked[id] = at
		return nil
	})
}

func (t *Table) pairs(ctx context.Context, query string, visit func(first, second, secondType string) error) error {
	return retry(ctx, func() error {
		rows, err := t.db.QueryxContext(ctx, query)
		if err != nil {
			return err
		}
		defer rows.Close()
		types, err := rows.ColumnTypes()
		if err != nil {
			return err
		}
		if len(types) != 2 {
			return fmt.Errorf("the query must give 2 columns, not %d", len(types))
		}
		for rows.Next() {
			var first, second sql.NullString
			if err := rows.Scan(&first, &second); err != nil {
				return err
			}
			if err := visit(first.String, second.String, types[1].DatabaseTypeName()); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// Sample returns a few rows, the newest if the ids are ordered.
func (t *Table) Sample(ctx context.Context) ([]history.Row, error) {
	s, err := t.sample(ctx)
	return s.rows, err
}
