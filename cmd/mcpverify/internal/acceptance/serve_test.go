package acceptance

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// A service is mcpverify serve with one suite, "nightly", whose step a test can change.
type service struct {
	t                *testing.T
	cmd              *exec.Cmd
	url, suite, data string
}

func newService(t *testing.T) *service {
	t.Helper()
	s := &service{t: t, suite: filepath.Join(t.TempDir(), "nightly.yaml"), data: filepath.Join(t.TempDir(), "data")}
	s.edit("plain", "call: echo")
	return s
}

func (s *service) edit(quirk, step string) {
	testkit.Write(s.t, "", s.suite, testkit.Read(s.t, writeSuite(s.t, fakeSuite(quirk, "", step))))
}

func (s *service) start(env map[string]string, flags ...string) *service {
	s.cmd, _ = command(s.t, env, append([]string{"serve", s.suite, "--listen", "127.0.0.1:0", "--data", s.data}, flags...)...)
	s.url = background(s.t, s.cmd)
	return s
}

func (s *service) get(path string) string {
	_, body := request(s.t, "GET", s.url+path, "")
	return body
}

func (s *service) begin() (id string) {
	s.t.Helper()
	status, body := request(s.t, "POST", s.url+"/api/suites/nightly/runs", "")
	if status != 202 {
		s.t.Fatalf("%d %s", status, body)
	}
	return gjson.Get(body, "id").Str
}

func (s *service) run() (id, verdict string) {
	s.t.Helper()
	id = s.begin()
	eventually(s.t, "the run", func() bool {
		verdict = gjson.Get(s.get("/api/suites/nightly/runs/"+id), "verdict").Str
		return verdict != ""
	})
	return id, verdict
}

func TestServeRunsAndReports(t *testing.T) {
	t.Parallel()
	s := newService(t).start(nil)
	contains(t, s.get("/metrics"), `mcpverify_last_pass_timestamp_seconds{suite="nightly"} 0`)
	id, verdict := s.run()
	contains(t, verdict+s.get("/suites/nightly/runs/"+id+"/report.html"), "pass<!doctype html>")
	mcpverify(t, nil, 0, "check", filepath.Join(s.data, "nightly", id))

	s.edit("plain", "{name: x, call: fail}")
	s.run()
	contains(t, s.get("/"), "Newly failing", "<code>expectation</code>")
	contains(t, s.get("/metrics"), `mcpverify_verdict{suite="nightly",verdict="fail"} 1`, `verdict="pass"} 0`)
	lacks(t, s.get("/metrics"), `pass_timestamp_seconds{suite="nightly"} 0`)

	s.edit("plain", "cal: echo")
	if _, verdict = s.run(); verdict != "inconclusive" {
		t.Errorf("a suite with a mistake is %s", verdict)
	}
	lacks(t, s.get("/"), "Newly fixed")
	contains(t, s.get("/"), "Not reached", "did you mean", "Not passing since")
	s.edit("plain", "{name: x, call: echo}")
	s.run()
	contains(t, s.get("/"), "Newly fixed")
	if got := gjson.Get(s.get("/api/suites/nightly/runs"), "#.verdict").Raw; got != `["pass","inconclusive","fail","pass"]` {
		t.Errorf("the runs are %s", got)
	}

	s.edit("plain", "call: echo\n  - {name: removed later, steps: [call: fail]}")
	s.run()
	s.edit("plain", "call: echo")
	s.run()
	lacks(t, s.get("/"), "Newly fixed")
}

func TestServeOnASchedule(t *testing.T) {
	t.Parallel()
	s := newService(t)
	contains(t, mcpverify(t, nil, 2, "serve", s.suite, "--schedule", "nightly"), "not a cron expression")
	s.start(nil, "--schedule", "@every 1s")
	eventually(t, "two runs", func() bool { return gjson.Get(s.get("/api/suites/nightly/runs"), "#").Int() >= 2 })
}

func TestServeGuards(t *testing.T) {
	t.Parallel()
	open := newService(t).start(nil)
	guarded := newService(t).start(map[string]string{"MCPVERIFY_TOKEN": "t-0123456789"})
	// It refuses before it listens.
	contains(t, mcpverify(t, map[string]string{"MCPVERIFY_TOKEN": ""}, 2, "serve", open.suite, "--listen", "192.0.2.1:8787"), "needs a token")
	const runs = "/api/suites/nightly/runs"
	for _, c := range []struct {
		on           *service
		method, path string
		headers      []string
		status       int
	}{
		{open, "GET", runs, nil, 200},
		{open, "GET", runs, []string{"Host", "rebound.example.test"}, 403},
		{open, "POST", runs, []string{"Origin", "https://other.example.test"}, 403},
		{open, "POST", "/suites/nightly/runs", []string{"Sec-Fetch-Site", "cross-site"}, 403},
		{open, "POST", "/api/suites/..%2Fnightly.yaml/runs", nil, 404},
		{open, "GET", "/suites/nightly/runs/..%2F..%2F/result.json", nil, 404},
		{guarded, "GET", "/healthz", nil, 200},
		{guarded, "GET", "/", nil, 401},
		{guarded, "GET", "/metrics", nil, 401},
		{guarded, "POST", runs, []string{"Authorization", "Bearer wrong"}, 401},
		{guarded, "GET", "/metrics", []string{"Authorization", "Bearer t-0123456789", "Host", "audit.example.test"}, 200},
		{guarded, "GET", "/", []string{"Authorization", "Basic OnQtMDEyMzQ1Njc4OQ=="}, 200},
	} {
		if status, body := request(t, c.method, c.on.url+c.path, "", c.headers...); status != c.status {
			t.Errorf("%s %s %v: %d %s", c.method, c.path, c.headers, status, body)
		}
	}
	if got := open.get("/api/suites"); got != `[{"name":"nightly"}]`+"\n" {
		t.Errorf("a refused request started a run: %s", got)
	}
}

func TestServeAfterBeingStopped(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{os.Kill, syscall.SIGTERM} {
		s := newService(t).start(nil)
		finished, _ := s.run()
		s.edit("hangs", "call: echo")
		id := s.begin()
		if status, _ := request(t, "POST", s.url+"/api/suites/nightly/runs", ""); status != 409 {
			t.Errorf("a second run at once got %d", status)
		}
		eventually(t, "the history", func() bool {
			info, err := os.Stat(filepath.Join(s.data, "nightly", id, "history.jsonl"))
			return err == nil && info.Size() > 0
		})
		testkit.Must(t, s.cmd.Process.Signal(signal))
		if err := s.cmd.Wait(); (err == nil) != (signal == syscall.SIGTERM) {
			t.Errorf("after %v: %v", signal, err)
		}
		if got := gjson.Get(s.start(nil).get("/api/suites/nightly/runs"), "#.verdict").Raw; got != `["inconclusive","pass"]` {
			t.Errorf("after %v the runs are %s", signal, got)
		}
		mcpverify(t, nil, 0, "check", filepath.Join(s.data, "nightly", finished))
		mcpverify(t, nil, 3, "check", filepath.Join(s.data, "nightly", id))
	}
}

// A limit on file size makes writes fail as a full disk does.
func TestAFullDiskIsNoPass(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.cmd = exec.Command(testkit.Program(t, "sh"), "-c", `trap "" XFSZ; ulimit -f 8; exec "$@"`, "sh", self, "serve", s.suite, "--listen", "127.0.0.1:0", "--data", s.data)
	s.url = background(t, s.cmd)
	id, verdict := s.run()
	if reports, _ := filepath.Glob(filepath.Join(s.data, "nightly", id, "*")); verdict != "inconclusive" || len(reports) != 1 {
		t.Errorf("the verdict is %s, with the files %v", verdict, reports)
	}
}

func TestServeKeepsSignedRuns(t *testing.T) {
	t.Parallel()
	s := newService(t).start(nil, "--keep", "1")
	signed, _ := s.run()
	key, _ := newSSHKey(t, "ed25519", "")
	mcpverify(t, nil, 0, "sign", filepath.Join(s.data, "nightly", signed), "--unaccepted", "--key", key)
	s.run()
	last, _ := s.run()
	if left, _ := filepath.Glob(filepath.Join(s.data, "nightly", "*")); len(left) != 2 || filepath.Base(left[0]) != signed || filepath.Base(left[1]) != last {
		t.Errorf("left: %v", left)
	}
}

func TestThePageInChromium(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	needChromium(t)
	system, data := reference(t, demo.Config{}), t.TempDir()
	suite := writeSuite(t, strings.Replace(referenceSuite(byKey, steps(aliceRevoke)), "name: small", fmt.Sprintf("name: %q", hostile), 1))
	cmd, _ := command(t, system.Env, "serve", suite, "--listen", "127.0.0.1:0", "--data", data)
	page := visit(t, background(t, cmd), 375)
	// chromedp's own selector queries can wait for ever just after a navigation.
	evaluate(page, t, "setTimeout(() => document.querySelector('button').click(), 100)")
	var text string
	eventually(t, "the page to show the run", func() bool {
		limited, cancel := context.WithTimeout(page, time.Second) // the page reloads itself meanwhile
		defer cancel()
		text, _ = chromedp.Run(limited, chromedp.Evaluate[string]("document.body.innerText"))
		return strings.Contains(text, "Stored runs: 1")
	})
	contains(t, text, hostile, "pass", "Audit lag", "Revocation delay")
	if got := evaluate(page, t, "[document.querySelectorAll('body script, img').length, document.documentElement.scrollWidth <= innerWidth]"); got != "0,true" {
		t.Errorf("injected elements and fit are %s", got)
	}
	if got := evaluate(page, t, "[...document.querySelectorAll('table a')].map(a => a.getBoundingClientRect().right <= innerWidth)"); got != "true" {
		t.Errorf("the report's link is on the screen: %s", got)
	}
	evaluate(page, t, "document.querySelector('[data-testid=latest]').focus()")
	request(t, "POST", evaluate(page, t, "document.querySelector('form').action"), "")
	eventually(t, "the page to refresh", func() bool { return strings.Contains(evaluate(page, t, "document.body.innerText"), "Stored runs: 2") })
	contains(t, evaluate(page, t, "document.activeElement.id"), "latest")
	_, report := request(t, "GET", evaluate(page, t, "document.querySelector('[data-testid=latest]').href"), "")
	contains(t, report, "See a call")
}

func TestTheMCPInterface(t *testing.T) {
	t.Parallel()
	s := newService(t)
	s.edit("plain", "call: fail")
	want(t, runText(t, fmt.Sprintf("server: {command: [SELF, mcp, %q, --data, %q]}\npolicy: {capabilities: [tools]}\n", s.suite, s.data)+steps(
		"tools: {names: [list_suites, run_suite, get_findings]}",
		`{call: list_suites, expect: ["data.suites == [{'name': 'nightly'}]"]}`,
		"{call: get_findings, args: {suite: nightly}, outcome: error}",
		"{call: run_suite, args: {suite: ./other.yaml}, outcome: error}",
		"{call: run_suite, args: {suite: nightly}, expect: [data.verdict == 'fail'], save: {id: data.id}}",
		`{call: get_findings, args: {suite: nightly, run: "${vars.id}"}, expect: ["data.findings.map(f, f.rule) == ['expectation']"]}`,
	), nil), history.Pass, "")
	if calls := strings.Count(testkit.Read(t, s.data, "calls.jsonl"), `"msg":"call"`); calls != 5 {
		t.Errorf("%d calls were logged", calls)
	}
}

func TestServeMakesUpForWhatFailed(t *testing.T) {
	t.Parallel()
	var isDown atomic.Bool
	var issued, revoked, told atomic.Int64
	backend := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/issue":
			fmt.Fprintf(w, `{"key": "key-of-the-system-%d", "id": %[1]d}`, issued.Add(1))
		case isDown.Load():
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusInternalServerError)
		case r.URL.Path == "/hook":
			told.Add(1)
		default:
			revoked.Add(1)
		}
	}))
	s := newService(t)
	keys := fmt.Sprintf(`identities: {alice: {}}
keys:
  issue: {http: {url: %s/issue}, save: {key: data.key, key_id: data.id}}
  revoke: {http: {url: "%[1]s/revoke/${identity.key_id}"}}
`, backend)
	testkit.Write(t, "", s.suite, testkit.Read(t, writeSuite(t, fakeSuite("plain", keys, "{call: echo, outcome: error}"))))
	s.start(map[string]string{"MCPVERIFY_NOTIFY_URL": backend + "/hook"}, "--notify", "json", "--keep", "1")
	isDown.Store(true)
	s.run()
	isDown.Store(false)
	if s.run(); told.Load() != 1 || revoked.Load() < issued.Load() {
		t.Errorf("%d notifications came, and %d of %d keys were revoked", told.Load(), revoked.Load(), issued.Load())
	}
}
