package simulation

import (
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// No outcome is mapped, so the rows of failures look like those of successes.
func TestAFailureInALoadCoversForNoOtherCall(t *testing.T) {
	for _, c := range []struct {
		fault        fault
		logsFailures bool
		want         history.Verdict
	}{{fault{}, true, history.Pass}, {fault{}, false, history.Pass}, {faults[0], true, history.Fail}, {faults[1], false, history.Fail}} {
		w := newWorld(1, history.ByKey, c.fault)
		w.traits, w.skip = traits{mode: history.ByKey, lag: 100 * ms, logsFailures: c.logsFailures, replicas: 1}, 10
		head, _, _ := strings.Cut(w.drawSuite(), "- name:")
		tr := try(t, w, head+"- {name: s, steps: [load: {as: [alice, bob], sessions: 4, calls: 60, mix: [{call: read, weight: 3}, {call: fail, outcome: error}]}]}")
		if tr.result.Verdict != c.want || len(tr.history.Calls) != 60 {
			t.Errorf("%q, failures logged %t: %s after %d calls", c.fault.name, c.logsFailures, tr.result.Verdict, len(tr.history.Calls))
		}
	}
}
