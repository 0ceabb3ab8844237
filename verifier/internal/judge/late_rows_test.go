package judge

import (
	"maps"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/judgetest"
)

func TestALateRowCastsDoubtOnlyOnTheCallsThatWereMadeMeanwhile(t *testing.T) {
	for name, c := range map[string]struct {
		mode        history.Matching
		isMeanwhile bool
		want        history.Verdict
	}{
		"meanwhile":            {history.ByKey, true, history.Inconclusive},
		"afterwards":           {history.ByKey, false, history.Fail},
		"meanwhile, by marker": {history.ByMarker, true, history.Fail},
	} {
		b := newBuilder(c.mode)
		misnamed := func() { b.Logged(bob, func(r *history.Row) { r.Action = "asset.list" }) }
		slow := b.Call(alice, "list", history.OutcomeOK, 1)
		if b.Wait(2 * judgetest.Settle); c.isMeanwhile {
			misnamed()
		}
		b.Read(b.RowOf(slow))
		if b.Wait(2 * judgetest.Settle); !c.isMeanwhile {
			misnamed()
		}
		got := map[history.Rule]history.Verdict{}
		for _, f := range Findings(b.Finish()).Findings {
			got[f.Rule] = f.Verdict
		}
		if !maps.Equal(got, map[history.Rule]history.Verdict{history.MissingRow: history.Fail, history.WrongAction: c.want}) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
