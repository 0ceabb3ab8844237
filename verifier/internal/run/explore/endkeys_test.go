package explore_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestWhichKeyExploreEnds(t *testing.T) {
	const scenarios = "scenarios: [{name: s, steps: [explore: {}]}]"
	given := strings.Replace(runtest.Head, "alice: {", "alice: {key: given-key-of-the-system, ", 1)
	for name, c := range map[string]struct {
		head                string
		fewSessions         bool
		issued, revocations int
	}{
		"a spare one":                            {runtest.Head, false, 3, 1},
		"with few sessions, the one that it has": {runtest.Head, true, 2, 1},
		"never one that the user gave":           {given, true, 2, 1},
	} {
		system := &runtest.System{FewSessions: c.fewSessions}
		h := system.Run(t, c.head+scenarios, play.Options{}, nil)
		if system.Issued != c.issued || len(h.Revocations) != c.revocations || system.Live() != 0 || !h.Keys[h.Revocations[0].Key-1].Issued {
			t.Errorf("%s: %d keys were issued, %d revocations proved, and %d keys are left", name, system.Issued, len(h.Revocations), system.Live())
		}
	}
}

// Only a person's newest key works, as where a user has one column for a token.
func TestExploreCleansUpWhereAPersonHasOneKey(t *testing.T) {
	d := newDesk(0)
	d.before = func(c runtest.Call) *session.Reply {
		if c.Key != fmt.Sprintf("key-%d-of-the-system", d.Issued) {
			return runtest.Status(401)
		}
		return nil
	}
	wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {as: alice}"), play.Options{}, nil), history.Pass)
	d.wantAsBefore(t)
}
