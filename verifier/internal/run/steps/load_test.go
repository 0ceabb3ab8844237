package steps_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestAKeyIsProbedOnNoOtherKeysSession(t *testing.T) {
	keys := map[string]int{}
	system := &runtest.System{Answer: func(c runtest.Call) *session.Reply {
		keys[c.Key]++
		return nil
	}}
	h := system.Run(t, runtest.Head+`scenarios: [{name: s, steps: [{revoke: alice, probe: {call: get}}, issue: alice,
  {load: {calls: 20, mix: [call: get], during: [{at: 50%, revoke: alice}]}}, issue: alice]}]`, play.Options{}, nil)
	for _, c := range h.Calls {
		keys[fmt.Sprintf("key-%d-of-the-system", c.Key)]--
	}
	for key, n := range keys {
		if n < 0 { // the clean-up may make a call of its own
			t.Errorf("the history has %d calls with %s that the system did not get", -n, key)
		}
	}
}

func TestAKeyRevokedDuringALoadMustStayDeadAfterARestart(t *testing.T) {
	for _, steps := range []string{
		"{load: {calls: 20, mix: [call: get], during: [{at: 50%, revoke: alice}]}}, restart: backend",
		"{load: {calls: 40, mix: [call: get], during: [{at: 20%, revoke: alice}, {at: 40%, issue: alice}, {at: 80%, restart: backend}]}}",
	} {
		wantDeadAfterRestart(t, steps)
	}
}

func wantDeadAfterRestart(t *testing.T, steps string) {
	t.Helper()
	for _, comesBack := range []bool{false, true} {
		system := &runtest.System{}
		system.Answer = func(runtest.Call) *session.Reply {
			if comesBack && slices.Contains(system.Log, "restart") {
				return runtest.OK("")
			}
			return nil
		}
		h := system.Run(t, runtest.Head+"services: {backend: {command: [backend]}}\nscenarios: [{name: s, steps: ["+steps+"]}]", play.Options{}, nil)
		result := judge.Findings(h)
		accepted := slices.ContainsFunc(result.Findings, func(f history.Finding) bool { return f.Rule == history.RevokedKeyAccepted && f.Verdict == history.Fail })
		if accepted != comesBack || !comesBack && result.Verdict != history.Pass {
			t.Errorf("the key comes back: %t; got %+v", comesBack, result.Findings)
		}
	}
}
