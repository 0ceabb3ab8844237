package sqldsn

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestParse(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my suite")
	for text, want := range map[string]string{
		"u:p@ss/1@tcp(db:3306)/app":                                          "mysql db:3306/app p@ss/1",
		"mysql://u:p%40ss@db/app?tls=true":                                   "mysql db:3306/app p@ss",
		"postgres://u:p%40ss@db/app":                                         "pgx db:5432/app p@ss",
		"mysql://u:p@db/app?useSSL=false&loc=Asia/Shanghai":                  "mysql db:3306/app p",
		"u:p@tcp(db)/app?loc=Asia/Shanghai":                                  "mysql db:3306/app p",
		"jdbc:mysql://db/app?user=u&password=p&serverTimezone=Asia/Shanghai": "mysql db:3306/app p",
		"sqlite:data/a b.db":                                                 "sqlite a b.db ",
		"u:hunter2@tcp(db)/app?tls-ca=ca.pem":                                filepath.Join(dir, "ca.pem"),
		"postgres://u:hunter2@db/app?sslrootcert=ca.pem":                     filepath.Join(dir, "ca.pem"),
		"postgres://u:hunter2@db:port/app":                                   "not a DSN",
		"u:hunter2@db:3306":                                                  "not a DSN",
		"":                                                                   "not a DSN",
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

func TestMySQLsOwnTLSSettings(t *testing.T) {
	dir := t.TempDir()
	issue := func(names ...string) *x509.Certificate {
		public, private, err := ed25519.GenerateKey(nil)
		testkit.Must(t, err)
		template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), DNSNames: names}
		der, err := x509.CreateCertificate(nil, template, template, public, private)
		testkit.Must(t, err)
		testkit.Write(t, dir, "certs/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
		certificate, err := x509.ParseCertificate(der)
		testkit.Must(t, err)
		return certificate
	}
	accepts := func(c *x509.Certificate, mode string) bool {
		dsn, err := Parse("u:p@tcp(db.example.test:3306)/app?tls-ca=certs/ca.pem&charset=utf8mb4"+mode, dir)
		testkit.Must(t, err)
		if dsn.mysql.DBName != "app" || len(dsn.mysql.Params) != 2 {
			t.Errorf("%+v", dsn.mysql)
		}
		return dsn.mysql.TLS.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{c}}) == nil
	}
	foreign, nameless := issue(), issue()
	if !accepts(nameless, "") || accepts(foreign, "") || accepts(nameless, "&ssl-mode=VERIFY_IDENTITY") {
		t.Error("a certificate without a name is judged by its issuer alone, unless the mode asks for more")
	}
	if other := issue("other.example.test"); accepts(other, "") || !accepts(other, "&ssl-mode=VERIFY_CA") || !accepts(issue("db.example.test"), "") {
		t.Error("one with names must have the host's")
	}
}

func TestNoDemandForTLSIsDropped(t *testing.T) {
	for parameters, want := range map[string]string{
		"connection_limit=5":                         "preferred",
		"useSSL=false&verifyServerCertificate=false": "false",
		"verifyServerCertificate=false":              "preferred",
		"useSSL=true":                                "skip-verify",
		"requireSSL=true":                            "skip-verify",
		"sslaccept=accept_invalid_certs":             "skip-verify",
		"useSSL=true&verifyServerCertificate=true":   "true",
		"sslaccept=strict":                           "true",
		"ssl_verify_cert=True":                       "true",
		"ssl=true&ssl-mode=REQUIRED":                 "skip-verify",
		"ssl=true":                                   "its parameter ssl is for another driver",
		"sslaccept=strict&sslcert=absent.pem":        "absent.pem",
	} {
		dsn, err := Parse("mysql://u:p@db.example.test/app?"+parameters, t.TempDir())
		if err == nil && dsn.mysql.TLSConfig != want || err != nil && (len(want) < 10 || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %+v, %v", parameters, dsn, err)
		}
	}
}

func TestAnSQLiteFileAsSQLAlchemyNamesIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "app.db")
	dsn, err := Parse("sqlite:///"+file, ".")
	if testkit.Must(t, err); dsn.File != file {
		t.Errorf("got %s", dsn.File)
	}
}

func TestBytesAreInHexUnlessTheyAreAText(t *testing.T) {
	for value, want := range map[string]string{
		"T-7":                           "T-7",
		"mcpverify-4f2a9c-00007 a\x00b": "mcpverify-4f2a9c-00007 a\x00b",
		"\x00\x00\x00\x07":              "00000007",
		"abcdefghijklmno\x01":           "6162636465666768696a6b6c6d6e6f01",
		"\xff":                          "ff",
	} {
		if got := Text([]byte(value), ""); got != want {
			t.Errorf("%q reads as %q, want %q", value, got, want)
		}
	}
}
