package acceptance

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// fakeSuite is one scenario against the fake server.
func fakeSuite(quirk, sections string, list ...string) string {
	return fmt.Sprintf("server: {command: [SELF, fake-server, %s], env: {KEY: \"${identity.?key.orValue('')}\"}}\n%s\n%s", quirk, sections, steps(list...))
}

func TestStdioServers(t *testing.T) {
	t.Parallel()
	const (
		echo    = "{call: echo, args: {q: 1}}"
		hurried = "{call: echo, timeout: 1s}"
		keyed   = "identities: {me: {key: \"${'k-' + '0123456789'}\"}}"
	)
	pass, fail, doubt := history.Pass, history.Fail, history.Inconclusive
	for name, c := range map[string]struct {
		quirk, sections, step string
		verdict               history.Verdict
		rules, phrase         string
	}{
		"values keep their types": {"plain", "", `{call: echo, args: {n: 9007199254740993, list: [1, "2"], day: 2025-06-18, zip: 007, text: "$${x}"},
          expect: [data.n == 9007199254740993, data.n != 9007199254740992, "data.list == [1, '2']", data.day == '2025-06-18', data.zip == '007', "data.text == '$' + '{x}'"]}`, pass, "", ""},
		"an unknown error code and its data survive": {"plain", "", "{call: fail, outcome: error, expect: [call.code == -31999, data.why == 'because']}", pass, "", ""},
		"a false condition shows both types":         {"plain", "", `{call: echo, args: {n: 7}, expect: ["data.n == '7'"]}`, fail, "expectation", `data.n is (int) 7`},
		"a missing key is no pass":                   {"plain", "", "{call: echo, expect: [data.nothing != 1]}", fail, "expectation", "no such key"},
		"all over nothing is pointed out":            {"plain", "", `{call: echo, args: {l: []}, expect: ["data.l.all(x, x > 0)"]}`, pass, "", "true only because the list was empty"},
		"an error is not what was expected":          {"plain", "", "{call: fail}", fail, "expectation", `no luck\u001b[2J`},
		"a misspelled tool is not the error":         {"plain", "", "{call: fial, outcome: error, expect: [call.rpc_code == -32602]}", fail, "expectation", `did you mean "fail"`},
		"an unknown tool on purpose":                 {"plain", "", "{call: nothing, unlisted: true, outcome: error}", pass, "", ""},
		"another request":                            {"plain", "", `{request: resources/read, args: {uri: "a:b"}, expect: ["data.contents[0].text == 'hello'"]}`, pass, "", ""},
		"the child sees little of our environment":   {"plain", "", `{call: environment, expect: ["call.text.contains('PATH=')", "!call.text.contains('PWD=')"]}`, pass, "", ""},
		"ignores discovery":                          {"ignores-discover", "", echo, pass, "", "2025-11-25"},
		"exits on discovery":                         {"exits-on-discover", "", echo, pass, "", "2025-11-25"},
		"answers discovery too late":                 {"slow-and-modern", "", echo, pass, "", "2026-07-28"},
		"an old revision":                            {"only-2024", "", echo, pass, "", "2024-11-05"},
		"hangs":                                      {"hangs", "", hurried, doubt, "incomplete", "did not answer in time"},
		"a hang is not the expected error":           {"hangs", "", "{call: fail, outcome: error, timeout: 1s}", doubt, "incomplete", ""},
		"stops reading":                              {"stops-reading", "", `{call: echo, timeout: 1s, args: {q: "${lists.range(100000)}"}}`, doubt, "incomplete", "did not answer in time"},
		"dies":                                       {"dies", "", echo, doubt, "incomplete", "exited with status 2. Its stderr: panic: out of luck"},
		"cannot start":                               {"crash-at-start", "", "{call: fail, outcome: error}", doubt, "incomplete", "cannot open config.toml"},
		"refuses to start, as expected":              {"crash-at-start", "", "{start: {}, expect: [process.exit_code == 4]}", pass, "", ""},
		"would not start in any case":                {"crash-at-start", "", "start: {env: {KEY: null}}", doubt, "incomplete", "without the step's env either"},
		"says why it does not start":                 {"crash-at-start", "", `{start: {env: {KEY: null}}, expect: ["process.stderr.contains('config')"]}`, pass, "", ""},
		"a key on stdout as it refuses":              {"key-on-stdout-and-crash", keyed, "start: {}", fail, "secret-leak", "The server's output"},
		"starts, unlike expected":                    {"plain", "", "{start: {}, timeout: 1s}", fail, "expectation", "still running"},
		"a huge message":                             {"huge-reply", "", echo, doubt, "incomplete", "limit of 16 MiB"},
		"endless pages":                              {"endless-pages", "", "{tools: {}}", doubt, "incomplete", "limit of 1000 pages"},
		"a stray reply":                              {"stray-reply", "", echo, fail, "protocol", "987654"},
		"a duplicate tool is only discouraged":       {"duplicate-tool", "", echo, pass, "", ""},
		"an invalid schema":                          {"bad-schema", "", echo, fail, "protocol", "inputSchema of bad"},
		"a result against its schema":                {"breaks-output-schema", "", echo, fail, "protocol", "missing property 'total'"},
		"a result within its schema":                 {"breaks-output-schema", "", "{call: echo, args: {total: 1}}", pass, "", ""},
		"an undeclared capability":                   {"undeclared-logging", "", echo, fail, "protocol", "capability logging"},
		"a waiver":                                   {"undeclared-logging", "waivers: [{rule: protocol, match: logging, reason: fixed upstream}]", echo, pass, "", "Waived: protocol."},
		"a waiver for something else":                {"stray-reply", "waivers: [{rule: protocol, match: logging, reason: fixed upstream}]", echo, fail, "protocol", ""},
		"sampling without a grant":                   {"asks-for-sampling", "", echo, fail, "policy", "for sampling"},
		"sampling with one":                          {"asks-for-sampling", "policy: {grant: [sampling]}", echo, pass, "", ""},
		"hidden characters":                          {"hidden-text", "policy: {}", echo, fail, "policy", "U+E0041"},
		"a capability that is not allowed":           {"plain", "policy: {capabilities: [tools]}", echo, fail, "policy", "capability resources"},
		"capabilities that are":                      {"plain", "policy: {capabilities: [tools, resources]}", echo, pass, "", ""},
		"a tool that is not allowed":                 {"plain", "policy: {allow: [e*, fail]}", echo, fail, "policy", "wipe is offered"},
		"a tool denied elsewhere":                    {"plain", "policy: {environment: dev, environments: {dev: {}, prod: {deny: [wipe]}}}", echo, pass, "", ""},
		"a key on stderr":                            {"key-on-stderr", keyed, echo, fail, "secret-leak", "stderr"},
		"a key in a result":                          {"plain", keyed, "{call: environment}", fail, "secret-leak", "The result of environment"},
		"a key kept quiet":                           {"plain", keyed, echo, pass, "", ""},
		"a key in a notification":                    {"key-in-progress", keyed, echo, fail, "secret-leak", "A message from the server"},
		"a key on a service's stderr":                {"plain", keyed + "\nservices: {b: {command: [SELF, fake-server, key-on-stderr], env: {KEY: k-0123456789}}}", "{start: {}, timeout: 1s}", fail, "expectation secret-leak", "the service b"},
		"a failed handshake is not the error":        {"no-handshake", "", "{call: fail, outcome: error}", doubt, "incomplete", "the backend is down"},
		"a password does not hide a tool":            {"plain", "policy: {deny: [environment]}\nmodel: {url: '', name: m, key: environ}", echo, fail, "policy", "[masked]ment is offered"},
		"nor does it forbid one":                     {"plain", "policy: {allow: [environment, echo, fail, wipe]}\nmodel: {url: '', name: m, key: environ}", echo, pass, "", ""},
		"a tool that appears under load":             {"grows", "policy: {deny: [debug_*]}", "load: {calls: 4, mix: [call: echo]}", fail, "policy", "debug_shell"},
		"a misspelled tool in a mix":                 {"plain", "", "load: {calls: 20, mix: [{call: echo, weight: 5}, {call: fial, outcome: error}]}", fail, "expectation", "did you mean"},
		"a mix step that is only ever excused":       {"plain", "", "load: {calls: 20, allow: [error], mix: [call: echo, call: ehco]}", doubt, "incomplete", "calls of ehco"},
		"a waiver does not finish a load":            {"plain", "waivers: [{rule: expectation, reason: r}]", "load: {calls: 20, mix: [{call: echo, expect: [has(data.x)]}]}", doubt, "incomplete", "was not done"},
		"all over nothing in a load":                 {"plain", "", `load: {calls: 2, mix: [{call: echo, args: {l: []}, expect: ["call.ok && data.l.all(x, x > 0)"]}]}`, pass, "", "true only because"},
		"a dummy that is echoed":                     {"key-on-stderr", "identities: {me: {key: invalid}}", "{call: environment}", pass, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if slices.Contains([]string{"endless-pages", "huge-pages", "huge-reply", "deep-reply", "pings"}, c.quirk) {
				testkit.OnlyInFull(t) // reaching a limit takes megabytes
			}
			t.Parallel()
			result := runText(t, fakeSuite(c.quirk, c.sections, c.step), nil)
			want(t, result, c.verdict, c.rules, c.phrase)
			lacks(t, render(result), "\x1b", "k-0123456789")
		})
	}
}

func TestSecretsThatAreNotKeysReachNoFile(t *testing.T) {
	t.Parallel()
	config := testkit.Write(t, t.TempDir(), "mcp.json", fmt.Sprintf(`{"mcpServers": {"s": {"command": %q, "args": ["fake-server", "plain",
		"--api-key", "a-0123456789", "--token=b-0123456789==", "--header", "Authorization: Bearer c-0123456789", "postgres://u:d-0123456789@db/app", "${MY_TOKEN}"]}}}`, self))
	out, env := filepath.Join(t.TempDir(), "run"), map[string]string{"MY_TOKEN": "e-0123456789", "SLASH_TOKEN": "/f-0123456789", "MY_PASSWORD": `"&g-0123456789`}
	result := runFile(t, writeSuite(t, fmt.Sprintf("server: {client: {config: %q, name: s}}\n", config)+steps(
		`{call: echo, args: {t: "${'h-' + '0123456789'}"}, save: {token: data.t}}`,
		`{call: echo, args: {a: "${env.SLASH_TOKEN}", b: "${env.MY_PASSWORD}"}, expect: ["data == {}"]}`,
	)), env, verifier.Options{Out: out})
	want(t, result, history.Fail, "expectation")
	lacks(t, testkit.Read(t, out, "history.jsonl"), "-0123456789")
}

func TestAnEmptyCommandIsNamed(t *testing.T) {
	t.Parallel()
	want(t, runText(t, `server: {command: ["${[]}"]}`+"\n"+steps("start: {}"), nil), history.Inconclusive, "incomplete", "command or URL is empty")
}

func TestProbesGoOnAfterASessionIsNotFound(t *testing.T) {
	t.Parallel()
	var revoked atomic.Bool
	var probes atomic.Int32
	url := gate(t, func(w http.ResponseWriter, r *http.Request, method string) bool {
		if r.URL.Path == "/revoke" {
			revoked.Store(true)
			return true
		}
		// After the first probe, only new sessions are turned away.
		refuse := revoked.Load() && (r.Header.Get("Mcp-Session-Id") == "" || method == "tools/call" && probes.Add(1) == 1)
		if refuse {
			w.WriteHeader(http.StatusNotFound)
		}
		return refuse
	})
	want(t, runText(t, "identities: {me: {key: k, disposable: true}}\nkeys: {refused: call.code == 404, revoke: {http: {url: "+url+"/revoke}}}\n"+
		httpSuite(url, "", "{revoke: me, probe: "+addStep+"}}"), nil), history.Fail, "revoked-key-accepted", "on the session that was open")
}

func TestAReplicaThatNeverRevokesOutlastsTheGrace(t *testing.T) {
	t.Parallel()
	// The key works for the second probe after the revocation, and then again only once the grace period is over.
	var revoked atomic.Pointer[time.Time]
	var probes atomic.Int32
	url := gate(t, func(w http.ResponseWriter, r *http.Request, method string) bool {
		if r.URL.Path == "/revoke" {
			revoked.Store(new(time.Now()))
			return true
		}
		at := revoked.Load()
		refuse := at != nil && method == "tools/call" && probes.Add(1) != 2 && time.Since(*at) < 2*time.Second
		if refuse {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return refuse
	})
	want(t, runText(t, "identities: {me: {key: k, disposable: true}}\nkeys: {grace: 2s, revoke: {http: {url: "+url+"/revoke}}}\n"+
		httpSuite(url, "", "{revoke: me, probe: "+addStep+"}}"), nil), history.Fail, "revoked-key-accepted")
}

func TestAPinnedRevisionIsNotDowngraded(t *testing.T) {
	t.Parallel()
	suite := strings.Replace(fakeSuite("plain", "", "call: echo"), "server: {", "server: {protocol: 2026-07-28, ", 1)
	want(t, runText(t, suite, nil), history.Inconclusive, "incomplete", "pins revision 2026-07-28")
}

func TestThePolicyStopsACallBeforeItIsSent(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		policy  string
		options verifier.Options
		verdict history.Verdict
		rules   string
	}{
		"denied":                   {"deny: [wipe]", verifier.Options{Approve: []string{"wipe"}}, history.Fail, "policy"},
		"no terminal":              {"destructive: [w*]", verifier.Options{}, history.Inconclusive, "incomplete"},
		"another tool approved":    {"destructive: [w*]", verifier.Options{Approve: []string{"echo"}}, history.Inconclusive, "incomplete"},
		"declined":                 {"destructive: [w*]", verifier.Options{Ask: answering("n")}, history.Inconclusive, "incomplete"},
		"approved by flag":         {"destructive: [w*]", verifier.Options{Approve: []string{"wipe"}}, history.Pass, ""},
		"approved at the terminal": {"destructive: [w*]", verifier.Options{Ask: answering("y")}, history.Pass, ""},
	} {
		t.Run(name, func(t *testing.T) {
			// The server says that wipe only reads, which must not loosen the policy.
			path := writeSuite(t, fakeSuite("plain", "policy: {"+c.policy+"}", "call: wipe"))
			want(t, runFile(t, path, nil, c.options), c.verdict, c.rules)
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), "wiped")); (err == nil) != (c.verdict == history.Pass) {
				t.Errorf("the tool ran: %v", err == nil)
			}
		})
	}
}

func TestLockAndDrift(t *testing.T) {
	t.Parallel()
	path := writeSuite(t, fakeSuite(`"${env.QUIRK}"`, "", "call: echo"))
	plain, changed := map[string]string{"QUIRK": "plain"}, map[string]string{"QUIRK": "hidden-text"}
	contains(t, mcpverify(t, plain, 0, "lock", path), "default: 4 tools")
	contains(t, mcpverify(t, plain, 0, "run", path), "PASS")
	contains(t, mcpverify(t, changed, 1, "run", path), "tool-drift", `+ fail.description: "Fails.\U000e0041"`)
	contains(t, mcpverify(t, changed, 0, "lock", path), "+ fail.description")
	lock := strings.TrimSuffix(path, ".yaml") + ".lock.json"
	contains(t, testkit.Read(t, lock), `\udb40\udc41`)
	mcpverify(t, changed, 0, "run", path)
	testkit.Write(t, "", lock, "<<<<<<< HEAD")
	contains(t, mcpverify(t, plain, 2, "run", path), "cannot read the lock file")
	mcpverify(t, map[string]string{"QUIRK": "crash-at-start"}, 3, "lock", path)
}

// gate stands in front of the SDK's server, and may answer in its place.
func gate(t *testing.T, intercept func(w http.ResponseWriter, r *http.Request, method string) bool) string {
	t.Helper()
	inner := sdkHandler(false)
	return listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		if !intercept(w, r, gjson.GetBytes(body, "method").Str) {
			inner.ServeHTTP(w, r)
		}
	}))
}

func httpSuite(url, headers, step string) string {
	return fmt.Sprintf("server: {url: %q, headers: {%s}}\nscenarios: [{name: s, steps: [%s]}]", url, headers, step)
}

const addStep = "{call: add, args: {values: [1]}"

func TestHTTPStatusesCanBeExpected(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status          int
		during, outcome string
	}{{401, "", "refused"}, {401, "tools/call", "refused"}, {403, "", "error"}, {404, "tools/call", "error"}, {429, "tools/call", "error"}} {
		url := gate(t, func(w http.ResponseWriter, _ *http.Request, method string) bool {
			if c.during == "" || c.during == method {
				http.Error(w, "not today", c.status)
			}
			return c.during == "" || c.during == method
		})
		step := fmt.Sprintf("%s, outcome: %s, expect: [call.http_status == %d, call.code == %[3]d, call.text == 'not today']}", addStep, c.outcome, c.status)
		want(t, runText(t, httpSuite(url, "", step), nil), history.Pass, "")
	}
}

func TestAWrongURLIsNoViolation(t *testing.T) {
	t.Parallel()
	want(t, runText(t, httpSuite(listen(t, http.NotFoundHandler()), "", addStep+"}"), nil), history.Inconclusive, "incomplete", "404")
}

func TestHeadersOnEveryRequest(t *testing.T) {
	t.Parallel()
	requests := make(chan *http.Request, 100)
	url := gate(t, func(_ http.ResponseWriter, r *http.Request, _ string) bool {
		requests <- r
		return false
	})
	want(t, runText(t, httpSuite(url, `X-Id: "${call.id}", Authorization: "Bearer ${env.EMPTY}"`, addStep+"}"), map[string]string{"EMPTY": ""}), history.Pass, "")
	seen, closed := map[string]bool{}, false
	for len(requests) > 0 {
		r := <-requests
		if id := r.Header.Get("X-Id"); len(id) != 24 || seen[id] || r.Header["Authorization"] != nil {
			t.Errorf("%s has the id %q and the authorization %q", r.Method, id, r.Header["Authorization"])
		}
		seen[r.Header.Get("X-Id")], closed = true, closed || r.Method == http.MethodDelete
	}
	if !closed {
		t.Error("the session was not closed")
	}
}

func TestACallIsSentOnce(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	url := gate(t, func(_ http.ResponseWriter, _ *http.Request, method string) bool {
		if method == "tools/call" {
			calls.Add(1)
			panic(http.ErrAbortHandler)
		}
		return false
	})
	want(t, runText(t, httpSuite(url, `Idempotency-Key: "${call.id}"`, addStep+"}"), nil), history.Inconclusive, "incomplete")
	if calls.Load() != 1 {
		t.Errorf("the call was sent %d times", calls.Load())
	}
}

func TestAKeyDoesNotFollowARedirect(t *testing.T) {
	t.Parallel()
	elsewhere := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was contacted") }))
	url := listen(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect))
	want(t, runText(t, httpSuite(url, "X-API-Key: k-0123456789", addStep+"}"), nil), history.Inconclusive, "incomplete", "307")
}

func TestARevokedKeyFailsTheHandshake(t *testing.T) {
	t.Parallel()
	for status, rules := range map[int]string{401: "", 500: "wrong-refusal"} {
		var revoked atomic.Bool
		url := gate(t, func(w http.ResponseWriter, r *http.Request, _ string) bool {
			if r.URL.Path == "/revoke" {
				revoked.Store(true)
			} else if revoked.Load() {
				w.WriteHeader(status)
			}
			return revoked.Load()
		})
		result := runText(t, "identities: {me: {key: k, disposable: true}}\nkeys: {revoke: {http: {url: "+url+"/revoke}}}\n"+
			httpSuite(url, "", "{revoke: me, probe: "+addStep+"}}"), nil)
		if rules != "" {
			want(t, result, history.Fail, rules, "on a new session failed in the handshake with code 500")
		} else if want(t, result, history.Pass, ""); result.Totals.Calls != 1+4+18+19 {
			t.Errorf("%d calls, want the probe, four refusals on its session, one on each of 18 more, and 19 on new ones", result.Totals.Calls)
		}
	}
}
