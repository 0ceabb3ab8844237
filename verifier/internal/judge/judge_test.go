package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
)

const (
	ok      = history.OutcomeOK
	failed  = history.OutcomeError
	refused = history.OutcomeRefused
	unknown = history.OutcomeUnknown
)

func altered(edit func(*history.Row)) func(*builder) {
	return func(b *builder) { b.Logged(alice, edit) }
}

// TestRules holds for matching by marker and by key alike.
func TestRules(t *testing.T) {
	for name, c := range map[string]struct {
		build func(*builder)
		want  string
	}{
		"healthy":                         {altered(nil), "pass"},
		"no row":                          {func(b *builder) { b.Call(alice, "read", ok, 1) }, "fail missing-row"},
		"two of three":                    {func(b *builder) { c := b.Call(alice, "read", ok, 3); b.Read(b.RowOf(c), b.RowOf(c)) }, "fail missing-row"},
		"just in time":                    {func(b *builder) { c := b.Call(alice, "read", ok, 1); b.Wait(settle - ms); b.Read(b.RowOf(c)) }, "pass"},
		"too late":                        {func(b *builder) { c := b.Call(alice, "read", ok, 1); b.Wait(settle + ms); b.Read(b.RowOf(c)) }, "fail missing-row"},
		"a slow reader makes no row late": {func(b *builder) { c := b.Call(alice, "read", ok, 1); b.Elapse(time.Minute); b.Read(b.RowOf(c)) }, "pass"},
		"a duplicate beside the next call's row": {func(b *builder) {
			first := b.Logged(alice, nil)
			b.Read(b.RowOf(first), b.RowOf(b.Call(alice, "list", ok, 1)))
		}, "fail extra-row"},
		"a duplicate during a revocation": {func(b *builder) {
			first := b.Logged(alice, nil)
			b.Revoke(alice)
			b.Read(b.RowOf(first))
			b.Call(alice, "read", refused, 0)
		}, "fail extra-row"},
		"a duplicate without its marker": {func(b *builder) {
			again := b.RowOf(b.Logged(alice, nil))
			again.Marker = ""
			b.Read(again)
		}, "fail extra-row"},
		"actor type in another case": {altered(func(r *history.Row) { r.ActorType = "AGENT" }), "fail wrong-actor-type"},
		"an id that SQL would equal": {altered(func(r *history.Row) { r.UserID = "1abc" }), "fail wrong-owner"},
		"an email with an accent":    {altered(func(r *history.Row) { r.Email = "alicé@example.test" }), "fail wrong-owner"},
		"another key":                {altered(func(r *history.Row) { r.KeyID = "k0" }), "fail wrong-key"},
		"JSON null":                  {altered(func(r *history.Row) { r.Metadata = `{"agent_name":null}` }), "fail missing-metadata"},
		"only spaces":                {altered(func(r *history.Row) { r.Metadata = `{"agent_name":" "}` }), "fail missing-metadata"},
		"metadata cut off":           {altered(func(r *history.Row) { r.Metadata = `{"agent_name":"a","b` }), "fail missing-metadata"},
		"false and 0 are values":     {altered(func(r *history.Row) { r.Metadata = `{"agent_name":0}` }), "pass"},
		"another tool's action":      {altered(func(r *history.Row) { r.Action = "asset.list" }), "fail wrong-action"},
		"rounded down":               {altered(func(r *history.Row) { r.Time = r.Time.Add(-500 * ms) }), "pass"},
		"too early":                  {altered(func(r *history.Row) { r.Time = r.Time.Add(-1100 * ms) }), "fail wrong-time"},
		"too far on":                 {altered(func(r *history.Row) { r.Time = r.Time.Add(2100 * ms) }), "fail wrong-time"},
		"no time":                    {altered(func(r *history.Row) { r.Time = time.Time{} }), "fail wrong-time"},
		"a key in a row":             {altered(func(r *history.Row) { r.Leaks = []int{bob} }), "fail secret-leak"},
		"a failure without rows":     {func(b *builder) { b.Call(alice, "read", failed, 0) }, "pass"},
		"a failure as a success": {func(b *builder) {
			row := b.RowOf(b.Call(alice, "read", failed, 0))
			row.Outcome = history.RowSuccess
			b.Read(row)
		}, "fail wrong-outcome"},
		"a failure that is logged both ways": {func(b *builder) {
			call := b.Call(alice, "read", failed, 0)
			b.Run.Audit.Rows["read"] = history.Count{Min: 1}
			first := b.RowOf(call)
			first.Outcome = history.RowSuccess
			b.Read(first, b.RowOf(call))
		}, "fail wrong-outcome"},
		"an object that no call named": {objects("T-777"), "inconclusive wrong-resource"},
		"no object":                    {objects(""), "inconclusive wrong-resource"},
		"another call's object":        {objects("T-1"), "fail wrong-resource"},
		"the right object":             {objects("t-2"), "pass"},
		"a failure on the second request": {func(b *builder) {
			call := b.Call(alice, "read", failed, 0)
			b.Run.Audit.Rows["read"] = history.Count{Min: 2}
			first := b.RowOf(call)
			first.Outcome = history.RowSuccess
			b.Read(first, b.RowOf(call))
		}, "pass"},
		"an outcome that is no boolean": {func(b *builder) {
			row := b.RowOf(b.Call(alice, "read", failed, 0))
			row.Outcome = ""
			b.Read(row)
		}, "inconclusive wrong-outcome"},
		"a row is lacking while the store was frozen": {func(b *builder) {
			b.Call(alice, "read", ok, 1)
			b.Gaps = []*history.Gap{{Interval: b.Elapse(3 * settle), Why: message.Of("it did not answer")}}
		}, "inconclusive incomplete"},
		"a row is lacking long before it was": {func(b *builder) {
			b.Call(alice, "read", ok, 1)
			b.Wait(2 * settle)
			b.Gaps = []*history.Gap{{Interval: b.Elapse(3 * settle), Why: message.Of("it did not answer")}}
		}, "fail missing-row"},
		"a row that is gone": {func(b *builder) { b.Logged(alice, nil); b.Changes = []*history.Change{{Ref: 1}} }, "fail row-changed"},
		"somebody else's row is gone": {func(b *builder) {
			b.Read(bystander(b.Now))
			b.Logged(alice, nil)
			b.Changes = []*history.Change{{Ref: 1}}
		}, "pass"},
		"a row completed in flight": {func(b *builder) {
			call := b.Logged(alice, func(r *history.Row) { r.Metadata = "{}" })
			call.End = b.Elapse(ms).End
			b.Changes = []*history.Change{{Ref: 1, Now: b.RowOf(call), Fields: []history.Field{history.FieldMetadata}}}
		}, "pass"},
		"an unknown outcome":         {func(b *builder) { b.Call(alice, "read", unknown, 0) }, "inconclusive incomplete"},
		"one that the suite caused":  {func(b *builder) { b.Call(alice, "read", unknown, 0).Disturbed = true }, "pass"},
		"not the expected outcome":   {func(b *builder) { b.Call(alice, "read", failed, 0).Expected = refused }, "fail expectation"},
		"refused after revocation":   {func(b *builder) { b.Revoke(alice); b.Call(alice, "read", refused, 0) }, "pass"},
		"another key still works":    {func(b *builder) { b.Revoke(alice); b.Call(alice, "read", refused, 0); b.Logged(bob, nil) }, "pass"},
		"nothing after a revocation": {func(b *builder) { b.Revoke(alice) }, "inconclusive revoked-key-accepted"},
		"accepted after a refusal":   {func(b *builder) { b.Revoke(alice); b.Call(alice, "read", refused, 0); b.Logged(alice, nil) }, "fail revoked-key-accepted"},
		"an error instead":           {func(b *builder) { b.Revoke(alice); b.Call(alice, "read", failed, 0) }, "fail wrong-refusal"},
		"accepted within grace": {func(b *builder) {
			b.Run.Grace = time.Second
			b.Revoke(alice)
			b.Logged(alice, nil)
			b.Call(alice, "read", refused, 0)
		}, "pass"},
		"a lucky streak within grace":    {func(b *builder) { b.Waver(); b.Call(alice, "read", refused, 0) }, "inconclusive revoked-key-accepted"},
		"replicas that agree in the end": {func(b *builder) { b.Waver(); b.Wait(time.Minute); b.Call(alice, "read", refused, 0) }, "pass"},
		"never refused within grace":     {func(b *builder) { b.Run.Grace = time.Hour; b.Revoke(alice); b.Logged(alice, nil) }, "inconclusive revoked-key-accepted"},
		"a call that overlaps it": {func(b *builder) {
			call := b.Logged(alice, nil)
			b.Revoke(alice)
			call.End = b.Call(alice, "read", refused, 0).End
		}, "pass"},
		"refusal and revocation logged": {func(b *builder) {
			b.Run.Audit.Refusals = true
			b.Revoke(alice)
			b.Read(&history.Row{Time: b.Now, ActorType: "user", Action: "key.delete", Metadata: `{"key":"k1"}`}, b.RowOf(b.Call(alice, "read", refused, 0)))
		}, "pass"},
		"the revocation's row names the key, and has no action": {func(b *builder) {
			b.Run.Audit.Refusals, b.Run.Audit.Revoked = true, []string{"key.revoke"}
			b.Revoke(alice)
			b.Read(&history.Row{Time: b.Now, ActorType: "user", Metadata: `{"key":"k1"}`}, b.RowOf(b.Call(alice, "read", refused, 0)))
		}, "pass"},
		"the revocation not logged": {func(b *builder) {
			b.Run.Audit.Refusals, b.Run.Audit.Revoked = true, []string{"key.revoke"}
			b.Revoke(alice)
			b.Read(bystander(b.Now), b.RowOf(b.Call(alice, "read", refused, 0)))
		}, "fail unlogged-refusal"},
		"the refusal not logged": {func(b *builder) { b.Run.Audit.Refusals = true; b.Call(alice, "read", refused, 0) }, "fail unlogged-refusal"},
	} {
		for _, mode := range []history.Matching{history.ByMarker, history.ByKey} {
			t.Run(name+" by "+string(mode), func(t *testing.T) {
				b := newBuilder(mode)
				c.build(b)
				wantSummary(t, b.Finish(), c.want)
			})
		}
	}
}

func TestWindows(t *testing.T) {
	phase := func(b *builder, quiet bool) {
		b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseOpen, Key: alice, Interval: b.Elapse(ms), Quiet: quiet})
		b.Read(b.Unmarked("open"))
		b.Wait(settle)
	}
	atLeastOne := func(b *builder) {
		call := b.Call(alice, "read", ok, 1)
		call.Asks.Rows.Open = true
		b.Read(b.RowOf(call), bystander(b.Now))
	}
	// reconnected has a session open during a load, after which rows of these tools come one by one.
	reconnected := func(actions bool, tools ...string) func(*builder) {
		return func(b *builder) {
			if b.Greet(); !actions {
				b.Run.Audit.Actions = nil
			}
			b.TwoAtOnce(false)
			b.Reconnect(tools...)
		}
	}
	for name, c := range map[string]struct {
		mode  history.Matching
		build func(*builder)
		want  string
	}{
		"a set-up row accuses no call":    {history.ByKey, func(b *builder) { phase(b, false); b.Logged(alice, nil) }, "pass"},
		"a set-up row satisfies no call":  {history.ByKey, func(b *builder) { phase(b, false); b.Call(alice, "open", ok, 1) }, "fail missing-row"},
		"a quiet phase explains no row":   {history.ByKey, func(b *builder) { phase(b, true) }, "fail extra-row"},
		"another key's row is not lent":   {history.ByKey, func(b *builder) { b.Logged(bob, nil); b.Call(alice, "read", ok, 1) }, "fail missing-row"},
		"a stranger's agent is no excuse": {history.ByKey, altered(func(r *history.Row) { r.KeyID, r.UserID, r.Email = "k9", "3", "c" }), "fail missing-row"},
		"the other identity's row":        {history.ByKey, altered(func(r *history.Row) { r.KeyID, r.UserID, r.Email = "k2", "2", "b" }), "fail wrong-owner"},
		"no key id for lack of metadata":  {history.ByKey, altered(func(r *history.Row) { r.KeyID, r.Metadata = "", "{}" }), "fail missing-metadata"},
		"an open count by key":            {history.ByKey, atLeastOne, "pass"},
		"an open count by owner":          {history.ByOwner, atLeastOne, "inconclusive missing-row"},
		"logged as the human":             {history.ByOwner, altered(func(r *history.Row) { r.ActorType = "user" }), "fail wrong-actor-type"},
		"a surplus by owner":              {history.ByOwner, func(b *builder) { b.Read(b.RowOf(b.Logged(alice, nil))) }, "inconclusive extra-row"},
		"a duplicate while a probe opens its session": {history.ByKey, func(b *builder) {
			b.Greet()
			first := b.Logged(alice, nil)
			b.Revoke(alice)
			b.OpenSession()
			b.Read(b.RowOf(first))
			b.Call(alice, "read", refused, 0)
		}, "fail extra-row"},
		"a handshake that is known to look like a call": {history.ByKey, func(b *builder) {
			b.OpenSession()
			b.Read(b.Unmarked("read"))
			b.Wait(settle)
			first := b.Logged(alice, nil)
			b.OpenSession()
			b.Read(b.RowOf(first))
		}, "pass"},
		"one that was never watched": {history.ByKey, func(b *builder) {
			first := b.Logged(alice, nil)
			b.OpenSession()
			b.Read(b.RowOf(first))
		}, "inconclusive extra-row"},
		"a handshake's row that fills a load": {history.ByKey, func(b *builder) {
			b.Greet()
			read := b.TwoAtOnce(false)
			b.Run.Audit.Actions = nil
			b.OpenSession()
			b.Read(b.Unmarked("open"), b.RowOf(read), b.RowOf(read))
		}, "pass"},
		"a start-up row of another action excuses no duplicate": {history.ByKey, func(b *builder) {
			b.Greet()
			read := b.TwoAtOnce(false)
			b.Read(b.RowOf(read), b.RowOf(b.Calls[1]))
			b.OpenSession()
			b.Read(b.RowOf(read))
		}, "fail extra-row"},
		"an action's row is not what a session usually writes": {history.ByMarker, func(b *builder) {
			b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseAction, Keyed: true, Interval: b.Elapse(ms)})
			b.HangUp()
			b.Read(b.Unmarked("read"))
			b.Wait(settle)
			b.Logged(alice, nil)
			b.HangUp()
			b.Read(b.Unmarked("read"))
		}, "inconclusive extra-row"},
		"a reconnection in a load":                   {history.ByKey, reconnected(true, "open", "read", "list"), "pass"},
		"one with a duplicate":                       {history.ByKey, reconnected(true, "open", "read", "list", "list"), "fail extra-row"},
		"one with a loss":                            {history.ByKey, reconnected(true, "open", "read"), "fail missing-row"},
		"one with a duplicate, and no known actions": {history.ByKey, reconnected(false, "open", "read", "read", "read"), "fail extra-row"},
		"one with a loss, and no known actions":      {history.ByKey, reconnected(false, "open", "read"), "inconclusive missing-row"},
		"a session's end in a load, and again after it": {history.ByKey, func(b *builder) {
			b.Run.Audit.Actions = nil
			read := b.TwoAtOnce(false)
			b.Read(b.RowOf(read), b.HangUp(), b.RowOf(read))
			b.Wait(settle)
			b.Read(b.HangUp())
		}, "pass"},
		"a revocation's row in a load": {history.ByKey, func(b *builder) {
			read := b.TwoAtOnce(false)
			b.Revoke(alice)
			b.Read(&history.Row{Time: b.Now, ActorType: "user", Action: "key.delete", KeyID: "k1"}, b.RowOf(read))
			b.Read(b.RowOf(b.Calls[1]))
			b.Call(alice, "read", refused, 0)
		}, "pass"},
		"a person's row about the key is no call's": {history.ByKey, func(b *builder) {
			read := b.TwoAtOnce(false)
			b.Read(&history.Row{Time: b.Now, ActorType: "user", Action: "key.delete", KeyID: "k1"}, b.RowOf(read))
			b.Read(b.RowOf(b.Calls[1]))
		}, "pass"},
		"a failed call's row without its key": {history.ByKey, func(b *builder) {
			row := b.RowOf(b.Call(alice, "read", failed, 0))
			row.KeyID, row.Metadata = "", "{}"
			b.Read(row)
		}, "inconclusive wrong-key"},
		"a person at work during a failed call": {history.ByKey, func(b *builder) { b.Call(alice, "read", failed, 0); b.Read(bystander(b.Now)) }, "pass"},
		"a background job logs no refusal": {history.ByKey, func(b *builder) {
			b.Run.Audit.Refusals = true
			b.Run.Audit.Mapped = slices.DeleteFunc(b.Run.Audit.Mapped, func(f history.Field) bool { return f == history.FieldOutcome })
			b.Call(alice, "read", refused, 0)
			b.Read(&history.Row{Time: b.Now, ActorType: "system", Action: "job.tick"})
		}, "inconclusive unlogged-refusal"},
		"an owner whom no column can name": {history.ByKey, func(b *builder) {
			b.Run.Audit.Mapped = slices.DeleteFunc(b.Run.Audit.Mapped, func(f history.Field) bool { return f == history.FieldEmail })
			b.Keys[0].UserID = ""
			b.Logged(alice, nil)
		}, "inconclusive wrong-owner"},
		"one action for all tools in a load":      {history.ByKey, func(b *builder) { c := b.TwoAtOnce(false); b.Read(b.RowOf(c), b.RowOf(c)) }, "fail wrong-action"},
		"a spare row covers no other tool's loss": {history.ByKey, func(b *builder) { c := b.TwoAtOnce(true); b.Read(b.RowOf(c), b.RowOf(c)) }, "fail missing-row"},
		"by marker, a start-up row":               {history.ByMarker, func(b *builder) { b.OpenSession(); b.Logged(alice, nil); b.Read(b.Unmarked("open")) }, "pass"},
		"by marker, a call's row without one":     {history.ByMarker, func(b *builder) { b.OpenSession(); b.Wait(settle); b.Logged(alice, nil); b.Read(b.Unmarked("list")) }, "fail extra-row"},
		"by marker, one that was lost":            {history.ByMarker, altered(func(r *history.Row) { r.Marker = "" }), "fail missing-row"},
		"a recorded duplicate before a failure": {history.ByKey, func(b *builder) {
			b.Run.Recorded = true
			first := b.Logged(alice, nil)
			b.Read(b.RowOf(first))
			first.Concurrent, b.Call(alice, "read", failed, 0).Concurrent = true, true
		}, "fail extra-row"},
		"a duplicate that fills a recording": {history.ByKey, func(b *builder) {
			b.Run.Recorded = true
			b.OpenSession()
			read := b.TwoAtOnce(false)
			read.End = b.Now
			b.Read(b.RowOf(read), b.RowOf(read), b.RowOf(b.Calls[1]))
		}, "fail extra-row"},
		"recorded calls whose rows come late": {history.ByKey, func(b *builder) {
			b.Run.Recorded = true
			calls := []*history.Call{b.Call(alice, "read", ok, 1), b.Call(alice, "list", failed, 0), b.Call(alice, "read", ok, 1)}
			for _, i := range []int{1, 2, 0} {
				row := b.RowOf(calls[i])
				calls[i].Concurrent = true
				b.Read(row)
			}
		}, "pass"},
		"a failure's row covers no loss in a load": {history.ByKey, func(b *builder) {
			lost, failure := b.Call(alice, "read", ok, 1), b.Call(alice, "read", failed, 0)
			lost.Concurrent, failure.Concurrent = true, true
			b.Read(b.RowOf(failure))
		}, "fail missing-row"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(c.mode)
			c.build(b)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestWhatIsNotKnownDoesNotPass(t *testing.T) {
	wantSummary(t, &history.History{}, "inconclusive incomplete")
	for _, cut := range []func(*history.History){
		func(h *history.History) { h.End = time.Time{} },
		func(h *history.History) { h.FinalRead = nil },
		func(h *history.History) { h.FinalRead.Start = h.Calls[0].End },
		func(h *history.History) { h.Steps = nil },
	} {
		b := newBuilder(history.ByKey)
		b.Logged(alice, nil)
		cut(b.Finish())
		if result := wantSummary(t, b.History, "inconclusive incomplete"); result.SignOff != history.Unfinished {
			t.Errorf("the sign-off is %s", result.SignOff)
		}
	}
}

func TestARuleThatExaminedNothingTicksNoItem(t *testing.T) {
	for mode, want := range map[history.Matching]history.SignOff{history.ByKey: history.Accepted, history.ByOwner: history.Unfinished} {
		b := newBuilder(mode)
		b.Run.Checklist = []history.Item{{ID: "1", Rules: []history.Rule{history.WrongKey}}}
		b.Run.Scenarios[0].Covers = []string{"1"}
		b.Logged(alice, nil)
		b.Logged(bob, nil)
		if result := wantSummary(t, b.Finish(), "pass"); result.SignOff != want {
			t.Errorf("by %s the sign-off is %s", mode, result.SignOff)
		}
	}
}

func TestASummaryItemRestsOnItsRulesToo(t *testing.T) {
	for rule, want := range map[history.Rule]history.SignOff{history.WrongOwner: history.Accepted, history.RevokedKeyAccepted: history.Unfinished} {
		b := newBuilder(history.ByKey)
		b.Run.Checklist = []history.Item{{ID: "all", Summary: true, Rules: []history.Rule{rule}}}
		b.Logged(alice, nil)
		b.Logged(bob, nil)
		if result := wantSummary(t, b.Finish(), "pass"); result.SignOff != want || (result.Checklist[0].Status == history.StatusPassed) != (want == history.Accepted) {
			t.Errorf("on %s the sign-off is %s: %+v", rule, result.SignOff, result.Checklist)
		}
	}
}

func TestCoverage(t *testing.T) {
	for name, c := range map[string]struct {
		build   func(*builder)
		want    string
		signOff history.SignOff
	}{
		"both tools": {func(b *builder) { b.Logged(alice, nil); b.Read(b.RowOf(b.Call(bob, "list", ok, 1))) }, "pass", history.Accepted},
		"one of two": {altered(nil), "fail coverage", history.Rejected},
		"a load whose rows cannot be told apart": {func(b *builder) {
			b.Run.Audit.Actions = nil
			call := b.TwoAtOnce(true)
			b.Read(b.RowOf(call), b.RowOf(call))
		}, "fail coverage", history.Rejected},
		"a part of the suite": {func(b *builder) {
			b.Run.Checklist, b.Run.Scenarios[0].Covers = []history.Item{{ID: "1"}}, []string{"1"}
			b.Run.Scenarios = append(b.Run.Scenarios, history.PlannedScenario{Name: "rest", Skipped: history.NotSelected})
			b.Logged(alice, nil)
		}, "pass", history.Unfinished},
		"a misspelled tool under actions": {func(b *builder) {
			b.Run.Audit.Actions = map[string][]string{"raed": {"asset.read"}}
			b.Logged(alice, nil)
		}, "inconclusive incomplete", history.Unfinished},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByKey)
			b.Run.Audit.MinCoverage, b.Listings = 100, []*history.Listing{{Step: 1, Tools: []history.Tool{{Name: "list"}, {Name: "read"}}}}
			c.build(b)
			if result := wantSummary(t, b.Finish(), c.want); result.SignOff != c.signOff {
				t.Errorf("the sign-off is %s", result.SignOff)
			}
		})
	}
}

func TestAWaiverCoversOnlyWhatItMatches(t *testing.T) {
	b := newBuilder(history.ByKey)
	b.Run.Lock, b.Run.Waivers = map[string][]history.Tool{"alice": nil}, []history.Waiver{{Rule: history.ToolDrift, Match: "+ known", Reason: "r"}}
	b.Listings = []*history.Listing{{Step: 1, Subject: "alice", Tools: []history.Tool{{Name: "known"}}}}
	wantSummary(t, b.Finish(), "pass")
	b.Listings[0].Tools = append(b.Listings[0].Tools, history.Tool{Name: "other"})
	wantSummary(t, b.History, "fail tool-drift")
}

func TestFindingsAreGroupedAndDelaysMeasured(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.Run.Grace = time.Second
	for range 50 {
		b.Logged(alice, func(r *history.Row) { r.Email = "" })
	}
	b.Revoke(bob)
	b.Logged(bob, nil)
	b.Wait(300 * ms)
	b.Call(bob, "read", refused, 0)
	result := wantSummary(t, b.Finish(), "fail wrong-owner")
	if f := result.Findings[0]; len(result.Findings) != 1 || f.Count != 50 || len(f.Witnesses) != mostWitnesses {
		t.Errorf("the findings are %+v", result.Findings)
	}
	if delay, lag := result.Revocations[0].DelayMS, result.Lag.Max; int(delay) != 302 || int(lag) != 1 {
		t.Errorf("the delay is %v ms and the lag %v ms", delay, lag)
	}
}

func BenchmarkJudgeAMillionCalls(b *testing.B) {
	for _, mode := range []history.Matching{history.ByMarker, history.ByKey} {
		b.Run(string(mode), func(b *testing.B) {
			builder := newBuilder(mode)
			for i := range 1_000_000 {
				builder.Logged(alice+i%2, nil)
			}
			h := builder.Finish()
			meter := testkit.Meter()
			for b.Loop() {
				wantSummary(b, h, "pass")
			}
			b.ReportMetric(meter().Seconds()/float64(b.N), "cpu-s/op")
		})
	}
}

// objects reads T-1, which is logged rightly, and T-2, which is logged as second.
func objects(second string) func(*builder) {
	return func(b *builder) {
		b.Run.Audit.Mapped = append(b.Run.Audit.Mapped, history.FieldResourceID)
		b.Logged(alice, func(r *history.Row) { r.ResourceID = "T-1" }).Args = `{"id": "T-1"}`
		b.Logged(alice, func(r *history.Row) { r.ResourceID = second }).Args = `{"id": "T-2"}`
	}
}

func TestAnItemWhoseExpectationIsWaivedIsNotTicked(t *testing.T) {
	for rule, want := range map[history.Rule]history.SignOff{history.Protocol: history.Accepted, history.Expectation: history.Unfinished} {
		b := newBuilder(history.ByKey)
		b.Run.Checklist, b.Run.Scenarios[0].Covers = []history.Item{{ID: "1"}}, []string{"1"}
		b.Run.Waivers = []history.Waiver{{Rule: rule, Reason: "known"}}
		b.Logged(alice, nil)
		b.Logged(bob, nil)
		b.Observations = append(b.Observations, &history.Observation{Step: 1, Rule: rule, Verdict: history.Fail, Count: 1})
		if result := Judge(b.Finish()); result.Verdict != history.Pass || result.SignOff != want {
			t.Errorf("with %s waived, the verdict is %s and the sign-off %s", rule, result.Verdict, result.SignOff)
		}
	}
}
