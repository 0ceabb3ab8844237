package acceptance

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

const (
	machine = "{client_id: alice, client_secret: alice-secret-0123456789, issuer: ISSUER"
	person  = `{issuer: ISSUER, login: [
      {http: {url: "${oauth.url}"}, save: {form: response.url}},
      {http: {url: "${identity.vars.form}", headers: &form {Content-Type: application/x-www-form-urlencoded}, body: "prompt=login&login=alice&password=any"}, save: {form: response.url}},
      {http: {url: "${identity.vars.form}", headers: *form, body: prompt=consent}}]`
)

// protected serves MCP to bearers that the issuer vouches for. A careless one asks only whether they are live.
func protected(t *testing.T, issuer string, careless bool, tokens *sync.Map) string {
	t.Helper()
	return scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, _ string, _ gjson.Result) string {
		home, token := "http://"+r.Host, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if path, isMetadata := strings.CutPrefix(r.URL.Path, "/about"); isMetadata {
			fmt.Fprintf(w, `{"resource": %q, "authorization_servers": [%q], "scopes_supported": ["tools"]}`, home+path, issuer)
			return ""
		}
		tokens.Store(token, true)
		_, about := request(t, "POST", issuer+"/token/introspection", url.Values{"token": {token}, "client_id": {"server"}, "client_secret": {"server-secret-0123456789"}}.Encode(), "Content-Type", "application/x-www-form-urlencoded")
		live := gjson.Get(about, "active").Bool() && (careless || gjson.Get(about, "aud").Str == home+r.URL.Path)
		if !live && strings.Count(token, ".") != 2 {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="%s/about%s"`, home, r.URL.Path))
			w.WriteHeader(http.StatusUnauthorized)
		}
		return ""
	})
}

func TestOAuth(t *testing.T) {
	t.Parallel()
	issuer := background(t, exec.Command("node", filepath.Join(repository, "scenarios", "issuer", "issuer.mjs"), filepath.Dir(testkit.NPM(t, "")), "0"))
	const revoke, other = "{revoke: me, probe: {call: get}}", ", other_resource: https://other.example.test}"
	pass, fail, doubt := history.Pass, history.Fail, history.Inconclusive
	for name, c := range map[string]struct {
		path, oauth, steps string
		careless           bool
		verdict            history.Verdict
		rules, phrase      string
	}{
		"client credentials":                {"/mcp", machine + other, steps(revoke, "issue: me", "call: get"), false, pass, "", "me: refused at once"},
		"a person, and a registered client": {"/mcp", person + other, steps("explore: {}", revoke), false, pass, "", "me: refused at once"},
		"scenarios that could run at once":  {"/mcp", machine + "}", "parallel: 2\n" + steps(revoke) + "\n  - {name: other, steps: [{call: get}, {load: {calls: 8, rate: 20, mix: [call: get]}}]}", false, pass, "", ""},
		"another resource's token":          {"/mcp", machine + other, steps("explore: {}"), true, fail, "foreign-token", "a token for https://other.example.test"},
		"a refresh token as the bearer":     {"/mcp", person + "}", steps(revoke), true, fail, "foreign-token", "a refresh token"},
		"a token that cannot be revoked":    {"/jwt", machine + "}", steps(revoke), false, fail, "revoked-key-accepted", "self-contained"},
		"a token that has to be renewed":    {"/brief", machine + "}", steps("load: {calls: 20, rate: 4, mix: [call: get]}"), false, pass, "", ""},
		"an issuer that is not named":       {"/mcp", "{client_id: alice, client_secret: alice-secret-0123456789}", steps("call: get"), false, doubt, "incomplete", "add to the oauth section: issuer: " + issuer},
		"a wrong secret":                    {"/mcp", "{client_id: alice, client_secret: wrong-0123456789, issuer: ISSUER}", steps("call: get"), false, doubt, "incomplete", "invalid_client"},
		"a person without a terminal":       {"/mcp", "{grant: authorization_code, issuer: ISSUER}", steps("call: get"), false, doubt, "incomplete", "no terminal"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var tokens sync.Map
			out := filepath.Join(t.TempDir(), "run")
			text := fmt.Sprintf("server: {url: %s%s}\nkeys: {connections: 2}\nidentities:\n  me:\n    oauth: %s\n%s", protected(t, issuer, c.careless, &tokens), c.path, strings.Replace(c.oauth, "ISSUER", issuer, 1), c.steps)
			result := runFile(t, writeSuite(t, text), nil, verifier.Options{Out: out})
			if want(t, result, c.verdict, c.rules, c.phrase); (result.Leftovers != nil) != (c.path == "/jwt") {
				t.Errorf("left: %+v", result.Leftovers)
			}
			tokens.Range(func(token, _ any) bool {
				lacks(t, testkit.Read(t, out, "history.jsonl"), cmp.Or(token.(string), "-0123456789"))
				return true
			})
		})
	}
}

// A smallIssuer is an issuer and an MCP server in one, with an action at /end that ends the access tokens so far.
type smallIssuer struct {
	// reuses has it hand out a live token again, and locksOut has it give none after /end.
	reuses, locksOut bool

	mu           sync.Mutex
	live         map[string]bool
	issued       int
	hasEnded     bool
	revokedFirst bool
}

func (s *smallIssuer) start(t *testing.T) string {
	t.Helper()
	s.live = map[string]bool{}
	return scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, _ string, _ gjson.Result) string {
		s.mu.Lock()
		defer s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		switch newest := func() string { return fmt.Sprint("access-token-", s.issued) }; {
		case strings.HasSuffix(r.URL.Path, "openid-configuration"):
			fmt.Fprintf(w, `{"issuer": "http://%s", "token_endpoint": "http://%[1]s/token", "revocation_endpoint": "http://%[1]s/revoke"}`, r.Host)
		case r.URL.Path == "/token" && s.hasEnded && s.locksOut:
			http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
		case r.URL.Path == "/token":
			if !s.reuses || !s.live[newest()] {
				s.issued++
			}
			s.live[newest()] = true
			fmt.Fprintf(w, `{"access_token": %q, "refresh_token": "refresh-token-0"}`, newest())
		case r.URL.Path == "/revoke", r.URL.Path == "/end":
			s.hasEnded, s.revokedFirst = true, s.revokedFirst || r.URL.Path == "/revoke" && !s.hasEnded
			clear(s.live)
			fmt.Fprint(w, "{}")
		case strings.Contains(r.URL.Path, ".well-known"):
			w.WriteHeader(http.StatusNotFound)
		case !s.live[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]:
			w.WriteHeader(http.StatusUnauthorized)
		}
		return ""
	})
}

func TestWhatEndingATokenMustEnd(t *testing.T) {
	t.Parallel()
	const disable, expire, revoke = "{disable: me, probe: {call: get}}", "{expire: me, probe: {call: get}}", "{revoke: me, probe: {call: get}}"
	for name, c := range map[string]struct {
		issuer         *smallIssuer
		identity, step string
		verdict        history.Verdict
		rules          string
		revokes        bool
	}{
		"a disabled person gets no token":    {&smallIssuer{locksOut: true}, "disposable: true", disable, history.Pass, "", false},
		"a disabled person gets a new one":   {&smallIssuer{}, "disposable: true", disable, history.Fail, "revoked-key-accepted", false},
		"a refresh token outlasts an expiry": {&smallIssuer{}, "", expire, history.Pass, "", false},
		"a token of the run's own":           {&smallIssuer{}, "", "call: get", history.Pass, "", true},
		"a token that others may have":       {&smallIssuer{reuses: true}, "", "call: get", history.Pass, "", false},
		"a step that would let that expire":  {&smallIssuer{reuses: true}, "", expire, history.Inconclusive, "incomplete", false},
		"a step that disables its owner":     {&smallIssuer{reuses: true, locksOut: true}, "", disable, history.Pass, "", false},
		"a step that would revoke that":      {&smallIssuer{reuses: true}, "", revoke, history.Inconclusive, "incomplete", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text := fmt.Sprintf(`server: {url: %s/mcp}
keys: {connections: 1, expire: &end {http: {url: %[1]s/end}}, disable: *end, enable: *end}
identities: {me: {oauth: {client_id: c, client_secret: secret-0123456789}, %s}}
`, c.issuer.start(t), c.identity)
			if want(t, runText(t, text+steps(c.step), nil), c.verdict, c.rules); c.issuer.revokedFirst != c.revokes {
				t.Errorf("a live token was revoked: %t", c.issuer.revokedFirst)
			}
		})
	}
}
