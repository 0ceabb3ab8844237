package judge

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// loaded makes one call of a load, which is logged so many times.
func (b *builder) loaded(tool string, copies int) {
	call := b.Call(alice, tool, ok, 1)
	call.Concurrent = true
	for range copies {
		b.Read(b.RowOf(call))
	}
}

func TestSetUpInALoad(t *testing.T) {
	for name, c := range map[string]struct {
		build func(*builder)
		want  string
	}{
		"duplicates long after a look-alike start-up row": {func(b *builder) {
			b.Reconnect("read")
			b.Wait(settle)
			b.loaded("read", 1)
			b.Reconnect("read")
			for i := range 40 {
				b.Wait(100 * ms)
				b.loaded("read", 1+i/39)
			}
		}, "fail extra-row"},
		"an action between a reconnection and the end": {func(b *builder) {
			b.Run.Audit.Actions = nil
			b.Greet()
			b.loaded("read", 1)
			b.Reconnect("open")
			b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseAction, Keyed: true, Interval: b.Elapse(ms)})
			b.loaded("read", 1)
			b.loaded("read", 1)
		}, "pass"},
		"a refused handshake's row": {func(b *builder) {
			b.Run.Audit.Actions, b.Run.Grace = nil, 2*settle
			b.loaded("read", 1)
			b.Revoke(alice)
			for range 3 {
				b.Wait(settle / 2)
				b.loaded("list", 1)
			}
			b.Reconnect("denied")
			b.Phases[len(b.Phases)-1].Failed = true
			b.Wait(settle)
			b.Call(alice, "read", refused, 0)
		}, "pass"},
		"a person's copy of a row after a key is issued": {func(b *builder) {
			b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseIssue, Key: alice, Interval: b.Elapse(ms)})
			b.loaded("read", 1)
			twin := b.Unmarked("read")
			twin.ActorType = "user"
			b.Read(twin)
			b.loaded("read", 1)
		}, "fail extra-row"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByKey)
			c.build(b)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestReconnectionsNeitherAccuseNorCoverALoad(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := newBuilder(history.ByKey)
		if rapid.Bool().Draw(t, "no actions") {
			b.Run.Audit.Actions = nil
		}
		startUp := rapid.SliceOfN(rapid.SampledFrom([]string{"open", "whoami"}), 1, 3).Draw(t, "start-up rows")
		b.Reconnect(startUp...)
		b.Wait(settle)
		calls := rapid.IntRange(4, 30).Draw(t, "calls")
		odd, copies := rapid.IntRange(0, calls-1).Draw(t, "odd call"), rapid.IntRange(0, 2).Draw(t, "its rows")
		for i := range calls {
			if rapid.IntRange(0, 4).Draw(t, "reconnect") == 0 {
				b.Reconnect(startUp...)
			}
			b.Wait(rapid.SampledFrom([]time.Duration{0, 10 * ms, 400 * ms}).Draw(t, "pause"))
			b.loaded(rapid.SampledFrom([]string{"read", "list"}).Draw(t, "tool"), map[bool]int{true: copies, false: 1}[i == odd])
		}
		if result := Judge(b.Finish()); (result.Verdict == history.Pass) != (copies == 1) {
			t.Fatalf("the verdict is %s: %+v", result.Verdict, result.Findings)
		}
	})
}

func TestASuccessLeftOverInALoadIsDoubtedOnlyIfTotalsAddUp(t *testing.T) {
	for want, copies := range map[string]int{"inconclusive wrong-outcome": 1, "fail missing-row": 0} {
		b := newBuilder(history.ByKey)
		b.loaded("list", copies)
		call := b.Call(alice, "read", failed, 0)
		call.Concurrent, b.Run.Audit.Rows["read"] = true, oneRow
		success := b.RowOf(call)
		success.Outcome = history.RowSuccess
		b.Wait(2 * settle)
		b.Calls[1].End = b.Now
		b.Wait(ms)
		b.Read(b.RowOf(call), success)
		wantSummary(t, b.Finish(), want)
	}
}

func TestALoadSaysWhenAnOpenToolCouldCoverForAnother(t *testing.T) {
	for _, listed := range []bool{false, true} {
		b := newBuilder(history.ByKey)
		if !listed {
			b.Run.Audit.Actions = nil
		}
		open := b.TwoAtOnce(true)
		b.Read(b.RowOf(open), b.RowOf(b.Calls[1]))
		result := wantSummary(t, b.Finish(), "pass")
		if stated := slices.ContainsFunc(result.Assumptions, func(r history.Remark) bool { return r.Code == "covered-for" }); stated == listed {
			t.Errorf("with audit.actions: %t; the assumption is stated: %t", listed, stated)
		}
	}
}

func TestASessionThatARestartMayHaveEndedAccusesNoCall(t *testing.T) {
	b := newBuilder(history.ByKey)
	b.loaded("read", 1)
	b.Wait(2 * settle)
	b.loaded("read", 1)
	b.HangUp()
	b.Phases[0].Failed = true
	b.Read(b.Unmarked("read"))
	wantSummary(t, b.Finish(), "inconclusive extra-row")
}
