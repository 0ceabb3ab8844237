package duty_test

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

func TestAKeyThatStaysAliveIsNamed(t *testing.T) {
	for why, system := range map[string]*runtest.System{
		"it was turned down": {Refuses: func(action string) bool { return action == "revoke" }},
		"get still worked":   {Answer: func(runtest.Call) *session.Reply { return runtest.OK("") }},
	} {
		left := judge.Findings(system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [call: get]}]", play.Options{}, nil)).Leftovers
		if len(left) != 2 || left[1].String() != "alice's key 2" || !strings.Contains(left[0].Why, why) || !strings.Contains(left[1].Why, why) {
			t.Errorf("%s: got %+v", why, left)
		}
	}
}

// Key 1 of another system is somebody else's.
func TestAnEarlierRunsKeyIsRevokedOnlyOnItsOwnSystem(t *testing.T) {
	text := strings.Replace(runtest.Head, `[revoke, "${identity.key}"]`, `[revoke, "${identity.key_id}", "${env.BACKEND}"]`, 1) + "scenarios: [{name: s, steps: [call: get]}]"
	newRun := func(backend string, system *runtest.System) *play.Run {
		spec, err := suite.Parse("suite.yaml", []byte(text), map[string]string{"BACKEND": backend})
		testkit.Must(t, err)
		return play.New(spec, play.Options{System: system, History: io.Discard})
	}
	earlier := newRun("staging", &runtest.System{Refuses: func(action string) bool { return action == "revoke" }})
	h, err := earlier.Around(t.Context(), func() {
		_, err := earlier.NewScenario(earlier.Suite.Scenarios[0]).Begin(&suite.Step{}).Keys.Of(t.Context(), "alice")
		testkit.Must(t, err)
	})
	testkit.Must(t, err)
	for backend, isRevoked := range map[string]bool{"staging": true, "production": false} {
		system := &runtest.System{}
		duties := newRun(backend, system).Resume(t.Context(), judge.Findings(h).Leftovers)
		if len(duties) != 2 || duties[0].Done != isRevoked || duties[1].Done != isRevoked || slices.Contains(system.Log, "revoke") != isRevoked {
			t.Errorf("%s saw %v, and the duties are %+v", backend, system.Log, duties)
		}
	}
}
