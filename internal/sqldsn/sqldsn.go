// Package sqldsn turns a DSN, in any of the forms that users write, into a
// database handle.
package sqldsn

import (
	"cmp"
	"database/sql"
	"encoding/hex"
	"errors"
	"io/fs"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"

	"github.com/mcpverify/mcpverify/internal/textfile"
)

// A Dialect is a family of databases. Its value is the driver's name.
type Dialect string

// The supported dialects. MariaDB counts as MySQL.
const (
	MySQL    Dialect = "mysql"
	Postgres Dialect = "pgx"
	SQLite   Dialect = "sqlite"
)

// Quote makes an identifier of any name.
func (d Dialect) Quote(name string) string {
	mark := `"`
	if d == MySQL {
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

const dialTimeout = 10 * time.Second

// The drivers' own parse errors may quote the DSN, password and all.
var errMalformed = errors.New("not a DSN: write user:password@tcp(host:3306)/database, or a mysql://, postgres:// or sqlite: URL")

// A DSN is a parsed data source name.
type DSN struct {
	Dialect Dialect
	// Address names the database without its credentials.
	Address  string
	Password string
	// Zone is set if the DSN says in which zone the application writes its times, as MySQL's loc does.
	Zone *time.Location
	// File is set for SQLite.
	File string

	mysql    *mysql.Config
	postgres *pgx.ConnConfig
}

// Parse reads a DSN. A relative SQLite file or CA file is looked for in dir.
func Parse(text, dir string) (*DSN, error) {
	switch scheme, rest, _ := strings.Cut(text, ":"); {
	case scheme == "sqlite":
		file, _, _ := strings.Cut(strings.TrimPrefix(rest, "//"), "?")
		if file == "" {
			return nil, errMalformed
		}
		return &DSN{Dialect: SQLite, Address: filepath.Base(file), File: filepath.Clean(textfile.Resolve(dir, file))}, nil // SQLAlchemy writes sqlite:////var/app.db
	case (scheme == "postgres" || scheme == "postgresql") && strings.HasPrefix(rest, "//"):
		return parsePostgres(text, dir)
	}
	return parseMySQL(text, dir)
}

func parsePostgres(text, dir string) (*DSN, error) {
	base, rawQuery, _ := strings.Cut(text, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, errMalformed
	}
	for _, name := range []string{"sslrootcert", "sslcert", "sslkey"} {
		if file := query.Get(name); file != "" && file != "system" {
			query.Set(name, textfile.Resolve(dir, file))
			text = base + "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
		}
	}
	config, err := pgx.ParseConfig(text)
	if unreadable := (*fs.PathError)(nil); errors.As(err, &unreadable) {
		return nil, unreadable
	}
	if err != nil {
		return nil, errMalformed
	}
	// These are Prisma's, and PostgreSQL would turn them down.
	if schema := config.RuntimeParams["schema"]; schema != "" {
		config.RuntimeParams["search_path"] = schema
	}
	for _, name := range []string{"schema", "connection_limit", "pool_timeout", "socket_timeout", "pgbouncer"} {
		delete(config.RuntimeParams, name)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, dialTimeout)
	config.RuntimeParams["DateStyle"] = "ISO" // times are read as text
	address := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
	return &DSN{Dialect: Postgres, Address: address, Password: config.Password, postgres: config}, nil
}

// Open returns a handle without connecting.
func (d *DSN) Open() (*sqlx.DB, error) { return d.open("rwc") }

// OpenScratch is Open for data that need not outlast a power cut. SQLite then does not wait for the disk.
func (d *DSN) OpenScratch() (*sqlx.DB, error) { return d.open("rwc&_pragma=synchronous(off)") }

// OpenToRead is Open for a reader: it sees only committed rows, and an SQLite file is neither created nor written.
func (d *DSN) OpenToRead() (*sqlx.DB, error) { return d.open("ro") }

func (d *DSN) open(sqliteMode string) (*sqlx.DB, error) {
	switch d.Dialect {
	case MySQL:
		connector, err := mysql.NewConnector(d.mysql)
		if err != nil {
			return nil, err
		}
		if sqliteMode == "ro" {
			connector = committedOnly{connector}
		}
		return sqlx.NewDb(sql.OpenDB(connector), string(MySQL)), nil
	case Postgres:
		return sqlx.NewDb(stdlib.OpenDB(*d.postgres), string(Postgres)), nil
	}
	if !slices.Contains(sql.Drivers(), string(SQLite)) {
		return nil, errors.New("this program was built with the tag mcpverify_nosqlite, and cannot read SQLite")
	}
	file := (&url.URL{Path: filepath.ToSlash(d.File)}).EscapedPath()
	return sqlx.Open(string(SQLite), "file:"+file+"?mode="+sqliteMode+"&_pragma=busy_timeout(10000)")
}

// Text is the one reading of a value that may be an id: bytes that are no text are in hex.
func Text(value []byte, columnType string) string {
	switch {
	case columnType == "BYTEA":
		return `\x` + hex.EncodeToString(value) // as PostgreSQL casts it
	case columnType == "BINARY", (columnType == "" || strings.HasSuffix(columnType, "BINARY") || strings.HasSuffix(columnType, "BLOB")) && len(value) <= 32 && !isText(value):
		return hex.EncodeToString(value)
	}
	return string(value)
}

// isText allows one NUL in a value that is longer than a UUID, since explore puts one into names.
func isText(value []byte) bool {
	isControl := func(b byte) bool { return b < '\t' }
	first := slices.IndexFunc(value, isControl)
	return utf8.Valid(value) && (first < 0 || len(value) > 16 && !slices.ContainsFunc(value[first+1:], isControl))
}
