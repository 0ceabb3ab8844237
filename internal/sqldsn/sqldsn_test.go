package sqldsn

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my suite")
	for text, want := range map[string]string{
		"u:p@ss/1@tcp(db:3306)/app":                      "mysql db:3306/app p@ss/1",
		"mysql://u:p%40ss@db/app?tls=true":               "mysql db:3306/app p@ss",
		"postgres://u:p%40ss@db/app":                     "pgx db:5432/app p@ss",
		"sqlite:data/a b.db":                             "sqlite a b.db ",
		"u:hunter2@tcp(db)/app?tls-ca=ca.pem":            filepath.Join(dir, "ca.pem"),
		"postgres://u:hunter2@db/app?sslrootcert=ca.pem": filepath.Join(dir, "ca.pem"),
		"postgres://u:hunter2@db:port/app":               "not a DSN",
		"u:hunter2@db:3306":                              "not a DSN",
		"":                                               "not a DSN",
	} {
		dsn, err := Parse(text, dir)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %s %s", dsn.Dialect, dsn.Address, dsn.Password)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("mysql://u:p@db/app?tls=true")
	f.Add("u:p@tcp(db:3306)/app")
	f.Add("sqlite://a.db?x")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "tls-ca") || strings.HasPrefix(text, "postgres") {
			t.Skip("it may read a file")
		}
		if dsn, err := Parse(text, "."); (dsn == nil) == (err == nil) {
			t.Errorf("got %v and %v", dsn, err)
		}
	})
}
