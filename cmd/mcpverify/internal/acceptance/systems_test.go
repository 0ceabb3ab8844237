package acceptance

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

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
