package acceptance

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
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

func TestTheNextRunFinishesWhatAKillPrevented(t *testing.T) {
	t.Parallel()
	system := reference(t, demo.Config{})
	cmd, _, out, _ := hanging(t, system)
	testkit.Must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	next := writeSuite(t, referenceSuite(byKey, steps("{as: bob, call: list_ports}")))

	// On another system, that id is somebody else's key.
	other := reference(t, demo.Config{})
	issueKey(t, other)
	contains(t, mcpverify(t, other.Env, 0, "run", next, "--out", out), "May be left  alice's key 101, of the run", "another system")
	if liveKeys(t, other) != 1 || liveKeys(t, system) != 2 {
		t.Fatal("a key was revoked on the wrong system")
	}
	contains(t, mcpverify(t, system.Env, 0, "cleanup", next, out), "Undone       alice's key 101")

	cmd, _, out, _ = hanging(t, system)
	testkit.Must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	if contains(t, mcpverify(t, system.Env, 0, "run", next, "--out", out), "undid alice's key"); liveKeys(t, system) != 0 {
		t.Error("a key is still live")
	}
}

// keyDesk issues keys, at most one at a time. Requests for the path that stalls never end.
func keyDesk(t *testing.T, stalls string) (keys string, stalled chan struct{}) {
	t.Helper()
	var live, issued atomic.Int32
	stalled = make(chan struct{}, 1)
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == stalls:
			stalled <- struct{}{}
			<-r.Context().Done()
		case r.URL.Path == "/revoke":
			live.Add(-1)
		case live.CompareAndSwap(0, 1):
			fmt.Fprintf(w, `{"key": "k-0123456789-%d", "id": %[1]d}`, issued.Add(1))
		default:
			w.WriteHeader(http.StatusConflict)
		}
	}))
	return fmt.Sprintf("keys:\n  grace: 1h\n  issue: {http: {url: %s/issue}, save: {key: data.key, key_id: data.id}}\n  revoke: {http: {url: %[1]s/revoke}}\n", url), stalled
}

func TestAScenariosKeysEndWithItAndNobodyWaitsOutTheGrace(t *testing.T) {
	t.Parallel()
	keys, _ := keyDesk(t, "")
	text := keys + fmt.Sprintf("server: {url: %q}\nscenarios:\n", scripted(t, legacy, always("", "")))
	for i := range 4 {
		text += fmt.Sprintf("  - {name: s%d, steps: [call: get]}\n", i)
	}
	want(t, runText(t, text, nil), history.Pass, "", "4 scenarios", "until keys.grace is over")
}

func TestAKillWhileAKeyIsIssuedLeavesATrace(t *testing.T) {
	t.Parallel()
	keys, stalled := keyDesk(t, "/issue")
	suite, out := writeSuite(t, keys+steps("issue: default")), filepath.Join(t.TempDir(), "run")
	cmd, _ := command(t, nil, "run", suite, "--out", out)
	testkit.Must(t, cmd.Start())
	<-stalled
	testkit.Must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	contains(t, mcpverify(t, nil, 3, "cleanup", suite, out), "May be left  a key for default", "revoke it by hand")
}

func TestASecondInterruptEndsTheCleanUp(t *testing.T) {
	t.Parallel()
	keys, stalled := keyDesk(t, "/revoke")
	cmd, output := command(t, nil, "run", writeSuite(t, "timeout: 1h\n"+keys+steps("issue: default")))
	testkit.Must(t, cmd.Start())
	<-stalled
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for waiting := true; waiting; {
		select {
		case <-ended:
			waiting = false
		case <-time.After(200 * time.Millisecond):
			_ = cmd.Process.Signal(os.Interrupt) // it may just have ended
		}
	}
	contains(t, output.String(), "May be left  default's key 1 (the run ended before it was undone)")
}

func TestAKeyInTheURLReachesNoFile(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"Zm9vYmFy0123456789", "opensesame"} {
		system, dir := reference(t, demo.Config{}), t.TempDir()
		env := map[string]string{"AUDIT_DSN": system.Env["AUDIT_DSN"]}
		url, path, out := scripted(t, legacy, always("", ""))+"/mcp/s/"+key, filepath.Join(dir, "suite.yaml"), filepath.Join(dir, "run")
		output := mcpverify(t, env, 0, "init", "--dsn", env["AUDIT_DSN"], "--out", path, "--url", url) + testkit.Read(t, path)
		env["MCP_URL"] = url
		output += mcpverify(t, env, 0, "run", writeSuite(t, httpSuite("${env.MCP_URL}", "", "call: get")), "--out", out)
		lacks(t, output+testkit.Read(t, out, "history.jsonl")+testkit.Read(t, out, "report.html"), key)
	}
}

func TestObjectsDoNotOutliveAStoppedRun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		signal os.Signal
		then   string
	}{"Ctrl-C": {os.Interrupt, ""}, "SIGTERM": {syscall.SIGTERM, ""}, "a kill, and cleanup": {os.Kill, "cleanup"}, "a kill, and the next run": {os.Kill, "run"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			process := make(chan *os.Process, 1)
			system := &inventory{inventorySettings: inventorySettings{log: func(tool string, args gjson.Result, ids []int64, row func(int64, string)) {
				if logEach(tool, args, ids, row); tool == "update_asset" && args.Get("due").Exists() && len(process) > 0 {
					_ = (<-process).Signal(c.signal) // the test fails below if it did not arrive
				}
			}}}
			url, log := system.start(t)
			left := func() int {
				system.mu.Lock()
				defer system.mu.Unlock()
				return len(system.assets) - 3
			}
			text := strings.Replace(inventorySuite(url, log, "record.id"), "audit:\n", "audit:\n  settle: 300ms\n", 1)
			suite, out := writeSuite(t, text), filepath.Join(t.TempDir(), "run")
			cmd, output := command(t, nil, "run", suite, "--out", out)
			testkit.Must(t, cmd.Start())
			process <- cmd.Process
			if cmd.Wait() == nil || (left() == 0) != (c.then == "") {
				t.Fatalf("%d assets are left:\n%s", left(), output)
			}
			switch c.then {
			case "cleanup":
				contains(t, mcpverify(t, nil, 0, "cleanup", suite, out), "Undone", "asset 4")
			case "run":
				contains(t, mcpverify(t, nil, 0, "run", suite, "--out", out), "undid", "asset 4")
			}
			if left() != 0 {
				t.Errorf("%d assets are left", left())
			}
		})
	}
}

func TestAKeyWithoutItsPrefixIsALeak(t *testing.T) {
	t.Parallel()
	const secret = "Qm7xT2vLp9Zr4Kd8Wn3Yc6Hb"
	for logged, leaks := range map[string]bool{secret: true, secret[:20]: true, "sk_" + secret[:6] + "…" + secret[20:]: false} {
		runOnFakeClock(t, logged, func(t *testing.T) {
			log, add := appender(t)
			url := scripted(t, legacy, func(_ http.ResponseWriter, r *http.Request, method string, _ gjson.Result) string {
				if method == "tools/call" {
					add(strings.Replace(logLine(r), "{", `{"token": "`+logged+`", `, 1))
				}
				return ""
			})
			out := filepath.Join(t.TempDir(), "run")
			result := runFile(t, writeSuite(t, strings.ReplaceAll(loggedSuite(url, log, "", "call: get"), "key-0123456789", "sk_"+secret)), nil, verifier.Options{Out: out})
			want(t, result, either(leaks, history.Fail, history.Pass), either(leaks, "secret-leak", ""))
			lacks(t, render(result)+testkit.Read(t, out, "report.html")+testkit.Read(t, out, "history.jsonl"), secret[:16])
		})
	}
}
