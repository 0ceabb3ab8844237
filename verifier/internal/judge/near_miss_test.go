package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestRowsThatOnlyResembleTheRightOne(t *testing.T) {
	revoked := func(b *builder, action, key, marker string) *history.Row {
		b.Run.Audit.Refusals = true
		b.Revoke(alice)
		row := bystander(b.Now)
		row.Action, row.KeyID, row.Marker = action, key, marker
		b.Read(row)
		b.Read(b.RowOf(b.Call(alice, "read", refused, 0)))
		return row
	}
	for name, c := range map[string]struct {
		build func(*builder)
		want  string
	}{
		"a revocation": {func(b *builder) { revoked(b, "key.revoke", "k1", "") }, "pass"},
		"a look at the key, by an action of several steps": {func(b *builder) {
			revoked(b, "key.view", "k1", "")
			b.Revocations[0].Roundabout = true
		}, "inconclusive unlogged-refusal"},
		"a look at the key, where the suite names the action": {func(b *builder) {
			revoked(b, "key.view", "k1", "")
			b.Run.Audit.Revoked = []string{"key.revoke"}
		}, "fail unlogged-refusal"},
		"the revocation of a certificate":    {func(b *builder) { revoked(b, "cert.revoke", "", "") }, "inconclusive unlogged-refusal"},
		"the revocation of another key":      {func(b *builder) { revoked(b, "key.revoke", "k2", "mvrevocation") }, "fail extra-row unlogged-refusal"},
		"a revocation that is an hour early": {func(b *builder) { b.Wait(time.Hour); revoked(b, "key.revoke", "k1", "").Time = b.Run.Started }, "fail wrong-time"},
		"an id of no call, under another name": {func(b *builder) {
			row := b.Unmarked("delete")
			row.Marker, row.UserID = "mv9999999999", "2"
			b.Read(row)
		}, "fail extra-row"},
		"a failure with the last call's object": {func(b *builder) {
			b.Run.Audit.Mapped = append(b.Run.Audit.Mapped, history.FieldResourceID)
			b.Logged(alice, func(r *history.Row) { r.ResourceID = "T-1" }).Args = `{"id":"T-1"}`
			call := b.Call(alice, "read", failed, 1)
			call.Args = `{"id":"T-2"}`
			row := b.RowOf(call)
			row.ResourceID = "T-1"
			b.Read(row)
		}, "fail wrong-resource"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Logged(alice, nil)
			c.build(b)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestAWaiverNamesItsToolInFull(t *testing.T) {
	for name, c := range map[string]struct {
		waiver history.Waiver
		want   string
	}{
		"the tool":            {history.Waiver{Tool: "export_tickets"}, "pass"},
		"a part of its name":  {history.Waiver{Match: "export"}, "fail missing-row"},
		"another situation":   {history.Waiver{Tool: "export_tickets", Situation: "batch"}, "fail missing-row"},
		"one that has lapsed": {history.Waiver{Tool: "export_tickets", Until: time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)}, "fail missing-row"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			c.waiver.Rule, c.waiver.Reason = history.MissingRow, "known"
			b.Run.Waivers = []history.Waiver{c.waiver}
			b.Logged(alice, nil)
			b.Call(alice, "export_tickets", ok, 1)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestASecondRowOfAFailureWithoutItsMarker(t *testing.T) {
	for name, c := range map[string]struct {
		hasOutcome, sessionOpens bool
		want                     string
	}{
		"is a copy":                              {true, false, "fail extra-row"},
		"is a copy though no column says failed": {false, false, "fail extra-row"},
		"is no session's if it says failed":      {true, true, "fail extra-row"},
		"may be a session's if it does not":      {false, true, "inconclusive extra-row"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Logged(alice, nil)
			b.Wait(settle)
			if c.sessionOpens {
				b.OpenSession()
			}
			own := b.RowOf(b.Call(alice, "read", failed, 1))
			if !c.hasOutcome {
				b.Run.Audit.Mapped = slices.DeleteFunc(b.Run.Audit.Mapped, func(f history.Field) bool { return f == history.FieldOutcome })
				own.Outcome = ""
			}
			again := *own
			again.Marker = ""
			b.Read(own, &again)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}
