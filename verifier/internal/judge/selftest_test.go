package judge

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

func strengthOf(t *testing.T, r *history.Result, rule history.Rule) history.Strength {
	t.Helper()
	return r.Strengths[slices.IndexFunc(r.Strengths, func(s history.Strength) bool { return s.Rule == rule })]
}

func twoAtOnce(b *builder) {
	b.Logged(alice, nil).Concurrent = true
	b.Logged(bob, nil).Concurrent = true
}

// waivedOwner logs one tool under a service account, with a waiver for that.
func waivedOwner(b *builder) {
	b.Run.Waivers = []history.Waiver{{Rule: history.WrongOwner, Tool: "list", Reason: "known"}}
	row := b.RowOf(b.Call(alice, "list", ok, 1))
	row.UserID = "svc"
	b.Read(row)
}

func TestNoSignOffIsAcceptedWithoutAnAuditTrail(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.Call(alice, "read", ok, 0).Expected = ok
	b.Run.Audit = nil
	if r := Judge(b.Finish()); r.Verdict != history.Pass || r.SignOff != history.Unfinished {
		t.Errorf("got %s and %s", r.Verdict, r.SignOff)
	}
}

func TestTheSelfTest(t *testing.T) {
	for name, c := range map[string]struct {
		mode    history.Matching
		build   func(*builder)
		rule    history.Rule
		level   history.Level
		advice  string
		signOff history.SignOff
	}{
		"calls one at a time":     {history.ByKey, func(*builder) {}, history.MissingRow, history.PartlyShown, "no two calls were made at once", history.Accepted},
		"calls at once":           {history.ByMarker, twoAtOnce, history.MissingRow, history.Shown, "", history.Accepted},
		"one person":              {history.ByMarker, func(*builder) {}, history.WrongOwner, history.NotShown, "one person's", history.Unfinished},
		"one key":                 {history.ByMarker, func(*builder) {}, history.WrongKey, history.NotShown, "only one key", history.Unfinished},
		"two people, in turn":     {history.ByOwner, func(*builder) {}, history.WrongOwner, history.PartlyShown, "never called at once", history.Accepted},
		"two people at once":      {history.ByMarker, twoAtOnce, history.WrongOwner, history.Shown, "", history.Accepted},
		"keys that nothing ended": {history.ByMarker, func(b *builder) { b.Run.EndsKeys = true }, history.RevokedKeyAccepted, history.NotShown, "no step has ended a key", history.Accepted},
		"times that are all wrong": {history.ByMarker, func(b *builder) {
			twoAtOnce(b)
			for _, r := range b.Rows {
				r.Time = r.Time.Add(8 * time.Hour)
			}
		}, history.WrongOwner, history.Shown, "", history.Rejected},
		"writes that name no object": {history.ByMarker, func(b *builder) {
			objects("T-2")(b)
			b.Read(b.RowOf(b.explored(alice, "update", history.Plain, ok, `{"id":"T-1"}`)))
		}, history.WrongResource, history.PartlyShown, "name no object", history.Accepted},
		"no key column":              {history.ByOwner, func(*builder) {}, history.WrongKey, history.NotShown, "map audit.columns.key_id", history.Accepted},
		"no call has failed":         {history.ByMarker, func(*builder) {}, history.WrongOutcome, history.NotShown, "add a call that fails", history.Accepted},
		"a revocation":               {history.ByMarker, func(b *builder) { b.Revoke(alice); b.Call(alice, "read", refused, 0) }, history.RevokedKeyAccepted, history.Shown, "", history.Accepted},
		"a real fault":               {history.ByMarker, func(b *builder) { b.Call(bob, "list", ok, 1) }, history.MissingRow, history.Broken, "", history.Rejected},
		"a waiver for all":           {history.ByMarker, func(b *builder) { b.Run.Waivers = []history.Waiver{{Rule: history.MissingRow, Reason: "known"}} }, history.MissingRow, history.NotShown, "narrow the waiver", history.Unfinished},
		"a waiver beside one person": {history.ByMarker, waivedOwner, history.WrongOwner, history.NotShown, "one person's", history.Unfinished},
		"a waiver beside two":        {history.ByMarker, waivedOwner, history.WrongOwner, history.Doubted, "", history.Accepted},
		"a second person who is only denied": {history.ByMarker, func(b *builder) {
			b.Read(b.RowOf(b.Call(bob, "read", failed, 1)))
		}, history.WrongOwner, history.NotShown, "one person's", history.Unfinished},
		"two rows for each success": {history.ByMarker, func(b *builder) {
			call := b.explored(alice, "list", history.Plain, ok, "")
			again := b.RowOf(call)
			again.Metadata = `{"agent_name":"nightly","source":"middleware"}`
			b.Read(b.RowOf(call), again)
		}, history.ExtraRow, history.PartlyShown, "two rows for the same action", history.Accepted},
		"a trail with nobody": {history.ByMarker, func(b *builder) {
			b.Run.Audit.NamesNobody = true
			b.Run.Audit.Mapped = slices.DeleteFunc(b.Run.Audit.Mapped, func(f history.Field) bool { return f == history.FieldUserID || f == history.FieldEmail })
		}, history.WrongOwner, history.NotShown, "map audit.columns.user_id", history.Unfinished},
		"a tool of any number of rows": {history.ByMarker, func(b *builder) {
			call := b.Call(bob, "list", ok, 1)
			call.Asks.Rows.Open = true
			b.Read(b.RowOf(call))
		}, history.ExtraRow, history.PartlyShown, "exact number of rows", history.Accepted},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(c.mode)
			b.Logged(alice, nil)
			if b.Wait(settle); c.signOff != history.Unfinished {
				b.Logged(bob, nil)
				b.Wait(settle)
			}
			c.build(b)
			r := Judge(b.Finish())
			if s := strengthOf(t, r, c.rule); s.Level != c.level || !strings.Contains(s.Advice, c.advice) || r.SignOff != c.signOff {
				t.Errorf("got %+v, and the sign-off is %s", s, r.SignOff)
			}
			if again := Judge(b.History); !reflect.DeepEqual(again.Strengths, r.Strengths) {
				t.Errorf("judged again, it gives %+v", again.Strengths)
			}
		})
	}
}

// By marker a fault is judged among the calls of one tool, which fall short of the coverage that the suite asks for.
func TestMinimumCoverageHidesNoPlantedFault(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.Run.Audit.MinCoverage, b.Listings = 100, []*history.Listing{{Step: 1, Tools: []history.Tool{{Name: "list"}, {Name: "read"}}}}
	for _, tool := range []string{"list", "read"} {
		b.Read(b.RowOf(b.Call(alice, tool, history.OutcomeOK, 1)))
	}
	for _, s := range wantSummary(t, b.Finish(), "pass").Strengths {
		if s.Noticed != s.Planted {
			t.Errorf("%+v", s)
		}
	}
}

func TestAnOptionalItemIsNotWaitedFor(t *testing.T) {
	for optional, want := range map[bool]history.SignOff{true: history.Accepted, false: history.Unfinished} {
		b := newBuilder(history.ByMarker)
		twoAtOnce(b)
		b.Run.Checklist = []history.Item{{ID: "nobody covers this", Optional: optional}}
		if got := Judge(b.Finish()).SignOff; got != want {
			t.Errorf("optional: %t; the sign-off is %s", optional, got)
		}
	}
}

func TestAWriteThatAViewerNeverTriedLeavesLoggingPartlyShown(t *testing.T) {
	for triesBoth, want := range map[bool]history.Level{true: history.Shown, false: history.PartlyShown} {
		b := newBuilder(history.ByMarker)
		write := func(key int, tool string) {
			call := b.explored(key, tool, history.Plain, either(key == alice, ok, failed), `{}`)
			call.Intent, call.Code, call.Concurrent = history.Wrote, either(key == alice, 0, 403), true
			b.Read(b.RowOf(call))
		}
		write(alice, "send")
		write(alice, "pay")
		if write(bob, "send"); triesBoth {
			write(bob, "pay")
		}
		if s := Judge(b.Finish()).Strengths[0]; s.Level != want || !triesBoth && !slices.Equal(s.Missed, []string{"pay"}) {
			t.Errorf("got %+v, want it %s", s, want)
		}
	}
}

func TestRevocationIsShownAlthoughItsRowsAreFaulty(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.Logged(alice, nil)
	b.Revoke(alice)
	probe := b.Call(alice, "read", refused, 0)
	row := b.RowOf(probe)
	probe.Probe, row.UserID, row.Email = history.ProbeOpen, "2", "bob@example.test"
	b.Read(row)
	result := Judge(b.Finish())
	i := slices.IndexFunc(result.Strengths, func(s history.Strength) bool { return s.Rule == history.RevokedKeyAccepted })
	if result.Verdict != history.Fail || result.Strengths[i].Level != history.Shown {
		t.Errorf("got %s, and %+v", result.Verdict, result.Strengths[i])
	}
}
