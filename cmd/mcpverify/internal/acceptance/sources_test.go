package acceptance

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	sc "github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// sources says, for each, how the suite reads it and where the backend copies its rows.
var sources = []struct{ name, audit, mirror, root string }{
	{"file", `file: "${env.LOG}*"`, "${env.LOG}", "record"},
	{"output", "output: backend", "stdout", "record"},
	{"http", `http: {url: "${services.backend.url}/api/v1/audit-logs", query: {after: "${after}"}, headers: *admin, records: data.items}`, "", "record"},
	{"exec", `exec: [cat, "${env.LOG}"]`, "${env.LOG}", "record"},
	{"webhook", "webhook: {}", "${audit.url}", "record"},
	{"otlp", "otlp: {}\n  where: record.signal == 'log'", "${audit.url}/v1/logs", "record.body"},
}

func TestFaultsThroughEverySource(t *testing.T) {
	t.Parallel()
	// These need another suite's steps, a column that is not mapped, or a row that changes.
	rules := []history.Rule{history.RowChanged, history.Expectation, history.ToolDrift, history.PolicyRule, history.Protocol, history.Incomplete, history.WrongAction, history.WrongValue, history.UnloggedRefusal, history.ExtraRow}
	names := []sc.Switch{sc.PartialAudit, sc.LostWhileBusy, sc.StaleKeyID, sc.Refusal500, sc.SessionKeepsKey, "committed-key", sc.NoisyStderr, sc.PagedTools,
		sc.UncheckedTool, sc.OldKeyOutlives, sc.ExpiredWorks, sc.ChainForks, sc.ChainedLog, sc.ForwardedAddress}
	for _, v := range append([]demo.Variant{{}}, demo.Variants...) {
		if slices.Contains(rules, v.Rule) || slices.Contains(names, v.Name) || v.ShownBy()[0] == demo.Load || v.Rule == history.RevokedKeyAccepted {
			continue
		}
		for _, s := range sources {
			sample(t, v.Name == "" && (s.name == "file" || s.name == "http" || s.name == "otlp"), s.name+" "+cmp.Or(string(v.Name), "plain"), func(t *testing.T) {
				testkit.Program(t, "cat")
				system := reference(t, demo.Config{Suite: demo.Explore})
				maps.Copy(system.Env, v.Settings)
				system.Env["REFERENCE_ARGS"], system.Env["LOG"], system.Env["AUDIT_SETTLE"] = "--switch="+string(v.Name), testkit.Write(t, t.TempDir(), "audit 日志.jsonl", "INFO started\n"), "2s"
				id := map[bool]string{true: "record.id", false: "null"}[s.name == "http"]
				columns := strings.ReplaceAll("    id: "+id+"\n    time: R.ts\n    actor_type: R.actor.type\n    user_id: R.actor.id\n    email: R.actor.email\n    action: R.action\n    metadata: R.context\n", "R.", s.root+".")
				text := strings.NewReplacer("dsn: ${env.AUDIT_DSN}\n  from: ${env.AUDIT_TABLE}", s.audit, "  columns:\n", "  columns:\n"+columns,
					"env: {DSN:", `env: {AUDIT_MIRROR: "`+s.mirror+`", DSN:`, "      - {revoke", "#", "      - restart", "#", "      - {disable", "#").Replace(withOneWayToEndKeys(withTools(testkit.Read(t, system.Suite), either(v.Name == "", "list_tickets get_ticket", fewerTools))))
				if v.Name == "" {
					text += `      - load: {as: [alice, bob], sessions: 4, calls: 200, mix: [call: list_ports]}
      - sweep: {since: 1h, dsn: "${env.AUDIT_DSN}", owners: "SELECT id, user_id FROM api_keys"}`
				}
				result := runFile(t, testkit.Write(t, t.TempDir(), "suite.yaml", text), system.Env, verifier.Options{})
				if v.Rule == "" {
					want(t, result, history.Pass, "", "row-changed (the audit source cannot show it)")
				} else {
					want(t, result, history.Fail, string(v.Rule))
				}
			})
		}
	}
}

func TestASourceThatShowsNothingAccusesNobody(t *testing.T) {
	t.Parallel()
	for audit, phrase := range map[string]string{
		"file: none.log": "No file matches none.log", "otlp: {}": "Nothing at all came", "output: server": "Nothing at all came", "exec: [SELF, no-such-command]": "exited with status 2",
	} {
		want(t, runText(t, fakeSuite("plain", "audit: {settle: 50ms, columns: {action: record.tool, user_id: null, email: null}, "+audit+"}", "call: echo"), nil), history.Inconclusive, "incomplete", phrase)
	}
}

func TestAServersStderrAsTheSource(t *testing.T) {
	t.Parallel()
	const audit = `audit: {output: server, settle: 200ms, pattern: '^AUDIT (?P<user>\w+) called (?P<tool>\w+)', columns: {user_id: record.user, action: record.tool}, actions: {echo: echo}}`
	for owner, rules := range map[string]string{"alice": "", "bob": "wrong-owner"} {
		result := runText(t, fakeSuite("logs-calls", audit+"\nidentities: {me: {owner: {id: "+owner+"}}}", "call: echo"), nil)
		want(t, result, map[bool]history.Verdict{true: history.Pass, false: history.Fail}[rules == ""], rules, "1 other lines were skipped")
	}
}

func TestTheOldTransportAndClientCertificates(t *testing.T) {
	t.Parallel()
	inner := newSDKServer()
	handler := sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return inner }, nil)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "good" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	file := pemOf(t, server)
	suite := fmt.Sprintf("server: {url: %s, transport: sse, headers: {X-Key: \"${identity.key}\"}}\nidentities: {good: {key: good}, bad: {key: bad}}\n", server.URL) +
		steps(addStep+", as: good, expect: [data.total == 1]}", addStep+", as: bad, outcome: refused}")
	want(t, runText(t, fmt.Sprintf("tls: {ca: %q, cert: %[1]q}\n", file)+suite, nil), history.Pass, "", "(sse, ")
	want(t, runText(t, fmt.Sprintf("tls: {ca: %q}\n", file)+suite, nil), history.Inconclusive, "incomplete")
	want(t, runText(t, suite, nil), history.Inconclusive, "incomplete", "unknown authority")
}

// pemOf writes a server's certificate and its key to one file.
func pemOf(t *testing.T, server *httptest.Server) string {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	testkit.Must(t, err)
	return testkit.Write(t, t.TempDir(), "both.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestAnAuditAPIIsLoggedInToAgain(t *testing.T) {
	t.Parallel()
	var logins, calls atomic.Int32
	url := gate(t, func(w http.ResponseWriter, r *http.Request, method string) bool {
		switch token := fmt.Sprint("token-0123456789-", calls.Load()); {
		case method == "tools/call":
			calls.Add(1) // which also ends the session of the log's reader
			return false
		case r.URL.Path == "/login":
			logins.Add(1)
			fmt.Fprintf(w, `{"token": %q}`, token)
		case r.URL.Path != "/log":
			return false
		case r.Header.Get("Authorization") != token:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			fmt.Fprint(w, []string{`[]`, `[{"id": 1, "user": "alice"}]`}[calls.Load()])
		}
		return true
	})
	result := runText(t, fmt.Sprintf(`server: {url: %s}
identities: {me: {owner: {id: alice}}}
audit:
  http: {url: %[1]s/log, headers: {Authorization: "${vars.token}"}, login: {http: {url: %[1]s/login}, save: {token: data.token}}}
  settle: 200ms
  columns: {id: record.id, user_id: record.user}
`, url)+steps(addStep+"}"), nil)
	if want(t, result, history.Pass, "", "1 row matched"); logins.Load() != 2 {
		t.Errorf("it logged in %d times", logins.Load())
	}
}
