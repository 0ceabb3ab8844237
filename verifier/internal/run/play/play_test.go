package play_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func wantLog(t *testing.T, system *runtest.System, want string) {
	t.Helper()
	if got := strings.Join(system.Log, " "); got != want {
		t.Errorf("the system saw %q, want %q", got, want)
	}
}

func TestAScenariosKeysEndWithIt(t *testing.T) {
	system := &runtest.System{}
	h := system.Run(t, runtest.Head+"scenarios: [{name: a, steps: [call: get]}, {name: b, steps: [call: get]}]", play.Options{}, nil)
	// The last call confirms that revoking works.
	wantLog(t, system, "issue issue get revoke revoke issue get revoke get")
	if result := judge.Findings(h); result.Verdict != history.Pass || result.Leftovers != nil {
		t.Errorf("got %s, and %v are left", result.Verdict, result.Leftovers)
	}
}

func TestAnInterruptedRunTidiesUp(t *testing.T) {
	var interrupt context.CancelFunc
	system := &runtest.System{Answer: func(runtest.Call) *session.Reply {
		interrupt()
		return nil
	}}
	h := system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [call: get, exec: [later]], finally: [exec: [tidy]]}]", play.Options{}, &interrupt)
	wantLog(t, system, "issue issue get tidy revoke revoke get")
	if verdict := judge.Findings(h).Verdict; verdict != history.Inconclusive {
		t.Errorf("got %s", verdict)
	}
}

func TestAFailedStepEndsOnlyItsScenario(t *testing.T) {
	system := &runtest.System{}
	system.Run(t, runtest.Head+`scenarios: [{name: a, steps: [{call: get, expect: ["false"]}, exec: [later]]}, {name: b, steps: [exec: [next]]}]`, play.Options{}, nil)
	if slices.Contains(system.Log, "later") || !slices.Contains(system.Log, "next") {
		t.Errorf("the system saw %v", system.Log)
	}
}

func TestThePolicyKeepsACallFromBeingSent(t *testing.T) {
	for _, c := range []struct {
		policy   string
		approved []string
		sent     bool
	}{{"deny: [g*]", nil, false}, {"allow: [list]", nil, false}, {"destructive: [get]", nil, false}, {"destructive: [get]", []string{"get"}, true}} {
		system := &runtest.System{}
		h := system.Run(t, runtest.Head+"policy: {"+c.policy+"}\nscenarios: [{name: s, steps: [call: get]}]", play.Options{Approved: c.approved}, nil)
		if slices.Contains(system.Log, "get") != c.sent || (judge.Findings(h).Verdict == history.Pass) != c.sent {
			t.Errorf("%+v: the system saw %v", c, system.Log)
		}
	}
}

func TestFinallyGetsNoVariableThatAStepFailedToSave(t *testing.T) {
	const find, create = "{call: find, save: {id: data.id}}", "{call: create, save: {id: data.id}}"
	for steps, want := range map[string]string{
		find + ", " + create:                                            "[create]",
		create + ", {call: find, expect: [false]}":                      "[create]",
		"{call: create, save: {id: data.number}}":                       "[]",
		find + ", {call: create, save: {id: data.no}}":                  "[]",
		find + ", {call: find, expect: [false]}, " + create:             "[]",
		find + ", {call: create, expect: [false], save: {id: data.id}}": "[]",
	} {
		var deleted []any
		system := &runtest.System{Answer: func(c runtest.Call) *session.Reply {
			if c.Tool == "delete" {
				deleted = append(deleted, c.Args["id"])
			}
			return runtest.OK(map[string]any{"id": c.Tool})
		}}
		system.Run(t, runtest.Head+`scenarios: [{name: s, steps: [`+steps+`], finally: [{call: delete, args: {id: "${vars.id}"}}]}]`, play.Options{}, nil)
		if fmt.Sprint(deleted) != want {
			t.Errorf("after %s, finally deleted %v", steps, deleted)
		}
	}
}
