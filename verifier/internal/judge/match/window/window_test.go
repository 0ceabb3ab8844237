package window

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/judgetest"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
)

func TestAMadeUpKeysSessionExplainsNoRowOfAGoodKey(t *testing.T) {
	b := judgetest.New(history.ByKey)
	b.Run.Audit.Actions = nil
	b.Keys = append(b.Keys, &history.Key{Ref: 3, Identity: "(made-up-key)", Bogus: true})
	b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseClose, Key: 3, Interval: b.Elapse(0)})
	b.Logged(judgetest.Alice, nil)
	m := match.Prepare(b.Finish())
	if Match(m); m.Doubts != nil || judgetest.Holders(m) != "read" {
		t.Errorf("the row is held by %s, with the doubts %v", judgetest.Holders(m), m.Doubts)
	}
}

func TestWhoseARowIs(t *testing.T) {
	type builder = *judgetest.Builder
	const alice, bob, ok = judgetest.Alice, judgetest.Bob, history.OutcomeOK
	for name, c := range map[string]struct {
		build   func(builder)
		holders string
		lacking int
	}{
		"rows that overtake each other": {func(b builder) {
			read, list := b.Call(alice, "read", ok, 1), b.Call(alice, "list", ok, 1)
			b.Read(b.RowOf(list), b.RowOf(read))
		}, "list, read", 0},
		"a call that may take any row leaves the one that another needs": {func(b builder) {
			search, list := b.Call(alice, "search", ok, 1), b.Call(alice, "list", ok, 1)
			b.Read(b.RowOf(list), b.RowOf(search))
		}, "list, search", 0},
		"another key's row covers no loss": {func(b builder) {
			b.Call(alice, "list", ok, 1)
			b.Logged(bob, nil)
		}, "read", 1},
		"nor does a person's": {func(b builder) {
			b.Call(alice, "read", ok, 1)
			b.Read(judgetest.Bystander(b.Now))
		}, "nobody", 1},
		"nor the owner's own, once, while explore waits": {func(b builder) { asOwnersOwn(b, 1) }, "nobody", 1},
		"but each time it is the call's":                 {func(b builder) { asOwnersOwn(b, 3) }, "read, read, read", 0},
		"nor a row from before the call": {func(b builder) {
			b.Reconnect("read")
			b.Wait(judgetest.Settle)
			b.Call(alice, "read", ok, 1)
		}, "set-up", 1},
		"a failure that needs no row takes none from the call after it": {func(b builder) {
			first := b.Call(alice, "search", history.OutcomeError, 0)
			b.Read()
			first.WentOn = b.Now
			second := b.Call(alice, "read", history.OutcomeError, 0)
			b.Read(b.RowOf(second))
			second.WentOn = b.Now
		}, "read", 0},
		"a call that got no answer leaves a later one its further rows": {func(b builder) {
			b.Call(alice, "search", history.OutcomeUnknown, 0)
			b.Wait(2 * judgetest.Settle)
			call := b.Call(alice, "drop", ok, 1)
			call.Asks.Rows.Open = true
			b.Read(b.RowOf(call))
			call.WentOn = b.Now
			b.Wait(judgetest.Settle / 4)
			b.Read(b.RowOf(call))
		}, "drop, drop", 0},
		"but not one that the later call cannot have written": {func(b builder) {
			silent := b.Call(alice, "read", history.OutcomeUnknown, 0)
			b.Wait(2 * judgetest.Settle)
			call := b.Call(alice, "list", ok, 1)
			call.Asks.Rows.Open = true
			late := b.RowOf(silent)
			late.Outcome = history.RowSuccess
			b.Read(b.RowOf(call), late)
		}, "list, read", 0},
		"a copy": {func(b builder) { b.Read(b.RowOf(b.Logged(alice, nil))) }, "read, extra", 0},
		"a late row": {func(b builder) {
			call := b.Call(alice, "read", ok, 1)
			b.Wait(2 * judgetest.Settle)
			b.Read(b.RowOf(call))
		}, "read late", 0},
		"a faulty row with the call's key": {func(b builder) { b.Logged(alice, func(r *history.Row) { r.ActorType = "user" }) }, "read", 0},
	} {
		b := judgetest.New(history.ByKey)
		c.build(b)
		m := match.Prepare(b.Finish())
		Match(m)
		lacking := 0
		for _, w := range m.Calls {
			lacking += w.Lacks
		}
		if holders := judgetest.Holders(m); holders != c.holders || lacking != c.lacking {
			t.Errorf("%s: the rows are held by %q, and %d are lacking", name, holders, lacking)
		}
	}
}

// A login or a logout is logged under the person's name, and may have the action of some tool.
func TestARowOfSetUpThatLooksLikeAnotherToolsRow(t *testing.T) {
	const alice = judgetest.Alice
	type builder = *judgetest.Builder
	read := func(b builder) { b.Logged(alice, nil) }
	for name, c := range map[string]struct {
		before  func(builder)
		holders string
	}{
		"while a call settles": {read, "list, read, set-up"},
		"while a call that may leave any number of rows settles": {func(b builder) {
			b.Logged(alice, nil).Asks.Rows.Open = true
		}, "list, read, set-up"},
		"long after a call that got no answer": {func(b builder) {
			b.Call(alice, "search", history.OutcomeUnknown, 0)
			b.Wait(2 * judgetest.Settle)
			read(b)
		}, "list, read, set-up"},
		"after a call with a made-up key": {func(b builder) {
			b.Keys = append(b.Keys, &history.Key{Ref: 3, Identity: "(made-up-key)", Bogus: true})
			b.Call(3, "list", history.OutcomeRefused, 0)
		}, "list, set-up"},
		"while a refused call of another tool settles": {func(b builder) { b.Call(alice, "read", history.OutcomeRefused, 0) }, "list, set-up"},
		"but while a call of that very tool settles, it may be a duplicate": {func(b builder) {
			b.Read(b.RowOf(b.Call(alice, "list", history.OutcomeOK, 1)))
		}, "list, list, extra"},
	} {
		for _, kind := range []history.PhaseKind{history.PhaseIssue, history.PhaseRevoke} {
			b := judgetest.New(history.ByOwner)
			b.Read(b.RowOf(b.Call(alice, "list", history.OutcomeOK, 1)))
			b.Wait(2 * judgetest.Settle)
			c.before(b)
			b.Phases = append(b.Phases, &history.Phase{Kind: kind, Key: alice, Interval: b.Elapse(0)})
			b.Read(b.Unmarked("list"))
			m := match.Prepare(b.Finish())
			if Match(m); judgetest.Holders(m) != c.holders || len(m.Doubts) > 0 {
				t.Errorf("%s, %s: the rows are held by %q, with %d doubts", kind, name, judgetest.Holders(m), len(m.Doubts))
			}
		}
	}
}

func TestARefusalThatIsAlsoLoggedAsASuccessIsNotTheRevocations(t *testing.T) {
	for action, want := range map[string]match.Excuse{"auth.denied": match.NoExcuse, "asset.list": match.LikelySetUp} {
		b := judgetest.New(history.ByKey)
		for _, earlier := range []string{"auth.denied", "asset.list"} { // calls leave such rows
			b.Logged(judgetest.Alice, func(r *history.Row) { r.Action = earlier })
		}
		b.Wait(2 * judgetest.Settle)
		b.Revoke(judgetest.Alice)
		refusal, other := b.RowOf(b.Call(judgetest.Alice, "read", history.OutcomeRefused, 0)), b.Unmarked("")
		refusal.Action, other.Action = "auth.denied", action
		b.Read(refusal, other)
		if r := match.Prepare(b.Finish()).Rows[3]; r.Excuse != want {
			t.Errorf("a success with the action %s has the excuse %d", action, r.Excuse)
		}
	}
}

// In a load, a duplicate of read's row can stand in for list's. List's own is then left over, and may pass for a session's.
func TestASessionThatOpensDuringALoadHidesNoDuplicate(t *testing.T) {
	for _, inLoad := range []bool{true, false} {
		b := judgetest.New(history.ByKey)
		b.Run.Audit.Actions = nil
		read, list := b.Call(judgetest.Alice, "read", history.OutcomeOK, 1), b.Call(judgetest.Alice, "list", history.OutcomeOK, 1)
		read.Concurrent, list.Concurrent = inLoad, inLoad
		last := "list"
		if inLoad {
			b.Read(b.RowOf(read), b.RowOf(read))
		} else {
			b.Read(b.RowOf(read), b.RowOf(list))
			last = "open"
		}
		b.Reconnect(last)
		m := match.Prepare(b.Finish())
		if Match(m); (len(m.Doubts) > 0) != inLoad {
			t.Errorf("in a load: %t; the rows are held by %q, with %d doubts", inLoad, judgetest.Holders(m), len(m.Doubts))
		}
	}
}

// asOwnersOwn makes calls of explore, each with a row that looks as if alice had opened a web page.
func asOwnersOwn(b *judgetest.Builder, calls int) {
	b.Run.Audit.Rows["*"] = history.Count{Min: 1}
	for range calls {
		call := b.Call(judgetest.Alice, "read", history.OutcomeOK, 1)
		row := b.RowOf(call)
		call.Situation, call.Asks, row.ActorType, row.KeyID, row.Metadata = history.Plain, nil, "user", "", ""
		b.Read(row)
		b.Wait(2 * judgetest.Settle)
	}
}
