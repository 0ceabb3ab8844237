package acceptance

import (
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/internal/host"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
)

// junit reads a run's JUnit, checks it against the schema where CI gives one, and returns its counts.
func junit(t *testing.T, dir string) (failures, errors int) {
	t.Helper()
	var counts struct {
		Failures int `xml:"failures,attr"`
		Errors   int `xml:"errors,attr"`
	}
	testkit.Must(t, xml.Unmarshal([]byte(testkit.Read(t, dir, "junit.xml")), &counts))
	t.Run("schema", func(t *testing.T) {
		lint := exec.Command(testkit.Program(t, "xmllint"), "--noout", "--schema", testkit.Env(t, "MCPVERIFY_TEST_JUNIT_XSD"), filepath.Join(dir, "junit.xml"))
		if out, err := lint.CombinedOutput(); err != nil {
			t.Errorf("%s", out)
		}
	})
	return counts.Failures, counts.Errors
}

func TestExitStatusesAndJUnit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		quirk, step              string
		status, failures, errors int
	}{{"plain", "call: echo", 0, 0, 0}, {"plain", "call: fail", 1, 1, 0}, {"dies", "call: echo", 3, 0, 1}} {
		out := filepath.Join(t.TempDir(), "out")
		mcpverify(t, nil, c.status, "run", writeSuite(t, fakeSuite(c.quirk, "", c.step)), "--out", out)
		if failures, errors := junit(t, out); failures != c.failures || errors != c.errors {
			t.Errorf("%s: JUnit has %d failures and %d errors", c.step, failures, errors)
		}
		mcpverify(t, nil, c.status, "check", out)
	}
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	good := writeSuite(t, fakeSuite("plain", "", "call: echo"))
	for phrase, args := range map[string][]string{
		"unknown flag":              {"run", good, "--fast"},
		"nowhere.yaml":              {"run", "nowhere.yaml"},
		"no scenario's name":        {"run", good, "--run", "nothing"},
		`did you mean "expect"?`:    {"validate", writeSuite(t, fakeSuite("plain", "", "{call: echo, expcet: [true]}"))},
		"sticky-identity":           {"demo", "--fault", "unheard-of"},
		"not a cron expression":     {"serve", good, "--schedule", "TZ=UTC"},
		"does not show in the suit": {"demo", "phase4", "--fault", "stale-page"},
		"not a DSN":                 {"demo", "--db", "docker"},
		"cannot read the run's":     {"check", "nowhere"},
	} {
		contains(t, mcpverify(t, nil, 2, args...), phrase)
	}
	contains(t, mcpverify(t, nil, 0, "--help"), "Examples:", "3 inconclusive")
	contains(t, mcpverify(t, nil, 0, "demo", "--fault", "list"), "sticky-identity")
	contains(t, mcpverify(t, nil, 0, "--version"), "mcpverify ")
	contains(t, mcpverify(t, nil, 0, "validate", good), "is valid: 1 scenario")
}

func closedPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func TestADatabaseThatIsDown(t *testing.T) {
	t.Parallel()
	dsn := fmt.Sprintf("auditor:hunter2hunter2@tcp(%s)/app", closedPort(t))
	for _, args := range [][]string{
		{"run", writeSuite(t, fakeSuite("plain", `audit: {dsn: "${env.DSN}"}`, "call: echo"))},
		{"demo", "--db", dsn},
	} {
		out := filepath.Join(t.TempDir(), "out")
		output := mcpverify(t, map[string]string{"DSN": dsn}, 3, append(args, "--out", out)...)
		contains(t, output, "annot reach the", "that the database is up")
		lacks(t, output+testkit.Read(t, out, "history.jsonl"), "hunter2")
		if _, errors := junit(t, out); errors == 0 {
			t.Error("JUnit shows no error")
		}
	}
}

func TestTheRunsFolder(t *testing.T) {
	t.Parallel()
	suite, out := writeSuite(t, fakeSuite("plain", "", "call: echo")), filepath.Join(t.TempDir(), "my 运行")
	mcpverify(t, nil, 0, "run", suite, "--out", out, "--allure")
	first := testkit.Read(t, out, "result.json")
	mcpverify(t, nil, 0, "run", suite, "--out", out+"/")
	mcpverify(t, nil, 0, "run", suite, "--out", out)
	if testkit.Read(t, out+".1", "result.json") != first {
		t.Error("the first run was not kept")
	}
	for _, dir := range []string{out, out + ".1", out + ".2"} {
		mcpverify(t, nil, 0, "check", dir)
	}
	for _, path := range []string{out, filepath.Join(out, "history.jsonl"), filepath.Join(out, "report.html")} {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
	testkit.Write(t, out, "notes.txt", "mine")
	contains(t, mcpverify(t, nil, 2, "run", suite, "--out", out), "notes.txt")
}

// alive reports whether a process exists and is no zombie.
func alive(t *testing.T, pid string) bool {
	t.Helper()
	state, _ := exec.Command(testkit.Program(t, "ps"), "-o", "stat=", "-p", pid).Output()
	return len(state) > 0 && !strings.HasPrefix(strings.TrimSpace(string(state)), "Z")
}

func TestNothingOutlivesARun(t *testing.T) {
	t.Parallel()
	for quirk, status := range map[string]int{"plain": 0, "hangs": 3} {
		system, dir := reference(t, demo.Config{}), t.TempDir()
		pids, out := filepath.Join(dir, "pids"), filepath.Join(dir, "out")
		suite := referenceSuite(byKey, fmt.Sprintf(`
scenarios:
  - name: s
    server: {command: [SELF, fake-server, %s], env: {PID_FILE: %q}}
    steps: [{as: alice, call: echo, rows: 0}]`, quirk, pids))
		cmd, output := command(t, system.Env, "run", writeSuite(t, suite), "--out", out)
		testkit.Must(t, cmd.Start())
		eventually(t, "the server", func() bool { text, _ := os.ReadFile(pids); return len(strings.Fields(string(text))) == 2 })
		if quirk == "hangs" {
			testkit.Must(t, cmd.Process.Signal(os.Interrupt))
		}
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != status || liveKeys(t, system) != 0 {
			t.Errorf("%s: exit status %d with %d live keys\n%s", quirk, cmd.ProcessState.ExitCode(), liveKeys(t, system), output)
		}
		for pid := range strings.FieldsSeq(testkit.Read(t, pids)) {
			for range 100 {
				if alive(t, pid) {
					time.Sleep(20 * time.Millisecond)
				}
			}
			if alive(t, pid) {
				t.Errorf("%s: process %s is still there", quirk, pid)
			}
		}
		if _, errors := junit(t, out); (errors > 0) != (status == 3) {
			t.Errorf("%s: JUnit has %d errors", quirk, errors)
		}
	}
}

func issueKey(t testing.TB, system *demo.System) string {
	t.Helper()
	_, body := request(t, "POST", system.Env["BASE_URL"]+"/api/v1/api-keys", `{"user_id": 1}`, "Authorization", "Bearer "+system.Env["ADMIN_TOKEN"])
	return realKey.FindString(body)
}

// request makes an HTTP request with headers given as names and values in turn.
func request(t testing.TB, method, url, body string, headers ...string) (int, string) {
	t.Helper()
	r, err := http.NewRequestWithContext(contextOf(t), method, url, strings.NewReader(body))
	testkit.Must(t, err)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := (&http.Client{Transport: &http.Transport{DialContext: host.Dial, DisableKeepAlives: true}}).Do(r)
	testkit.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	return response.StatusCode, string(text)
}

func TestTheSchemaFileIsCurrent(t *testing.T) {
	schema, err := verifier.Schema()
	testkit.Must(t, err)
	golden(t, repository+"/suite.schema.json", string(schema))
}

func TestAnotherModuleCanUseVerifiertest(t *testing.T) {
	testkit.OnlyInFull(t) // it compiles the verifier once more
	t.Parallel()
	root, err := filepath.Abs(repository)
	testkit.Must(t, err)
	dir := t.TempDir()
	_, requirements, _ := strings.Cut(testkit.Read(t, root, "go.mod"), "\n")
	testkit.Write(t, dir, "go.mod", fmt.Sprintf("module example.test/theirs\n%s\nrequire github.com/mcpverify/mcpverify v0.0.0\nreplace github.com/mcpverify/mcpverify => %q\n", requirements, root))
	testkit.Write(t, dir, "go.sum", testkit.Read(t, root, "go.sum"))
	testkit.Write(t, dir, "their_test.go", `package theirs

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/verifiertest"
)

func TestAudit(t *testing.T) { verifiertest.Run(t, "suite.yaml") }
`)
	testkit.Write(t, dir, "suite.yaml", testkit.Read(t, writeSuite(t, fakeSuite("plain", "", "call: echo")+"  - {name: the bad one, steps: [call: fail]}\n")))
	build := exec.Command(testkit.Program(t, "go"), "test", "-c", "-vet=off", "-o", "theirs.test")
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	goTest := func(args ...string) string {
		cmd := exec.Command(filepath.Join(dir, "theirs.test"), append([]string{"-test.v"}, args...)...)
		cmd.Dir = dir
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	contains(t, goTest(), "--- PASS: TestAudit/s ", "--- FAIL: TestAudit/the_bad_one", "FAIL  expectation  suite.yaml")
	contains(t, goTest("-test.run", "TestAudit/^s$"), "--- PASS: TestAudit ")
	contains(t, goTest("-test.skip", "TestAudit/(bad|worse)"), "--- PASS: TestAudit ")
}
