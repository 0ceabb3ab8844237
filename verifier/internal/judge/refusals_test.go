package judge

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

var oneRow, threeRows, anyRows = history.Count{Min: 1}, history.Count{Min: 3}, history.Count{Min: 1, Open: true}

// turnedDown makes a refused call of a tool that usually leaves such rows, with so many of successes.
func (b *builder) turnedDown(tool string, usual history.Count, successes int) *history.Call {
	call := b.Call(alice, tool, refused, 0)
	b.Run.Audit.Rows[tool] = usual
	b.succeeds(call, successes)
	return call
}

func (b *builder) succeeds(call *history.Call, rows int) {
	for range rows {
		row := b.RowOf(call)
		row.Outcome, row.Action = history.RowSuccess, "asset.read"
		b.Read(row)
	}
}

// denies logs the refusal itself.
func (b *builder) denies(call *history.Call) {
	row := b.RowOf(call)
	row.Action = "auth.denied"
	b.Read(row)
}

func TestWorkWithARevokedKey(t *testing.T) {
	const grace, doubt = 10 * settle, "inconclusive revoked-key-accepted"
	for name, c := range map[string]struct {
		grace           time.Duration
		build           func(*builder)
		byMarker, byKey string
	}{
		"a call is cut short, and the next does nothing": {grace, func(b *builder) {
			b.turnedDown("read", threeRows, 2)
			b.turnedDown("read", threeRows, 0)
		}, "pass", "pass"},
		"the last call is cut short": {grace, func(b *builder) { b.turnedDown("read", threeRows, 2) }, doubt, doubt},
		"all three rows are successes": {grace, func(b *builder) {
			b.turnedDown("read", threeRows, 3)
			b.turnedDown("read", threeRows, 0)
		}, "fail wrong-outcome", "fail wrong-outcome"},
		"it began after the grace period": {0, func(b *builder) { b.turnedDown("read", threeRows, 1) }, "fail wrong-outcome", "fail wrong-outcome"},
		"it began after a refusal, and the grace period is not over": {grace, func(b *builder) {
			b.turnedDown("read", threeRows, 0)
			b.Wait(2 * settle)
			b.turnedDown("read", threeRows, 1)
			b.turnedDown("read", threeRows, 0)
		}, doubt, doubt},
		"it began after a refusal, and has stopped after the grace period": {grace, func(b *builder) {
			b.turnedDown("read", threeRows, 0)
			b.Wait(2 * settle)
			b.turnedDown("read", threeRows, 1)
			b.Wait(grace)
			b.turnedDown("read", threeRows, 0)
		}, "pass", "pass"},
		"another tool works, in the time of one that may have been cut short": {grace, func(b *builder) {
			b.turnedDown("read", threeRows, 0)
			b.turnedDown("list", oneRow, 1)
			b.turnedDown("read", threeRows, 0)
		}, "fail wrong-action wrong-outcome", doubt},
		"every call leaves any number of rows": {grace, func(b *builder) {
			for range 3 {
				b.turnedDown("read", anyRows, 2)
			}
		}, doubt, doubt},
		"the work is logged, and so is the refusal": {0, func(b *builder) { b.denies(b.turnedDown("read", oneRow, 1)) }, "fail wrong-outcome", "fail extra-row"},
		"the same within the grace period":          {grace, func(b *builder) { b.denies(b.turnedDown("read", oneRow, 1)) }, doubt, "fail extra-row"},
		"the step allows such a row": {0, func(b *builder) {
			call := b.turnedDown("read", oneRow, 1)
			call.Asks.RefusalRows = &history.Count{Min: 2}
			b.denies(call)
		}, "pass", "pass"},
		"a refusal is logged as a success too, within the grace period": {grace, func(b *builder) {
			call := b.turnedDown("read", threeRows, 0)
			b.denies(call)
			row := b.RowOf(call)
			row.Action, row.Outcome = "auth.denied", history.RowSuccess
			b.Read(row)
			b.turnedDown("read", threeRows, 0)
		}, "fail wrong-outcome", "fail extra-row"},
		"only the refusal is logged": {0, func(b *builder) { b.denies(b.turnedDown("read", oneRow, 0)) }, "pass", "pass"},
	} {
		for mode, want := range map[history.Matching]string{history.ByMarker: c.byMarker, history.ByKey: c.byKey} {
			t.Run(name+" by "+string(mode), func(t *testing.T) {
				b := newBuilder(mode)
				b.Run.Grace = c.grace
				b.Logged(alice, nil)
				b.Wait(2 * settle)
				b.Revoke(alice)
				b.Wait(2 * settle)
				c.build(b)
				wantSummary(t, b.Finish(), want)
			})
		}
	}
}

func TestACallOfAnyNumberOfRowsDoesNotCoverARevokedKey(t *testing.T) {
	for want, again := range map[string]bool{"inconclusive revoked-key-accepted": false, "pass": true} {
		b := newBuilder(history.ByKey)
		b.Logged(alice, nil).Asks.Rows.Open = true
		b.Revoke(alice)
		b.turnedDown("read", anyRows, 2)
		if again {
			b.Wait(settle)
			b.turnedDown("read", anyRows, 0)
		}
		wantSummary(t, b.Finish(), want)
	}
}

func TestACopyDoesNotPassForACallThatWasCutShort(t *testing.T) {
	b := newBuilder(history.ByKey)
	b.Run.Grace = time.Minute
	b.Revoke(alice)
	doubled := b.Logged(alice, nil)
	b.turnedDown("read", threeRows, 0)
	b.Read(b.RowOf(doubled))
	b.turnedDown("read", threeRows, 0)
	wantSummary(t, b.Finish(), "inconclusive extra-row")
}

// The server turns an ended key away with an error that is not the agreed one, and logs that under nobody's name.
// It also answers from a cache. Its one row is the failed call's, and no faulty row of the cached call.
func TestAKeyThatIsTurnedAwayInOtherWordsMayBeLoggedAsNobodys(t *testing.T) {
	for _, mode := range []history.Matching{history.ByMarker, history.ByKey, history.ByOwner} {
		for who, want := range map[string]bool{"-": false, "3": true} {
			b := newBuilder(mode)
			b.Logged(alice, nil)
			b.Wait(2 * settle)
			b.Revoke(alice)
			b.Wait(2 * settle)
			b.Call(alice, "read", history.OutcomeOK, 1).Probe = history.ProbeOpen
			turnedAway := b.Call(alice, "read", history.OutcomeError, 0)
			turnedAway.Probe = history.ProbeNew
			row := b.RowOf(turnedAway)
			if row.UserID, row.Email = who, ""; who == "-" {
				row.KeyID = ""
			} else if mode == history.ByOwner {
				continue // a stranger's row, for all that shows
			}
			b.Read(row)
			got := summary(Judge(b.Finish()))
			if strings.Contains(got, "wrong-owner") != want || !want && strings.Contains(got, "wrong-outcome") || !strings.Contains(got, "wrong-refusal") {
				t.Errorf("by %s, under user %s: %s", mode, who, got)
			}
		}
	}
}

func TestALostProbeDoesNotCoverForWorkWithARevokedKey(t *testing.T) {
	for want, rows := range map[string]int{"pass": 0, "inconclusive revoked-key-accepted": 1} {
		b := newBuilder(history.ByKey)
		b.Logged(alice, nil)
		b.Revoke(alice)
		b.Wait(2 * settle)
		b.turnedDown("read", oneRow, 0)
		lost := b.Call(alice, "read", history.OutcomeUnknown, 0)
		lost.Lost, lost.Probe = true, history.ProbeOpen
		b.succeeds(lost, rows)
		b.Wait(2 * settle)
		b.turnedDown("read", oneRow, 0)
		wantSummary(t, b.Finish(), want)
	}
}

func TestARequestWithNoKeyMustNotTakeOnSomebodysName(t *testing.T) {
	for want, names := range map[string][][3]string{"pass": {{"", "", ""}, {"guest", "guest", "guest"}}, "fail wrong-owner": {{"", "7", ""}}} {
		for _, three := range names {
			b := newBuilder(history.ByMarker)
			b.Logged(alice, nil)
			b.Keys = append(b.Keys, &history.Key{Ref: len(b.Keys) + 1, Identity: "(no-key)", Bogus: true})
			for _, name := range three {
				call := b.Call(len(b.Keys), "read", refused, 0)
				row := b.RowOf(call)
				call.BadKey, row.UserID = true, name
				b.Read(row)
			}
			wantSummary(t, b.Finish(), want)
		}
	}
}

// A request with no key is refused, and then one with alice's revoked key.
func TestWhomARefusalsRowMayName(t *testing.T) {
	for name, c := range map[string]struct{ keyless, revoked, want string }{
		"nobody":                              {"", "", "pass"},
		"the log's own word for nobody":       {"匿名用户", "匿名用户", "pass"},
		"whom the bad key stands in for":      {"1", "1", "pass"},
		"another of the run's people":         {"2", "1", "fail wrong-owner"},
		"a stranger, for the revoked key":     {"", "9", "fail wrong-owner"},
		"somebody else than the log's nobody": {"anonymousUser", "9", "fail wrong-owner"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Logged(alice, nil)
			b.Keys = append(b.Keys, &history.Key{Ref: 3, Identity: "(no-key)", Bogus: true, Like: alice})
			refuse := func(call *history.Call, user string) {
				row := b.RowOf(call)
				row.UserID, row.Email, row.KeyID = user, "", ""
				b.Read(row)
			}
			keyless := b.explored(3, "read", "no-key", refused, "")
			keyless.BadKey = true
			refuse(keyless, c.keyless)
			b.Revoke(alice)
			refuse(b.Call(alice, "read", refused, 0), c.revoked)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestWhichKeyARefusalsRowMayName(t *testing.T) {
	for keyID, want := range map[string]string{
		"k1": "pass", "": "pass", "unknown": "pass", "sk_live_ab12": "pass", "9f86d081884c7d65": "pass", "k2": "fail wrong-key",
	} {
		t.Run(keyID, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Logged(alice, nil)
			b.Revoke(alice)
			row := b.RowOf(b.Call(alice, "read", refused, 0))
			row.KeyID = keyID
			b.Read(row)
			wantSummary(t, b.Finish(), want)
		})
	}
}

func TestARefusalsActionIsNotOneOfItsTools(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.succeeds(b.explored(alice, "get", history.Plain, ok, ""), 1)
	b.denies(b.Call(bob, "get", refused, 0))
	if got := RowsByTool(b.Finish())["get"].Actions; len(got) != 1 || got[0] != "asset.read" {
		t.Errorf("init would write the actions %q", got)
	}
}

// A request with a made-up key is refused, and a row without its marker comes meanwhile.
func TestOnlyAFailureMayBeTheUnmarkedRowOfAMadeUpKey(t *testing.T) {
	for outcome, want := range map[history.RowOutcome]string{history.RowSuccess: "fail unlogged-refusal", history.RowFailure: "inconclusive unlogged-refusal"} {
		b := newBuilder(history.ByMarker)
		b.Run.Audit.Refusals = true
		b.Logged(alice, nil)
		b.Keys = append(b.Keys, &history.Key{Ref: 3, Identity: "(made-up-key)", Bogus: true, Like: alice})
		b.explored(3, "read", "made-up-key", refused, "").BadKey = true
		b.Read(&history.Row{Time: b.Now, ActorType: "agent", UserID: "9", Action: "login", Outcome: outcome})
		wantSummary(t, b.Finish(), want)
	}
}
