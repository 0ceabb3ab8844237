package secret

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
)

const key = "sc_9f/K+x?y=Z>3q~0d8"

func TestEveryFormIsMaskedAndReported(t *testing.T) {
	var s Set
	s.AddKey(key, 7)
	forms := []string{
		key, fmt.Sprintf("%x", key), fmt.Sprintf("%X", key), url.QueryEscape(key), strings.ReplaceAll(key, ">", `\u003e`),
		strings.ReplaceAll(key, "=", `\u003d`), strings.NewReplacer("+", `\\u002B`, "/", `\\\/`).Replace(key), strings.ReplaceAll(key, "?", "%3f"),
	}
	for _, before := range []string{"", "a", "ab", "user:"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			forms = append(forms, encoding.EncodeToString([]byte(before+key+"!")))
		}
	}
	for _, form := range forms {
		if masked, keys := s.Scan("<" + form + ">"); !slices.Equal(keys, []int{7}) || !strings.Contains(masked, Mask) || len(masked) > len(Mask)+16 {
			t.Errorf("%s became %s, with the keys %v", form, masked, keys)
		}
	}
	if masked, keys := s.Scan("sc_9f is not the key"); masked != "sc_9f is not the key" || keys != nil {
		t.Errorf("ordinary text became %q, %v", masked, keys)
	}
}

func TestOtherSecrets(t *testing.T) {
	var s Set
	s.Add("abc")
	s.Add("secret-1")
	s.Add("secret-1-and-more")
	s.AddHeader("Authorization", "Bearer token-123")
	s.AddHeader("Accept", "text/plain")
	s.AddURL("https://me:hunter22@example.test/?api_key=query-123&q=search-1")
	got, keys := s.Scan("abc secret-1-and-more token-123 text/plain hunter22 query-123 search-1")
	if want := "abc [masked] [masked] text/plain [masked] [masked] search-1"; got != want || keys != nil {
		t.Errorf("got %q, %v", got, keys)
	}
}

func TestNamesOfSecrets(t *testing.T) {
	for name, want := range map[string]bool{
		"API_KEY": true, "--vault-secret-id": true, "VAULT_SECRET_ID": true, "TOKEN_ID": false, "--token-ttl": false, "Idempotency-Key": false,
	} {
		if vocabulary.IsSecretVariable(name) != want {
			t.Errorf("vocabulary.IsSecretVariable(%q) is %t", name, !want)
		}
	}
}

func TestAStreamFindsAKeyAcrossWritesAndKeepsLittle(t *testing.T) {
	var s Set
	s.AddKey(key, 1)
	stream := s.Stream()
	for _, piece := range []string{"start ", key[:5], key[5:], strings.Repeat("noise\n", 1<<18), key, " end"} {
		fmt.Fprint(stream, piece)
		if piece == key[5:] && len(stream.Keys()) != 1 {
			t.Error("the split key was not seen")
		}
	}
	if !strings.HasSuffix(stream.Excerpt(), Mask+" end") || len(stream.Tail()) > 2*tailSize {
		t.Errorf("the excerpt is %q, of %d bytes", stream.Excerpt(), len(stream.Tail()))
	}
}

func TestBlank(t *testing.T) {
	for line, want := range map[string]string{
		"dsn: app:hunter2@tcp(db)/x":            "dsn: app:*******@tcp(db)/x",
		`{Authorization: "Bearer abcdefgh"}`:    `{Authorization: "***************"}`,
		"dns: reader:database2024@tcp(db)/x":    "dns: reader:************@tcp(db)/x",
		"password: database2024":                "password: ************",
		"comand: [./srv, --token=abc123def]":    "comand: [./srv, --token=*********]",
		"comand: [./srv, ghp_a1B2c3D4e5F6g7]":   "comand: [./srv, ******************]",
		`header: {Cookie: "sid=a1B2c3D4"}`:      `header: {Cookie: "************"}`,
		"call: list_high_risk_ports":            "call: list_high_risk_ports",
		"dsn: app:${env.PASSWORD}@tcp(db)/x":    "dsn: app:${env.PASSWORD}@tcp(db)/x",
		"  password: letmein":                   "  password: *******",
		"password: hunter2$":                    "password: ********",
		"token:   abc123def":                    "token:   *********",
		"appKey: abc123def":                     "appKey: *********",
		"key: sc_12345":                         "key: ********",
		"key: ${env.KEY}":                       "key: ${env.KEY}",
		`{Authorization: "Bearer ${env.KEY}"}`:  `{Authorization: "Bearer ${env.KEY}"}`,
		"save: {key: data.key}":                 "save: {key: data.key}",
		"owner: {email: alice@example.test}":    "owner: {email: alice@example.test}",
		"url: https://me:密码密码@example.test/mcp": "url: https://me:****@example.test/mcp",
	} {
		if got := Blank(line); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// Each text has no other word that would have it searched.
func TestEveryNameOfASecretIsMaskedByItself(t *testing.T) {
	for _, name := range strings.Fields("GITHUB_PAT bearer otp totp cvv pwd jwt cookie passphrase DB_PASS ssh_key credential authorization token secret") {
		for _, form := range []string{`{"%s":"49201733"}`, "%s=49201733"} {
			if got := new(Set).MaskNamed(fmt.Sprintf(form, name)); strings.Contains(got, "49201733") {
				t.Errorf("got %s", got)
			}
		}
	}
	if text := `{"path":"/a/b/49201733"}`; new(Set).MaskNamed(text) != text {
		t.Errorf("got %s", new(Set).MaskNamed(text))
	}
}

func FuzzMask(f *testing.F) {
	f.Add("before ", "0123456789", " after")
	f.Fuzz(func(t *testing.T, before, value, after string) {
		if len(value) < MinLength {
			return
		}
		var s Set
		s.AddKey(value, 1)
		for _, text := range []string{before + value + after, base64.StdEncoding.EncodeToString([]byte(before + value + after))} {
			if _, keys := s.Scan(text); len(keys) != 1 {
				t.Errorf("%q was not found in %q", value, text)
			}
		}
		Blank(before + value + after)
	})
}

func FuzzFinder(f *testing.F) {
	for _, pattern := range []string{`\bsc_\w{3,}`, `(?i)sc_\w+`, `sc_|tok-`, `(sc_)?abc\d`, `^x.y$`} {
		for _, text := range []string{"a sc_abc1", "SC_ABC", "tok-", "abc1", "x\xffy", ""} {
			f.Add(pattern, text)
		}
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		if pattern, err := regexp.Compile(source); err == nil && Finder(pattern)(text) != pattern.MatchString(text) {
			t.Errorf("%q on %q: the finder disagrees with the pattern", source, text)
		}
	})
}

func TestAWordUnderANameThatOnlySoundsSecretIsNotMasked(t *testing.T) {
	var s Set
	s.AddArguments(map[string]any{"authorization_status": "approved", "password": "letmein", "secret_key_base": "a1b2c3d4e5"})
	if got := s.Mask("approved letmein a1b2c3d4e5"); got != "approved [masked] [masked]" {
		t.Error(got)
	}
}
