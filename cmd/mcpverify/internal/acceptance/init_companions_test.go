package acceptance

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// These tests are about trails in which a call leaves more than one record.

// An eventTable is an audit table with a kind of event, a person and details.
func eventTable(t *testing.T) (dsn string, insert func(kind, user, details string)) {
	dsn = "sqlite:" + filepath.Join(t.TempDir(), "app.db")
	db := openDB(t, dsn)
	db.MustExec("PRAGMA journal_mode=WAL; CREATE TABLE events (id INTEGER PRIMARY KEY, created_at, event_type, principal, details)")
	return dsn, func(kind, user, details string) {
		_, _ = db.Exec("INSERT INTO events VALUES (NULL, ?, ?, ?, ?)", time.Now().UTC().Format(time.RFC3339Nano), kind, user, details)
	}
}

// rerun runs a suite that init wrote.
func rerun(t *testing.T, text string, o verifier.InitOptions) *history.Result {
	path := testkit.Write(t, t.TempDir(), "suite.yaml", text)
	return runFile(t, path, map[string]string{"MCP_AUTHORIZATION": strings.TrimPrefix(o.Headers["Authorization"], "Bearer ")}, verifier.Options{})
}

// A fault must show both to a suite that was written before it came, and to a new one.
func TestInitOnATrailWithARowForTheStartOfACall(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	for _, layout := range []string{"table, result", "table, event", "log, result", "log, event"} {
		for fault, rule := range map[string]string{
			"the start names somebody else": "wrong-owner", "the start holds the key": "secret-leak",
			"one tool's end is lost": "missing-row", "a failure ends as a success": "wrong-outcome",
		} {
			runOnFakeClock(t, layout+", "+fault, func(t *testing.T) {
				var o verifier.InitOptions
				dsn, insert := eventTable(t)
				path, add := appender(t)
				if strings.HasPrefix(layout, "log") {
					insert = func(kind, user, details string) {
						add(fmt.Sprintf(`{"time":%q,"event":%q,"user":%q,%s`, time.Now().UTC().Format(time.RFC3339Nano), kind, user, details[1:]))
					}
				}
				present := ""
				o = notes(t, func(e event) {
					if e.tool == "" {
						return
					}
					details := fmt.Sprintf(`{"tool":%q,"token_id":"k-7","call_id":%q`, e.tool, rand.Text())
					headers := either(present == "the start holds the key", fmt.Sprintf(`,"headers":%q`, o.Headers["Authorization"]), "")
					insert("tool.started", either(present == "the start names somebody else", "system", e.user), details+headers+"}")
					switch ok := e.ok || present == "a failure ends as a success"; {
					case present == "one tool's end is lost" && e.tool == "list_notes":
					case strings.HasSuffix(layout, "event"):
						insert(either(ok, "tool.succeeded", "tool.failed"), e.user, details+"}")
					default:
						insert("tool.finished", e.user, details+either(ok, `,"result":"success"}`, `,"result":"failure"}`))
					}
				})
				if o.DSN, o.OwnerEmail = dsn, ""; strings.HasPrefix(layout, "log") {
					o.DSN, o.Source.File = "", path
				}
				text, result := initAndRun(t, o)
				want(t, result, history.Pass, "")
				present = fault
				want(t, rerun(t, text, o), history.Fail, rule)
				_, result = initAndRun(t, o)
				want(t, result, history.Fail, rule)
			})
		}
	}
}

func TestAKeyInARowThatWhereLeavesOutHasLeaked(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		var o verifier.InitOptions
		dsn, insert := eventTable(t)
		leaks := false
		o = notes(t, func(e event) {
			if e.tool != "" {
				insert("http.request", "", fmt.Sprintf(`{"request_id":%q,"headers":%q}`, e.id, either(leaks, o.Headers["Authorization"], "")))
				insert("tool.call", e.user, fmt.Sprintf(`{"request_id":%q,"tool":%q,"success":%t}`, e.id, e.tool, e.ok))
			}
		})
		o.DSN, o.OwnerEmail = dsn, ""
		text, result := initAndRun(t, o)
		contains(t, text, "event_type = 'tool.call'")
		want(t, result, history.Pass, "")
		leaks = true
		want(t, rerun(t, text, o), history.Fail, "secret-leak", "which audit.where leaves out")
	})
}

func TestALineOfPairsThatIsLoggedTwice(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		path, add := appender(t)
		o := notes(t, func(e event) {
			for range either(e.tool == "", 0, 2) {
				add(fmt.Sprintf(`time=%s user=%s key_id=k-7 op=%s ok=%t span=%s`, e.at, e.user, e.tool, e.ok, rand.Text()))
			}
		})
		o.Source.File, o.OwnerEmail = path, ""
		_, result := initAndRun(t, o)
		want(t, result, history.Fail, "extra-row")
	})
}

// Nothing but the owner is in these rows, and three other people are busy with the same things all the time.
func TestInitByOwnerAmongBusyPeople(t *testing.T) {
	t.Parallel()
	const further, unlogged, misnamed = "one tool leaves a further row under a service account", "one tool is not logged", "one tool is logged under a service account"
	for name, c := range map[string]struct {
		verdict history.Verdict
		rule    string
	}{"healthy": {history.Pass, ""}, further: {history.Inconclusive, "missing-row"}, unlogged: {history.Fail, "missing-row"}, misnamed: {history.Fail, "wrong-owner"}} {
		runOnFakeClock(t, name, func(t *testing.T) {
			path, add := appender(t)
			row := func(user, action string, ok bool) {
				add(fmt.Sprintf(`{"user":%q,"action":%q,"ok":%t}`, user, action, ok))
			}
			go func() {
				for n := 0; retry.Sleep(t.Context(), 400*time.Millisecond); n++ {
					row(fmt.Sprint("u-20", n%3), fmt.Sprint("page.", n%7), true)
				}
			}()
			o := notes(t, func(e event) {
				if time.Sleep(300 * time.Millisecond); e.tool != "" && (e.tool != "get_note" || name != unlogged) {
					row(either(e.tool == "get_note" && name == misnamed, "service", e.user), e.tool, e.ok)
				}
				if e.tool == "list_notes" && name == further && e.ok {
					row("service", "note.list", true)
				}
			})
			o.Source.File, o.OwnerEmail = path, ""
			_, result := initAndRun(t, o)
			want(t, result, c.verdict, c.rule)
		})
	}
}

func TestInitOnAnUnloggedToolWhileItsOwnerIsBusy(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		path, add := appender(t)
		go func() {
			for n := 0; retry.Sleep(t.Context(), 850*time.Millisecond); n++ {
				add(fmt.Sprintf(`{"user":%q,"api_key_id":null,"action":"page.%d","status_code":%d}`, either(n%5 == 4, "u-101", "u-202"), n%2, either(n%2 == 0, 200, 404)))
			}
		}()
		o := notes(t, func(e event) {
			if e.tool == "list_notes" {
				add(fmt.Sprintf(`{"user":%q,"api_key_id":"k-7","action":"note.list","status_code":200}`, e.user))
			}
		})
		o.Source.File, o.OwnerEmail = path, ""
		text, result := initAndRun(t, o)
		contains(t, text, `key_id: "k-7"`)
		lacks(t, text, "settle:")
		want(t, result, history.Fail, "missing-row", "get_note should have left")
	})
}

func TestInitOnLaravelsActivityLog(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		dsn := "sqlite:" + filepath.Join(t.TempDir(), "app.db")
		db := openDB(t, dsn)
		db.MustExec("PRAGMA journal_mode=WAL; CREATE TABLE activity_log (id INTEGER PRIMARY KEY, event, causer_type, causer_id, properties)")
		insert := func(action, user, properties string) {
			_, _ = db.Exec(`INSERT INTO activity_log VALUES (NULL, ?, 'App\Models\User', ?, ?)`, action, user, properties)
		}
		go func() {
			for retry.Sleep(t.Context(), 300*time.Millisecond) {
				insert("viewed", "u-202", `{"token_id":null,"status":200}`)
			}
		}()
		o := notes(t, func(e event) {
			if e.tool != "" {
				insert(e.tool, e.user, fmt.Sprintf(`{"token_id":7,"status":%d}`, either(e.ok, 200, 404)))
			}
		})
		o.DSN, o.OwnerEmail = dsn, ""
		text, result := initAndRun(t, o)
		want(t, result, history.Pass, "")
		contains(t, text, "actor_type: null", "IN (200")
	})
}

func TestInitAsksNothingAboutAnOutcomeThatOnlyTheLevelShows(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		path, add := appender(t)
		o := notes(t, func(e event) {
			add(either(e.tool == "", "", fmt.Sprintf(`{"user":%q,"tool":%q,"level":%q}`, e.user, e.tool, either(e.ok, "info", "warn"))))
		})
		o.Source.File, o.OwnerEmail = path, ""
		text, result := initAndRun(t, o)
		want(t, result, history.Pass, "")
		contains(t, text, "record.level == 'info'")
		lacks(t, text, "CONFIRM")
	})
}

func TestInitOnSuccessesThatLeaveOnlyANamelessStart(t *testing.T) {
	t.Parallel()
	onFakeClock(t, func(t *testing.T) {
		path, add := appender(t)
		o := notes(t, func(e event) {
			add(either(e.tool == "", "", fmt.Sprintf(`{"request_id":%q,"event":"request.received"}`, e.id)))
			add(either(e.ok, "", fmt.Sprintf(`{"request_id":%q,"event":"tool.failed","user":%q,"tool":%q}`, e.id, e.user, e.tool)))
		})
		o.Source.File, o.OwnerEmail = path, ""
		if _, result := initAndRun(t, o); result.Verdict == history.Pass {
			t.Error(render(result))
		}
	})
}

func TestInitPrefersTheTrailsOwnActionToTheToolsName(t *testing.T) {
	t.Parallel()
	for want, action := range map[string]func(tool string) string{
		"action: event_type":    func(tool string) string { return fmt.Sprint("op.", crc32.ChecksumIEEE([]byte(tool))) },
		"action: metadata.tool": func(string) string { return "call" },
	} {
		runOnFakeClock(t, want, func(t *testing.T) {
			dsn, insert := eventTable(t)
			o := notes(t, func(e event) {
				if e.tool != "" {
					insert(action(e.tool), e.user, fmt.Sprintf(`{"tool":%q,"token_id":"k-7","result":%q}`, e.tool, either(e.ok, "success", "failure")))
				}
			})
			o.DSN, o.OwnerEmail = dsn, ""
			if text, _ := initAndRun(t, o); !strings.Contains(text, want) {
				t.Errorf("no %q in:\n%s", want, text)
			}
		})
	}
}

func TestInitAsksAboutAnAuthMethodThatIsNoKeys(t *testing.T) {
	t.Parallel()
	for method, isAsked := range map[string]bool{"api_key": false, "session": true} {
		runOnFakeClock(t, method, func(t *testing.T) {
			dsn, insert := eventTable(t)
			o := notes(t, func(e event) {
				if e.tool != "" {
					insert(e.tool, e.user, fmt.Sprintf(`{"auth_method":%q,"token_id":"k-7","result":%q}`, method, either(e.ok, "success", "failure")))
				}
			})
			o.DSN, o.OwnerEmail = dsn, ""
			_, result := initAndRun(t, o) // which answers no
			want(t, result, either(isAsked, history.Fail, history.Pass), either(isAsked, "wrong-value", ""))
		})
	}
}
