package steps_test

import (
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestAKeyRevokedDuringALoadMustStayDeadAfterARestart(t *testing.T) {
	for _, comesBack := range []bool{false, true} {
		system := &runtest.System{}
		system.Answer = func(runtest.Call) *session.Reply {
			if comesBack && slices.Contains(system.Log, "restart") {
				return runtest.OK("")
			}
			return nil
		}
		h := system.Run(t, runtest.Head+`services: {backend: {command: [backend]}}
scenarios: [{name: s, steps: [{load: {calls: 20, mix: [call: get], during: [{at: 50%, revoke: alice}]}}, restart: backend]}]`, play.Options{}, nil)
		result := judge.Findings(h)
		accepted := slices.ContainsFunc(result.Findings, func(f history.Finding) bool { return f.Rule == history.RevokedKeyAccepted && f.Verdict == history.Fail })
		if accepted != comesBack || !comesBack && result.Verdict != history.Pass {
			t.Errorf("the key comes back: %t; got %+v", comesBack, result.Findings)
		}
	}
}
