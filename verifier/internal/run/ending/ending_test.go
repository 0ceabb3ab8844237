package ending_test

import (
	"slices"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestTheProbesReachEveryPlaceWhereAKeyMayLiveOn(t *testing.T) {
	const connections = 6
	type call = runtest.Call
	for name, c := range map[string]struct {
		// answer is for a call with the revoked key. It returns 0 for a success.
		answer  func(call) int
		verdict history.Verdict
		rule    history.Rule
	}{
		"refused at once":             {func(call) int { return 401 }, history.Pass, ""},
		"refused within grace":        {func(c call) int { return refusedIf(time.Since(c.Revoked) > 5*time.Second) }, history.Pass, ""},
		"refused after grace":         {func(c call) int { return refusedIf(time.Since(c.Revoked) > time.Minute) }, history.Fail, history.RevokedKeyAccepted},
		"only new sessions check":     {func(c call) int { return refusedIf(c.Session > connections) }, history.Fail, history.RevokedKeyAccepted},
		"only open sessions check":    {func(c call) int { return refusedIf(c.Session <= connections) }, history.Fail, history.RevokedKeyAccepted},
		"one open session goes on":    {func(c call) int { return refusedIf(c.Session != connections) }, history.Fail, history.RevokedKeyAccepted},
		"one replica of three caches": {func(c call) int { return refusedIf(c.Session <= connections || c.Session%3 > 0) }, history.Fail, history.RevokedKeyAccepted},
		"an error that is no refusal": {func(call) int { return 500 }, history.Fail, history.WrongRefusal},
		"a rate limit shows nothing":  {func(call) int { return 429 }, history.Inconclusive, history.Incomplete},
	} {
		t.Run(name, func(t *testing.T) {
			system := &runtest.System{Answer: func(made call) *session.Reply {
				if made.Revoked.IsZero() || c.answer(made) == 0 {
					return runtest.OK("")
				}
				return runtest.Status(c.answer(made))
			}}
			result := judge.Findings(system.Run(t, runtest.Head+`  connections: 6
  grace: 10s
scenarios: [{name: s, steps: [{revoke: alice, probe: {call: get}}]}]`, play.Options{}, nil))
			if result.Verdict != c.verdict || c.rule != "" && !slices.ContainsFunc(result.Findings, func(f history.Finding) bool { return f.Rule == c.rule }) {
				t.Errorf("got %s: %+v", result.Verdict, result.Findings)
			}
		})
	}
}

func refusedIf(refused bool) int {
	if refused {
		return 401
	}
	return 0
}
