package judge

import (
	"maps"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/judgetest"
)

func TestALateRowCastsDoubtOnlyOnItsStepAndOnCallsMadeMeanwhile(t *testing.T) {
	for name, c := range map[string]struct {
		mode        history.Matching
		isMeanwhile bool
		step        int
		want        history.Verdict
	}{
		"meanwhile":               {history.ByKey, true, 2, history.Inconclusive},
		"afterwards":              {history.ByKey, false, 2, history.Fail},
		"afterwards, in its step": {history.ByKey, false, 1, history.Inconclusive},
		"meanwhile, by marker":    {history.ByMarker, true, 2, history.Fail},
	} {
		b := newBuilder(c.mode)
		b.Run.Scenarios[0].Steps, b.Steps = append(b.Run.Scenarios[0].Steps, history.PlannedStep{ID: 2}), append(b.Steps, &history.Step{ID: 2})
		misnamed := func() { b.Logged(bob, func(r *history.Row) { r.Action = "asset.list" }).Step = c.step }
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

func TestTheSettleThatIsSuggestedGoesByTheRowsOwnTimes(t *testing.T) {
	b := newBuilder(history.ByKey)
	// Each row comes 2.5 s late, while a later call waits. Those that are left over at the end then seem to be the first calls'.
	var rows []*history.Row
	for i := range 22 {
		if i < 20 {
			rows = append(rows, b.RowOf(b.explored(alice, "read", history.Plain, ok, `{}`)))
		}
		if b.Wait(settle / 4); i >= 2 {
			b.Read(rows[i-2])
		}
		b.Wait(settle * 7 / 8)
	}
	if findings := Findings(b.Finish()).Findings; len(findings) == 0 || !strings.Contains(findings[0].Witnesses[0].Detail[0], "settle of 3s") {
		t.Errorf("got %+v", findings)
	}
}

func TestARowWithTheRightKeyAndAnotherOwnerIsWrongAmongLateRows(t *testing.T) {
	b := newBuilder(history.ByKey)
	slow := b.Call(alice, "list", history.OutcomeOK, 1)
	b.Wait(2 * settle)
	b.Logged(bob, func(r *history.Row) { r.UserID = "1" })
	b.Read(b.RowOf(slow))
	if findings := Findings(b.Finish()).Findings; len(findings) != 2 || findings[0].Verdict != history.Fail || findings[1].Verdict != history.Fail {
		t.Errorf("got %+v", findings)
	}
}
