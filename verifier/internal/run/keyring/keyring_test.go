package keyring_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestAKeyIsIssuedOnceForAScenario(t *testing.T) {
	var keys []string
	system := &runtest.System{Answer: func(c runtest.Call) *session.Reply {
		keys = append(keys, c.Key[:len("key-1")])
		return nil
	}}
	system.Run(t, runtest.Head+"scenarios: [{name: a, steps: [call: get, call: get, issue: alice, call: get]}, {name: b, steps: [call: get]}]", play.Options{}, nil)
	if got := strings.Join(keys[:4], " "); got != "key-2 key-2 key-3 key-4" || system.Live() != 0 {
		t.Errorf("the calls used %s, and %d keys are live", got, system.Live())
	}
}

func TestNoCallIsMadeWithoutAKey(t *testing.T) {
	system := &runtest.System{Refuses: func(action string) bool { return action == "issue" }}
	result := judge.Findings(system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [call: get]}]", play.Options{}, nil))
	if result.Verdict != history.Inconclusive || slices.Contains(system.Log, "get") {
		t.Errorf("got %s, and the system saw %v", result.Verdict, system.Log)
	}
}

// The system goes on taking the key, so the step fails. If it turns the action down, that may still have been done in part.
func TestADisabledPersonIsEnabledAgainHoweverTheStepEnds(t *testing.T) {
	for _, turnedDown := range []string{"", "disable"} {
		system := &runtest.System{Refuses: func(action string) bool { return action == turnedDown }}
		text := strings.Replace(runtest.Head, "{id: 1}", "{id: 1}, disposable: true", 1) +
			"  connections: 1\n  disable: {exec: [disable]}\n  enable: {exec: [enable]}\nscenarios: [{name: s, steps: [{disable: alice, probe: {call: get}}]}]"
		result := judge.Findings(system.Run(t, text, play.Options{}, nil))
		if disabled := slices.Index(system.Log, "disable"); result.Verdict == history.Pass || disabled < 0 || slices.Index(system.Log, "enable") < disabled {
			t.Errorf("got %s, and the system saw %v", result.Verdict, system.Log)
		}
	}
}

func TestAKeyThatWasThereBeforeTheRunIsNotRevoked(t *testing.T) {
	for name, head := range map[string]string{
		"the suite gives it": strings.Replace(runtest.Head, "alice: {", "alice: {key: key-1-of-the-system, ", 1),
		"it is issued twice": runtest.Head,
	} {
		for _, step := range []string{"explore: {}", "issue: alice, call: get", "issue: alice, {revoke: alice, probe: {call: get}}"} {
			system := &runtest.System{OneKey: true}
			result := judge.Findings(system.Run(t, head+"scenarios: [{name: s, steps: ["+step+"]}]", play.Options{}, nil))
			if slices.Contains(system.Log, "revoke") || result.Verdict != history.Inconclusive {
				t.Errorf("%s, with %s: the verdict is %s, and the system saw %v", name, step, result.Verdict, slices.Compact(system.Log))
			}
		}
	}
}

func TestTheFirstKeyIsAskedForTwiceUnlessItsIdentityIsDisposable(t *testing.T) {
	const scenarios = "scenarios: [{name: a, steps: [call: get]}, {name: b, steps: [call: get]}]"
	disposable := strings.Replace(runtest.Head, "{id: 1}", "{id: 1}, disposable: true", 1)
	for name, c := range map[string]struct {
		head   string
		issued int
	}{"by default": {runtest.Head, 3}, "disposable": {disposable, 2}} {
		system := &runtest.System{}
		result := judge.Findings(system.Run(t, c.head+scenarios, play.Options{}, nil))
		if system.Issued != c.issued || system.Live() != 0 || result.Verdict != history.Pass || result.Leftovers != nil {
			t.Errorf("%s: %d keys were issued and %d are live; the verdict is %s, and %v is left", name, system.Issued, system.Live(), result.Verdict, result.Leftovers)
		}
	}
}

// Issuing a key ends the one before, and revoking that is then turned down.
func TestTheUnusedKeyMayHaveEndedByItself(t *testing.T) {
	for _, step := range []string{"call: get", "{revoke: alice, probe: {call: get}}"} {
		system := &runtest.System{}
		system.Answer = func(c runtest.Call) *session.Reply {
			if c.Key == "key-1-of-the-system" {
				return runtest.Status(401)
			}
			return nil
		}
		system.Refuses = func(action string) bool {
			revocations := strings.Count(strings.Join(system.Log, " "), "revoke")
			return action == "revoke" && (revocations == 1) == (step == "call: get")
		}
		result := judge.Findings(system.Run(t, runtest.Head+"scenarios: [{name: s, steps: ["+step+"]}]", play.Options{}, nil))
		if result.Verdict != history.Pass || result.Leftovers != nil {
			t.Errorf("with %s, the verdict is %s, and %v is left", step, result.Verdict, result.Leftovers)
		}
	}
}

func TestALoginMayGiveTheSameKeyWhereNoneIsRevoked(t *testing.T) {
	head := strings.Replace(runtest.Head, "  revoke:", "  # revoke:", 1)
	h := (&runtest.System{OneKey: true}).Run(t, head+"scenarios: [{name: a, steps: [call: get]}, {name: b, steps: [call: get]}]", play.Options{}, nil)
	if result := judge.Findings(h); result.Verdict != history.Pass {
		t.Error(result.Findings)
	}
}
