package acceptance

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/cli"
	"github.com/mcpverify/mcpverify/cmd/mcpverify/internal/demo"
	"github.com/mcpverify/mcpverify/containers"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var update = flag.Bool("update", false, "rewrite the generated files that tests compare with")

// self is the test binary, which also stands in for mcpverify and for test servers.
var self, _ = os.Executable()

// launcher is a script that runs self. Suites name it as their server, because each run takes the digest of that program, and self is large.
var launcher string

func writeLauncher() (remove func()) {
	dir, err := os.MkdirTemp("", "mcpverify-test-")
	if launcher = filepath.Join(dir, "server"); err == nil {
		err = os.WriteFile(launcher, fmt.Appendf(nil, "#!/bin/sh\nunset PWD\nexec %q \"$@\"\n", self), 0o700)
	}
	if err != nil {
		panic(err)
	}
	return func() { _ = os.RemoveAll(dir) }
}

// repository is the way from this package to the top of the module.
const repository = "../../../.."

var sharedMySQL *containers.MySQL

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-test.") && os.Args[1] != "-update" {
		status := 0
		switch os.Args[1] {
		case "fake-server":
			serveFake(os.Args[2])
		case "sdk-server":
			serveSDK()
		default:
			status = cli.Main(os.Args[1:])
		}
		syscall.Exit(status) // os.Exit would idle for a second under the race detector
	}
	// These tests mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "10"); err != nil {
		panic(err)
	}
	debug.SetGCPercent(300) // runs make much short-lived garbage
	removeLauncher := writeLauncher()
	status := m.Run()
	removeLauncher()
	if sharedMySQL != nil {
		if err := sharedMySQL.Stop(); err != nil {
			fmt.Println(err)
			status = 1
		}
	}
	os.Exit(status)
}

// skipIfShort leaves, under -short, only the tests on the fake clock.
func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("takes real processes or real time: -short")
	}
}

var startMySQL = sync.OnceValue(func() (err error) {
	sharedMySQL, err = containers.StartMySQL(context.Background(), "")
	return err
})

func mysqlDSN(t testing.TB) string {
	t.Helper()
	skipIfShort(t)
	err := startMySQL()
	if errors.Is(err, containers.ErrNoDocker) {
		testkit.Missing(t, "Docker")
	}
	testkit.Must(t, err)
	return sharedMySQL.DSN
}

func needChromium(t testing.TB) {
	t.Helper()
	skipIfShort(t)
	if os.Getenv("MCPVERIFY_CHROMIUM") == "" {
		testkit.Program(t, "chromium")
	}
}

// reference starts the reference system for the length of the test.
func reference(t testing.TB, config demo.Config) *demo.System {
	t.Helper()
	if config.DB == "" {
		config.DB = "embedded"
	}
	system, err := demo.Start(contextOf(t), config)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, system.Stop()) })
	system.Env["MCP_COMMAND"] = launcher
	return system
}

func runFile(t testing.TB, path string, env map[string]string, options verifier.Options) *history.Result {
	t.Helper()
	suite, err := verifier.Load(path, env)
	testkit.Must(t, err)
	result, err := suite.Run(contextOf(t), options)
	testkit.Must(t, err)
	return result
}

// writeSuite writes a suite in which SELF stands for the launcher of the test binary.
func writeSuite(t testing.TB, text string) string {
	t.Helper()
	return testkit.Write(t, t.TempDir(), "my suite.yaml", "version: 1\n"+strings.ReplaceAll(text, "SELF", fmt.Sprintf("%q", launcher)))
}

func runText(t testing.TB, text string, env map[string]string) *history.Result {
	t.Helper()
	return runFile(t, writeSuite(t, text), env, verifier.Options{})
}

func render(result *history.Result) string {
	var b strings.Builder
	_ = reports.Details(&b, result)
	return b.String()
}

// want checks the verdict, that the findings have exactly these rules, and
// that the output has the phrases. Rules is a list separated by spaces.
func want(t testing.TB, result *history.Result, verdict history.Verdict, rules string, phrases ...string) {
	t.Helper()
	var got []string
	for _, f := range result.Findings {
		got = append(got, string(f.Rule))
	}
	slices.Sort(got)
	if result.Verdict != verdict || !slices.Equal(slices.Compact(got), slices.Sorted(strings.FieldsSeq(rules))) {
		t.Fatalf("want %s with the rules [%s], got:\n%s", verdict, rules, render(result))
	}
	contains(t, render(result), phrases...)
}

func contains(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

func lacks(t testing.TB, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("do not want %q in:\n%.3000s", phrase, text)
		}
	}
}

// command prepares the mcpverify command, in a folder of its own.
func command(t testing.TB, env map[string]string, args ...string) (*exec.Cmd, *bytes.Buffer) {
	t.Helper()
	skipIfShort(t)
	if len(args) > 0 && slices.Contains([]string{"run", "check", "demo", "record"}, args[0]) {
		args = slices.Insert(slices.Clone(args), 1, "--verbose")
	}
	cmd, output := exec.Command(self, args...), &bytes.Buffer{}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = t.TempDir(), os.Environ(), output, output
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd, output
}

// mcpverify runs the command, checks its exit status and returns its output.
func mcpverify(t testing.TB, env map[string]string, status int, args ...string) string {
	t.Helper()
	cmd, output := command(t, env, args...)
	_ = cmd.Run()
	if got := cmd.ProcessState.ExitCode(); got != status || strings.Contains(output.String(), "DATA RACE") {
		t.Fatalf("mcpverify %s: exit status %d, want %d\n%s", strings.Join(args, " "), got, status, output)
	}
	return output.String()
}

// answering is an operator who gives these answers, and then the last one again.
func answering(answers ...string) func(context.Context, string, bool) (string, error) {
	return func(context.Context, string, bool) (string, error) {
		answer := answers[0]
		answers = answers[min(1, len(answers)-1):]
		return answer, nil
	}
}

// eventually waits for something that another process does.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func openDB(t testing.TB, dsn string) *sqlx.DB {
	t.Helper()
	parsed, err := sqldsn.Parse(dsn, ".")
	testkit.Must(t, err)
	db, err := parsed.Open()
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, db.Close()) })
	return db
}

func liveKeys(t testing.TB, system *demo.System) (n int) {
	t.Helper()
	testkit.Must(t, openDB(t, system.Env["AUDIT_DSN"]).Get(&n, "SELECT COUNT(*) FROM api_keys WHERE revoked_at IS NULL"))
	return n
}

// referenceSuite is a small suite for the reference system, with further audit settings.
func referenceSuite(audit, rest string) string {
	return `
name: small
server:
  command: [SELF, "${env.MCP_ARGS.split(' ')}"]
  env: {SECURITY_CENTER_BASE_URL: "${env.BASE_URL}", SECURITY_CENTER_API_KEY: "${identity.key}"}
identities:
  alice: {owner: {id: 1, email: alice@example.test}}
  bob: {owner: {id: 2, email: bob@example.test}}
keys:
  connections: 2
  issue:
    http: {url: "${env.BASE_URL}/api/v1/api-keys", headers: &admin {Authorization: "Bearer ${env.ADMIN_TOKEN}"}, body: {user_id: "${identity.owner.id}"}}
    save: {key: data.key, key_id: data.id}
  revoke:
    http: {method: DELETE, url: "${env.BASE_URL}/api/v1/api-keys/${identity.key_id}", headers: *admin}
audit: {dsn: "${env.AUDIT_DSN}", from: "${env.AUDIT_TABLE}", settle: 300ms, rows: {get_vulnerability: 3}, ` + audit + "}\n" + rest
}

const byKey = "columns: {key_id: metadata.agent_id, outcome: metadata.success}"

func steps(list ...string) string {
	return "scenarios:\n  - name: s\n    steps:\n      - " + strings.Join(list, "\n      - ") + "\n"
}

// background starts a command that prints a URL, and stops it with the test.
func background(t testing.TB, cmd *exec.Cmd) (url string) {
	t.Helper()
	cmd.Stdout = nil
	stdout, err := cmd.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	testkit.Must(t, err)
	return strings.TrimSpace(line[strings.Index(line, "http"):])
}
