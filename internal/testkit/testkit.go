// Package testkit decides what happens to a test whose real part is missing:
// on a developer's machine it is skipped and says so, and in CI it fails.
package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

var announced sync.Map

// Missing ends a test that needs something that is not there.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must provide %s", what)
	}
	// Without -v, go test shows nothing of a package that passes.
	if _, repeated := announced.LoadOrStore(what, true); !repeated && !testing.Verbose() {
		if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
			defer terminal.Close()
			fmt.Fprintf(terminal, "skipping the tests that need %s\n", what)
		}
	}
	t.Skipf("needs %s", what)
}

// Full reports whether the long tests run too, as they do in .ci/full.
func Full() bool { return os.Getenv("MCPVERIFY_TEST_FULL") != "" }

// OnlyInFull skips a long test, unless those run too.
func OnlyInFull(t testing.TB) {
	t.Helper()
	if !Full() {
		t.Skip("runs in .ci/full, or with MCPVERIFY_TEST_FULL=1")
	}
}

// Size returns how many cases a test draws: a few, or many where the long tests run too.
func Size(quick, full int) int {
	if Full() {
		return full
	}
	return quick
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Env returns a variable through which .ci/run names a server or a folder.
func Env(t testing.TB, name string) string {
	t.Helper()
	if os.Getenv(name) == "" {
		Missing(t, name+" (see docs/development.md)")
	}
	return os.Getenv(name)
}

// NPM returns the path of a file among the npm packages that .ci/run installs.
func NPM(t testing.TB, path string) string {
	t.Helper()
	Program(t, "node")
	return filepath.Join(Env(t, "MCPVERIFY_TEST_NPM"), "node_modules", path)
}

// Must ends the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Write writes a file, with its folders, and returns its path.
func Write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Read returns a file's text.
func Read(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	Must(t, err)
	return string(text)
}
