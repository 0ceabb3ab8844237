// Package audit reads an audit table. It sends nothing but SELECTs, holds no
// transaction, and leaves every comparison to Go: under MySQL's default
// collation 'AGENT' equals 'agent'.
package audit

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jmoiron/sqlx"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
)

const (
	queryTimeout = 30 * time.Second
	// retryFor is how long a lost connection is tried again.
	retryFor = 10 * time.Second
)

// Config says where the rows are.
type Config struct {
	DSN         *sqldsn.DSN
	From, Where string
	// Columns holds an SQL expression, or metadata.NAME, for each mapped field.
	Columns map[history.Field]string
	// Zone is the zone of times stored without one; nil means the database's.
	Zone         *time.Location
	Settle, Skew time.Duration
	Now          func() time.Time
	// Triage, if set, says whether a new row is to be kept, and may change it.
	Triage func(*history.Row) bool
	// IsStated, if set, reports whether the suite has a value. It tells how the user writes an id that the table keeps as 16 bytes.
	IsStated func(value string) bool
	// Inspect, if set, is shown each column of a new row that no field is mapped to.
	Inspect func(row *history.Row, column, value string)
}

// A Table is a connection to an audit table.
type Table struct {
	Config
	db    *sqlx.DB
	store history.Store
	// selected are the fields that are read from the database, in order.
	selected []history.Field
	// unmapped are the other columns of the first table, which follow them.
	unmapped []column
	// derived are the fields that are taken from the metadata.
	derived []history.Field
	// session is the zone in which the database writes out times.
	session *time.Location
	// types holds the database's name for the type of each selected field.
	types []string
	// unzoned is set if the times say nothing of their zone.
	unzoned bool
	// file is the SQLite file that the connections have open.
	file os.FileInfo
	// stamp writes a time as a literal that the time column compares with.
	stamp func(time.Time) string
}

// Connect reaches the database and checks that the columns can be read.
func Connect(ctx context.Context, config Config) (*Table, error) {
	db, err := config.DSN.OpenToRead()
	if err != nil {
		return nil, err
	}
	t := &Table{Config: config, db: db, session: time.UTC}
	for field, column := range config.Columns {
		if strings.HasPrefix(column, metadataPrefix) && field != history.FieldMetadata && field != history.FieldID && field != history.FieldTime {
			t.derived = append(t.derived, field)
		} else {
			t.selected = append(t.selected, field)
		}
	}
	slices.Sort(t.selected)
	if err := t.identify(ctx); err != nil {
		return nil, errors.Join(message.Errorf("cannot reach the audit database %s: %w; check audit.dsn and that the database is up", config.DSN.Address, err), db.Close())
	}
	if len(config.Columns) == 0 {
		return t, nil
	}
	if _, err := t.query(ctx, t.selectRows("1 = 0"), nil); err != nil {
		return nil, errors.Join(message.Errorf("cannot read %s: %w; check audit.from and audit.columns, and write null for a field that the table lacks", config.From, err), db.Close())
	}
	if t.hidesAllRows(ctx) {
		return nil, errors.Join(message.Errorf("row-level security hides every row of %s from this account; give it a policy that lets it read them", config.From), db.Close())
	}
	t.findUnmapped(ctx)
	return t, nil
}

// hidesAllRows reports whether PostgreSQL would answer each query with no rows, and no error, for want of a policy.
func (t *Table) hidesAllRows(ctx context.Context) (hides bool) {
	parts := firstTable.FindStringSubmatch(t.From)
	if t.DSN.Dialect != sqldsn.Postgres || parts == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	err := t.db.GetContext(ctx, &hides, `SELECT row_security_active(t.oid) AND NOT EXISTS (
		SELECT 1 FROM pg_policy p, unnest(p.polroles) r WHERE p.polrelid = t.oid AND p.polpermissive AND p.polcmd IN ('r', '*')
		AND CASE WHEN r = 0 THEN true ELSE pg_has_role(r, 'USAGE') END) FROM pg_class t WHERE t.oid = to_regclass($1)`, parts[1])
	return err == nil && hides // it fails for a subquery
}

type column struct{ name, expression string }

var firstTable = regexp.MustCompile("(?is)^\\s*(\\(.*\\)|(?:`[^`]*`|\"[^\"]*\"|[^\\s,])+)(?:\\s+(?:AS\\s+)?(\\w+))?")

var notAnAlias = regexp.MustCompile(`(?i)^(left|right|inner|cross|full|natural|straight_join|join|use|force|ignore|partition)$`)

// findUnmapped finds the other columns, unless the account may not read them.
// Those of a joined table are left out: that of the users may rightly hold keys.
func (t *Table) findUnmapped(ctx context.Context) {
	parts := firstTable.FindStringSubmatch(t.From)
	if parts == nil || t.Inspect == nil {
		return
	}
	table := parts[1]
	if parts[2] != "" && !notAnAlias.MatchString(parts[2]) {
		table = parts[2]
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	rows, err := t.db.QueryxContext(ctx, fmt.Sprintf("SELECT %s.* FROM %s WHERE 1 = 0", table, t.From))
	if err != nil {
		return
	}
	defer rows.Close()
	names, err := rows.Columns()
	t.store.Whole, t.types = err == nil && rows.Err() == nil, nil
	for _, name := range names {
		if !slices.ContainsFunc(t.selected, func(f history.Field) bool {
			return f != history.FieldOutcome && strings.TrimPrefix(t.Columns[f], table+".") == name
		}) {
			t.unmapped = append(t.unmapped, column{name, table + "." + t.DSN.Dialect.Quote(name)})
		}
	}
}

// Store describes the database.
func (t *Table) Store() history.Store { return t.store }

// Close closes the connection.
func (t *Table) Close() error { return t.db.Close() }

func (t *Table) identify(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	product, query := "SQLite", "SELECT sqlite_version(), 0"
	switch t.DSN.Dialect {
	case sqldsn.MySQL:
		product, query = "MySQL", "SELECT VERSION(), TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW())"
	case sqldsn.Postgres:
		product, query = "PostgreSQL", "SELECT current_setting('server_version'), CAST(EXTRACT(TIMEZONE FROM now()) AS integer)"
	}
	var version string
	var offset int
	if err := t.db.QueryRowxContext(ctx, query).Scan(&version, &offset); err != nil {
		return err
	}
	if strings.Contains(version, "MariaDB") {
		product = "MariaDB"
	}
	if end := strings.IndexAny(version, "- "); end > 0 {
		version = version[:end]
	}
	t.session = time.FixedZone("", offset)
	t.store = history.Store{Product: product, Version: version, Address: t.DSN.Address}
	return nil
}

// selectRows builds a query for the selected fields. It has no placeholders,
// since a suite's own SQL may contain a ? of another meaning.
func (t *Table) selectRows(condition string) string {
	var conditions []string
	for _, c := range []string{t.Where, condition} {
		if c != "" {
			conditions = append(conditions, "("+c+")")
		}
	}
	if conditions == nil {
		return t.selectAll("")
	}
	return t.selectAll("WHERE " + strings.Join(conditions, " AND "))
}

func (t *Table) selectAll(tail string) string {
	var columns []string
	add := func(expression string) {
		if t.DSN.Dialect != sqldsn.MySQL {
			expression = "CAST(" + expression + " AS text)" // or the driver gives a zone to a time that has none
		}
		columns = append(columns, fmt.Sprintf("%s AS mcpverify_%d", expression, len(columns)))
	}
	for _, field := range t.selected {
		add(t.Columns[field])
	}
	for _, c := range t.unmapped {
		add(c.expression)
	}
	return fmt.Sprintf("SELECT %s FROM %s %s", strings.Join(columns, ", "), t.From, tail)
}

// isOurQuery reports whether a value is the text of a query of selectAll. A database's own log has a row for each time that we read it.
func isOurQuery(value sql.RawBytes) bool { return bytes.Contains(value, []byte(" AS mcpverify_0")) }

// query runs a query of selectRows, within the time limit, and gives each row to visit.
func (t *Table) query(ctx context.Context, query string, visit func([]sql.RawBytes) error) (n int, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	return t.stream(ctx, query, visit)
}

func (t *Table) stream(ctx context.Context, query string, visit func([]sql.RawBytes) error) (n int, err error) {
	// A connection goes on reading a file that has been replaced.
	if file, err := os.Stat(t.DSN.File); err == nil && !os.SameFile(file, t.file) {
		t.file = file
		t.db.SetMaxIdleConns(0)
		t.db.SetMaxIdleConns(2)
	}
	rows, err := t.db.QueryxContext(ctx, query)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	if t.types == nil {
		types, err := rows.ColumnTypes()
		if err != nil {
			return 0, err
		}
		for _, column := range types {
			t.types = append(t.types, column.DatabaseTypeName())
		}
	}
	values, targets := make([]sql.RawBytes, len(t.types)), make([]any, len(t.types))
	for i := range values {
		targets[i] = &values[i]
	}
	for ; rows.Next(); n++ {
		if err := rows.Scan(targets...); err != nil {
			return n, err
		}
		if err := visit(values); err != nil {
			return n, err
		}
	}
	return n, rows.Err()
}

// whileConnectionFails repeats read for a while.
func whileConnectionFails(ctx context.Context, read func() error) (err error) {
	retry.Policy{Pause: 50 * time.Millisecond, Longest: time.Second, For: retryFor}.Do(ctx, func() (bool, time.Duration) {
		err = read()
		return err != nil && isPassing(err), 0
	})
	return err
}

// isPassing reports whether an error is of a kind that goes away by itself.
func isPassing(err error) bool {
	var network net.Error
	var my *mysql.MySQLError
	var pg *pgconn.PgError
	switch {
	case errors.As(err, &my):
		return slices.Contains([]uint16{
			1040, 1203, // too many connections, in all or of this user
			1047, 1053, // a cluster's node is not ready, or the server is shutting down
			1205, 1213, 1412, // a lock or a change of the table was in the way
			1317, 1927, 4031, // the query or the connection was killed, or was idle too long
		}, my.Number)
	case errors.As(err, &pg):
		// The classes are connection and shutdown. A replica cancels a query with 40001 when it has to apply changes.
		return strings.HasPrefix(pg.Code, "08") || strings.HasPrefix(pg.Code, "57P") || slices.Contains([]string{"40001", "40P01", "53300", "55P03"}, pg.Code)
	}
	return errors.Is(err, driver.ErrBadConn) || errors.Is(err, mysql.ErrInvalidConn) ||
		errors.Is(err, io.ErrUnexpectedEOF) || errors.As(err, &network) || pgconn.SafeToRetry(err)
}
