package acceptance

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/testkit"
	sqlfiles "github.com/mcpverify/mcpverify/sql"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/verifiertest"
)

const (
	aliceCalls  = "{as: alice, call: search_assets, args: {q: web}}"
	bobCalls    = "{as: bob, call: list_domains}"
	aliceRevoke = "{revoke: alice, probe: {call: list_ports}}"
)

func TestMatchingByWindow(t *testing.T) {
	t.Parallel()
	const (
		byOwner  = "columns: {outcome: metadata.success}"
		busyLoad = "load: {as: [alice, bob], sessions: 4, calls: 1200, mix: [{call: list_ports}]}"
	)
	pass, fail, doubt := history.Pass, history.Fail, history.Inconclusive
	for name, c := range map[string]struct {
		fault, audit, steps string
		verdict             history.Verdict
		rules, phrase       string
	}{
		"by owner":                              {"", byOwner, steps(aliceCalls, bobCalls, aliceRevoke, "issue: alice", aliceCalls), pass, "", "by window and owner"},
		"by owner, among other people":          {"busy-backend", byOwner, steps(aliceCalls, bobCalls), pass, "", ""},
		"by owner, a service account":           {"service-account", byOwner, steps(aliceCalls, aliceCalls), fail, "wrong-owner", "names user 99"},
		"by owner, a surplus is a doubt":        {"duplicate-row", byOwner, steps(aliceCalls, bobCalls), doubt, "extra-row", "another agent of the same person"},
		"without ids":                           {"", "columns: {id: null}", steps(aliceCalls, aliceCalls), pass, "", "2 rows matched"},
		"without ids, a duplicate":              {"duplicate-row", "columns: {id: null, key_id: metadata.agent_id}", steps(bobCalls), fail, "extra-row", ""},
		"without ids, a rewrite":                {"row-rewritten", "columns: {id: null, key_id: metadata.agent_id, outcome: metadata.success}", steps(aliceRevoke), fail, "row-changed", `is now "removed"`},
		"a logged refusal without outcome":      {"", "columns: {key_id: metadata.agent_id}", steps("{as: alice, call: list_ports}", "{revoke: alice, probe: {call: list_ports}}"), fail, "extra-row", "map audit.columns.outcome or give that step rows"},
		"a logged refusal that rows allows":     {"", "columns: {key_id: metadata.agent_id}", steps("{revoke: alice, rows: 1, probe: {call: list_ports}}"), pass, "", ""},
		"an open count":                         {"", byKey, steps(`{as: bob, call: get_vulnerability, args: {public_id: VUL-0001}, rows: "1+"}`), pass, "", "3 rows matched"},
		"a row where none should be":            {"", byKey, steps("{as: bob, call: list_ports, rows: 0}"), fail, "extra-row", ""},
		"conditions on rows":                    {"", byKey, steps(`{as: bob, call: list_ports, expect: ["rows[0].user_id == identity.owner.id && rows[0].metadata.auth_method == 'api_key'"]}`), pass, "", ""},
		"a false condition on rows":             {"", byKey, steps(`{as: bob, call: list_ports, expect: ["rows[0].action == 'x'"]}`), fail, "expectation", `"port.list"`},
		"an action's own row is set-up":         {"", byKey, steps(aliceCalls, `{as: alice, http: {url: "${env.BASE_URL}/api/v1/caasm/ip-assets", headers: {X-API-Key: "${identity.key}"}}}`, aliceCalls), pass, "", "2 rows matched"},
		"an action's row is not borrowed":       {"lost-user", byKey, steps(`{as: bob, http: {url: "${env.BASE_URL}/api/v1/caasm/ip-assets/x", headers: {X-API-Key: "${identity.key}"}}}`, bobCalls), fail, "missing-row", ""},
		"a row deleted by a step":               {"", byKey, steps(aliceCalls, `sql: {dsn: "${env.AUDIT_DSN}", query: "DELETE FROM audit_logs WHERE actor_type = ?", args: [agent]}`), fail, "row-changed", "is gone now"},
		"a field that may change":               {"", byKey + ", mutable: [resource]", steps(aliceCalls, `sql: {dsn: "${env.AUDIT_DSN}", query: "UPDATE audit_logs SET resource_type = 'x'"}`), pass, "", ""},
		"too little coverage":                   {"", byKey + ", min_coverage: 50", steps(aliceCalls), fail, "coverage", "1 of 14 tools"},
		"totals under load":                     {"", byKey, steps(busyLoad), pass, "", "reconciled by totals"},
		"totals under load, a lost row":         {"queue-drop", byKey, steps(busyLoad), fail, "missing-row", "concurrent calls with"},
		"totals under load, a wrong row":        {"one-bad-row", byKey, steps(busyLoad), fail, "wrong-owner", "carol@"},
		"totals by owner cannot check it":       {"", byOwner, steps(busyLoad), pass, "", "wrong-owner"},
		"a new key under load":                  {"", byKey, steps("load: {as: [alice], sessions: 2, calls: 200, rate: 2000, mix: [{call: list_ports}], during: [{at: 30%, revoke: alice}, {at: 60%, issue: alice}]}"), pass, "", "alice: refused"},
		"a time as Java writes it":              {"", `columns: {time: "strftime('%Y-%m-%dT%H:%M:%f+0800', created_at, '+8 hours')"}`, steps(bobCalls), pass, "", ""},
		"a pass without rows says so":           {"", byKey, steps("{as: bob, tools: {}}"), pass, "", "Not shown: Every call is logged."},
		"a failed call takes no duplicate":      {"duplicate-row", byKey, steps(bobCalls, "{as: bob, call: get_vulnerability, outcome: error}"), fail, "extra-row", ""},
		"a pass without owners says so":         {"", "columns: {user_id: null, email: null}", steps(bobCalls), pass, "", "Not shown: Rows name the key's owner."},
		"a masked number leaves metadata whole": {"big-ids", "columns: {outcome: metadata.success}", steps(`{as: bob, call: list_ports, save: {password: "'9007199'"}}`, bobCalls), pass, "", "2 rows matched"},
		"a later mask changes no row":           {"", byKey, steps(`{as: bob, call: list_ports, save: {password: "'example'"}}`, bobCalls), pass, "", "2 rows matched"},
		"values, not presence":                  {"shared-bot", byKey + `, expect: ["row.metadata.auth_method == 'api_key'"]`, steps(bobCalls), fail, "wrong-value", `"session"`},
		"values that are right":                 {"", byKey + `, expect: ["row.user_id == identity.owner.id && call.tool == 'list_domains' && row.metadata.auth_method == 'api_key'"]`, steps(bobCalls), pass, "", " metadata.agent_name (only seen to be present"},
		"a wrong column":                        {"", "columns: {email: mail}", steps(aliceCalls), doubt, "incomplete", "check audit.from and audit.columns"},
		"a table that goes away":                {"", byKey, steps(aliceCalls, `sql: {dsn: "${env.AUDIT_DSN}", query: "ALTER TABLE audit_logs RENAME COLUMN action TO act"}`), doubt, "incomplete", "Cannot read audit_logs any more"},
		"a sweep that finds no agent":           {"", byKey, steps("sweep: {since: 1h}"), doubt, "incomplete", "shows nothing"},
		"a sweep finds a key, and masks it":     {"key-in-metadata", byKey, steps(`{as: bob, http: {url: "${env.BASE_URL}/api/v1/whoami", headers: {X-API-Key: "${identity.key}"}}}`, `sweep: {since: 1h, patterns: ["sc_\\w{20,}"]}`), fail, "secret-leak", "contains text that matches"},
		"a manual step without a terminal":      {"", byKey, steps("manual: Is the light green?"), doubt, "incomplete", "no terminal"},
		"an action that is turned down":         {"", byKey, steps(`http: {method: DELETE, url: "${env.BASE_URL}/api/v1/api-keys/1"}`), fail, "expectation", "401 Unauthorized"},
		"a program's output":                    {"", byKey, steps(`{exec: [SELF, --version], expect: ["data.startsWith('mcpverify')"]}`), pass, "", ""},
	} {
		sample(t, !strings.HasPrefix(name, "totals"), name, func(t *testing.T) {
			config := demo.Config{Fault: c.fault}
			system := reference(t, config)
			if system.Env["BASE_URL"] == "" {
				startBackend(t, system)
			}
			want(t, runText(t, referenceSuite(c.audit, c.steps), system.Env), c.verdict, c.rules, c.phrase)
			if n := liveKeys(t, system); n != 0 && !strings.Contains(name, "goes away") {
				t.Errorf("%d issued keys outlived the run", n)
			}
		})
	}
}

func startBackend(t *testing.T, system *demo.System) {
	t.Helper()
	process, _, stdout, err := proc.StartPiped(contextOf(t), proc.Command{
		Args: []string{self, "reference", "backend", system.Env["REFERENCE_ARGS"]},
		Env:  map[string]string{"DSN": system.Env["AUDIT_DSN"], "ADMIN_TOKEN": system.Env["ADMIN_TOKEN"]},
	}, io.Discard)
	testkit.Must(t, err)
	t.Cleanup(func() { process.Stop(0) })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	testkit.Must(t, err)
	system.Env["BASE_URL"] = strings.TrimSpace(line[strings.Index(line, "http"):])
}

func TestScenariosInParallel(t *testing.T) {
	t.Parallel()
	system := reference(t, demo.Config{Suite: demo.Load})
	text, _, _ := strings.Cut(testkit.Read(t, system.Suite), "\nscenarios:")
	text = strings.Replace(text, "\nkeys:\n", "\nkeys:\n  connections: 2\n", 1) + "\nparallel: 4\nscenarios:\n"
	for i := range 8 {
		text += fmt.Sprintf("  - {name: s%d, steps: [%s, %s, %s]}\n", i, aliceCalls, bobCalls, aliceRevoke)
	}
	want(t, runFile(t, testkit.Write(t, t.TempDir(), "suite.yaml", text), system.Env, verifier.Options{}), history.Pass, "", "8 scenarios, 112 calls, 112 rows matched")
}

func TestKeysByHand(t *testing.T) {
	t.Parallel()
	path := writeSuite(t, fakeSuite("plain", "keys: {issue: {manual: Make a key.}, revoke: {manual: Revoke it.}}", "call: echo"))
	want(t, runFile(t, path, nil, verifier.Options{Ask: answering("k-0123456789", "7", "y")}), history.Pass, "")
	want(t, runFile(t, path, nil, verifier.Options{Ask: answering("k-0123456789", "7", "n")}), history.Inconclusive, "incomplete", "May be left  default's key 7")
}

func TestAKeyThatCannotBeSavedIsNotShown(t *testing.T) {
	t.Parallel()
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data": {"token": "k-0123456789"}}`) }))
	result := runText(t, fakeSuite("plain", fmt.Sprintf("keys: {issue: {http: {url: %q}, save: {key: data.key}}, revoke: {http: {url: %[1]q}}}", url), "call: echo"), nil)
	want(t, result, history.Inconclusive, "incomplete", "{data: {token: …}}")
	lacks(t, render(result), "k-0123456789")
}

func TestAMockInsteadOfABackend(t *testing.T) {
	t.Parallel()
	want(t, runText(t, `
server:
  command: [SELF, reference, mcp]
  env: {SECURITY_CENTER_BASE_URL: "${tap.url}", SECURITY_CENTER_API_KEY: "${identity.key}"}
identities: {good: {key: sc_0123456789abcdef}, bad: {key: sc_0000000000000000}}
tap:
  mock:
    - {path: /api/v1/caasm/*, headers: {X-API-Key: sc_0123456789abcdef}, body: {code: 0, data: {total: 7}}}
    - {path: /api/v1/caasm/*, body: {code: 401}}
`+steps(
		`{as: good, call: list_ports, args: {q: x}, expect: [data.total == 7, "requests.map(r, r.query) == [{}]"]}`,
		`{as: bad, call: list_ports, outcome: refused}`,
		`{as: good, call: get_vulnerability_stats, outcome: error, expect: ["requests[0].status == 501"]}`,
	), nil), history.Pass, "")
}

func TestARowForEachBackendRequest(t *testing.T) {
	t.Parallel()
	call := "{as: bob, call: get_vulnerability, args: {public_id: VUL-0001}, rows: requests}"
	direct := referenceSuite(byKey, "tap: {target: \"${env.BASE_URL}\"}\n"+steps(call))
	tapped := strings.Replace(direct, `URL: "${env.BASE_URL}"`, `URL: "${tap.url}"`, 1)
	want(t, runText(t, tapped, reference(t, demo.Config{}).Env), history.Pass, "", "3 rows matched")
	want(t, runText(t, tapped, reference(t, demo.Config{Fault: "partial-audit"}).Env), history.Fail, "missing-row", "3 rows and left 2")
	want(t, runText(t, direct, reference(t, demo.Config{Fault: "no-audit"}).Env), history.Inconclusive, "incomplete", "no request came through the tap")
}

func TestASelectOnlyAccountOverTLS(t *testing.T) {
	t.Parallel()
	dsn := mysqlDSN(t)
	system, user, password := reference(t, demo.Config{DB: dsn}), "u"+rand.Text()[:8], rand.Text()
	grant, err := sqlfiles.Files.ReadFile("grant.sql")
	testkit.Must(t, err)
	filled := strings.NewReplacer("'mcpverify'", "'"+user+"'", "'choose-a-password'", "'"+password+"/@' REQUIRE SSL", "security_center.audit_logs", system.Env["AUDIT_TABLE"]).Replace(string(grant))
	openDB(t, dsn+"?multiStatements=true").MustExec(filled)
	url := fmt.Sprintf("mysql://%s:%s%%2F%%40@%s:%d/%s", user, password, sharedMySQL.Host, sharedMySQL.Port, sharedMySQL.Name)
	suite := referenceSuite(byKey, steps(aliceCalls))

	for _, parameters := range []string{"", "?tls=skip-verify"} {
		system.Env["AUDIT_DSN"] = url + parameters
		want(t, runText(t, suite, system.Env), history.Pass, "", "MySQL 8.4")
	}
	system.Env["AUDIT_DSN"] = url + "?ssl-mode=DISABLED"
	result := runText(t, suite, system.Env)
	want(t, result, history.Inconclusive, "incomplete", "Access denied")
	lacks(t, render(result), password)
}

func TestTheDemoLeavesExistingTablesAlone(t *testing.T) {
	t.Parallel()
	dsn := "sqlite:" + filepath.Join(t.TempDir(), "theirs 数据.db")
	db := openDB(t, dsn)
	db.MustExec("CREATE TABLE audit_logs (note TEXT); INSERT INTO audit_logs VALUES ('mine')")
	mcpverify(t, nil, 0, "demo", "--db", dsn)
	var state string
	testkit.Must(t, db.Get(&state, "SELECT (SELECT group_concat(name) FROM sqlite_schema) || ' ' || (SELECT group_concat(note) FROM audit_logs) || ' ' || journal_mode FROM pragma_journal_mode"))
	if state != "audit_logs mine delete" {
		t.Errorf("the database is now: %s", state)
	}
}

func TestASuiteThatBringsItsOwnSystemUp(t *testing.T) {
	testkit.OnlyInFull(t) // it starts a MySQL of its own
	t.Parallel()
	mysqlDSN(t)
	sql, err := filepath.Abs(repository + "/sql")
	testkit.Must(t, err)
	suite := strings.NewReplacer("${env.BASE_URL}", "${services.backend.url}", `dsn: "${env.AUDIT_DSN}", from: "${env.AUDIT_TABLE}", `, "").Replace(referenceSuite(byKey, fmt.Sprintf(`
database: {container: "mysql:8.4", init: [%q, %q, %q]}
services:
  backend:
    command: [SELF, reference, backend, --listen, "127.0.0.1:${services.backend.port}"]
    env: {DSN: "${database.dsn}", ADMIN_TOKEN: "${env.ADMIN_TOKEN}"}
    ready: ${services.backend.url}/healthz
`, sql+"/schema.sql", sql+"/seed.sql", testkit.Write(t, t.TempDir(), "first.sql", "DELIMITER //\nCREATE TABLE a (n INT)//\nDELIMITER ;\n"))+steps("{as: alice, call: search_assets, args: {q: 电商}, expect: [data.total == 2]}")))
	want(t, runText(t, suite, map[string]string{"MCP_ARGS": "reference mcp", "ADMIN_TOKEN": rand.Text()}), history.Pass, "", "MySQL 8.4", "1 row matched")
}

func TestAServiceThatDoesNotComeUp(t *testing.T) {
	t.Parallel()
	services := `services: {api: {command: [SELF, fake-server, crash-at-start], ready: "${services.api.url}"}}`
	want(t, runText(t, fakeSuite("plain", services, "call: echo"), nil), history.Inconclusive, "incomplete", "api exited with status 4", "config.toml")
}

func TestVerifiertest(t *testing.T) {
	system := reference(t, demo.Config{})
	for name, value := range system.Env {
		t.Setenv(name, value)
	}
	t.Setenv("MCPVERIFY_OUT", t.TempDir())
	verifiertest.Run(t, writeSuite(t, referenceSuite(byKey, steps(aliceCalls))))
	contains(t, testkit.Read(t, os.Getenv("MCPVERIFY_OUT"), t.Name(), "result.json"), `"verdict": "pass"`)
}

// Each call leaves a row in a chain of hashes, in a table that has older rows.
func TestWhatAScriptedRunFindsInATable(t *testing.T) {
	t.Parallel()
	const (
		insert = "INSERT INTO log (marker, hash, previous) VALUES (?1, 'h' || ?1, (SELECT hash FROM log ORDER BY id DESC LIMIT 1))"
		broken = "INSERT INTO log (marker, hash, previous) VALUES (?1, 'h' || ?1, 'lost' || ?1)"
		other  = "INSERT INTO log (marker, hash, previous) VALUES ('health', 'other' || ?1, (SELECT hash FROM log ORDER BY id DESC LIMIT 1))"
		seal   = "UPDATE log SET hash = 'h' || marker, previous = (SELECT 'h' || p.marker FROM log p WHERE p.id = log.id - 1) WHERE marker = ?1"
		where  = `where: "marker <> 'health'", `
	)
	forgetting := func(first string) string {
		return "INSERT INTO log (marker, hash, previous) VALUES (?1, 'h' || ?1, coalesce((SELECT hash FROM log WHERE id > 2 ORDER BY id DESC LIMIT 1), " + first + "))"
	}
	for name, c := range map[string]struct {
		settings, rules string
		atOnce          []string
		later           string
	}{
		"a whole chain":                    {"", "", []string{insert}, ""},
		"a chain that begins anew":         {"", "broken-chain", []string{forgetting("NULL")}, ""},
		"one that begins with a word":      {"", "broken-chain", []string{forgetting("'GENESIS'")}, ""},
		"one that goes on from an old row": {"", "broken-chain", []string{forgetting("'hold'")}, ""},
		"a link in a row that is hidden":   {where, "", []string{other, insert}, ""},
		"a gap, and rows are hidden":       {where, "broken-chain", []string{broken}, ""},
		"hashes that are filled in":        {"mutable: [hash, previous_hash], ", "", []string{"INSERT INTO log (marker) VALUES (?1)"}, seal},
		"an old row goes":                  {"", "row-changed", []string{insert, "DELETE FROM log WHERE id = 2 AND ?1 <> ''"}, ""},
		"the oldest goes":                  {"", "", []string{insert, "DELETE FROM log WHERE id = 1 AND ?1 <> ''"}, ""},
		"hidden rows without hashes":       {where, "", []string{"INSERT INTO log (marker) VALUES (substr('health' || ?1, 1, 6))", strings.Replace(insert, "FROM log", "FROM log WHERE hash IS NOT NULL", 1)}, ""},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "audit.db")
			db := sqlx.MustOpen("sqlite", path+"?_pragma=busy_timeout(5000)")
			defer db.Close()
			db.MustExec("CREATE TABLE log (id INTEGER PRIMARY KEY, marker TEXT, hash TEXT, previous TEXT); INSERT INTO log (marker, hash, previous) VALUES ('old', 'hold', NULL), ('older', 'holder', 'hold')")
			url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
				for i := 0; i < len(c.atOnce) && method == "tools/call"; i++ {
					if db.MustExec(c.atOnce[i], r.Header.Get("X-Id")); c.later != "" {
						time.AfterFunc(300*time.Millisecond, func() { db.MustExec(c.later, r.Header.Get("X-Id")) })
					}
				}
				return ""
			})
			result := runText(t, fmt.Sprintf(`
server: {url: %q, headers: {X-Id: "${call.id}"}}
audit: {dsn: %q, from: log, %scolumns: {time: null, actor_type: null, user_id: null, email: null, action: null, resource: null, metadata: null, marker: marker, hash: hash, previous_hash: previous}}
`, url, "sqlite:"+path, c.settings)+steps("call: get", "call: get", "call: get"), nil)
			want(t, result, either(c.rules == "", history.Pass, history.Fail), c.rules)
		})
	}
}
