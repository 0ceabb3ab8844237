package setup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// This file chooses the tables to watch. It is somebody's real database, so a table is read only where that is cheap.

// mostTables is how many of a database's tables are watched during the probes, the likeliest first.
const mostTables = 40

func (s *survey) lookAtTables(ctx context.Context, mcp *session.Session) error {
	db, err := s.DSN.OpenToRead()
	if err != nil {
		return err
	}
	defer db.Close()
	// A server may create its SQLite file as it starts, or at its first call.
	if s.tables, err = readSchema(ctx, db, s.DSN); (err != nil || len(s.tables) == 0) && s.DSN.Dialect == sqldsn.SQLite {
		time.Sleep(time.Second)
		s.tables, err = readSchema(ctx, db, s.DSN)
	}
	if err != nil {
		return err
	}
	var trails []*trail
	for n, name := range rank(s.tables) {
		if !s.Probe || n == mostTables {
			break
		}
		// The account need not be able to read every table.
		if shape, err := audit.ShapeOf(ctx, db, s.DSN.Dialect, name); err == nil {
			if t, stop := s.follow(ctx, name, shape, n == 0 && likeness(name, s.tables[name]) > 0); t != nil {
				defer stop()
				trails = append(trails, t)
			}
		}
	}
	if err := s.probe(ctx, mcp, trails); err != nil || s.from != "" {
		return err
	}
	if s.layout, err = guessLayout(s.withoutEmptyTwins(ctx, db), "", s.DSN.Dialect); err != nil {
		return err
	}
	table, err := audit.Connect(ctx, audit.Config{DSN: s.DSN, From: s.from, Columns: maps.Clone(s.columns), Now: time.Now})
	if err != nil {
		return err
	}
	defer table.Close()
	rows, err := table.Sample(ctx)
	s.learnFromOldRows(rows)
	return err
}

// withoutEmptyTwins leaves out the tables that have no rows, and look no more like the trail than one that has, as its archive may.
func (s *survey) withoutEmptyTwins(ctx context.Context, db *sqlx.DB) map[string][]string {
	tables, ranked := maps.Clone(s.tables), rank(s.tables)
	for _, name := range ranked[:min(len(ranked), mostTables)] {
		if likeness(name, tables[name]) < likeness(ranked[0], s.tables[ranked[0]]) {
			break
		}
		if shape, err := audit.ShapeOf(ctx, db, s.DSN.Dialect, name); err == nil && len(shape.Row) > 0 {
			return tables
		}
		delete(tables, name)
	}
	return s.tables
}

// follow starts to watch a table, or returns nil. Of those whose new rows take a scan to find, only the likeliest is watched.
func (s *survey) follow(ctx context.Context, name string, shape audit.Shape, isLikeliest bool) (t *trail, stop func()) {
	all, firstWith := s.tables[name], func(columns []string, fits func(string) bool) string {
		return append(slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return !fits(shape.Row[column]) }), "")[0]
	}
	id := pickLoosely(all, history.FieldID)
	if id == "" && len(all) > 0 && slices.Equal(shape.Key, all[:1]) {
		id = all[0]
	}
	when := cmp.Or(pickLoosely(all, history.FieldTime), firstWith(slices.DeleteFunc(slices.Clone(all), func(column string) bool { return column == id }), audit.IsTime))
	if !shape.HasOrder(id, when) {
		if !isLikeliest || when == "" {
			s.unwatched = append(s.unwatched, name)
			return nil, nil
		}
		s.Tell(s.secrets.Mask(fmt.Sprintf("No index of %s starts with %s, so each look for new rows reads the whole table. This would mend that: CREATE INDEX %s ON %s (%s)",
			name, when, quote(s.DSN.Dialect, name+"_by_time"), quote(s.DSN.Dialect, name), quote(s.DSN.Dialect, when))))
	}
	t = &trail{table: name, idColumn: id, columns: map[*history.Row]record{}}
	columns := map[history.Field]string{history.FieldAction: "''"}
	for field, column := range map[history.Field]string{history.FieldID: id, history.FieldTime: when} {
		if column != "" {
			columns[field] = "(" + s.DSN.Dialect.Quote(column) + ")" // so that it is among the other columns too
		}
	}
	table, err := audit.Connect(ctx, audit.Config{
		DSN: s.DSN, From: s.DSN.Dialect.Quote(name), Columns: columns, Settle: time.Second, Now: time.Now, Inspect: t.inspect,
		IsStated: func(value string) bool { return value == s.OwnerID || value == s.Second.ID },
	})
	if err != nil {
		return nil, nil
	}
	if t.source, err = table.Follow(ctx); err != nil {
		_ = table.Close() // it only read
		return nil, nil
	}
	clear(t.columns)
	t.usualZone = table.UsualZone()
	return t, func() { _ = table.Close() }
}
