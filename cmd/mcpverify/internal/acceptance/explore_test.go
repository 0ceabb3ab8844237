package acceptance

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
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

// exploreWith runs the demo's explore suite with other steps, and further audit settings.
func exploreWith(t testing.TB, system *demo.System, audit string, options verifier.Options, list ...string) (*history.Result, string) {
	t.Helper()
	text, _, _ := strings.Cut(withOneWayToEndKeys(testkit.Read(t, system.Suite)), "\nscenarios:")
	text = strings.Replace(text, "\nobjects:", audit+"\nobjects:", 1)
	path := testkit.Write(t, filepath.Dir(system.Suite), "other.yaml", text+"\n"+steps(list...))
	return runFile(t, path, system.Env, options), path
}

func TestEachFindingOfExploreCanBeRepeated(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	for _, fault := range []string{"unlogged-denial", "unlogged-batch", "unlogged-cancel", "nul-drops-row", "fails-open", "only-tools", "secret-argument", "actor-from-header", "actor-from-session", "every-row-twice"} {
		sample(t, fault == "unlogged-denial", fault, func(t *testing.T) {
			system := reference(t, demo.Config{Fault: fault})
			found, _ := exploreWith(t, system, "", verifier.Options{}, "explore: {as: [alice, bob], skip: [list_v*, get_a*, get_v*, get_time_zone, list_a*]}")
			if len(found.Findings) == 0 {
				t.Fatal(render(found))
			}
			// The run has deleted its own objects, so a call that names one cannot be made again as it is.
			witnesses := found.Findings[0].Witnesses
			step := witnesses[slices.IndexFunc(witnesses, func(w history.Witness) bool { return w.Call.Objects == nil })].Call.Repeat
			again, _ := exploreWith(t, system, "", verifier.Options{}, "{as: alice, call: list_tickets}", step)
			want(t, again, history.Fail, string(found.Findings[0].Rule))
			healthy, _ := exploreWith(t, reference(t, demo.Config{Suite: demo.Explore}), "", verifier.Options{}, step)
			want(t, healthy, history.Pass, "")
		})
	}
}

func TestExploreIsSafeByDefault(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		system := reference(t, demo.Config{Suite: demo.Explore})
		written := func() (n int) {
			testkit.Must(t, openDB(t, system.Env["AUDIT_DSN"]).Get(&n, "SELECT COUNT(*) FROM audit_logs WHERE action IN ('ticket.create', 'ticket.delete')"))
			return n
		}
		dry, _ := exploreWith(t, system, "", verifier.Options{}, "explore: {dry: true, as: alice}")
		want(t, dry, history.Inconclusive, "incomplete", `{as: "alice", call: "list_tickets"`, `create_ticket {"title":"${new.text}"}`, "0 calls")
		text := testkit.Read(t, system.Suite)
		testkit.Write(t, "", system.Suite, text[:strings.Index(text, "\nobjects:")]+"\npolicy: {destructive: [list_ports]}"+text[strings.Index(text, "\nscenarios:"):])
		result, _ := exploreWith(t, system, "", verifier.Options{}, "explore: {as: [alice, bob], skip: [search_*, list_v*, get_a*, get_v*], args: {get_ticket: {ticket_id: none}}}")
		want(t, result, history.Inconclusive, "incomplete", "create_ticket, delete_ticket, update_ticket (it writes", "list_ports (the policy", "The suite names get_ticket, and no call of it succeeded", "not found")
		if written() != 0 {
			t.Error("a tool that writes was called")
		}
	})
}

func TestAttemptsThatNeedNoRow(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		system := reference(t, demo.Config{Fault: "unlogged-invalid"})
		const invalid = "{as: alice, call: get_asset, outcome: error}"
		result, _ := exploreWith(t, system, "  unlogged: [invalid]\n  attempts: true", verifier.Options{}, "explore: {as: alice}", invalid)
		want(t, result, history.Pass, "", "No row is promised for: invalid.")
		result, _ = exploreWith(t, system, "", verifier.Options{}, invalid)
		want(t, result, history.Pass, "")
		result, _ = exploreWith(t, system, "  attempts: true", verifier.Options{}, invalid)
		want(t, result, history.Fail, "missing-row")
	})
}

func TestAccessCanBeLocked(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	system, out := reference(t, demo.Config{Suite: demo.Explore}), filepath.Join(t.TempDir(), "run")
	const step = "explore: {as: [alice, bob], skip: [list_*, get_a*, get_v*, get_time_zone, search_*, build_*]}"
	_, path := exploreWith(t, system, "", verifier.Options{Out: out}, step)
	contains(t, testkit.Read(t, out, "report.html"), "Who may call what", `class="is-denied"`)
	contains(t, mcpverify(t, system.Env, 0, "lock", path, "--access", out), "alice may call check_scanner, export_tickets, get_ticket, create_ticket")
	result, _ := exploreWith(t, system, "", verifier.Options{}, step)
	want(t, result, history.Pass, "")
	lock := strings.TrimSuffix(path, ".yaml") + ".lock.json"
	testkit.Write(t, "", lock, strings.Replace(testkit.Read(t, lock), "\n      \"create_ticket\",", "", 1))
	result, _ = exploreWith(t, system, "", verifier.Options{}, step)
	want(t, result, history.Fail, "tool-drift", "alice can call create_ticket")
}

func TestRowsFromBeforeTheRunMustStay(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		system := reference(t, demo.Config{Suite: demo.Explore})
		openDB(t, system.Env["AUDIT_DSN"]).MustExec(`INSERT INTO audit_logs (actor_type, action, resource_type, created_at)
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500) SELECT 'user', 'old', 'x', '2020-01-01 00:00:00' FROM n`)
		run := func(id int) *history.Result {
			result, _ := exploreWith(t, system, "", verifier.Options{}, "explore: {as: alice, skip: ['[gslb]*'], burst: 0}", fmt.Sprintf(`sql: {dsn: "${env.AUDIT_DSN}", query: "DELETE FROM audit_logs WHERE id = %d"}`, id))
			return result
		}
		want(t, run(400), history.Pass, "")
		want(t, run(900), history.Fail, "row-changed", "row 900 was there before the run")
	})
}

// Three identities explore Security Center's tools over stdio, by key. Its rows come to MySQL in batches, among other people's.
func BenchmarkExplore(b *testing.B) {
	system := reference(b, demo.Config{DB: mysqlDSN(b), Fault: "batched-rows"})
	db := openDB(b, system.Env["AUDIT_DSN"])
	go func() {
		for ; b.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
			_, _ = db.Exec("INSERT INTO " + system.Env["AUDIT_TABLE"] + ` (actor_type, actor_user_id, actor_email, action, resource_type, metadata, created_at)
				VALUES ('user', 9, 'dan@example.test', 'asset.list', 'asset', '{}', UTC_TIMESTAMP(6))`) // it fails once the table is dropped
		}
	}()
	suite := strings.NewReplacer("settle: 300ms, ", "", "  connections: 2\n", "", "keys:\n", "  carol: {owner: {id: 3, email: carol@example.test}}\nkeys:\n").
		Replace(referenceSuite(byKey, steps("explore: {}")))
	for b.Loop() {
		result := runText(b, suite, system.Env)
		want(b, result, history.Pass, "")
		b.ReportMetric(float64(result.Totals.Calls), "calls")
		b.Log(result.Waits)
	}
}

func TestExploreByOwnerAmongOtherPeople(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"", "wrong name", "lost row"} {
		runOnFakeClock(t, fault, func(t *testing.T) {
			log, add := appender(t)
			random := rand.New(rand.NewPCG(1, 1))
			busy, stop := context.WithCancel(t.Context())
			defer time.Sleep(time.Second)
			defer stop()
			go func() {
				for ; busy.Err() == nil; time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond) {
					add(fmt.Sprintf(`{"user": "p%d", "tool": "page%d"}`, random.IntN(50), random.IntN(30)))
				}
			}()
			url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
				if method == "tools/call" && (fault != "lost row" || r.Header.Get("X-User-Id") == "") {
					add(`{"user": "ann", "tool": "get"}`)
				}
				if method == "tools/call" && fault == "wrong name" {
					add(`{"user": "service", "tool": "get.details"}`)
				}
				return ""
			})
			result := runText(t, fmt.Sprintf("server: {url: %q}\nidentities: {ann: {owner: {id: ann}}}\naudit: {file: %q, columns: {user_id: record.user, action: record.tool}}\n", url, log)+steps("explore: {}"), nil)
			want(t, result, map[string]history.Verdict{"": history.Pass, "wrong name": history.Inconclusive, "lost row": history.Fail}[fault], either(fault == "", "", "missing-row"))
		})
	}
}

func TestAHugeTextMustNotCostTheRow(t *testing.T) {
	t.Parallel()
	const tool = `"tools":[{"name":"get","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","properties":{"q":{"type":"string"}}}}]`
	for name, c := range map[string]struct{ accepted, logged int }{
		"all is logged": {2e6, 2e6}, "a gateway turns it back": {1e5, 1e5}, "over a packet": {2e6, 1 << 20}, "over a column": {1e5, 1 << 16},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			log, add := appender(t)
			url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
				switch size := len(params.Raw); {
				case method == "tools/list":
					return tool
				case size > c.accepted:
					return `"content":[],"isError":true`
				case method == "tools/call" && size < c.logged:
					add(logLine(r))
				}
				return ""
			})
			result := runText(t, loggedSuite(url, log, "", "explore: {public: [get]}"), nil)
			if c.logged == c.accepted {
				want(t, result, history.Pass, "")
				return
			}
			want(t, result, history.Fail, "missing-row")
			want(t, runText(t, loggedSuite(url, log, "", result.Findings[0].Witnesses[0].Call.Repeat), nil), history.Fail, "missing-row")
			if len(render(result)) > 20_000 {
				t.Error("the text is printed in full")
			}
		})
	}
}

func TestOneStrangersRowDoesNotExcuseOthers(t *testing.T) {
	t.Parallel()
	const details = `{"user": %q, "tool": "get.details"}`
	for _, fault := range []string{"", "the claimed name", "the claimed name on a busy system", "a wrong name on one path", "a wrong name, also at the handshake"} {
		runOnFakeClock(t, fault, func(t *testing.T) {
			log, add := appender(t)
			var first sync.Once
			url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
				first.Do(func() {
					for i := range either(strings.Contains(fault, "busy"), 5, 1) {
						add(either(strings.Contains(fault, "handshake"), fmt.Sprintf(details, "service"), fmt.Sprintf(`{"user": "cron", "tool": "job%d"}`, i)))
					}
				})
				if method != "tools/call" {
					return ""
				}
				add(`{"user": "ann", "tool": "get"}`)
				if claimed := r.Header.Get("X-User-Id"); claimed != "" && strings.Contains(fault, "claimed") {
					add(fmt.Sprintf(details, claimed))
				} else if claimed != "" && strings.Contains(fault, "one path") || strings.Contains(fault, "handshake") {
					add(fmt.Sprintf(details, "service"))
				}
				return ""
			})
			result := runText(t, fmt.Sprintf("server: {url: %q}\nidentities: {ann: {owner: {id: ann}}}\naudit: {file: %q, columns: {user_id: record.user, action: record.tool}}\n", url, log)+steps("explore: {}"), nil)
			if (result.Verdict == history.Pass) != (fault == "") {
				t.Error(render(result))
			}
		})
	}
}
