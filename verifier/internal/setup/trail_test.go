package setup

import (
	"path/filepath"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
)

func TestACommandsFileIsFoundWhenTheSuiteGoesToAnotherFolder(t *testing.T) {
	testkit.Program(t, "cat")
	here := t.TempDir()
	testkit.Write(t, here, "audit.log", "")
	dir := filepath.Dir(testkit.Write(t, here, "suites/other.yaml", ""))
	s := &survey{Request: Request{Stream: Stream{Exec: []string{"cat", "audit.log"}}, Env: map[string]string{}, Here: here, Dir: dir}}
	_, stop, err := s.openStream(t.Context(), &session.Endpoint{})
	testkit.Must(t, err)
	stop()
}
