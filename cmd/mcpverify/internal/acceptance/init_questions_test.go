package acceptance

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// withEveryYes edits a suite as a user does who answers each of its questions with yes.
func withEveryYes(suite string) string {
	suite = regexp.MustCompile(`(?m)^.*\n(.*this replaces the line above\.)$`).ReplaceAllString(suite, "$1")
	return regexp.MustCompile(`(?m)^( *)# (.*# QUESTION \d.*|  - \{rule: .*|unlogged:|rows:|public:|waivers:)$`).ReplaceAllString(suite, "$1$2")
}

// Each of these may be a decision or a fault, and only the user knows which.
func TestInitAsksWhatItCannotKnow(t *testing.T) {
	t.Parallel()
	line := func(e event, more string) string {
		return fmt.Sprintf(`{"time":%q,"user_id":%q,"tool":%q,"ok":%t%s}`, e.at, e.user, e.tool, e.ok, more)
	}
	for name, c := range map[string]struct {
		log           func(e event) string
		setting, rule string
	}{
		"local time": {func(e event) string {
			e.at = time.Now().UTC().Add(8 * time.Hour).Format("2006-01-02 15:04:05.000")
			return line(e, "")
		}, `audit.timezone: "+08:00"`, "wrong-time"},
		"a tool with no row":           {func(e event) string { return either(e.tool == "list_notes", "", line(e, "")) }, "audit.rows: {list_notes: 0}", "missing-row"},
		"no row for invalid arguments": {func(e event) string { return either(e.malformed, "", line(e, "")) }, "audit.unlogged: [invalid]", "missing-row"},
		"three like rows": {func(e event) (lines string) {
			for range either(e.tool == "list_notes", 3, 1) {
				lines += line(e, fmt.Sprintf(`,"span":%q`, rand.Text())) + "\n"
			}
			return lines
		}, "audit.rows: {list_notes: 3}", "extra-row"},
		"another word for an agent": {func(e event) string { return line(e, `,"actor_type":"robot"`) }, "audit.actor_type: robot", "wrong-actor-type"},
		"a service reads the owner's things": {func(e event) string {
			e.user = "svc-mcp"
			return line(e, `,"resource_owner":"u-101"`)
		}, "audit.columns.user_id: record.resource_owner", "wrong-owner"},
		"the same in Chinese": {func(e event) string {
			return fmt.Sprintf(`{"time":%q,"操作人":"svc-mcp","资源所有者":%q,"tool":%q,"ok":%t}`, e.at, e.user, e.tool, e.ok)
		}, `audit.columns.user_id: "record[\"资源所有者\"]"`, "wrong-owner"},
		"the same under names that say nothing": {func(e event) string {
			return fmt.Sprintf(`{"time":%q,"c1":"svc-mcp","c2":%q,"tool":%q,"ok":%t}`, e.at, e.user, e.tool, e.ok)
		}, "audit.columns.user_id: record.c2", "wrong-owner"},
	} {
		sample(t, c.rule == "wrong-time" || c.rule == "wrong-owner", name, func(t *testing.T) {
			path, add := appender(t)
			o := notes(t, func(e event) { add(either(e.tool == "", "", c.log(e))) })
			o.Source.File, o.OwnerEmail = path, ""
			var settings []string
			o.Question = func(_, setting string) { settings = append(settings, setting) }

			text, result := initAndRun(t, o)
			want(t, result, history.Inconclusive, "incomplete", "These questions are open")
			if len(settings) != 1 || settings[0] != c.setting || result.Strengths[0].Level == history.NotShown {
				t.Errorf("it asked %q, and found %+v", settings, result.Strengths[0])
			}
			want(t, rerun(t, withEveryYes(text), o), history.Pass, "")
			if !testkit.Full() && c.rule != "missing-row" {
				return
			}
			if rerun(t, text, o).Verdict == history.Pass {
				t.Error("the suite passes while the question is open")
			}
			for answer, rule := range map[string]string{"y": "", "n": c.rule} {
				o.Out = filepath.Join(t.TempDir(), "run")
				o.Ask = func(_ context.Context, question string, _ bool) (string, error) {
					return either(strings.Contains(question, "If so:"), answer, "n"), nil
				}
				text, result = initAndRun(t, o)
				want(t, result, either(rule == "", history.Pass, history.Fail), rule)
				lacks(t, text, "QUESTION")
				if checked, err := verifier.Check(o.Out, ""); err != nil || checked.Verdict != result.Verdict {
					t.Errorf("its evidence gives %+v, %v", checked, err)
				}
			}
		})
	}
}

func TestInitAsksNothingAboutWhatIsWrongUnderAnyReading(t *testing.T) {
	t.Parallel()
	for rule, log := range map[string]func(e event, key string) string{
		"wrong-owner": func(e event, _ string) string {
			return fmt.Sprintf(`{"user_id":"svc","tool":%q,"id":%q}`, e.tool, e.id)
		},
		"secret-leak": func(e event, key string) string {
			return fmt.Sprintf(`{"user_id":%q,"tool":%q,"headers":%q}`, e.user, e.tool, key)
		},
	} {
		runOnFakeClock(t, rule, func(t *testing.T) {
			path, add := appender(t)
			var o verifier.InitOptions
			o = notes(t, func(e event) { add(either(e.tool == "", "", log(e, o.Headers["Authorization"]))) })
			o.Source.File, o.OwnerEmail, o.Question = path, "", func(text, _ string) { t.Error(text) }
			_, result := initAndRun(t, o)
			want(t, result, history.Fail, rule)
		})
	}
}

func TestASecondKeySettlesWhichFieldIsTheCaller(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		path, add := appender(t)
		o := notes(t, func(e event) {
			add(either(e.tool == "", "", fmt.Sprintf(`{"a":"u-101","b":%q,"token_id":"k-%s","tool":%q,"ok":%t}`, e.user, e.user[2:], e.tool, e.ok)))
		})
		o.Source.File, o.OwnerEmail, o.SecondOwnerID, o.SecondKey = path, "", "u-202", secondKey
		o.Question = func(text, _ string) { t.Error(text) }
		text, result := initAndRun(t, o)
		want(t, result, history.Pass, "", "Rows name the key's owner         shown")
		contains(t, text, "user_id: record.b", `key_id: "k-202"`)
		lacks(t, text, secondKey)
	})
}

func TestInitFindsTheKeyUnderAnyName(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		const key, project = "nk_0123456789abcdefghij", "p-0123456789abcdefghij"
		path, add := appender(t)
		url := scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
			switch {
			case r.Header.Get("X-Mi-Yao") != key:
				w.WriteHeader(http.StatusUnauthorized)
			case r.Header.Get("X-Bu-Men") != project:
				w.WriteHeader(http.StatusNotFound)
			case method == "tools/list":
				return `"tools":[{"name":"list_notes","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]`
			case method == "tools/call":
				add(`{"user":"u-101","tool":"list_notes"}`)
			}
			return ""
		})
		text, result := initAndRun(t, verifier.InitOptions{
			URL: url, Headers: map[string]string{"X-Mi-Yao": key, "X-Bu-Men": project}, OwnerID: "u-101", Source: verifier.InitSource{File: path},
		})
		contains(t, text, `X-Mi-Yao: "${identity.key}"`, `X-Bu-Men: "${env.MCP_X_BU_MEN}"`)
		want(t, result, history.Pass, "")
	})
}

func TestInitFindsARateLimitThatIsNo429(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		path, add := appender(t)
		var recent []time.Time
		var mu sync.Mutex
		url := scripted(t, legacy, func(w http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
			if method != "tools/call" {
				return either(method == "tools/list", `"tools":[{"name":"get","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]`, "")
			}
			mu.Lock()
			defer mu.Unlock()
			if recent = slices.DeleteFunc(recent, func(at time.Time) bool { return time.Since(at) > time.Second }); len(recent) >= 20 {
				add(fmt.Sprintf(`{"user":"a","id":%q,"ok":false}`, r.Header.Get("X-Request-Id")))
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32000,"message":"slow down"}}`)
				return ""
			}
			recent = append(recent, time.Now())
			add(fmt.Sprintf(`{"user":"a","id":%q,"ok":true}`, r.Header.Get("X-Request-Id")))
			return `"content":[]`
		})
		text, result := initAndRun(t, verifier.InitOptions{URL: url, OwnerID: "a", Source: verifier.InitSource{File: path},
			Ask: func(context.Context, string, bool) (string, error) { return "y", nil }})
		want(t, result, history.Pass, "")
		contains(t, text, `throttled: "call.code == -32000 && call.text.contains('slow down')"`)
	})
}

func TestTheUsersLinesStayOutOfTheSuiteAndTheEvidence(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	testkit.Program(t, "curl")
	system, dir := reference(t, demo.Config{}), t.TempDir()
	env := map[string]string{
		"SECURITY_CENTER_BASE_URL": system.Env["BASE_URL"], "SECURITY_CENTER_API_KEY": issueKey(t, system), "AUDIT_DSN": system.Env["AUDIT_DSN"],
		"KEY": system.Env["ADMIN_TOKEN"], "DEBUG": "x", "READ_ONLY": "true", "SOME_REGION": "north",
	}
	other := strings.ToUpper("unrelated_token") // the server is this program, and must not have the name in it
	env[other] = "of-another-program"
	keys, suite := system.Env["BASE_URL"]+"/api/v1/api-keys", filepath.Join(dir, "suite.yaml")
	init := func(status int, issue, revoke string) string {
		return mcpverify(t, env, status, "init", "--dsn", env["AUDIT_DSN"], "--out", suite, "--probe", "--owner", "1,alice@example.test", "--second-owner", "2,bob@example.test",
			"--issue", issue, "--revoke", revoke, "--", self, "reference", "mcp")
	}
	issue := `curl -i -b 'sid=in-the-line' -H "Authorization: Bearer $KEY" ` + keys + ` --data-raw $'{"user_id": {owner}}'`
	revoke := `curl -X DELETE -H "Authorization: Bearer $KEY" '` + keys + `/{id}?note=in-the-line' | cat`
	contains(t, init(2, issue, `curl -X DELETE -H "Authorization: Bearer $KEY" `+keys+"/101"), "neither {id} nor {key}")
	contains(t, init(3, "curl -d '{owner}' "+keys, revoke), "--issue failed", "HTTP 401")
	output := init(0, issue, revoke)
	contains(t, output, "2 keys, all refused at once", "does not get them: AUDIT_DSN, KEY, "+other)
	contains(t, testkit.Read(t, suite), `READ_ONLY: "true"`, "SOME_REGION", "  refusals: true")
	lacks(t, output+testkit.Read(t, suite)+testkit.Read(t, dir, "mcpverify-run", "history.jsonl"), "in-the-line", env["KEY"])
	if n := liveKeys(t, system); n != 1 {
		t.Errorf("%d keys are alive, want only the user's own", n)
	}
	if out, err := exec.Command(testkit.Program(t, "sh"), "-c", `cd "$0" && git init -q && git check-ignore suite.private`, dir).CombinedOutput(); err != nil && testkit.Program(t, "git") != "" {
		t.Errorf("git does not ignore the private file: %s", out)
	}
	mcpverify(t, env, 0, "validate", suite)
	testkit.Must(t, os.Remove(filepath.Join(dir, "suite.private")))
	contains(t, mcpverify(t, env, 2, "validate", suite), "MCPVERIFY_ISSUE")
	env["MCPVERIFY_ISSUE"], env["MCPVERIFY_REVOKE"] = issue, revoke
	mcpverify(t, env, 0, "validate", suite)
}

func TestInitAsksAboutARefusalInWords(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		const key = "nk_0123456789abcdefghij"
		path, add := appender(t)
		url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
			switch {
			case method != "tools/call":
				return either(method == "tools/list", `"tools":[{"name":"list_notes","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]`, "")
			case r.Header.Get("X-Api-Key") != key:
				return `"content":[{"type":"text","text":"Error: Access denied for this user"}]`
			}
			add(`{"user":"u-101","tool":"list_notes"}`)
			return `"content":[{"type":"text","text":"two notes"}]`
		})
		text, result := initAndRun(t, verifier.InitOptions{
			URL: url, Headers: map[string]string{"X-Api-Key": key}, OwnerID: "u-101", Source: verifier.InitSource{File: path},
			Ask: func(_ context.Context, question string, _ bool) (string, error) {
				return either(strings.Contains(question, "keys.refused"), "y", "n"), nil
			},
		})
		contains(t, text, "call.text.contains('Access denied')")
		want(t, result, history.Pass, "")
	})
}

func TestInitOnAServerThatMarksNoError(t *testing.T) {
	t.Parallel()
	log, _ := appender(t)
	suite, other := filepath.Join(t.TempDir(), "suite.yaml"), strings.ToUpper("unrelated_token")
	env := map[string]string{"AUDIT_LOG": log, wordsKey: secondKey, other: "of-another-program"}
	output := mcpverify(t, env, 3, "init", "--probe", "--file", log, "--owner", "u-202", "--out", suite, "--", launcher, "fake-server", "errors-in-words")
	contains(t, output, "does not get them: "+other+"\n", "call.text.contains('Sorry, we do not know you')")
	contains(t, testkit.Read(t, suite), wordsKey+": ${identity.key}")
	lacks(t, output, "FAIL")
}

func TestInitAsksAboutErrorsInAnEnvelope(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		path, add := appender(t)
		url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, m gjson.Result) string {
			if method != "tools/call" {
				return either(method == "tools/list", `"tools":[{"name":"get","annotations":{"readOnlyHint":true},`+
					`"inputSchema":{"type":"object","required":["id"],"properties":{"id":{"type":"integer"}}}}]`, "")
			}
			id := m.Get("arguments.id")
			works := id.Int() > 0 && id.Int() < 10
			add(fmt.Sprintf(`{"user":"a","id":%q,"ok":%t,"gegenstand":%q}`, r.Header.Get("X-Request-Id"), works, id.String()))
			return fmt.Sprintf(`"content":[],"structuredContent":{"code":%d}`, either(works, 0, 40400))
		})
		text, result := initAndRun(t, verifier.InitOptions{URL: url, OwnerID: "a", Source: verifier.InitSource{File: path},
			Ask: func(context.Context, string, bool) (string, error) { return "y", nil }})
		want(t, result, history.Pass, "")
		contains(t, text, `failed: "data.code != 0"`, "resource_id: record.gegenstand")
		lacks(t, text, "waivers")
	})
}
