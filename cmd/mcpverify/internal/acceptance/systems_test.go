package acceptance

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// Each failure here has been confirmed in the system's own log: see docs/systems.md.
func TestRealSystems(t *testing.T) {
	if os.Getenv("MCPVERIFY_TEST_SYSTEMS") == "" {
		t.Skip("runs in .ci/full, or with MCPVERIFY_TEST_SYSTEMS=1")
	}
	for _, c := range []struct{ suite, rules, phrase string }{
		{"contextforge/contextforge", "wrong-outcome missing-row", "is marked as a success"},
		{"contextforge/api", "", "bob: refused at once"},
		{"fastmcp/fastmcp", "foreign-token", "a refresh token"},
		{"lasso/lasso", "", "2 rows matched"},
		{"postgres-mcp/postgres-mcp", "revoked-key-accepted", "on the session that was open"},
		{"toolbox/toolbox", "wrong-outcome", "is marked as a success"},
	} {
		t.Run(filepath.Base(c.suite), func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join(repository, "scenarios", c.suite+".yaml"))
			testkit.Must(t, err)
			if out, err := exec.Command(filepath.Join(filepath.Dir(path), "start")).CombinedOutput(); err != nil {
				t.Fatalf("cannot install it: %s", out)
			}
			work, err := os.MkdirTemp("", "mcpverify-system-") // PostgreSQL's own user has to reach it
			testkit.Must(t, errors.Join(err, os.Chmod(work, 0o755)))
			defer os.RemoveAll(work)
			result := runFile(t, path, map[string]string{"WORK": work, "NPM": testkit.Env(t, "MCPVERIFY_TEST_NPM"), "ADMIN_PASSWORD": "Zr8!kq-Tw4x-Mb7d-Hy2p"}, verifier.Options{})
			t.Log(render(result))
			want(t, result, map[bool]history.Verdict{true: history.Pass, false: history.Fail}[c.rules == ""], c.rules, c.phrase)
		})
	}
}

// bringUp starts one of the systems under scenarios, and returns its variables.
func bringUp(t *testing.T, system, fault string) map[string]string {
	start, dir := filepath.Join(repository, "scenarios", system, "start"), t.TempDir()
	if out, err := exec.Command(start).CombinedOutput(); err != nil {
		t.Fatalf("cannot install it: %s", out)
	}
	var log bytes.Buffer
	command := exec.Command(start, dir)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), "FAULT="+fault), &log, &log
	testkit.Must(t, command.Start())
	stop := sync.OnceFunc(func() {
		_ = command.Process.Signal(syscall.SIGTERM) // it may have ended
		_ = command.Wait()
	})
	t.Cleanup(stop)
	for end := time.Now().Add(2 * time.Minute); time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		if text, err := os.ReadFile(filepath.Join(dir, "env")); err == nil {
			env := map[string]string{}
			for line := range strings.Lines(string(text)) {
				name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
				env[name] = value
			}
			return env
		}
	}
	stop()
	t.Fatalf("it did not come up: %s", &log)
	return nil
}

// The one command, with each question answered truthfully, and then the suite that it wrote against each seeded fault.
func TestInitOnRealSystems(t *testing.T) {
	if os.Getenv("MCPVERIFY_TEST_SYSTEMS") == "" {
		t.Skip("runs in .ci/full, or with MCPVERIFY_TEST_SYSTEMS=1")
	}
	for _, c := range []struct {
		system string
		// status and phrase are of init itself, and args are put into the suite.
		status       int
		phrase, args string
		// faults has the rule that each breaks.
		faults map[string]string
	}{
		{"kubernetes", 1, "went on working for", `{pods_get: {name: web, namespace: default}, resources_get: {apiVersion: v1, kind: Secret, name: db, namespace: default}}`,
			map[string]string{"events": "missing-row", "secrets": "missing-row", "shared": "wrong-owner"}},
		{"vault", 3, "refused at once", `{openbao_read_secret: {mount: secret, path: app/db}, openbao_list_secrets: {mount: secret, path: app}}`, map[string]string{"off": "missing-row"}},
		{"django", 0, "refused at once", "{}", map[string]string{"mixin": "missing-row", "errors": "missing-row"}},
	} {
		dir := t.TempDir()
		suite := filepath.Join(dir, "suite.yaml")
		if !t.Run(c.system, func(t *testing.T) {
			env := bringUp(t, c.system, "")
			testkit.Must(t, os.Symlink(self, filepath.Join(dir, "mcpverify")))
			script, err := filepath.Abs(filepath.Join(repository, "scenarios", c.system, "init"))
			testkit.Must(t, err)
			init := exec.Command(script)
			init.Dir, init.Env = dir, os.Environ()
			for name, value := range env {
				init.Env = append(init.Env, name+"="+value)
			}
			init.Env = append(init.Env, "PATH="+dir+":"+cmp.Or(env["PATH"], os.Getenv("PATH")))
			began := time.Now()
			out, _ := init.CombinedOutput()
			t.Logf("init took %s", time.Since(began).Round(time.Second))
			if contains(t, string(out), c.phrase); init.ProcessState.ExitCode() != c.status || strings.Count(string(out), "\nFAIL  ") > 2 {
				t.Fatalf("%s", out)
			}
			// On these systems every answer is yes, and Kubernetes takes 10 s to notice a revocation.
			text := withEveryYes(testkit.Read(t, suite))
			text = strings.Replace(text, "args: {}", "args: "+c.args, 1)
			if c.status == 1 {
				text = strings.Replace(text, "\nkeys:\n", "\nkeys:\n  grace: 12s\n", 1)
			}
			testkit.Write(t, "", suite, strings.ReplaceAll(text, env["AUDIT_LOG"]+"\n", either(env["AUDIT_LOG"] == "", "\n", "${env.AUDIT_LOG}\n")))
			want(t, runFile(t, suite, env, verifier.Options{}), history.Pass, "")
		}) {
			continue
		}
		for fault, rule := range c.faults {
			t.Run(c.system+" "+fault, func(t *testing.T) {
				result := runFile(t, suite, bringUp(t, c.system, fault), verifier.Options{})
				if !slices.ContainsFunc(result.Findings, func(f history.Finding) bool { return string(f.Rule) == rule && f.Verdict == history.Fail }) {
					t.Error(render(result))
				}
			})
		}
	}
}

func TestServersOnTheOfficialSDKs(t *testing.T) {
	if os.Getenv("MCPVERIFY_TEST_SYSTEMS") == "" {
		t.Skip("runs in .ci/full, or with MCPVERIFY_TEST_SYSTEMS=1")
	}
	dir, err := filepath.Abs(filepath.Join(repository, "scenarios", "sdks"))
	testkit.Must(t, err)
	if out, err := exec.Command(filepath.Join(dir, "start")).CombinedOutput(); err != nil {
		t.Fatalf("cannot install them: %s", out)
	}
	for _, sdk := range []string{"python", "fastmcp", "typescript"} {
		for fault, c := range map[string]struct{ rule, phrase string }{
			"none":   {"", "rows verified for 6 of 6 tools"},
			"denial": {"missing-row", "Denied calls lack a row"},
			"choice": {"missing-row", `"format":"xml"`},
			"secret": {"secret-leak", "export_notes"},
		} {
			t.Run(sdk+" "+fault, func(t *testing.T) {
				work := t.TempDir()
				testkit.Write(t, work, "audit.log", "")
				result := runFile(t, filepath.Join(dir, "sdks.yaml"), map[string]string{"SDK": sdk, "WORK": work, "FAULT": fault}, verifier.Options{})
				want(t, result, either(c.rule == "", history.Pass, history.Fail), c.rule, c.phrase)
				if left, _ := os.ReadDir(work); len(left) != 1 {
					t.Errorf("a note is left, or the queue was purged: %v", left)
				}
			})
		}
	}
}
