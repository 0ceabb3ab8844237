// Package securitycenter is the reference system: a small asset and
// vulnerability backend with API keys and an audit log, its MCP server, and a
// web front end. Switches make it misbehave in ways that real systems have.
//
// It knows nothing of the verifier.
package securitycenter

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	reference "github.com/mcpverify/mcpverify/sql"
)

var tables = []string{"users", "api_keys", "assets", "ports", "vulnerabilities", "notes", "audit_logs"}

var tableName = regexp.MustCompile(`\b(FROM|INTO|JOIN|TABLE|UPDATE|EXISTS) (` + strings.Join(tables, "|") + `)\b`)

// A Store is the reference system's tables in a database. With a prefix they
// can stand beside anybody else's.
type Store struct {
	db      *sqlx.DB
	dialect sqldsn.Dialect
	prefix  string
}

// OpenStore opens a database without touching it.
func OpenStore(dsn, prefix string) (*Store, error) {
	parsed, err := sqldsn.Parse(dsn, ".")
	if err != nil {
		return nil, err
	}
	db, err := parsed.OpenScratch()
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	return &Store{db, parsed.Dialect, prefix}, nil
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) statement(text string) string {
	if s.prefix != "" {
		text = tableName.ReplaceAllString(text, "$1 "+s.prefix+"$2")
	}
	return s.db.Rebind(text)
}

func (s *Store) exec(ctx context.Context, text string, args ...any) error {
	_, err := s.db.ExecContext(ctx, s.statement(text), args...)
	return err
}

// A record is a row of the backend's data, as its API gives it.
type record map[string]any

func (s *Store) records(ctx context.Context, text string, args ...any) ([]record, error) {
	rows, err := s.db.QueryxContext(ctx, s.statement(text), args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	list := []record{}
	for rows.Next() {
		r := record{}
		if err := rows.MapScan(r); err != nil {
			return nil, err
		}
		for name, value := range r {
			if text, ok := value.([]byte); ok {
				r[name] = string(text)
			}
		}
		list = append(list, r)
	}
	return list, rows.Err()
}

// Install creates and seeds the tables.
func (s *Store) Install(ctx context.Context) error {
	dialect := strings.NewReplacer("\n);", "\n) CHARACTER SET utf8mb4;")
	switch s.dialect {
	case sqldsn.SQLite:
		dialect = strings.NewReplacer("BIGINT AUTO_INCREMENT", "INTEGER", "JSON", "TEXT", "DATETIME(6)", "TEXT")
	case sqldsn.Postgres:
		dialect = strings.NewReplacer("BIGINT AUTO_INCREMENT", "BIGSERIAL", "JSON", "JSONB", "DATETIME", "TIMESTAMP")
	}
	// With this the verifier's reads do not wait for writes. It lasts, so it is not for somebody else's file.
	if s.dialect == sqldsn.SQLite && s.prefix == "" {
		if err := s.exec(ctx, "PRAGMA journal_mode = WAL"); err != nil {
			return err
		}
	}
	for _, name := range []string{"schema.sql", "seed.sql"} {
		script, err := reference.Files.ReadFile(name)
		if err != nil {
			return err
		}
		text := string(script)
		if name == "schema.sql" {
			text = dialect.Replace(text)
		}
		// As in MySQL, the id of a deleted row is not used again. That takes a table of SQLite's own, so it is not for somebody else's file.
		if s.dialect == sqldsn.SQLite && s.prefix == "" {
			text = strings.ReplaceAll(text, "INTEGER PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT")
		}
		for statement := range strings.SplitSeq(strings.TrimSuffix(text, ";\n"), ";\n") {
			if err := s.exec(ctx, statement); err != nil {
				return err
			}
		}
	}
	return nil
}

// Remove drops the tables.
func (s *Store) Remove(ctx context.Context) (err error) {
	for _, table := range tables {
		err = errors.Join(err, s.exec(ctx, "DROP TABLE IF EXISTS "+table))
	}
	return err
}

// Ping reaches the database.
func (s *Store) Ping(ctx context.Context) error { return s.db.PingContext(ctx) }
