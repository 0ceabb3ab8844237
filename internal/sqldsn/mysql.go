package sqldsn

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/mcpverify/mcpverify/internal/textfile"
)

// tlsSetting matches the parameters that are ours. The driver would send them
// as SQL, and take a slash in them for the one before the database's name.
var tlsSetting = regexp.MustCompile(`([?&])(tls-ca|ssl-ca|ssl-mode|sslmode)=([^&]*)&?`)

var zoneSetting = regexp.MustCompile(`[?&]loc=[^&@]*`)

func parseMySQL(text, dir string) (*DSN, error) {
	var ca, mode string
	for m := tlsSetting.FindStringSubmatch(text); m != nil; m = tlsSetting.FindStringSubmatch(text) {
		value, err := url.PathUnescape(m[3])
		if err != nil {
			return nil, errMalformed
		}
		if text = strings.Replace(text, m[0], m[1], 1); strings.HasSuffix(m[2], "-ca") {
			ca = textfile.Resolve(dir, value)
		} else {
			mode = strings.ToUpper(value)
		}
	}
	var user *url.Userinfo
	isURL := false
	text = zoneSetting.ReplaceAllStringFunc(text, func(setting string) string { return strings.ReplaceAll(setting, "/", "%2F") })
	if text = strings.TrimPrefix(text, "jdbc:"); strings.HasPrefix(text, "mysql://") || strings.HasPrefix(text, "mariadb://") {
		u, err := url.Parse(text)
		if err != nil {
			return nil, errMalformed
		}
		query := u.Query()
		if user = u.User; query.Has("user") {
			user = url.UserPassword(query.Get("user"), query.Get("password"))
		}
		if file := cmp.Or(query.Get("sslcert"), query.Get("ssl_ca")); ca == "" && file != "" {
			ca = textfile.Resolve(dir, file)
		}
		if mode == "" && !query.Has("tls") {
			if mode, err = modeOfOtherDrivers(query, ca != ""); err != nil {
				return nil, err
			}
		}
		if zone := cmp.Or(query.Get("connectionTimeZone"), query.Get("serverTimezone")); zone != "" {
			if _, err := time.LoadLocation(zone); err == nil {
				query.Set("loc", zone)
			}
		}
		text, isURL = fmt.Sprintf("tcp(%s)/%s?%s", u.Host, strings.TrimPrefix(u.EscapedPath(), "/"), query.Encode()), true
	}
	config, err := mysql.ParseDSN(text)
	if err != nil || text == "" {
		return nil, errMalformed
	}
	// A URL's other parameters are for the application's own driver, as Prisma's connection_limit is. Ours would send them as SQL.
	maps.DeleteFunc(config.Params, func(name, _ string) bool { return isURL && name != "time_zone" })
	if mode == "" && ca == "" && config.TLSConfig == "" && config.Net == "tcp" {
		mode = "PREFERRED" // as MySQL's own client has it
	}
	if user != nil {
		config.User = user.Username()
		config.Passwd, _ = user.Password()
	}
	if err := secure(config, mode, ca); err != nil {
		return nil, err
	}
	config.Timeout = cmp.Or(config.Timeout, dialTimeout)
	config.ParseTime = false // a DATETIME has no zone, and the driver would invent one
	config.Logger = &mysql.NopLogger{}
	if config.Params == nil {
		config.Params = map[string]string{}
	}
	config.Params["autocommit"] = "1"                          // otherwise every read would see the first one's snapshot
	config.Params["sql_select_limit"] = "18446744073709551615" // a lower one cuts results short without a word
	dsn := &DSN{Dialect: MySQL, Address: config.Addr + "/" + config.DBName, Password: config.Passwd, mysql: config}
	if strings.Contains(text, "?loc=") || strings.Contains(text, "&loc=") {
		dsn.Zone = config.Loc
	}
	return dsn, nil
}

// otherDrivers has what JDBC, Prisma and SQLAlchemy write for an ssl-mode, the one that decides first.
var otherDrivers = []struct{ name, value, mode string }{
	{"useSSL", "false", "DISABLED"},
	{"sslaccept", "strict", "VERIFY_IDENTITY"},
	{"ssl_verify_identity", "true", "VERIFY_IDENTITY"},
	{"verifyServerCertificate", "true", "VERIFY_CA"},
	{"ssl_verify_cert", "true", "VERIFY_CA"},
	{"sslaccept", "accept_invalid_certs", "REQUIRED"},
	{"requireSSL", "true", "REQUIRED"},
	{"useSSL", "true", "REQUIRED"},
}

var aboutTLS = regexp.MustCompile(`(?i)ssl|tls|cert`)

// modeOfOtherDrivers returns the ssl-mode that a URL's parameters ask for, if any. A demand that it does not know must not be dropped.
func modeOfOtherDrivers(query url.Values, hasCA bool) (string, error) {
	if mode := cmp.Or(query.Get("sslMode"), query.Get("ssl_mode")); mode != "" {
		return strings.ToUpper(mode), nil
	}
	for _, setting := range otherDrivers {
		if strings.EqualFold(query.Get(setting.name), setting.value) {
			return setting.mode, nil
		}
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if aboutTLS.MatchString(name) && !hasCA && !strings.EqualFold(query.Get(name), "false") {
			return "", fmt.Errorf("its parameter %s is for another driver; say with ssl-mode which TLS you want, as in ssl-mode=VERIFY_IDENTITY", name)
		}
	}
	return "", nil
}

// secure applies an ssl-mode of MySQL's own client, and a private CA.
func secure(config *mysql.Config, mode, ca string) error {
	setting, known := map[string]string{"DISABLED": "false", "PREFERRED": "preferred", "REQUIRED": "skip-verify", "VERIFY_CA": "true", "VERIFY_IDENTITY": "true"}[mode]
	if known {
		config.TLS, config.TLSConfig = nil, setting
	} else if mode != "" {
		return errors.New("ssl-mode is one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA and VERIFY_IDENTITY")
	}
	if ca == "" || mode == "DISABLED" {
		return nil
	}
	pem, err := os.ReadFile(ca)
	if err != nil {
		return fmt.Errorf("tls-ca: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return fmt.Errorf("tls-ca: %s holds no PEM certificate", filepath.Base(ca))
	}
	host, _, _ := net.SplitHostPort(config.Addr)
	config.TLS = &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		leaf, options := state.PeerCertificates[0], x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		// The certificate that MySQL makes for itself names no host, so only its issuer can be checked.
		if mode == "VERIFY_IDENTITY" || mode != "VERIFY_CA" && len(leaf.DNSNames)+len(leaf.IPAddresses) > 0 {
			options.DNSName = host
		}
		_, err := leaf.Verify(options)
		return err
	}}
	return nil
}

// committedOnly sets each connection's isolation, whose variable has another name in each fork.
type committedOnly struct{ driver.Connector }

func (c committedOnly) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
