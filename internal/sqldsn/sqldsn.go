// Package sqldsn turns a DSN, in any of the forms that users write, into a
// database handle.
package sqldsn

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	_ "modernc.org/sqlite" // registers the driver "sqlite"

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

const dialTimeout = 10 * time.Second

// The drivers' own parse errors may quote the DSN, password and all.
var errMalformed = errors.New("not a DSN: write user:password@tcp(host:3306)/database, or a mysql://, postgres:// or sqlite: URL")

// A DSN is a parsed data source name.
type DSN struct {
	Dialect Dialect
	// Address names the database without its credentials.
	Address  string
	Password string

	mysql    *mysql.Config
	postgres *pgx.ConnConfig
	file     string
}

// Parse reads a DSN. A relative SQLite file or CA file is looked for in dir.
func Parse(text, dir string) (*DSN, error) {
	switch scheme, rest, _ := strings.Cut(text, ":"); {
	case scheme == "sqlite":
		file, _, _ := strings.Cut(strings.TrimPrefix(rest, "//"), "?")
		if file == "" {
			return nil, errMalformed
		}
		return &DSN{Dialect: SQLite, Address: filepath.Base(file), file: textfile.Resolve(dir, file)}, nil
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
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, dialTimeout)
	address := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))) + "/" + config.Database
	return &DSN{Dialect: Postgres, Address: address, Password: config.Password, postgres: config}, nil
}

func parseMySQL(text, dir string) (*DSN, error) {
	var user *url.Userinfo
	if strings.HasPrefix(text, "mysql://") || strings.HasPrefix(text, "mariadb://") {
		u, err := url.Parse(text)
		if err != nil {
			return nil, errMalformed
		}
		user = u.User
		text = fmt.Sprintf("tcp(%s)/%s?%s", u.Host, strings.TrimPrefix(u.EscapedPath(), "/"), u.RawQuery)
	}
	config, err := mysql.ParseDSN(text)
	if err != nil || text == "" {
		return nil, errMalformed
	}
	if user != nil {
		config.User = user.Username()
		config.Passwd, _ = user.Password()
	}
	if file, ok := config.Params["tls-ca"]; ok {
		delete(config.Params, "tls-ca")
		pem, err := os.ReadFile(textfile.Resolve(dir, file))
		if err != nil {
			return nil, fmt.Errorf("tls-ca: %w", err)
		}
		host, _, _ := net.SplitHostPort(config.Addr)
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: host, MinVersion: tls.VersionTLS12}
		if !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls-ca: %s holds no PEM certificate", file)
		}
	}
	config.Timeout = cmp.Or(config.Timeout, dialTimeout)
	config.ParseTime = false // a DATETIME has no zone, and the driver would invent one
	config.Logger = &mysql.NopLogger{}
	if config.Params == nil {
		config.Params = map[string]string{}
	}
	config.Params["autocommit"] = "1" // otherwise every read would see the first one's snapshot
	return &DSN{Dialect: MySQL, Address: config.Addr + "/" + config.DBName, Password: config.Passwd, mysql: config}, nil
}

// Open returns a handle without connecting.
func (d *DSN) Open() (*sqlx.DB, error) { return d.open("rwc") }

// OpenToRead is Open for a reader: an SQLite file is neither created nor written.
func (d *DSN) OpenToRead() (*sqlx.DB, error) { return d.open("ro") }

func (d *DSN) open(sqliteMode string) (*sqlx.DB, error) {
	switch d.Dialect {
	case MySQL:
		connector, err := mysql.NewConnector(d.mysql)
		if err != nil {
			return nil, err
		}
		return sqlx.NewDb(sql.OpenDB(connector), string(MySQL)), nil
	case Postgres:
		return sqlx.NewDb(stdlib.OpenDB(*d.postgres), string(Postgres)), nil
	}
	file := (&url.URL{Path: filepath.ToSlash(d.file)}).EscapedPath()
	return sqlx.Open(string(SQLite), "file:"+file+"?mode="+sqliteMode+"&_pragma=busy_timeout(10000)")
}
