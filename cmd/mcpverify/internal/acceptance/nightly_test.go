package acceptance

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/testkit"
)

func TestABaselineGatesOnWhatIsNew(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var posts []string
	env := map[string]string{"MCPVERIFY_NOTIFY_URL": listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		posts = append(posts, string(body))
	})) + "/hook/s3cr3t-0123456789"}
	dir := t.TempDir()
	run := func(status int, early, late, out string, flags ...string) string {
		suite := writeSuite(t, fakeSuite("plain", "", "{name: early, call: "+early+"}", "{name: late, call: "+late+"}"))
		return mcpverify(t, env, status, append([]string{"run", suite, "--out", filepath.Join(dir, out)}, flags...)...)
	}
	run(1, "echo", "fail", "known")
	against := []string{"--baseline", filepath.Join(dir, "known"), "--notify", "json"}
	contains(t, run(0, "echo", "fail", "same", against...), "0 new, 0 fixed, 1 still there", "The sign-off is rejected.")
	run(1, "echo", "fail", "gated", append(against, "--require-accepted")...)
	contains(t, run(1, "fail", "fail", "earlier", against...), "1 new, 0 fixed, 0 still there, 1 not reached")
	lacks(t, run(0, "echo", "echo", "fixed", against...), "s3cr3t")
	contains(t, mcpverify(t, nil, 0, "diff", filepath.Join(dir, "known"), filepath.Join(dir, "fixed")), "Fixed        expectation")
	mcpverify(t, nil, 1, "diff", filepath.Join(dir, "fixed"), filepath.Join(dir, "known"))
	mu.Lock()
	defer mu.Unlock()
	if len(posts) != 2 || !strings.Contains(posts[0], "s › early") || gjson.Get(posts[1], "verdict").Str != "pass" {
		t.Errorf("a new finding beside a known one, and then a fix, gave %q", posts)
	}
}

func TestTheEvidenceNamesWhatWasTested(t *testing.T) {
	t.Parallel()
	suite, out := writeSuite(t, `include: base.yaml
tested:
  files: [server.js]
  addresses: {backend: "${env.BACKEND}"}
  version: {exec: [SELF, --version]}
`+steps("call: echo")), filepath.Join(t.TempDir(), "run")
	dir := filepath.Dir(suite)
	testkit.Write(t, dir, "base.yaml", fmt.Sprintf("server: {command: [%q, fake-server, plain]}", self))
	testkit.Write(t, dir, "server.js", "")
	file := testkit.Write(t, dir, "prod.env", "\ufeff# staging\r\nBACKEND=https://user:pw-0123456789@api.example.test/v1\r\n")
	mcpverify(t, nil, 0, "run", suite, "--out", out, "--env-file", file, "--label", "ticket=SEC-1,2")
	report := testkit.Read(t, out, "report.html")
	contains(t, report, "ticket: SEC-1,2", "base.yaml, SHA-256", "server.js, SHA-256 e3b0c442", "api.example.test/v1", "<dt>Build</dt>")
	lacks(t, report, "pw-0123456789")
}

func TestAFigureBelongsToItsRun(t *testing.T) {
	testkit.OnlyInFull(t)
	t.Parallel()
	s := newService(t)
	testkit.Write(t, "", s.suite, testkit.Read(t, writeSuite(t, strings.Replace(referenceSuite(byKey, steps(aliceRevoke)), "name: small", "", 1))))
	for _, c := range [][2]string{{"", "Revocation delay: 0.0 ms in the latest run"}, {"key-cache", "Revocation delay: never refused in the latest run"}} {
		s.start(reference(t, demo.Config{Fault: c[0]}).Env).run()
		contains(t, s.get("/"), c[1])
		testkit.Must(t, errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait()))
	}
}

func TestAnOldPassIsStale(t *testing.T) {
	t.Parallel()
	s := newService(t).start(nil)
	id, _ := s.run()
	lacks(t, s.get("/"), "days old")
	testkit.Must(t, errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait()))
	now, then := time.Now().UTC(), time.Now().UTC().AddDate(0, 0, -116)
	dir := filepath.Join(s.data, "nightly", then.Format("20060102-150405.000"))
	testkit.Must(t, os.Rename(filepath.Join(s.data, "nightly", id), dir))
	testkit.Write(t, dir, "result.json", strings.ReplaceAll(testkit.Read(t, dir, "result.json"), now.Format(time.DateOnly), then.Format(time.DateOnly)))
	contains(t, s.start(nil).get("/"), "stale: 116 days old", `verdict pass stale`)
}

func TestServeBehindAProxy(t *testing.T) {
	t.Parallel()
	nginx, dir, address := testkit.Program(t, "nginx"), t.TempDir(), closedPort(t)
	s := newService(t).start(map[string]string{"MCPVERIFY_TOKEN": "t-0123456789"}, "--public-url", "https://"+address+"/audit")
	issuer := httptest.NewTLSServer(nil)
	defer issuer.Close()
	pair := pemOf(t, issuer)
	proxy := exec.Command(nginx, "-e", "stderr", "-c", testkit.Write(t, dir, "nginx.conf", fmt.Sprintf(`user nobody nogroup; daemon off; master_process off; pid %[1]s/pid; events {}
http {
  access_log off; client_body_temp_path %[1]s; proxy_temp_path %[1]s; fastcgi_temp_path %[1]s; uwsgi_temp_path %[1]s; scgi_temp_path %[1]s;
  server { listen %[2]s ssl; ssl_certificate %[3]s; ssl_certificate_key %[3]s; location /audit/ { proxy_pass %[4]s/; } }
}`, dir, address, pair, s.url)))
	testkit.Must(t, proxy.Start())
	t.Cleanup(func() { _, _ = proxy.Process.Kill(), proxy.Wait() })
	fetch := func(method, link, credential string) (text string) {
		request, err := http.NewRequestWithContext(t.Context(), method, "https://"+address+"/audit/"+link, nil)
		testkit.Must(t, err)
		request.Header = http.Header{"Authorization": {credential}, "Origin": {"https://" + address}}
		response, err := issuer.Client().Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", response.Request.URL.Path, " ", string(body))
	}
	const token = "bEARER t-0123456789"
	eventually(t, "the proxy", func() bool { return strings.HasPrefix(fetch("GET", "", ""), "401") })
	contains(t, fetch("GET", "", ""), "the token as the password")
	contains(t, fetch("POST", "suites/nightly/runs", token), "200 /audit/ <!doctype html>")
	var link []string
	eventually(t, "the run", func() bool {
		link = regexp.MustCompile(`data-testid="latest" href="([^"]+)"`).FindStringSubmatch(fetch("GET", "", token))
		return link != nil
	})
	contains(t, fetch("GET", link[1], token), "200 /audit/suites/nightly/runs/", `href="../../../../"`)
}

// Only GitHub can run the whole action. This is its script, as the runner calls it.
func TestTheActionsScript(t *testing.T) {
	t.Parallel()
	var action struct {
		Runs struct{ Steps []struct{ ID, Run string } }
	}
	testkit.Must(t, yaml.Unmarshal([]byte(testkit.Read(t, repository, "action.yml")), &action))
	dir := t.TempDir()
	testkit.Must(t, os.Symlink(self, filepath.Join(dir, "mcpverify")))
	cmd := exec.Command(testkit.Program(t, "bash"), "-eo", "pipefail", "-c", action.Runs.Steps[1].Run)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "RUNNER_TEMP="+dir, "GITHUB_OUTPUT=output", "GITHUB_STEP_SUMMARY=summary", "GITHUB_SHA=abc123",
		"MCPVERIFY_SUITE="+writeSuite(t, fakeSuite("plain", "", "call: fail")), "MCPVERIFY_OUT=my run", "MCPVERIFY_ARGS=--label\nticket=$(a) b\n")
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("%s", out)
	}
	contains(t, testkit.Read(t, dir, "output")+testkit.Read(t, dir, "summary"), "status=1", "abc123", "expectation")
	contains(t, testkit.Read(t, dir, "my run", "report.html"), "ticket: $(a) b")
}

func TestTheActionLeavesTheJobsGoAlone(t *testing.T) {
	t.Parallel()
	var action struct {
		Runs struct{ Steps []struct{ Uses, Run string } }
	}
	testkit.Must(t, yaml.Unmarshal([]byte(testkit.Read(t, repository, "action.yml")), &action))
	for _, step := range action.Runs.Steps {
		lacks(t, step.Uses+step.Run, "setup-go@", "GITHUB_PATH", "GITHUB_ENV")
	}
	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "go"), []byte("#!/bin/sh\necho \"$GOTOOLCHAIN [$GOOS] $*\"\n"), 0o700))
	cmd := exec.Command(testkit.Program(t, "bash"), "-eo", "pipefail", "-c", action.Runs.Steps[0].Run)
	cmd.Env = []string{"PATH=" + dir, "GITHUB_ACTION_PATH=action", "RUNNER_TEMP=temp", "GOTOOLCHAIN=local", "GOOS=windows"}
	out, err := cmd.CombinedOutput()
	testkit.Must(t, err)
	contains(t, string(out), "auto [] build -C action -o temp/mcpverify")
}
