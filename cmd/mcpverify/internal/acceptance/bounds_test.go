package acceptance

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestPastALimitTheAnswerNamesIt(t *testing.T) {
	testkit.OnlyInFull(t) // reaching the limits takes megabytes
	t.Parallel()
	const quadratic = `{call: echo, timeout: 1s, args: {items: "${lists.range(20000)}"}, expect: ["data.items.all(x, data.items.exists_one(y, y == x))"]}`
	for _, c := range []struct{ quirk, step, rules, phrase string }{
		{"deep-reply", "call: echo", "incomplete", "limit of 256 deep"},
		{"pings", "call: echo", "incomplete", "limit of 1000"},
		{"huge-pages", "tools: {}", "incomplete", "or 32 MiB"},
		{"exponential-schema", "call: echo", "protocol", "limit of 200000 steps"},
		{"plain", quadratic, "incomplete", "was not decided"},
	} {
		want(t, runText(t, fakeSuite(c.quirk, "", c.step), nil), history.Inconclusive, c.rules, c.phrase)
	}
}

// loggerSuite reads a logger's table, by key unless columns says otherwise.
func loggerSuite(l *logger, columns string, list ...string) string {
	return fmt.Sprintf(`server: {url: %q, headers: {X-Key: "${identity.key}", X-Marker: "${call.id}"}}
identities: {alice: {owner: {id: 1, email: a@example.test}, key: %s1, key_id: "1"}}
audit: {dsn: %q, settle: 400ms, columns: {key_id: metadata.agent_id%s}}
`, l.url, loggerKey, l.dsn, columns) + steps(list...)
}

func TestOtherPeoplesRowsAreNotKept(t *testing.T) {
	t.Parallel()
	for _, columns := range []string{"", ", marker: marker"} {
		l, out := startLogger(t, nil, func(r entry) {
			r.db.MustExec(`INSERT INTO audit_logs WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
				SELECT NULL, ?, 'user', 9, 'stranger@example.test', 'login', '', CASE i WHEN 1 THEN ? ELSE '{"session": "their-token"}' END, '' FROM n`,
				time.Now().UnixMilli(), strings.Repeat("[", 7_000_000))
			r.log("add", r.marker)
		}), filepath.Join(t.TempDir(), "run")
		want(t, runFile(t, writeSuite(t, loggerSuite(l, columns, addStep+"}", addStep+"}")), nil, verifier.Options{Out: out}), history.Pass, "", "2 rows matched")
		kept := testkit.Read(t, out, "history.jsonl")
		if lacks(t, kept, "stranger@", "their-token"); len(kept) > 50_000 {
			t.Errorf("the history has %d bytes", len(kept))
		}
	}
}

func TestADeepRowIsAFinding(t *testing.T) {
	t.Parallel()
	l := startLogger(t, nil, func(r entry) {
		r.db.MustExec(`INSERT INTO audit_logs VALUES (NULL, ?, 'agent', 1, 'a@example.test', 'add', '', ?, ?)`, time.Now().UnixMilli(), strings.Repeat("[", 7_000_000), r.marker)
	})
	want(t, runText(t, loggerSuite(l, ", marker: marker", addStep+"}", "sweep: {since: 1h}"), nil), history.Fail, "missing-metadata", "limit of 256 deep")
}

func TestARecordingThatIsKilledDuringACall(t *testing.T) {
	t.Parallel()
	out, release := filepath.Join(t.TempDir(), "chat"), make(chan struct{})
	l := startLogger(t, nil, func(r entry) {
		r.log("add", "")
		<-release
	})
	defer close(release)
	c := record(t, nil, writeSuite(t, loggerSuite(l, "", addStep+"}")), out)
	c.send("tools/call", `{"name":"add","arguments":{"a":1}}`)
	eventually(t, "the row", func() bool { return strings.Contains(testkit.Read(t, out, "history.jsonl"), `{"row"`) })
	c.end(os.Kill, -1)
	lacks(t, mcpverify(t, nil, 3, "check", out), "FAIL")
}

// hanging starts a run that has issued a key and waits for a server that does not answer.
func hanging(t *testing.T, system *demo.System) (cmd *exec.Cmd, suite, out string, pids []string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "pids")
	suite, out = writeSuite(t, referenceSuite(byKey, fmt.Sprintf(`
scenarios:
  - name: s
    server: {command: [SELF, fake-server, hangs], env: {PID_FILE: %q}}
    steps: [{as: alice, call: echo, timeout: 5m}]`, file))), filepath.Join(t.TempDir(), "run")
	cmd, _ = command(t, system.Env, "run", suite, "--out", out)
	cmd.Stdout, cmd.Stderr = nil, nil
	testkit.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	eventually(t, "the server", func() bool {
		text, _ := os.ReadFile(file)
		pids = strings.Fields(string(text))
		return len(pids) == 2
	})
	return cmd, suite, out, pids
}

func TestCleanupFinishesWhatAKillPrevented(t *testing.T) {
	t.Parallel()
	system := reference(t, demo.Config{})
	cmd, suite, out, pids := hanging(t, system)
	contains(t, mcpverify(t, system.Env, 2, "run", suite, "--out", out), "another run")
	contains(t, mcpverify(t, system.Env, 2, "cleanup", suite, out), "another run")
	testkit.Must(t, cmd.Process.Kill())
	if _ = cmd.Wait(); liveKeys(t, system) == 0 {
		t.Fatal("there is no key to clean up")
	}
	contains(t, mcpverify(t, system.Env, 0, "cleanup", suite, out), "Undone       alice's key")
	contains(t, mcpverify(t, system.Env, 0, "cleanup", suite, out), "nothing to undo")
	if liveKeys(t, system) != 0 {
		t.Error("the key is still live")
	}
	if runtime.GOOS == "linux" {
		eventually(t, "the grandchild to end", func() bool { return !alive(t, pids[0]) && !alive(t, pids[1]) })
	}
}

func TestSIGQUITCleansUp(t *testing.T) {
	t.Parallel()
	system := reference(t, demo.Config{})
	cmd, _, _, pids := hanging(t, system)
	testkit.Must(t, cmd.Process.Signal(syscall.SIGQUIT))
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 3 || liveKeys(t, system) != 0 {
		t.Errorf("exit status %d, with %d live keys", cmd.ProcessState.ExitCode(), liveKeys(t, system))
	}
	eventually(t, "the grandchild to end", func() bool { return !alive(t, pids[1]) })
}

func TestServeCleansUpAfterARunThatWasKilled(t *testing.T) {
	t.Parallel()
	system, s := reference(t, demo.Config{}), newService(t)
	cmd, suite, out, _ := hanging(t, system)
	testkit.Must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	testkit.Write(t, "", s.suite, testkit.Read(t, suite))
	testkit.Must(t, os.CopyFS(filepath.Join(s.data, "small", "20260101-020000.000"), os.DirFS(out)))
	if s.start(system.Env); liveKeys(t, system) != 0 {
		t.Error("the key is still live")
	}
	contains(t, s.get("/suites/small/runs/20260101-020000.000/report.html"), "<!doctype html>", "Inconclusive", "← mcpverify")
}

func TestEveryKeyThatIsLeftIsNamed(t *testing.T) {
	t.Parallel()
	l := startLogger(t, nil, nil)
	result := runText(t, fmt.Sprintf(`keys:
  issue: {http: {url: %[1]s/issue}, save: {key: data.key, key_id: data.id}}
  revoke: {http: {url: %[1]s/issue}, expect: ["false"]}
`, l.url)+steps("{issue: default, each: '${lists.range(12)}'}"), nil)
	want(t, result, history.Inconclusive, "incomplete", "default's key 1 ", "default's key 12 ")
}

func TestAnUnreadPipeHoldsNothingUp(t *testing.T) {
	t.Parallel()
	out := filepath.Join(t.TempDir(), "run")
	cmd, _ := command(t, nil, "run", writeSuite(t, fakeSuite("plain", "", "{call: echo, each: '${lists.range(500)}', name: "+strings.Repeat("x", 400)+"}")), "--out", out)
	unread, pipe, err := os.Pipe()
	testkit.Must(t, err)
	defer unread.Close()
	defer pipe.Close()
	cmd.Stdout = pipe
	testkit.Must(t, cmd.Start())
	eventually(t, "the reports", func() bool { _, err := os.Stat(filepath.Join(out, "statement.json")); return err == nil })
	testkit.Must(t, cmd.Process.Signal(syscall.SIGTERM))
	testkit.Must(t, cmd.Wait())
}

// The faults come long before the end of the load, or are about a call that has left the memory by then.
func TestALargeLoadIsJudgedInFull(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	for fault, rule := range map[string]string{
		"": "", "owner": "wrong-owner", "value": "wrong-value", "late copy": "extra-row", "late value": "wrong-value",
		"an early call's object": "wrong-resource", "owner, and no report": "wrong-owner",
	} {
		sample(t, fault == "owner", fault, func(t *testing.T) {
			log, add := appender(t)
			out := filepath.Join(t.TempDir(), "run")
			var calls atomic.Int64
			var early string
			url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, params gjson.Result) string {
				if method != "tools/call" {
					return ""
				}
				n, user, tool, object := calls.Add(1), "ann", "get", params.Get("arguments.id").Str
				line := func() string {
					return fmt.Sprintf(`{"user": %q, "id": %q, "tool": %q, "object": %q}`, user, r.Header.Get("X-Id"), tool, object)
				}
				if n == 1234 {
					early, user, tool = object, either(strings.HasPrefix(fault, "owner"), "bob", user), either(fault == "value", "put", tool)
				} else if n == 6234 && rule == "wrong-resource" {
					object = early
				}
				if add(line()); n == 1234 && strings.HasPrefix(fault, "late") {
					tool = either(fault == "late value", "put", tool)
					late := line()
					time.AfterFunc(10*time.Second, func() { add(late) })
				}
				if n == 1234 && strings.HasSuffix(fault, "no report") {
					_ = os.MkdirAll(filepath.Join(out, "report.html", "in the way"), 0o700) // the test fails below if this did
				}
				return ""
			})
			s, err := verifier.Load(writeSuite(t, fmt.Sprintf(`
server: {url: %q, headers: {X-Id: "${call.id}"}}
identities: {ann: {owner: {id: ann}}}
audit:
  file: %q
  settle: 1s
  rows: {"*": %s}
  columns: {user_id: record.user, marker: record.id, action: record.tool, resource_id: record.object}
  expect: [row.action == call.tool]
`, url, log, either(fault == "late value", "1+", "1"))+steps(`load: {calls: 7000, rate: 500, mix: [{call: get, args: {id: "${call.id}"}}]}`)), nil)
			testkit.Must(t, err)
			result, err := s.Run(contextOf(t), verifier.Options{Out: out})
			if strings.HasSuffix(fault, "no report") {
				if err == nil || result.Verdict != history.Fail || result.Totals.Calls != 7000 {
					t.Errorf("%v\n%s", err, render(result))
				}
				return
			}
			testkit.Must(t, err)
			want(t, result, either(rule == "", history.Pass, history.Fail), rule, "7000 calls")
			whole, err := verifier.Check(out, "")
			testkit.Must(t, err)
			if whole.Verdict != result.Verdict || !reflect.DeepEqual(whole.Result.Rules, result.Rules) {
				t.Errorf("judged as a whole:\n%s", render(whole.Result))
			}
		})
	}
}
