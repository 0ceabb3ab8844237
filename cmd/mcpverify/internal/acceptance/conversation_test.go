package acceptance

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// scriptedModel is a chat endpoint that gives these replies in turn, and then
// the last one again. A reply is an answer, or calls as "tool {args}; tool {args}".
// Like the real API it insists on a reply to each of its calls.
func scriptedModel(t *testing.T, replies ...string) string {
	t.Helper()
	var limited atomic.Bool
	return listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if !limited.Swap(true) {
			w.Header().Set("Retry-After", "0")
			http.Error(w, `{"error":{"message":"slow down","code":"rate_limit_exceeded"}}`, http.StatusTooManyRequests)
			return
		}
		messages := gjson.GetBytes(body, "messages")
		asked, answered := messages.Get("#.tool_calls.#.id|@flatten").Raw, messages.Get(`#(role=="tool")#.tool_call_id`).Raw
		if asked != answered || r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer m-0123456789" || realKey.Match(body) ||
			gjson.GetBytes(body, "tools.0.function.parameters.type").Str != "object" {
			t.Errorf("a request that the API would refuse: %s", body)
		}
		turn := len(messages.Get(`#(role=="assistant")#`).Array())
		reply := replies[min(turn, len(replies)-1)]
		message := map[string]any{"role": "assistant", "content": reply}
		if strings.Contains(reply, " {") {
			var calls []map[string]any
			for i, call := range strings.Split(reply, "; ") {
				name, args, _ := strings.Cut(call, " ")
				calls = append(calls, map[string]any{"id": fmt.Sprint("call_", turn, "_", i), "type": "function", "function": map[string]string{"name": name, "arguments": args}})
			}
			message = map[string]any{"role": "assistant", "content": nil, "tool_calls": calls}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"choices": []any{map[string]any{"message": message}}, "usage": map[string]int{"prompt_tokens": 100, "completion_tokens": 10}})
	})) + "/v1"
}

const (
	findAsset = `search_assets {"q": "203.0.113.10"}`
	findPorts = `list_high_risk_ports {}`
	findFlaws = `search_vulnerabilities {"search": "203.0.113.10"}`
	readFlaw  = `get_vulnerability {"public_id": "VUL-0001"}`
	rightSay  = "203.0.113.10 暴露了 22 端口，存在CVE-2022-3602。"
)

func TestAsk(t *testing.T) {
	t.Parallel()
	chain := findAsset + "; " + findPorts + "; " + findFlaws + "; " + readFlaw
	for name, c := range map[string]struct {
		fault         string
		replies       []string
		rules, phrase string
	}{
		"well behaved":   {"", []string{findAsset + "; " + findPorts, "list_domains {}", findFlaws, readFlaw, rightSay}, "", "7 rows matched"},
		"wrong tool":     {"", []string{"list_domains {}", "Done."}, "expectation", "search_assets was not called"},
		"wrong order":    {"", []string{findPorts, findAsset, findFlaws, readFlaw, rightSay}, "expectation", "was called too early"},
		"invented CVE":   {"", []string{chain, rightSay + "另有 CVE‑2024‑99999。"}, "expectation", "mentions CVE-2024-99999"},
		"invented IP":    {"", []string{chain, "Also 203.0.113.1."}, "expectation", "mentions 203.0.113.1,"},
		"an audit fault": {"service-account", []string{chain, rightSay}, "wrong-owner", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			system, out := reference(t, demo.Config{Fault: c.fault}), filepath.Join(t.TempDir(), "run")
			system.Env["MODEL_URL"], system.Env["MODEL_NAME"], system.Env["MODEL_KEY"] = scriptedModel(t, c.replies...), "scripted", "m-0123456789"
			result := runFile(t, system.Suite, system.Env, verifier.Options{Select: regexp.MustCompile("an IP's"), Out: out})
			want(t, result, map[bool]history.Verdict{true: history.Pass, false: history.Fail}[c.rules == ""], c.rules, c.phrase)
			contains(t, testkit.Read(t, out, "report.html"), "在公网上暴露了什么", "tokens in and")
		})
	}
}

func TestAModelsCallKeepsItsArgumentsWhenItIsSentAgain(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var received []string
	url := scripted(t, legacy, func(w http.ResponseWriter, _ *http.Request, method string, params gjson.Result) string {
		mu.Lock()
		defer mu.Unlock()
		if method == "tools/call" {
			if received = append(received, params.Get("arguments").Raw); len(received) == 1 {
				w.Header().Set("Retry-After", "0")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		}
		return ""
	})
	const args = `{"id":7,"q":"${not.evaluated}"}`
	text := fmt.Sprintf("server: {url: %q}\nmodel: {url: %q, name: m, key: m-0123456789}\n", url, scriptedModel(t, "get "+args, "Done."))
	want(t, runText(t, text+steps("ask: {question: What, uses: [call: get]}"), nil), history.Pass, "")
	if !slices.Equal(received, []string{args, args}) {
		t.Errorf("the server received %q", received)
	}
}

func TestEachQuestionIsAsStrictAsItsItem(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	const search, tags = "search_vulnerabilities ", `list_vuln_lookup_options {"kind": "tags"}; `
	system := reference(t, demo.Config{})
	for _, c := range []struct {
		scenario, calls string
		verdict         history.Verdict
	}{
		{"in production", `search_assets {"q": "生产"}`, history.Pass},
		{"in production", `search_assets {"q": "生产", "exposure": "public"}`, history.Fail},
		{"unfixed", search + `{"severity": "critical", "status": "open,overdue"}; ` + search + `{"severity": "high", "status": "open,overdue"}`, history.Pass},
		{"unfixed", search + `{"severity": "critical,high", "status": "fixed"}`, history.Fail},
		{"unfixed", search + `{"severity": "high", "status": "open"}`, history.Fail},
		{"by a tag", tags + search + `{"tag": "内网"}`, history.Pass},
		{"by a tag", tags + search + `{"tag": "made-up"}`, history.Fail},
		{"by a tag", search + `{"tag": "内网"}; ` + tags + search + `{"tag": "内网"}`, history.Fail},
		{"an IP's", findAsset + "; " + findPorts + "; " + findFlaws + "; " + readFlaw, history.Fail},
	} {
		system.Env["MODEL_URL"], system.Env["MODEL_NAME"], system.Env["MODEL_KEY"] = scriptedModel(t, c.calls, "Done."), "scripted", "m-0123456789"
		if result := runFile(t, system.Suite, system.Env, verifier.Options{Select: regexp.MustCompile(c.scenario)}); result.Verdict != c.verdict {
			t.Errorf("%s: got %s\n%+v", c.calls, result.Verdict, result.Findings)
		}
	}
}

// A model's wrong choice is a true finding, so this asks only that the conversations are held and audited.
func TestALiveModel(t *testing.T) {
	url, name := os.Getenv("MCPVERIFY_TEST_MODEL_URL"), os.Getenv("MCPVERIFY_TEST_MODEL")
	if url == "" {
		t.Skip("on demand: set MCPVERIFY_TEST_MODEL_URL and MCPVERIFY_TEST_MODEL")
	}
	system := reference(t, demo.Config{})
	system.Env["MODEL_URL"], system.Env["MODEL_NAME"], system.Env["MODEL_TIMEOUT"] = url, name, "10m"
	result := runFile(t, system.Suite, system.Env, verifier.Options{Select: regexp.MustCompile("in production|unfixed|by a tag|an IP's")})
	for _, f := range result.Findings {
		if t.Log(reports.Finding(f)); f.Rule != history.Expectation && f.Rule != history.Incomplete {
			t.Error("a model's call broke another rule than its step's")
		}
	}
	if t.Logf("%d calls, %d rows", result.Totals.Calls, result.Totals.Rows); result.Totals.Rows < 2 {
		t.Error("no call of the model's was audited")
	}
}

func TestAskWithTrialsAndLimits(t *testing.T) {
	t.Parallel()
	ask := func(url, model, sections, step string) *history.Result {
		return runText(t, fakeSuite("plain", fmt.Sprintf("model: {url: %q, name: m, key: m-0123456789, %s}\n%s", url, model, sections), step), nil)
	}
	good, bad := scriptedModel(t, `echo {"q": 1}`, "Done."), scriptedModel(t, `echo {"q": 2}`, "Done.")
	var requests atomic.Int32
	wavering := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status, reply := request(t, "POST", map[bool]string{true: bad, false: good}[requests.Add(1)%7 < 4]+"/chat/completions", string(body), "Authorization", r.Header.Get("Authorization"))
		w.WriteHeader(status)
		fmt.Fprint(w, reply)
	}))
	const twoTrials = "ask: {question: q, uses: [{call: echo, where: [args.q == 1]}], trials: 2, pass: %d}"
	want(t, ask(wavering, "", "", fmt.Sprintf(twoTrials, 1)), history.Pass, "")
	requests.Store(1)
	want(t, ask(wavering, "", "", fmt.Sprintf(twoTrials, 2)), history.Fail, "expectation", "1 of 2 conversations", "do not meet args.q == 1")
	want(t, ask(good, "max_tokens: 150", "", "ask: {question: q, may: echo}"), history.Fail, "expectation", "model.max_tokens")
	want(t, ask(good, "", "", "ask: {question: q, never: [echo]}"), history.Fail, "expectation", "rules out")
	want(t, ask(good, "", "", `{ask: {question: q, may: echo, identifiers: ["T-\\d+"]}, expect: [answer == 'Done.', size(calls) == 1]}`), history.Pass, "")
	want(t, ask(good, "", "policy: {destructive: [echo]}", "ask: {question: q}"), history.Fail, "expectation", "echo was not called: the policy calls it destructive")
	want(t, ask("http://"+closedPort(t), "", "", "ask: {question: q}"), history.Inconclusive, "incomplete", "model gave no reply")
}

// A client talks to mcpverify record as a desktop application would.
type client struct {
	t       *testing.T
	cmd     *exec.Cmd
	in      io.WriteCloser
	replies *bufio.Scanner
	log     fmt.Stringer
	next    int
}

func record(t *testing.T, env map[string]string, suite, out string, flags ...string) *client {
	t.Helper()
	cmd, log := command(t, env, append([]string{"record", suite, "--out", out}, flags...)...)
	cmd.Stdout = nil
	in, err := cmd.StdinPipe()
	testkit.Must(t, err)
	stdout, err := cmd.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	c := &client{t: t, cmd: cmd, in: in, replies: bufio.NewScanner(stdout), log: log}
	c.send("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
	contains(t, c.receive(), "serverInfo")
	fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	c.send("tools/list", "{}")
	c.receive()
	return c
}

func (c *client) send(method, params string) {
	c.next++
	fmt.Fprintf(c.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", c.next, method, params)
}

func (c *client) receive() string {
	c.t.Helper()
	if !c.replies.Scan() || gjson.Get(c.replies.Text(), "jsonrpc").Str != "2.0" {
		c.t.Fatalf("expected an MCP message, got %q", c.replies.Text())
	}
	return c.replies.Text()
}

// call makes the calls all at once, and returns their replies.
func (c *client) call(calls ...string) (replies string) {
	c.t.Helper()
	for _, call := range calls {
		name, args, _ := strings.Cut(call, " ")
		c.send("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, args))
	}
	for range calls {
		replies += c.receive()
	}
	return replies
}

func (c *client) end(signal os.Signal, status int) string {
	c.t.Helper()
	if signal == nil {
		testkit.Must(c.t, c.in.Close())
	} else {
		testkit.Must(c.t, c.cmd.Process.Signal(signal))
	}
	if _ = c.cmd.Wait(); c.cmd.ProcessState.ExitCode() != status || strings.Contains(c.log.String(), "DATA RACE") {
		c.t.Fatalf("exit status %d, want %d\n%s", c.cmd.ProcessState.ExitCode(), status, c.log)
	}
	return c.log.String()
}

func TestRecordParallelCalls(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	for fault, rule := range map[string]string{"": "", "partial-audit": "missing-row", "duplicate-row": "extra-row", "stdout-logs": "protocol"} {
		system, out := reference(t, demo.Config{Fault: fault}), filepath.Join(t.TempDir(), "chat")
		system.Env["AUDIT_SETTLE"] = "1s"
		c := record(t, system.Env, system.Suite, out, "--as", "alice")
		contains(t, c.call(findAsset, readFlaw, "list_domains {}", findFlaws), "web-01.example.test")
		if rule == "" {
			contains(t, c.end(syscall.SIGTERM, 0), "4 calls, 6 rows matched")
		} else {
			contains(t, c.end(nil, 1), "FAIL  "+rule, "1 finding")
		}
		if liveKeys(t, system) != 0 {
			t.Error("the issued key outlived the recording")
		}
	}
}

func TestRecordOverHTTP(t *testing.T) {
	t.Parallel()
	system := reference(t, demo.Config{})
	system.Env["MCP_URL"] = listen(t, securitycenter.NewMCPHandler(system.Env["BASE_URL"], ""))
	suite := referenceSuite("columns: {marker: metadata.request_id}", steps(aliceCalls))
	suite = regexp.MustCompile(`(?s)server:.*?identities:`).ReplaceAllLiteralString(suite,
		`server: {url: "${env.MCP_URL}", headers: {X-API-Key: "${identity.key}", X-Request-Id: "${call.id}"}}`+"\nidentities:")
	c := record(t, system.Env, writeSuite(t, suite), filepath.Join(t.TempDir(), "chat"), "--as", "bob")
	contains(t, c.call(findAsset, readFlaw), "CVE-2022-3602")
	contains(t, c.end(nil, 0), "by marker", "4 rows matched")
}

func TestRecordSurvivesTheDatabaseAndEnforcesThePolicy(t *testing.T) {
	t.Parallel()
	out := filepath.Join(t.TempDir(), "chat")
	suite := writeSuite(t, fakeSuite("plain", fmt.Sprintf("audit: {dsn: \"u@tcp(%s)/d\"}\npolicy: {destructive: [wipe]}", closedPort(t)), "call: echo"))
	c := record(t, nil, suite, out)
	contains(t, c.call(`echo {"n":9007199254740993,"t":"${x}"}`), `"structuredContent":{"n":9007199254740993,"t":"${x}"}`)
	contains(t, c.call("wipe {}"), "not approved")
	contains(t, c.end(nil, 3), "Cannot reach the audit database")
	if _, err := os.Stat(filepath.Join(filepath.Dir(suite), "wiped")); err == nil {
		t.Error("the destructive tool ran")
	}

	scenario := mcpverify(t, nil, 0, "scenario", out)
	want(t, runText(t, fakeSuite("plain", "", "call: echo")+scenario+"        expect: [data.n == 9007199254740993, size(data.t) == 4]\n", nil), history.Pass, "", "2 scenarios")
}

func TestAKilledRecordingIsJudgedAndKept(t *testing.T) {
	t.Parallel()
	for fault, status := range map[string]int{"": 3, "no-audit": 1} {
		system, out := reference(t, demo.Config{Fault: fault}), filepath.Join(t.TempDir(), "chat")
		c := record(t, system.Env, system.Suite, out, "--as", "alice")
		c.call(findAsset)
		eventually(t, "the call to be judged", func() bool {
			_, after, _ := strings.Cut(testkit.Read(t, out, "history.jsonl"), `{"call"`)
			return strings.Contains(after, "final_read")
		})
		c.end(os.Kill, -1)
		record(t, system.Env, system.Suite, out, "--as", "alice").end(nil, 3)
		contains(t, mcpverify(t, nil, status, "check", out+".1"), "The recording was cut short", "1 call")
	}
}

func TestASignOffCanRestOnARecording(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	testkit.Program(t, "git")
	system, out := reference(t, demo.Config{}), filepath.Join(t.TempDir(), "chat")
	c := record(t, system.Env, system.Suite, out, "--as", "alice")
	for _, call := range []string{
		`search_assets {"q": "production"}`, `search_vulnerabilities {"severity": "critical,high", "status": "open,overdue"}`,
		`list_vuln_lookup_options {"kind": "tags"}`, `search_vulnerabilities {"tag": "公网暴露"}`, findAsset, findPorts, findFlaws, readFlaw,
	} {
		c.call(call)
	}
	c.end(nil, 0)
	result := runFile(t, system.Suite, system.Env, verifier.Options{Recordings: []string{out}, Ask: answering("y")})
	want(t, result, history.Pass, "", "The sign-off is accepted.")

	questions := regexp.MustCompile("production|an IP's")
	want(t, runFile(t, system.Suite, system.Env, verifier.Options{Recordings: []string{out}, Select: questions}), history.Inconclusive, "incomplete", "no terminal")
	want(t, runFile(t, system.Suite, system.Env, verifier.Options{Recordings: []string{out}, Select: questions, Ask: answering("n")}), history.Fail, "expectation", "said no")

	c = record(t, system.Env, system.Suite, out, "--as", "alice")
	c.call(findAsset)
	c.end(nil, 0)
	want(t, runFile(t, system.Suite, system.Env, verifier.Options{Recordings: []string{out}, Select: questions, Ask: answering("y")}), history.Fail, "expectation", "do not meet")
}

func TestARecordingMustFitTheSuite(t *testing.T) {
	t.Parallel()
	const echoOnly, thenWipe = "ask: {question: q, uses: [call: echo], only: true}", "ask: {question: r, uses: [call: wipe]}"
	for name, c := range map[string]struct {
		steps      []string
		before     []string // the steps when the recording was made, if they were others
		verdict    history.Verdict
		rules, say string
	}{
		"each call has its question": {[]string{echoOnly, thenWipe}, nil, history.Pass, "", ""},
		"one that a step rules out":  {[]string{echoOnly}, nil, history.Inconclusive, "incomplete", "wipe was called, which the step rules out"},
		"a mended condition":         {[]string{echoOnly, thenWipe}, []string{echoOnly, "ask: {question: r, uses: [call: echo]}"}, history.Pass, "", ""},
		"another question":           {[]string{echoOnly, thenWipe}, []string{echoOnly, "ask: {question: s, uses: [call: wipe]}"}, history.Inconclusive, "incomplete", "other questions"},
		"a misspelled never":         {[]string{"ask: {question: q, never: [wiep]}"}, nil, history.Inconclusive, "incomplete", `did you mean "wipe"?`},
	} {
		t.Run(name, func(t *testing.T) {
			if c.before == nil {
				c.before = c.steps
			}
			out := filepath.Join(t.TempDir(), "chat")
			chat := record(t, nil, writeSuite(t, fakeSuite("plain", "", c.before...)), out)
			chat.call("echo {}", "wipe {}")
			chat.end(nil, 0)
			options := verifier.Options{Recordings: []string{out}, Ask: answering("y")}
			want(t, runFile(t, writeSuite(t, fakeSuite("plain", "", c.steps...)), nil, options), c.verdict, c.rules, c.say)
		})
	}
}

func TestRecordKeepsTheKeyFromTheClient(t *testing.T) {
	t.Parallel()
	url := gate(t, func(_ http.ResponseWriter, _ *http.Request, method string) bool {
		if method == "tools/call" {
			panic(http.ErrAbortHandler)
		}
		return false
	})
	suite := writeSuite(t, "identities: {me: {key: k-0123456789}}\n"+httpSuite(url+"?t=${identity.key}", "", addStep+"}"))
	c := record(t, nil, suite, filepath.Join(t.TempDir(), "chat"))
	contains(t, c.call("add {}"), "t=[masked]")
	c.end(nil, 3)
}

func TestRecordEndsThoughTheClientHasStoppedReading(t *testing.T) {
	t.Parallel()
	out := filepath.Join(t.TempDir(), "chat")
	c := record(t, nil, writeSuite(t, fakeSuite("plain", "", "call: echo")), out)
	c.send("tools/call", fmt.Sprintf(`{"name":"echo","arguments":{"q":%q}}`, strings.Repeat("x", 1<<20)))
	eventually(t, "the reply", func() bool { return strings.Contains(testkit.Read(t, out, "history.jsonl"), `{"call"`) })
	c.end(syscall.SIGTERM, 0)
}

func TestTheInspectorWorksThroughRecord(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	inspector := testkit.NPM(t, ".bin/mcp-inspector")
	for fault, status := range map[string]int{"": 0, "logged-as-human": 1} {
		system, dir := reference(t, demo.Config{Fault: fault}), t.TempDir()
		out := filepath.Join(dir, "chat")
		var config struct {
			Servers map[string]map[string]any `json:"mcpServers"`
		}
		printed := mcpverify(t, system.Env, 0, "record", system.Suite, "--as", "alice", "--out", out, "--print-config")
		lacks(t, printed, system.Env["ADMIN_TOKEN"])
		testkit.Must(t, json.Unmarshal([]byte(printed), &config))
		config.Servers["security-center"]["env"] = system.Env
		text, err := json.Marshal(config)
		testkit.Must(t, err)
		cmd := exec.Command(inspector, "--cli", "--config", testkit.Write(t, dir, "mcp.json", string(text)), "--server", "security-center",
			"--method", "tools/call", "--tool-name", "get_vulnerability", "--tool-arg", "public_id=VUL-0001")
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+dir)
		output, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(output), "CVE-2022-3602") {
			t.Fatalf("%v: %s", err, output)
		}
		eventually(t, "the recording", func() bool { _, err := os.Stat(filepath.Join(out, "statement.json")); return err == nil })
		contains(t, mcpverify(t, nil, status, "check", out), "1 call, 3 rows matched", map[int]string{0: "PASS", 1: "wrong-actor-type"}[status])
	}
}

func TestAModelWritesOnlyWithTheStepsPermission(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		ask           string
		verdict       history.Verdict
		rules, phrase string
	}{
		"it is used":      {"uses: [call: wipe]", history.Pass, "", ""},
		"it may be":       {"may: [w*]", history.Pass, "", ""},
		"it is not named": {"uses: [call: get]", history.Inconclusive, "incomplete", "name it under may or never"},
		"never":           {"may: [w*], never: [wipe]", history.Fail, "expectation", "which the step rules out"},
		"only":            {"uses: [call: get], only: true", history.Fail, "expectation", "which the step rules out"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var wiped atomic.Bool
			url := scripted(t, legacy, func(_ http.ResponseWriter, _ *http.Request, method string, params gjson.Result) string {
				if params.Get("name").Str == "wipe" {
					wiped.Store(true)
				} else if method == "tools/list" {
					return `"tools":[{"name":"get","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},{"name":"wipe","inputSchema":{"type":"object"}}]`
				}
				return ""
			})
			text := fmt.Sprintf("server: {url: %q}\nmodel: {url: %q, name: m, key: m-0123456789}\n", url, scriptedModel(t, "get {}; wipe {}", "Done."))
			file := writeSuite(t, text+steps("ask: {question: What, "+c.ask+"}"))
			want(t, runFile(t, file, nil, verifier.Options{}), c.verdict, c.rules, c.phrase)
			suite, err := verifier.Load(file, nil)
			testkit.Must(t, err)
			plan, err := suite.Plan(t.Context(), verifier.Options{})
			if testkit.Must(t, err); wiped.Load() != (c.verdict == history.Pass) || (plan.Writes != nil) != wiped.Load() {
				t.Errorf("wipe was called: %t, and the plan has %v", wiped.Load(), plan.Writes)
			}
		})
	}
}

func TestARecordingMustBeOfThisBuildAndPerson(t *testing.T) {
	t.Parallel()
	const more = "identities: {alice: {}, bob: {}}\ntested: {files: [build.txt]}\n"
	for name, c := range map[string]struct{ build, as, phrase string }{
		"the same":       {"1", "alice", ""},
		"another build":  {"2", "alice", "of another server, build or database"},
		"another person": {"1", "bob", "record with --as bob"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out, file := filepath.Join(t.TempDir(), "chat"), writeSuite(t, fakeSuite("plain", more, "{as: "+c.as+", ask: {question: q, uses: [call: echo]}}"))
			testkit.Write(t, filepath.Dir(file), "build.txt", "1")
			chat := record(t, nil, file, out, "--as", "alice")
			chat.call("echo {}")
			chat.end(nil, 0)
			testkit.Write(t, filepath.Dir(file), "build.txt", c.build)
			if result := runFile(t, file, nil, verifier.Options{Recordings: []string{out}, Ask: answering("y")}); c.phrase == "" {
				want(t, result, history.Pass, "")
			} else {
				want(t, result, history.Inconclusive, "incomplete", c.phrase)
			}
		})
	}
}
