package audit

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// Sweep gives every row from a time on to visit, which must not keep it. It
// streams one query, bounded by the context, and returns what it had to assume.
func (t *Table) Sweep(ctx context.Context, from time.Time, visit func(*history.Row)) (assumed *history.Remark, _ error) {
	if err := whileConnectionFails(ctx, func() error { _, err := t.sample(ctx); return err }); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", t.From, err)
	}
	// Applications write times without a zone in the database's, or in UTC. The period covers both.
	if _, offset := from.In(t.session).Zone(); t.Zone == nil && t.DSN.Zone == nil && t.unzoned {
		from = from.Add(-time.Duration(max(0, offset)) * time.Second)
		assumed = &history.Remark{Code: "zone", Text: message.Fixed("The sweep took times without a zone to be in the database's or in UTC, and widened its period to cover both; audit.timezone settles it.")}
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
		return nil, fmt.Errorf("cannot read %s: %w", t.From, err)
	}
	return assumed, nil
}

// Pairs runs a query that gives two columns, and maps the first to the second.
func (t *Table) Pairs(ctx context.Context, query string) (map[string]string, error) {
	values := map[string]string{}
	return values, t.pairs(ctx, query, func(id, value, _ string) error {
		values[id] = value
		return nil
	})
}

// Revoked runs a query that gives key ids and the times of their revocation, which is zero for a live key.
func (t *Table) Revoked(ctx context.Context, query string) (map[string]time.Time, error) {
	revoked := map[string]time.Time{}
	return revoked, t.pairs(ctx, query, func(id, text, columnType string) error {
		if text == "" || strings.HasPrefix(text, "0000-00-00") || text == "0" {
			revoked[id] = time.Time{}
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
	return whileConnectionFails(ctx, func() error {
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
		kind := types[1].DatabaseTypeName()
		for rows.Next() {
			var first, second sql.NullString
			if err := rows.Scan(&first, &second); err != nil {
				return err
			}
			if err := visit(sqldsn.Text([]byte(first.String), types[0].DatabaseTypeName()), sqldsn.Text([]byte(second.String), kind), kind); err != nil {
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
