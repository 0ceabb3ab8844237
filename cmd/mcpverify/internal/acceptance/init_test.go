package acceptance

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// The README's one command, on Security Center's shape: stdio, no marker, and the owner busy elsewhere.
func TestInitInOneCommand(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	system, dir := reference(t, demo.Config{Fault: "busy-owner", DB: ownDatabase(t)}), t.TempDir()
	env := map[string]string{
		"SECURITY_CENTER_BASE_URL": system.Env["BASE_URL"], "SECURITY_CENTER_API_KEY": issueKey(t, system), "SECURITY_CENTER_ADMIN_TOKEN": "unrelated-0123456789",
		"AUDIT_DSN": system.Env["AUDIT_DSN"], "ADMIN_TOKEN": system.Env["ADMIN_TOKEN"],
	}
	curl := `curl -s -H "Authorization: Bearer $ADMIN_TOKEN" ` + system.Env["BASE_URL"] + "/api/v1/api-keys"
	output := mcpverify(t, env, 0, "init", "--dsn", env["AUDIT_DSN"], "--out", filepath.Join(dir, "suite.yaml"), "--probe", "--owner", "1,alice@example.test",
		"--issue", curl+` -d '{"user_id": 1}'`, "--revoke", curl+"/{id} -X DELETE", "--", self, "reference", "mcp")
	contains(t, output, "PASS", "1 key, refused at once")
	text := testkit.Read(t, dir, "suite.yaml")
	contains(t, text, "user_id: actor_user_id", "key_id: metadata.agent_id", "outcome: metadata.success", "SECURITY_CENTER_API_KEY: ${identity.key}", "${env.MCPVERIFY_ISSUE}")
	lacks(t, text+output, env["SECURITY_CENTER_API_KEY"], env["ADMIN_TOKEN"])
}

// ownDatabase keeps init from finding the tables of other tests.
func ownDatabase(t *testing.T) string {
	dsn := mysqlDSN(t)
	openDB(t, dsn).MustExec("CREATE DATABASE IF NOT EXISTS first_run")
	return strings.Replace(dsn, ")/mcpverify", ")/first_run", 1)
}

func TestInitWithoutProbesCallsNothing(t *testing.T) {
	t.Parallel()
	system, path := reference(t, demo.Config{}), filepath.Join(t.TempDir(), "suite.yaml")
	env := map[string]string{"SECURITY_CENTER_BASE_URL": system.Env["BASE_URL"], "SECURITY_CENTER_API_KEY": issueKey(t, system), "AUDIT_DSN": system.Env["AUDIT_DSN"]}
	args := []string{"init", "--dsn", env["AUDIT_DSN"], "--out", path, "--", self, "reference", "mcp"}
	mcpverify(t, env, 0, args...)
	var rows int
	if testkit.Must(t, openDB(t, env["AUDIT_DSN"]).Get(&rows, "SELECT COUNT(*) FROM audit_logs WHERE actor_type = 'agent'")); rows != 0 {
		t.Error("init called a tool unasked")
	}
	contains(t, mcpverify(t, env, 2, args...), "exists already")
	contains(t, testkit.Read(t, path), "key: ${env.SECURITY_CENTER_API_KEY}", "dsn: ${env.AUDIT_DSN}")
}

// initAndRun returns the suite that init writes, and the result of its run. Unless the options provide for questions, each gets a no.
func initAndRun(t *testing.T, o verifier.InitOptions) (text string, result *history.Result) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "suite.yaml")
	o.Probe, o.Trial = true, func(r *history.Result) { result = r }
	if o.Ask == nil && o.Question == nil {
		o.Ask = func(context.Context, string, bool) (string, error) { return "no", nil }
	}
	_, err := verifier.Init(contextOf(t), path, o)
	testkit.Must(t, err)
	text = testkit.Read(t, path)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(text)
		}
	})
	return text, result
}

// referenceInit offers the reference system with no marker. A shell cannot reach a fake clock's network, so the lines for keys
// go by files: one takes the next of some keys that were issued beforehand, and the other leaves word. Live counts the keys in use.
func referenceInit(t *testing.T, fault string) (_ *demo.System, _ verifier.InitOptions, live func() int) {
	testkit.Program(t, "bash")
	system, dir := reference(t, demo.Config{Fault: fault}), t.TempDir()
	keys, admin := system.Env["BASE_URL"]+"/api/v1/api-keys", []string{"Authorization", "Bearer " + system.Env["ADMIN_TOKEN"]}
	o := verifier.InitOptions{
		DSN: system.Env["AUDIT_DSN"], OwnerID: "1", OwnerEmail: "alice@example.test", Headers: map[string]string{"X-API-Key": issueKey(t, system)},
		Issue: fmt.Sprintf(`cd %q; set -- unused-*; cat "$1"; rm "$1"`, dir), Revoke: fmt.Sprintf(`touch %q/revoke-{id}`, dir),
	}
	for n := range 5 {
		_, reply := request(t, "POST", keys, `{"user_id": 1}`, admin...)
		testkit.Write(t, dir, fmt.Sprint("unused-", n), reply)
	}
	files := func(prefix string) []string {
		found, _ := filepath.Glob(filepath.Join(dir, prefix+"*"))
		return found
	}
	revoke := func() {
		for _, file := range files("revoke-") {
			if os.Remove(file) == nil {
				request(t, "DELETE", keys+"/"+strings.TrimPrefix(filepath.Base(file), "revoke-"), "", admin...)
			}
		}
	}
	mcp := securitycenter.NewFullHandler(system.Env["BASE_URL"], "")
	o.URL = listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		revoke()
		r.Header.Del("X-Request-Id")
		mcp.ServeHTTP(w, r)
	}))
	return system, o, func() int {
		revoke()
		return liveKeys(t, system) - len(files("unused-"))
	}
}

func TestInitLearnsNoFaultAsTheNorm(t *testing.T) {
	t.Parallel()
	// Where every row says that its call failed, a refused probe may take the row of the success before it.
	for fault, rule := range map[string]string{
		"busy-backend": "", "busy-owner": "", "batched-rows": "", "big-ids": "",
		"no-audit": "missing-row", "lost-while-busy": "missing-row", "duplicate-row": "extra-row", "logged-as-human": "wrong-actor-type", "actor-type-case": "wrong-actor-type",
		"service-account": "wrong-owner", "empty-owner": "wrong-owner", "wrong-email": "wrong-owner", "metadata-absent": "missing-metadata", "metadata-null": "missing-metadata",
		"failure-as-success": "wrong-outcome", "success-as-failure": "wrong-outcome missing-row", "hours-off": "wrong-time", "key-in-metadata": "secret-leak",
		"key-cache": "revoked-key-accepted", "refusal-500": "wrong-refusal",
	} {
		sample(t, fault == "service-account", fault, func(t *testing.T) {
			system, o, live := referenceInit(t, fault)
			text, result := initAndRun(t, o)
			want(t, result, map[bool]history.Verdict{true: history.Pass, false: history.Fail}[rule == ""], rule)
			lacks(t, text, system.Env["ADMIN_TOKEN"], ": 0")
			if n := live(); n != 1 {
				t.Errorf("%d keys are alive, want only the user's own", n)
			}
		})
	}
}

func TestInitProvesRevocationByHand(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		system, o, _ := referenceInit(t, "")
		o.Issue, o.Revoke = "", ""
		o.Ask = func(_ context.Context, question string, _ bool) (string, error) {
			if strings.Contains(question, "Now revoke") {
				request(t, "DELETE", system.Env["BASE_URL"]+"/api/v1/api-keys/101", "", "Authorization", "Bearer "+system.Env["ADMIN_TOKEN"])
			}
			return either(strings.Contains(question, "second person"), "n", "y"), nil
		}
		text, result := initAndRun(t, o)
		want(t, result, history.Pass, "", "refused at once")
		contains(t, text, `key_id: "101"`)
		lacks(t, text, "disposable")
	})
}

// An event is what a server knows of a request. The user is empty if it logs nobody.
type event struct {
	at, user, email, method, tool, id string
	ok, malformed                     bool
	// note is the id that the call named.
	note string
}

func either[T any](ok bool, yes, no T) T { return map[bool]T{true: yes, false: no}[ok] }

// forms are those of real systems, with values of ours.
var forms = map[string]func(e event) string{
	"ToolHive": func(e event) string {
		return fmt.Sprintf(`{"time":%q,"type":%q,"outcome":%q,"source":{"type":"network","value":"127.0.0.1","extra":{"request_id":%q}},"subjects":{"user_id":%q,"user":%q},"target":{"method":%q,"name":%q,"type":"tool"}}`,
			e.at, either(e.tool != "", "mcp_tool_call", "mcp_request"), either(e.ok, "success", "application_error"), e.id, e.user, e.email, e.method, e.tool)
	},
	"Gravitino": func(e event) string {
		return either(e.tool == "", "", fmt.Sprintf(`{"timestamp":%q,"principal":%q,"tool":%q,"outcome":%q}`, e.at, cmp.Or(e.user, "anonymous"), e.tool, either(e.ok, "allow", "deny")))
	},
	"slog": func(e event) string {
		return either(e.tool == "", `time=`+e.at+` level=INFO msg="listing tools"`,
			fmt.Sprintf(`time=%s level=INFO msg="tool call" user=%s tool=%s status=%s request_id=%s q="a b"`, e.at, e.user, e.tool, either(e.ok, "success", "failure"), e.id))
	},
	"a gateway's callback": func(e event) string {
		return either(e.tool == "", "", fmt.Sprintf(`{"time":%q,"status":%q,"call":%q,"metadata":{"key_org_id":null,"key_user_id":%s,"key_team_id":null,"key_alias":null}}`,
			e.at, either(e.ok, "success", "failure"), e.tool, either(e.user == "", "null", strconv.Quote(e.user))))
	},
	"a status in one tool's result": func(e event) string {
		return either(e.tool == "", "", fmt.Sprintf(`{"time":%q,"user":%q,"tool":%q,%s}`, e.at, e.user, e.tool,
			either(e.ok, `"response":{"http_status_code":200}`, `"error":"permission denied"`)))
	},
	"the combined log format": func(e event) string {
		return either(e.tool == "", "", fmt.Sprintf(`127.0.0.1 - %s [%s] "GET /api/%s HTTP/1.1" %d 52 "" "httpx/0.29"`,
			cmp.Or(e.user, "-"), time.Now().UTC().Format("02/Jan/2006:15:04:05 -0700"), e.tool, either(e.ok, 200, 404)))
	},
	"no tool": func(e event) string {
		return either(e.tool == "", "", fmt.Sprintf(`{"timestamp":%q,"user":%q,"command":"ls","result":%q}`, e.at, e.user, either(e.ok, "ok", "error")))
	},
	"beside an access log": func(e event) string {
		access := fmt.Sprintf(`{"time":%q,"reqId":%q,"req":{"method":"POST","url":"/mcp"},"res":{"statusCode":200},"msg":"request completed"}`, e.at, e.id)
		return either(e.tool == "", "", fmt.Sprintf(`{"time":%q,"reqId":%q,"actor":{"id":%q},"tool":%q,"ok":%t,"msg":"tool invoked"}`+"\n", e.at, e.id, e.user, e.tool, e.ok)) + access
	},
	"beside a line for the login": func(e event) string {
		return fmt.Sprintf(`{"time":%q,"request_id":%q,"user":%q,"msg":"authenticated"}`, e.at, e.id, e.user) +
			either(e.tool == "", "", fmt.Sprintf("\n"+`{"time":%q,"request_id":%q,"user":%q,"tool":%q,"ok":%t,"msg":"called"}`, e.at, e.id, e.user, e.tool, e.ok))
	},
	"a status code": func(e event) string {
		return either(e.tool == "", "", fmt.Sprintf(`{"time":%q,"user":%q,"tool":%q,"status_code":%d}`, e.at, e.user, e.tool, either(e.ok, 200, 404)))
	},
	"a flag for errors": func(e event) string {
		return either(e.tool == "", "", fmt.Sprintf(`{"time":%q,"user":%q,"tool":%q,"isError":%t}`, e.at, e.user, e.tool, !e.ok))
	},
	"the outcome in the event's name": func(e event) string {
		return either(e.tool == "", "", fmt.Sprintf(`{"time":%q,"user":%q,"tool":%q,"eventType":%q}`, e.at, e.user, e.tool, either(e.ok, "ToolCallSucceeded", "ToolCallFailed")))
	},
	"Kubernetes": func(e event) string {
		head := fmt.Sprintf(`{"auditID":%q,"requestReceivedTimestamp":%q,"user":{"username":%q},"verb":"get","requestURI":"/tools/%s",`, "a"+e.at, e.at, e.user, e.tool)
		return either(e.tool == "", "", head+`"stage":"RequestReceived"}`+"\n"+head+`"stage":"ResponseComplete","responseStatus":`+either(e.ok, `{"code":200}}`, `{"code":404,"status":"Failure"}}`))
	},
	"OCSF": func(e event) string {
		return either(e.tool == "", "", fmt.Sprintf(`{"time":%q,"severity_id":1,"status_id":%d,"actor":{"user":{"uid":%q}},"api":{"operation":%q}}`, e.at, either(e.ok, 1, 2), e.user, e.tool))
	},
	"CloudTrail, with somebody else's failure": func(e event) string {
		const record = `{"eventTime":%q,"userIdentity":{"userName":%q},"eventType":"AwsApiCall","eventName":%q,"userAgent":%q%s}`
		name := map[string]string{"list_notes": "ListNotes", "get_note": "GetNote"}[e.tool]
		return either(e.tool == "", "", fmt.Sprintf(record, e.at, e.user, name, e.id, either(e.ok, "", `,"errorCode":"NoSuchNote"`))+"\n"+
			fmt.Sprintf(record, e.at, "u-202", "GetNote", "curl", `,"errorCode":"AccessDenied"`))
	},
	"as jq prints it": func(e event) string {
		return either(e.tool == "", "{\n  a stray brace", fmt.Sprintf("{\n  \"time\": %q,\n  \"user\": {\n    \"id\": %q\n  },\n  \"tags\": [\n    1,\n    {}\n  ],\n  \"tool\": %q,\n  \"ok\": %t\n}", e.at, e.user, e.tool, e.ok))
	},
	"behind a prefix": func(e event) string {
		return either(e.tool == "", "INFO ready", fmt.Sprintf(`INFO audit {"ts":%q,"actor":{"id":%q},"tool":%q,"success":%v}`, e.at, e.user, e.tool, e.ok))
	},
}

const secondKey = "nk_9876543210zyxwvutsrq"

// notes serves two tools to u-101 and u-202, and tells log of each request that has the key.
func notes(t *testing.T, log func(event)) verifier.InitOptions {
	const key, tools = "nk_0123456789abcdefghij", `"tools":[{"name":"list_notes","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
		{"name":"get_note","inputSchema":{"type":"object","properties":{"note_id":{"type":"string"}},"required":["note_id"]},"annotations":{"readOnlyHint":true}}]`
	url := scripted(t, "2025-11-25", func(w http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
		user := map[string]string{"Bearer " + key: "u-101", "Bearer " + secondKey: "u-202"}[r.Header.Get("Authorization")]
		if user == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return ""
		}
		e := event{time.Now().UTC().Format(time.RFC3339Nano), user, "alice@example.test", method, params.Get("name").Str, r.Header.Get("X-Request-Id"), true, false, params.Get("arguments.note_id").Str}
		e.malformed = e.tool == "get_note" && params.Get("arguments.note_id").Type != gjson.String
		e.ok = e.tool != "get_note" || params.Get("arguments.note_id").Str == "n-1"
		if log(e); method == "tools/call" {
			return fmt.Sprintf(`"content":[{"type":"text","text":"{\"notes\":[{\"id\":\"n-1\"}]}"}],"isError":%v`, !e.ok)
		}
		return either(method == "tools/list", tools, "")
	})
	return verifier.InitOptions{URL: url, Headers: map[string]string{"Authorization": "Bearer " + key}, OwnerID: "u-101", OwnerEmail: "alice@example.test"}
}

// appender returns a new log, and what adds a line to it.
func appender(t testing.TB) (path string, add func(line string)) {
	file, err := os.Create(filepath.Join(t.TempDir(), "audit.log"))
	testkit.Must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	return file.Name(), func(line string) { _, _ = file.WriteString(line + "\n") }
}

func TestInitOnRealFormsOfTrail(t *testing.T) {
	t.Parallel()
	for name, form := range forms {
		for _, fault := range []string{"healthy", "no owner", "no rows", "failure as success"} {
			sample(t, name == "ToolHive" || name == "slog" && fault == "healthy", name+", "+fault, func(t *testing.T) {
				path, add := appender(t)
				o := notes(t, func(e event) {
					if e.ok = e.ok || fault == "failure as success"; fault == "no owner" {
						e.user, e.email = "", ""
					}
					if fault != "no rows" {
						add(form(e))
					}
				})
				o.Source.File = path
				_, result := initAndRun(t, o)
				switch {
				case fault == "healthy":
					want(t, result, history.Pass, "")
				case fault == "failure as success":
					want(t, result, history.Fail, "wrong-outcome")
				case result.Verdict == history.Pass:
					t.Error(render(result))
				}
			})
		}
	}
}

func TestInitFindsAShortIDUnderAnyName(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		path, add := appender(t)
		o := notes(t, func(e event) { add(either(e.tool == "", "", fmt.Sprintf(`{"account_id": 42, "tool": %q}`, e.tool))) })
		o.Source.File, o.OwnerID, o.OwnerEmail = path, "42", ""
		text, result := initAndRun(t, o)
		want(t, result, history.Pass, "")
		contains(t, text, "user_id: record.account_id")
	})
}

func TestInitTakesALabelOffTheOwnersID(t *testing.T) {
	t.Parallel()
	for logged, c := range map[string]struct {
		verdict history.Verdict
		column  string
	}{
		"user:42":            {history.Pass, "record.actor.replace('user:', '')"},
		"gid://shop/User/42": {history.Pass, "record.actor.replace('gid://shop/User/', '')"},
		"用户:42":              {history.Pass, "record.actor.replace('用户:', '')"},
		"用户：42":              {history.Pass, "record.actor.replace('用户：', '')"},
		"it's:42":            {history.Fail, "user_id: record.actor\n"},
		"user:142":           {history.Fail, "user_id: record.actor\n"},
		"service:42":         {history.Fail, "user_id: record.actor\n"},
	} {
		onFakeClock(t, func(t *testing.T) {
			path, add := appender(t)
			o := notes(t, func(e event) { add(either(e.tool == "", "", fmt.Sprintf(`{"actor": %q, "tool": %q}`, logged, e.tool))) })
			o.Source.File, o.OwnerID, o.OwnerEmail = path, "42", ""
			o.Ask = func(_ context.Context, question string, _ bool) (string, error) {
				return either(strings.Contains(question, "the same person?") && !strings.Contains(question, "service"), "yes", "no"), nil
			}
			text, result := initAndRun(t, o)
			if contains(t, text, c.column); result.Verdict != c.verdict {
				t.Errorf("for %s:\n%s", logged, render(result))
			}
			lacks(t, render(result), "add reads to audit.unlogged")
		})
	}
}

func TestInitAsksWhetherAFieldOfAnyNameMarksAgents(t *testing.T) {
	t.Parallel()
	for _, answer := range []string{"yes", "no"} {
		onFakeClock(t, func(t *testing.T) {
			path, add := appender(t)
			o := notes(t, func(e event) {
				add(either(e.tool == "", "", fmt.Sprintf(`{"user_id": %q, "via": "agent", "tool": %q}`, e.user, e.tool)))
			})
			o.Source.File, o.Ask = path, func(_ context.Context, question string, _ bool) (string, error) {
				return either(strings.Contains(question, `have "agent" in via`), answer, "no"), nil
			}
			text, result := initAndRun(t, o)
			if want(t, result, history.Pass, ""); strings.Contains(text, "actor_type: record.via") != (answer == "yes") {
				t.Errorf("the answer was %s", answer)
			}
		})
	}
}

func TestInitShowsAPatternForOtherText(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		path, add := appender(t)
		o := notes(t, func(e event) { add(e.at + " INFO " + e.user + " called " + e.tool) })
		o.Source.File = path
		text, result := initAndRun(t, o)
		if contains(t, text, "CONFIRM: The log's lines are neither JSON", "pattern:"); result != nil {
			t.Error(render(result))
		}
	})
}

// The names of the columns, where the owner stands and how busy other people are, are drawn.
func TestInitFindsAnyTable(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	for seed := range uint64(12) {
		sample(t, seed < 2, fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			draw := func(names ...string) string { return names[random.IntN(len(names))] }
			owner, key, status, nested := draw("who", "c7", "principal", "account"), draw("token_id", "credential_ref", "api_key_id"), draw("status", "result", "verdict"), seed%2 == 0
			dsn := "sqlite:" + filepath.Join(t.TempDir(), "app.db")
			db := openDB(t, dsn)
			db.MustExec(fmt.Sprintf("PRAGMA journal_mode=WAL; CREATE TABLE %s (id INTEGER PRIMARY KEY, %s, %s, %s, %s, %s, details)",
				"trail", draw("created_at", "happened", "ts"), owner, key, draw("what", "op", "tool"), status))
			insert := func(e event, keyID string) {
				_, _ = db.Exec("INSERT INTO trail VALUES (NULL, ?, ?, ?, ?, ?, ?)", e.at, either(nested, "", e.user), keyID, e.tool, either(e.ok, "success", "denied"),
					fmt.Sprintf(`{"by": {%q: %q}}`, owner, either(nested, e.user, "")))
			}
			pause := time.Duration(20+random.IntN(400)) * time.Millisecond
			go func() {
				for n := 0; retry.Sleep(t.Context(), pause); n++ {
					insert(event{at: time.Now().UTC().Format(time.RFC3339Nano), user: either(n%2 == 0, "u-101", "u-202"), tool: "list_notes", ok: true}, fmt.Sprint("other-", n%3))
				}
			}()
			o := notes(t, func(e event) {
				if e.tool != "" {
					insert(e, "k-7")
				}
			})
			o.DSN = dsn
			text, result := initAndRun(t, o)
			want(t, result, history.Pass, "")
			contains(t, text, `key_id: "k-7"`, "key_id: "+key, status+" = 'success'")
		})
	}
}

func TestInitFindsAChannelAndAnObjectsType(t *testing.T) {
	t.Parallel()
	for _, channel := range []string{"mcp", "api"} {
		sample(t, true, channel, func(t *testing.T) {
			dsn := "sqlite:" + filepath.Join(t.TempDir(), "app.db")
			db := openDB(t, dsn)
			db.MustExec("PRAGMA journal_mode=WAL; CREATE TABLE trail (id INTEGER PRIMARY KEY, created_at, user_id, tool, ok, via, auditable_type, auditable_id)")
			o := notes(t, func(e event) {
				if e.tool != "" {
					_, _ = db.Exec("INSERT INTO trail VALUES (NULL, ?, ?, ?, ?, ?, 'Note', ?)", e.at, e.user, e.tool, e.ok, channel, e.note)
				}
			})
			o.DSN = dsn
			text, _ := initAndRun(t, o)
			if contains(t, text, "resource: auditable_type"); strings.Contains(text, "actor_type: via") != (channel == "mcp") {
				t.Errorf("the suite is:\n%s", text)
			}
		})
	}
}

func TestInitWritesNoSecret(t *testing.T) {
	t.Parallel()
	system, path := reference(t, demo.Config{}), filepath.Join(t.TempDir(), "suite.yaml")
	output := mcpverify(t, map[string]string{"DB_PASSWORD": "audit_"}, 0, "init", "--dsn", system.Env["AUDIT_DSN"], "--out", path,
		"--url", listen(t, sdkHandler(true))+"?token=t-0123456789", "--header", "Authorization: Bearer k-0123456789")
	contains(t, output, "Set MCP_AUTHORIZATION and MCP_URL")
	lacks(t, output+testkit.Read(t, path), "0123456789")
	mcpverify(t, map[string]string{"MCP_URL": "u", "MCP_AUTHORIZATION": "k", "AUDIT_DSN": system.Env["AUDIT_DSN"]}, 0, "validate", path)
}

func TestInitSaysWhyNoCallWorked(t *testing.T) {
	t.Parallel()
	for reads, phrase := range map[string]string{"": "Name those that only read with --reads", "items": "The last was items: code 0: no permission"} {
		runOnFakeClock(t, reads, func(t *testing.T) {
			log, _ := appender(t)
			url := scripted(t, legacy, func(_ http.ResponseWriter, _ *http.Request, method string, params gjson.Result) string {
				switch method {
				case "tools/list":
					return `"tools":[{"name":"items","inputSchema":{"type":"object","properties":{"q":{"type":"string"}}}}]`
				case "tools/call":
					return fmt.Sprintf(`"content":[{"type":"text","text":%q}],"isError":true`, either(params.Get("arguments.q").Exists(), "wrong type", "no permission"))
				}
				return ""
			})
			_, err := verifier.Init(contextOf(t), filepath.Join(t.TempDir(), "suite.yaml"), verifier.InitOptions{URL: url, Source: verifier.InitSource{File: log}, Probe: true, OwnerID: "ann", Reads: strings.Fields(reads)})
			contains(t, fmt.Sprint(err), phrase)
		})
	}
}
