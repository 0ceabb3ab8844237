package simulation

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// revokes runs one revocation against a backend of three replicas whose rows lag.
func revokes(t *testing.T, mode history.Matching, f fault, probe string, edit func(*world)) trial {
	w := newWorld(1, mode, f)
	w.traits = traits{mode: mode, lag: 450 * ms, grace: 5 * settle, outcome: true, action: true, replicas: 3}
	edit(w)
	head, _, _ := strings.Cut(w.drawSuite(), "- name:")
	return try(t, w, head+"- {name: s, steps: [{revoke: alice, probe: {call: "+probe+"}}]}")
}

func TestOneReplicaThatWorksOnIsFound(t *testing.T) {
	for _, mode := range []history.Matching{history.ByMarker, history.ByKey} {
		for _, probe := range []string{"read", "both", "pages"} {
			tr := revokes(t, mode, fault{name: worksOn}, probe, func(w *world) { w.heedless = []string{probe} })
			if tr.result.Verdict != history.Fail {
				t.Errorf("by %s, probing with %s: %s", mode, probe, tr.result.Verdict)
			}
		}
	}
}

func TestAHealthyRevocationDoesNotWaitOutTheGracePeriod(t *testing.T) {
	for _, mode := range []history.Matching{history.ByMarker, history.ByKey} {
		tr := revokes(t, mode, fault{}, "pages", func(*world) {})
		if took := tr.history.End.Sub(tr.history.Revocations[0].End); tr.result.Verdict != history.Pass || took >= tr.grace {
			t.Errorf("by %s: %s, %s after the revocation", mode, tr.result.Verdict, took)
		}
	}
}

func TestASessionThatIdlesOutBetweenRoundsIsNoWrongRefusal(t *testing.T) {
	// There is a second round only if the rows of the last success come after the first refusal.
	hasIdledOut := false
	for seed := range uint64(8) {
		tr := revokes(t, history.ByKey, fault{}, "both", func(w *world) { w.idle, w.linger, w.random = settle/2, 100*ms, rand.New(rand.NewPCG(seed, 0)) })
		if tr.result.Verdict != history.Pass {
			t.Errorf("%s\n%s", tr.result.Verdict, tr.timeline())
		}
		hasIdledOut = hasIdledOut || slices.ContainsFunc(tr.history.Calls, func(c *history.Call) bool { return c.Code == 404 })
	}
	if !hasIdledOut {
		t.Error("no session has idled out")
	}
}
