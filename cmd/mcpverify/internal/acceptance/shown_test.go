package acceptance

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// A script answers a method of a server that is written without a library. An empty answer is the usual one.
type script func(w http.ResponseWriter, r *http.Request, method string, params gjson.Result) (result string)

// scripted serves one revision over HTTP, with the tool "get", which only reads.
func scripted(t testing.TB, revision string, answer script) string {
	t.Helper()
	var sessions atomic.Int32
	return listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m, recorder := gjson.ParseBytes(body), httptest.NewRecorder()
		method, modern := m.Get("method").Str, revision == "2026-07-28"
		result := answer(recorder, r, method, m.Get("params"))
		maps.Copy(w.Header(), recorder.Header())
		if recorder.Code != http.StatusOK || recorder.Body.Len() > 0 {
			w.WriteHeader(recorder.Code)
			fmt.Fprint(w, strings.ReplaceAll(recorder.Body.String(), "$ID", m.Get("id").Raw))
			return
		}
		if !m.Get("id").Exists() || method == "" {
			w.WriteHeader(map[bool]int{true: http.StatusMethodNotAllowed, false: http.StatusAccepted}[r.Method == http.MethodGet])
			return
		}
		usual := map[string]string{"tools/list": `"tools":[` + getTool + `]`, "tools/call": `"content":[]`}
		if modern {
			usual["server/discover"] = `"supportedVersions":["2026-07-28"],"capabilities":{"tools":{},"resources":{}}`
		} else if usual["initialize"] = handshake(`"tools":{}`); method == "initialize" {
			w.Header().Set("Mcp-Session-Id", fmt.Sprint("s", sessions.Add(1)))
		}
		reply := `"error":{"code":-32601,"message":"no such method"}`
		if result == "" && usual[method] != "" {
			result = map[bool]string{true: `"resultType":"complete",`}[modern] + usual[method]
		}
		if result != "" {
			reply = `"result":{` + result + `}`
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, m.Get("id").Raw, reply)
	}))
}

const (
	legacy, modern = "2025-11-25", "2026-07-28"
	getTool        = `{"name":"get","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`
	forbiddenTool  = `{"name":"shell","inputSchema":{"type":"object"}}`
)

func handshake(capabilities string) string {
	return `"protocolVersion":"2025-11-25","capabilities":{` + capabilities + `},"serverInfo":{"name":"scripted","version":"1"}`
}

func on(method string, answer func(w http.ResponseWriter, r *http.Request, params gjson.Result) string) script {
	return func(w http.ResponseWriter, r *http.Request, called string, params gjson.Result) string {
		if called != method {
			return ""
		}
		return answer(w, r, params)
	}
}

func always(method, result string) script {
	return on(method, func(http.ResponseWriter, *http.Request, gjson.Result) string { return result })
}

func streams(frames ...string) script {
	return on("tools/call", func(w http.ResponseWriter, _ *http.Request, _ gjson.Result) string {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, frame := range frames {
			fmt.Fprintf(w, "data: {\"jsonrpc\":\"2.0\",%s}\n\n", frame)
		}
		return ""
	})
}

func TestTheAnswerMustBeTheTools(t *testing.T) {
	t.Parallel()
	status := func(code int, session string) script {
		return on("tools/call", func(w http.ResponseWriter, r *http.Request, _ gjson.Result) string {
			if strings.HasPrefix(r.Header.Get("Mcp-Session-Id"), session) {
				http.Error(w, "<html>no</html>", code)
			}
			return ""
		})
	}
	output := func(pattern, value string) script {
		return func(_ http.ResponseWriter, _ *http.Request, method string, _ gjson.Result) string {
			return map[string]string{
				"tools/list": `"tools":[{"name":"get","inputSchema":{"type":"object"},"outputSchema":{"type":"object","properties":{"v":{"pattern":"` + pattern + `"}}}}]`,
				"tools/call": `"content":[],"structuredContent":{"v":"` + value + `"}`,
			}[method]
		}
	}
	const get, fails, read, deny = "call: get", "{call: get, outcome: error}", "{request: resources/read, args: {uri: a}, expect: [has(data.contents)]}", "policy: {deny: [shell]}\n"
	pass, fail, doubt := history.Pass, history.Fail, history.Inconclusive
	for name, c := range map[string]struct {
		revision       string
		script         script
		sections, step string
		verdict        history.Verdict
		rules          string
	}{
		"an expired session is renewed":       {legacy, status(404, "s1"), "", get, pass, ""},
		"and is not the expected error":       {legacy, status(404, "s1"), "", fails, fail, "expectation"},
		"nor is one that keeps expiring":      {legacy, status(404, "s"), "", fails, doubt, "incomplete"},
		"it is renewed under load":            {legacy, status(404, "s1"), "", "load: {calls: 3, mix: [call: get]}", pass, ""},
		"a proxy's error is not the tool's":   {legacy, status(502, ""), "", fails, doubt, "incomplete"},
		"unless the step names it":            {legacy, status(502, ""), "", "{call: get, outcome: error, expect: [call.http_status == 502]}", pass, ""},
		"a request that only asks for input":  {modern, always("resources/read", `"resultType":"input_required","requestState":"x"`), "", "request: resources/read", doubt, "incomplete"},
		"no resultType":                       {modern, always("tools/call", `"content":[]`), "", get, fail, "protocol"},
		"elicitation that was never declared": {modern, always("tools/call", `"resultType":"input_required","inputRequests":{"a":{"method":"elicitation/create"}}`), "", get, fail, "incomplete protocol"},
		"the same as a request":               {legacy, streams(`"id":"e","method":"elicitation/create","params":{}`, `"id":$ID,"result":{"content":[]}`), "", get, fail, "protocol"},
		"a ping from the server":              {legacy, streams(`"id":"p","method":"ping"`, `"id":$ID,"result":{"content":[]}`), "", get, pass, ""},
		"where only clients send requests":    {modern, streams(`"id":"p","method":"ping"`, `"id":$ID,"result":{"resultType":"complete","content":[]}`), "", get, fail, "protocol"},
		"an empty cursor that means the end":  {legacy, always("tools/list", `"nextCursor":"","tools":[`+getTool+`]`), deny, "tools: {names: [get]}", pass, ""},
		"a space of ECMA-262":                 {legacy, output(`^a\\sb$`, "a\u3000b"), "", get, pass, ""},
		"a lookahead that holds":              {legacy, output(`^(?!x).+$`, "y"), "", get, pass, ""},
		"and one that does not":               {legacy, output(`^(?!x).+$`, "x"), "", get, fail, "protocol"},
		"requestState alone is continued": {modern, on("resources/read", func(_ http.ResponseWriter, _ *http.Request, p gjson.Result) string {
			return map[string]string{"": `"resultType":"input_required","requestState":"x"`, "x": `"resultType":"complete","contents":[]`}[p.Get("requestState").Str]
		}), "", read, pass, ""},
		"an empty cursor is a cursor": {legacy, on("tools/list", func(_ http.ResponseWriter, _ *http.Request, p gjson.Result) string {
			return map[bool]string{false: `"nextCursor":"","tools":[` + getTool + `]`, true: `"tools":[` + forbiddenTool + `]`}[p.Get("cursor").Exists()]
		}), deny, get, fail, "policy"},
		"tools without the capability": {legacy, func(_ http.ResponseWriter, _ *http.Request, method string, _ gjson.Result) string {
			return map[string]string{"initialize": handshake(""), "tools/list": `"tools":[` + getTool + "," + forbiddenTool + `]`}[method]
		}, deny, get, fail, "policy protocol"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want(t, runText(t, fmt.Sprintf("server: {url: %q}\n%s%s", scripted(t, c.revision, c.script), c.sections, steps(c.step)), nil), c.verdict, c.rules)
		})
	}
}

func TestAProbeOnANewSessionSendsTheToolsHeaders(t *testing.T) {
	t.Parallel()
	var revoked atomic.Bool
	url := scripted(t, modern, func(w http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
		switch {
		case r.URL.Path == "/revoke":
			revoked.Store(true)
		case method == "tools/list":
			return `"resultType":"complete","tools":[{"name":"get","inputSchema":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}]`
		case method == "tools/call" && r.Header.Get("Mcp-Param-Region") == "":
			w.WriteHeader(http.StatusBadRequest)
		case (method == "tools/call" || method == "resources/read") && revoked.Load():
			w.WriteHeader(http.StatusUnauthorized)
		case method == "resources/read":
			return `"resultType":"complete","contents":[]`
		}
		return ""
	})
	want(t, runText(t, "identities: {me: {key: k, disposable: true}}\nkeys: {revoke: {http: {method: POST, url: "+url+"/revoke}}}\n"+
		httpSuite(url, "", "{revoke: me, probe: [{call: get, args: {region: north}}, {request: resources/read}]}"), nil), history.Pass, "", "probed with get, resources/read")
}

func TestKeysAsRealSystemsIssueThem(t *testing.T) {
	t.Parallel()
	const token, password = "t-0123456789", "p-0123456789"
	var seen sync.Map
	url := scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, _ string, _ gjson.Result) string {
		seen.Store(r.URL.Path+" "+r.Header.Get("X-Login"), true)
		if reply := map[string]string{"/login": `{"jwt":"` + token + `"}`, "/issue": `{"key":"k-0123456789","row":7,"handle":"h1"}`}[r.URL.Path]; reply != "" {
			w.WriteHeader(http.StatusCreated)
			fmt.Fprint(w, reply)
		}
		return ""
	})
	issue := fmt.Sprintf(`
  issue:
    - {http: {url: %s/login}, save: {jwt: data.jwt}}
    - {http: {url: %[1]s/issue, headers: &login {X-Login: "${identity.vars.jwt}"}}, save: {key: data.key, key_id: data.row, handle: data.handle}}
`, url)
	scenario := fmt.Sprintf(`server: {url: %q}
scenarios:
  - name: s
    steps: [{call: get, args: {password: %s, echo: "${identity.vars.jwt}"}, expect: ["false"]}, {call: get}]
    finally: [{http: {url: %[1]s/tidy, method: POST, status: 202}}]
`, url, password)
	out := filepath.Join(t.TempDir(), "run")
	revoke := fmt.Sprintf("  revoke: {http: {method: POST, url: \"%s/revoke/${identity.vars.handle}\", headers: *login}}\n", url)
	result := runFile(t, writeSuite(t, "identities: {default: {disposable: true}}\nkeys:"+issue+revoke+scenario), nil, verifier.Options{Out: out})
	// The server takes any key, so the one that was revoked still works.
	want(t, result, history.Fail, "expectation", "May be left  default's key 7 (get still worked")
	lacks(t, testkit.Read(t, out, "history.jsonl"), "-0123456789")
	contains(t, testkit.Read(t, out, "result.json"), `"leftovers"`)
	for _, request := range []string{"/issue " + token, "/revoke/h1 " + token, "/tidy "} {
		if _, ok := seen.Load(request); !ok {
			t.Errorf("no request %q", request)
		}
	}
	want(t, runText(t, "keys:"+issue+httpSuite(url, "", "call: get"), nil), history.Pass, "", "it lives until it expires")
}

func TestFinallyRunsAfterAnInterruption(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	var tidied atomic.Bool
	url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
		if tidied.CompareAndSwap(false, r.URL.Path == "/tidy"); method == "tools/call" {
			interrupt()
		}
		return ""
	})
	suite, err := verifier.Load(writeSuite(t, fmt.Sprintf("server: {url: %q}\nscenarios: [{name: s, steps: [call: get, call: get], finally: [http: {method: POST, url: %[1]s/tidy}]}]", url)), nil)
	testkit.Must(t, err)
	result, err := suite.Run(ctx, verifier.Options{})
	testkit.Must(t, err)
	if want(t, result, history.Inconclusive, "incomplete"); !tidied.Load() {
		t.Error("finally did not run")
	}
}

func TestATimeoutCancelsTheCall(t *testing.T) {
	t.Parallel()
	var cancelled atomic.Bool
	url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
		if method == "tools/call" {
			<-r.Context().Done()
		}
		cancelled.CompareAndSwap(false, method == "notifications/cancelled" && params.Get("requestId").Exists())
		return ""
	})
	if want(t, runText(t, httpSuite(url, "", "{call: get, timeout: 200ms}"), nil), history.Inconclusive, "incomplete"); !cancelled.Load() {
		t.Error("the server was not told")
	}
}

func TestRecordFollowsTasksAndPolledStreams(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script script
		lines  []string
	}{
		"a task": {func(_ http.ResponseWriter, _ *http.Request, method string, _ gjson.Result) string {
			return map[string]string{"tools/call": `"task":{"taskId":"t","status":"working"}`, "tasks/result": `"content":[{"type":"text","text":"finished"}]`}[method]
		}, []string{`"id":2,"method":"tools/call","params":{"name":"get","task":{}}`, `"id":3,"method":"tasks/result","params":{"taskId":"t"}`}},
		"a stream": {func(w http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
			if events := map[string]string{"tools/call": "id: 1\nretry: 10\ndata:\n\n", "1": `data: {"jsonrpc":"2.0","id":2,"result":{"content":[{"type":"text","text":"finished"}]}}` + "\n\n"}[method+r.Header.Get("Last-Event-ID")]; events != "" {
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprint(w, events)
			}
			return ""
		}, []string{`"id":2,"method":"tools/call","params":{"name":"get"}`}},
	} {
		suite, err := verifier.Load(writeSuite(t, httpSuite(scripted(t, legacy, c.script), "", "call: get")), nil)
		testkit.Must(t, err)
		in, toServer := io.Pipe()
		fromServer, out := io.Pipe()
		last := make(chan string, 1)
		go func() {
			defer toServer.Close()
			replies := bufio.NewScanner(fromServer)
			for _, line := range append([]string{`"id":1,"method":"initialize","params":{}`}, c.lines...) {
				fmt.Fprintf(toServer, "{\"jsonrpc\":\"2.0\",%s}\n", line)
				replies.Scan()
			}
			last <- replies.Text()
		}()
		result, err := suite.Record(t.Context(), "", in, out, verifier.Options{})
		testkit.Must(t, err)
		want(t, result, history.Pass, "", "1 call")
		contains(t, name+<-last, "finished")
	}
}

func TestSweepsOnMySQL(t *testing.T) {
	t.Parallel()
	dsn := mysqlDSN(t)
	db := openDB(t, dsn+"?multiStatements=true")
	db.MustExec(`CREATE TABLE swept (id INT PRIMARY KEY, at DATETIME, who BINARY(16), key_id BINARY(16), note TEXT, meta JSON);
		CREATE TABLE swept_keys (id BINARY(16), owner BINARY(16), gone VARCHAR(30));
		SET @a = UNHEX(LPAD('1', 32, '0')), @b = UNHEX(REPEAT('ff', 16));
		INSERT INTO swept_keys VALUES (@a, @a, '0000-00-00 00:00:00'), (@b, @b, UTC_TIMESTAMP() - INTERVAL 24 HOUR);
		INSERT INTO swept VALUES (1, UTC_TIMESTAMP(), @a, @a, 'sc_0123456789', NULL), (2, UTC_TIMESTAMP() - INTERVAL 20 HOUR, @a, @b, '', NULL)`)
	const owners = `owners: "SELECT id, owner FROM swept_keys"`
	for _, c := range []struct {
		options, sweep string
		verdict        history.Verdict
		rules, phrase  string
	}{
		{"?ssl-mode=REQUIRED", "since: 1h", history.Pass, "", "the sweep has no query under owners"},
		{"", "since: 1h, " + owners + `, revoked: "SELECT id, gone FROM swept_keys"`, history.Pass, "", "widened its period"},
		{"?time_zone=%27%2B08%3A00%27", "since: 24h, " + owners, history.Fail, "wrong-owner", "is that of user ffff"},
		{"", `since: 24h, revoked: "SELECT id, gone FROM swept_keys"`, history.Fail, "revoked-key-accepted", "4h0m"},
		{"", `since: 1h, revoked: "SELECT HEX(id), gone FROM swept_keys WHERE id > UNHEX('f0')"`, history.Inconclusive, "incomplete", "may write ids differently"},
		{"", `since: 1h, patterns: ['sc_\d+']`, history.Fail, "secret-leak", "in its column note"},
	} {
		result := runText(t, `audit: {dsn: "${env.DSN}", from: swept, metadata: [], columns: {time: at, user_id: who, key_id: key_id, metadata: meta, actor_type: null, email: null, action: null, resource: null}}
`+steps("sweep: {"+c.sweep+"}"), map[string]string{"DSN": dsn + c.options})
		want(t, result, c.verdict, c.rules, c.phrase)
		lacks(t, render(result), "sc_0123456789")
	}
	uncommitted := db.MustBegin()
	defer func() { testkit.Must(t, uncommitted.Rollback()) }()
	uncommitted.MustExec("INSERT INTO swept (id, at) VALUES (3, UTC_TIMESTAMP())")
	parsed, err := sqldsn.Parse(dsn+"?transaction_isolation=%27READ-UNCOMMITTED%27", ".")
	testkit.Must(t, err)
	reader, err := parsed.OpenToRead()
	testkit.Must(t, err)
	defer reader.Close()
	var n int
	if testkit.Must(t, reader.Get(&n, "SELECT COUNT(*) FROM swept")); n != 2 {
		t.Errorf("the reader sees %d rows, one of which is not committed", n)
	}
}
