package keyring_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// issuer answers keys.issue in the system's place, and notes which keys are revoked.
type issuer struct {
	*runtest.System
	issue   func(person string, n int) action.Result
	n       int
	revoked []string
}

func (s *issuer) Act(ctx context.Context, a *suite.Action, scope *expr.Scope, d time.Duration, p action.Purpose) (action.Result, error) {
	args, _ := expr.RenderList(a.Exec, scope)
	if args[0] == "issue" {
		s.n++
		return s.issue(args[1], s.n), nil
	}
	s.revoked = append(s.revoked, args[1])
	return s.System.Act(ctx, a, scope, d, p)
}

func (s *issuer) run(t *testing.T, steps string) *history.History {
	return s.runWith(t, strings.Replace(runtest.Head, "{id: 1}}", "{id: 1}}, bob: {owner: {id: 2}}", 1), steps)
}

func (s *issuer) runWith(t *testing.T, head, steps string) (h *history.History) {
	spec, err := suite.Parse("suite.yaml", []byte(head+"scenarios: [{name: s, steps: ["+steps+"]}]"), nil)
	testkit.Must(t, err)
	synctest.Test(t, func(t *testing.T) { h, err = run.Run(t.Context(), spec, play.Options{System: s, History: io.Discard}) })
	testkit.Must(t, err)
	return h
}

func token(name string, status int) action.Result {
	return action.Result{Status: status, Data: map[string]any{"key": name + "-of-the-system", "id": name}}
}

// The system answers 201 if it has made the token, 200 if it was there. Alice has none yet, and bob has his own.
func TestOnePersons201SaysNothingOfAnothersKey(t *testing.T) {
	for _, steps := range []string{"explore: {}", "{call: get, as: alice}, {call: get, as: bob}"} {
		has := map[string]bool{"bob": true}
		s := &issuer{System: &runtest.System{}, issue: func(person string, _ int) action.Result {
			status := map[bool]int{true: 200, false: 201}[has[person]]
			has[person] = true
			return token("token-of-"+person, status)
		}}
		result := judge.Findings(s.run(t, steps))
		if slices.Contains(s.revoked, "token-of-bob-of-the-system") {
			t.Errorf("%s: bob's own token was revoked; the verdict is %s", steps, result.Verdict)
		}
	}
}

func TestOnlyADefiniteNoToTheSecondRequestShowsThatTheFirstKeyIsNew(t *testing.T) {
	for status, want := range map[int]history.Verdict{409: history.Pass, 401: history.Inconclusive, 403: history.Inconclusive, 429: history.Inconclusive, 500: history.Inconclusive, 0: history.Inconclusive} {
		s := &issuer{System: &runtest.System{}, issue: func(_ string, n int) action.Result {
			if n == 2 {
				return action.Result{Status: status, Rejection: "it failed"}
			}
			return token("a-key", 200)
		}}
		if result := judge.Findings(s.run(t, "{call: get, as: alice}")); result.Verdict != want || (s.revoked != nil) != (want == history.Pass) {
			t.Errorf("after %d, the verdict is %s, and %v were revoked", status, result.Verdict, s.revoked)
		}
	}
}

func TestALoginThatFailsTheSecondTimeShowsNothingOfTheKey(t *testing.T) {
	s := &issuer{System: &runtest.System{}, issue: func(_ string, n int) action.Result {
		if n == 3 {
			return action.Result{Status: 400, Rejection: "this code has been used"}
		}
		return token("alices-own", 200)
	}}
	head := strings.NewReplacer("issue: {exec", "issue: [{exec: [issue, login]}, {exec", "data.id}}", "data.id}}]").Replace(runtest.Head)
	if result := judge.Findings(s.runWith(t, head, "call: get")); s.revoked != nil || result.Verdict != history.Inconclusive {
		t.Errorf("%v were revoked, and the verdict is %s", s.revoked, result.Verdict)
	}
}

// The login is the whole of keys.issue, and returns the person's standing token.
func TestWithoutKeyIDsOnlyAConflictShowsThatTheFirstKeyIsNew(t *testing.T) {
	for status, isNew := range map[int]bool{400: false, 422: false, 423: false, 409: true} {
		s := &issuer{System: &runtest.System{}, issue: func(_ string, n int) action.Result {
			if n > 1 {
				return action.Result{Status: status, Rejection: "it was turned down"}
			}
			return token("alices-own", 200)
		}}
		result := judge.Findings(s.runWith(t, strings.Replace(runtest.Head, ", key_id: data.id", "", 1), "call: get"))
		if (s.revoked != nil) != isNew || (result.Verdict == history.Pass) != isNew {
			t.Errorf("after %d, %v were revoked, and the verdict is %s", status, s.revoked, result.Verdict)
		}
	}
}

// The service that keeps the keys is down at the run's end: revoking fails, and the gateway answers 401 to every key.
func TestAKeyWhoseRevocationFailedIsNamedAlthoughItIsRefused(t *testing.T) {
	system, isDown := &runtest.System{}, false
	system.Refuses = func(action string) bool {
		isDown = isDown || action == "revoke"
		return isDown
	}
	system.Answer = func(runtest.Call) *session.Reply {
		if isDown {
			return runtest.Status(401)
		}
		return nil
	}
	result := judge.Findings(system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [call: get]}]", play.Options{}, nil))
	if system.Live() == 0 || result.Leftovers == nil {
		t.Errorf("%d key is live, and none is named; the verdict is %s", system.Live(), result.Verdict)
	}
}

func TestKeysThatAreNotInUseMakeWayWhereAPersonMayHaveOnlyTwo(t *testing.T) {
	for _, steps := range []string{"explore: {burst: 0}", "call: get, issue: alice, call: get", "call: get, issue: alice, issue: alice, call: get", "{rotate: alice, probe: {call: get}}"} {
		system, head := &runtest.System{MostKeys: 2}, runtest.Head
		if strings.Contains(steps, "rotate") {
			head += `  rotate: [{exec: [issue, alice], save: {next: data.key, key_id: data.id}}, {exec: [revoke, "${identity.key}"], save: {key: identity.vars.next}}]` + "\n"
		}
		result := judge.Findings(system.Run(t, head+"scenarios: [{name: s, steps: ["+steps+"]}]", play.Options{}, nil))
		if result.Verdict != history.Pass || system.Live() != 0 {
			t.Errorf("with %s, the verdict is %s, and %d keys are live: %v", steps, result.Verdict, system.Live(), result.Findings)
		}
	}
}

// The rotation makes a key, and then cannot retire the old one.
func TestARotationThatHasBegunIsNotMadeAgain(t *testing.T) {
	s := &issuer{System: &runtest.System{}, issue: func(what string, n int) action.Result {
		if what == "retire" {
			return action.Result{Status: 409, Rejection: "it is in use"}
		}
		return token(fmt.Sprint("key-", n), 201)
	}}
	s.runWith(t, runtest.Head+"  rotate: [{exec: [issue, alice], save: {next: data.key, key_id: data.id}}, {exec: [issue, retire], save: {key: identity.vars.next}}]\n", "{rotate: alice, probe: {call: get}}")
	if s.n != 4 {
		t.Errorf("beside the first two requests for a key, there were %d", s.n-2)
	}
}
