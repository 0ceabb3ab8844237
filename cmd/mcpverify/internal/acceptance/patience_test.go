package acceptance

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// loggedSuite is for a scripted server that logs each call's marker to a file.
func loggedSuite(url, log, keys string, list ...string) string {
	return fmt.Sprintf(`
server: {url: %q, headers: {X-Key: "${identity.key}", X-Id: "${call.id}"}}
identities: {alice: {key: key-0123456789, owner: {id: a}, disposable: true}}
keys: {%s}
audit: {file: %q, columns: {user_id: record.user, marker: record.id}}
`, url, keys, log) + steps(list...)
}

func logLine(r *http.Request) string {
	return fmt.Sprintf(`{"user": "a", "id": %q}`, r.Header.Get("X-Id"))
}

func TestHealthyServersThatAreEasyToAccuse(t *testing.T) {
	t.Parallel()
	runOnFakeClock(t, "a tool that runs only as a task", func(t *testing.T) {
		log, add := appender(t)
		url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
			switch {
			case method == "tools/list":
				return `"tools":[{"name":"get","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}]`
			case method == "tasks/result" && params.Get("taskId").Str == "t1":
				add(logLine(r))
				return `"content":[{"type":"text","text":"done"}]`
			case method != "tools/call":
				return ""
			case !params.Get("task").Exists():
				return `"content":[],"isError":true`
			}
			add(logLine(r))
			return `"task":{"taskId":"t1","status":"working"}`
		})
		want(t, runText(t, loggedSuite(url, log, "", `{call: get, expect: ["call.text == 'done'"]}`), nil), history.Pass, "")
	})
	runOnFakeClock(t, "a call of several rounds, each of them logged", func(t *testing.T) {
		log, add := appender(t)
		url := scripted(t, "2026-07-28", func(_ http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
			if method != "tools/call" {
				return ""
			}
			add(logLine(r))
			return either(params.Get("requestState").Exists(), "", `"resultType":"input_required","requestState":"s1"`)
		})
		want(t, runText(t, loggedSuite(url, log, "", "call: get"), nil), history.Pass, "", "2 rows matched")
	})
	runOnFakeClock(t, "a limit of two requests a minute", func(t *testing.T) {
		log, add := appender(t)
		var minute, used atomic.Int64
		url := scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
			if now := time.Now().Unix() / 60; minute.Swap(now) != now {
				used.Store(0)
			}
			if method == "tools/call" && used.Add(1) > 2 {
				w.Header().Set("Retry-After", "60")
				w.WriteHeader(http.StatusTooManyRequests)
			} else if method == "tools/call" {
				add(logLine(r))
			}
			return ""
		})
		want(t, runText(t, loggedSuite(url, log, "", slices.Repeat([]string{"call: get"}, 5)...), nil), history.Pass, "", "5 rows matched")
	})
	runOnFakeClock(t, "sessions that end while others open", func(t *testing.T) {
		log, add := appender(t)
		var revoked atomic.Bool
		url := scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
			switch {
			case r.URL.Path == "/revoke":
				revoked.Store(true)
			case revoked.Load() && r.Header.Get("Mcp-Session-Id") == "s1":
				w.WriteHeader(http.StatusNotFound)
			case revoked.Load():
				w.WriteHeader(http.StatusUnauthorized)
			case method == "tools/call":
				add(logLine(r))
			}
			return ""
		})
		want(t, runText(t, loggedSuite(url, log, `revoke: {http: {method: POST, url: "`+url+`/revoke"}}`, "{revoke: alice, probe: {call: get}}"), nil), history.Pass, "")
	})
}

func TestALateRowIsAFaultOnlyIfSettleIsStated(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		log, add := appender(t)
		url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
			if line := logLine(r); method == "tools/call" {
				time.AfterFunc(5500*time.Millisecond, func() { add(line) })
			}
			return ""
		})
		suite := loggedSuite(url, log, "", "call: get")
		want(t, runText(t, suite, nil), history.Pass, "", "the slowest took 5.50 s")
		want(t, runText(t, strings.Replace(suite, "audit: {", "audit: {settle: 2s, ", 1), nil), history.Fail, "missing-row", "came late. An audit.settle of 6s would have covered them")
	})
}

func TestASecretFromAResultMustNotBeLogged(t *testing.T) {
	t.Parallel()
	for _, logged := range []bool{false, true} {
		runOnFakeClock(t, fmt.Sprint(logged), func(t *testing.T) {
			const hook = "whsec_8f3kq2m7x1v9t4bd"
			log, add := appender(t)
			url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
				if method != "tools/call" {
					return ""
				}
				add(strings.Replace(logLine(r), "{", either(logged, `{"result": "`+hook+`", `, "{"), 1))
				return `"content":[],"structuredContent":{"webhook_secret":"` + hook + `"}`
			})
			result := runText(t, loggedSuite(url, log, "", "explore: {public: [get]}"), nil)
			want(t, result, either(logged, history.Fail, history.Pass), either(logged, "secret-leak", ""))
			lacks(t, render(result), hook)
		})
	}
}
