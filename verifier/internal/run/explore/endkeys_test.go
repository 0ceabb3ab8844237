package explore_test

import (
	"strings"
	"testing"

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
		"a spare one":                            {runtest.Head, false, 2, 1},
		"with few sessions, the one that it has": {runtest.Head, true, 1, 1},
		"never one that the user gave":           {given, true, 1, 1},
	} {
		system := &runtest.System{FewSessions: c.fewSessions}
		h := system.Run(t, c.head+scenarios, play.Options{}, nil)
		if system.Issued != c.issued || len(h.Revocations) != c.revocations || system.Live() != 0 || !h.Keys[h.Revocations[0].Key-1].Issued {
			t.Errorf("%s: %d keys were issued, %d revocations proved, and %d keys are left", name, system.Issued, len(h.Revocations), system.Live())
		}
	}
}
