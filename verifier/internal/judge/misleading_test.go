package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// These histories mislead a matcher that takes rows in the order of their coming.
func TestMisleadingHistories(t *testing.T) {
	person := func(b *builder, action string) *history.Row {
		return &history.Row{Time: b.Now, ActorType: "user", UserID: "1", Email: "alice@example.test", Action: action, KeyID: "k1", Outcome: history.RowSuccess}
	}
	for _, c := range []struct {
		name  string
		mode  history.Matching
		build func(*builder)
		want  string
	}{
		{"one excused call lets a load double every row", history.ByKey, func(b *builder) {
			b.Logged(bob, nil)
			x := b.Call(alice, "read", failed, 0)
			x.Concurrent, x.Disturbed = true, true
			for range 100 {
				b.Wait(100 * ms)
				b.loaded("read", 2)
			}
		}, "fail extra-row"},
		{"a later call's spare row stands in for a cancelled call's", history.ByKey, func(b *builder) {
			x := b.Call(alice, "read", history.OutcomeUnknown, 1)
			x.Disturbed = true
			b.Wait(2 * settle)
			later := b.Call(alice, "read", ok, 1)
			later.Asks.Rows.Open = true
			b.Read(b.RowOf(later), b.RowOf(later))
		}, "fail missing-row"},
		{"a load's rows come ten settles late", history.ByKey, func(b *builder) {
			var rows []*history.Row
			for range 100 {
				b.Wait(100 * ms)
				call := b.Call(alice, "read", ok, 1)
				call.Concurrent, rows = true, append(rows, b.RowOf(call))
			}
			b.Read(rows...)
		}, "fail missing-row"},
		{"a greeting stands in for a probe's lost row", history.ByKey, func(b *builder) {
			b.Run.Audit.Actions, b.Run.Grace = nil, time.Minute
			b.Greet()
			b.Logged(alice, nil)
			b.Revoke(alice)
			b.OpenSession()
			greeting := b.Unmarked("open")
			b.Call(alice, "read", ok, 1)
			b.Read(greeting)
			b.Call(alice, "read", refused, 0)
		}, "inconclusive missing-row"},
		{"a refused call logged as a success after a slow revocation", history.ByKey, func(b *builder) {
			b.Logged(alice, nil)
			b.Wait(settle + ms)
			b.Revoke(alice)
			row := b.RowOf(b.Call(alice, "read", refused, 0))
			row.Outcome = history.RowSuccess
			b.Read(row)
		}, "fail wrong-outcome"},
		{"a refusal of alice's key logged under bob", history.ByMarker, func(b *builder) {
			b.Run.Audit.Refusals = true
			b.Logged(alice, nil)
			row := b.RowOf(b.Call(alice, "read", refused, 0))
			row.UserID, row.Email, row.KeyID = "2", "bob@example.test", "k2"
			b.Read(row)
		}, "fail wrong-key wrong-owner"},
		{"a refusal logged as another tool's work", history.ByMarker, func(b *builder) {
			b.Logged(alice, nil)
			row := b.RowOf(b.Call(alice, "list", refused, 0))
			row.Action = "asset.read"
			b.Read(row)
		}, "fail wrong-action"},
		{"a refusal with an action of its own, which another tool's denials have too", history.ByMarker, func(b *builder) {
			b.Run.Audit.Actions["read"] = []string{"asset.read", "auth.denied"}
			b.Logged(alice, nil)
			row := b.RowOf(b.Call(alice, "list", refused, 0))
			row.Action = "auth.denied"
			b.Read(row)
		}, "pass"},
		{"a success whose row has no outcome", history.ByMarker, func(b *builder) {
			b.Logged(alice, nil)
			b.Logged(alice, func(r *history.Row) { r.Outcome = "" })
		}, "inconclusive wrong-outcome"},
		{"a success with a second row that has no outcome", history.ByMarker, func(b *builder) {
			call := b.Call(alice, "read", ok, 2)
			detail := b.RowOf(call)
			detail.Outcome, detail.Resource = "", "detail"
			b.Read(b.RowOf(call), detail)
		}, "pass"},
		{"one row for two calls", history.ByMarker, func(b *builder) {
			first, second := b.Call(alice, "read", ok, 1), b.Call(alice, "read", ok, 1)
			row := b.RowOf(second)
			row.Marker += " " + first.ID
			b.Read(row)
		}, "fail missing-row"},
		{"each row names the request before its own", history.ByMarker, func(b *builder) {
			previous := b.Logged(alice, nil)
			for range 3 {
				previous = b.Logged(bob, func(r *history.Row) { r.Marker = previous.ID + " " + r.Marker })
			}
		}, "pass"},
		{"both rows of a batch name both of its calls", history.ByMarker, func(b *builder) {
			first, second := b.Call(alice, "read", ok, 1), b.Call(alice, "list", ok, 1)
			rows := []*history.Row{b.RowOf(first), b.RowOf(second)}
			rows[0].Marker, rows[1].Marker = first.ID+" "+second.ID, first.ID+" "+second.ID
			b.Read(rows...)
		}, "pass"},
		{"bob's revocation row covers alice's", history.ByMarker, func(b *builder) {
			b.Run.Audit.Refusals = true
			b.Revoke(alice)
			b.Read(b.RowOf(b.Call(alice, "read", refused, 0)))
			b.Revoke(bob)
			b.Read(&history.Row{Time: b.Now, ActorType: "user", Action: "key.revoke", Resource: "k2", KeyID: "k2"}, b.RowOf(b.Call(bob, "read", refused, 0)))
		}, "fail unlogged-refusal"},
		{"a stranger's failed logins log our refusal", history.ByKey, func(b *builder) {
			b.Run.Audit.Refusals = true
			login := func() *history.Row {
				return &history.Row{Time: b.Now, ActorType: "user", Action: "login", Outcome: history.RowFailure}
			}
			b.Read(login())
			b.Logged(alice, nil)
			b.Call(alice, "read", refused, 0)
			b.Read(login())
		}, "inconclusive unlogged-refusal"},
		{"a second row as the person, with our key id", history.ByKey, func(b *builder) {
			call := b.Call(alice, "read", ok, 1)
			twin := b.RowOf(call)
			twin.ActorType = "user"
			b.Read(b.RowOf(call), twin)
		}, "fail extra-row"},
		{"the same two rows in the other order", history.ByKey, func(b *builder) {
			call := b.Call(alice, "read", ok, 1)
			twin := b.RowOf(call)
			twin.ActorType = "user"
			b.Read(twin, b.RowOf(call))
		}, "fail extra-row"},
		{"overlapping action lists in a load", history.ByKey, func(b *builder) {
			b.Run.Audit.Actions = map[string][]string{"a": {"asset.x", "asset.y"}, "b": {"asset.y", "asset.z"}, "c": {"asset.w"}}
			for _, tool := range []string{"a", "b", "c"} {
				b.Call(alice, tool, ok, 1).Concurrent = true
			}
			b.Read(b.Unmarked("y"), b.Unmarked("w"), b.Unmarked("w"))
		}, "fail wrong-action"},
		{"every failure of a load logged as a success", history.ByKey, func(b *builder) {
			b.Read(b.RowOf(b.Call(bob, "read", failed, 0)))
			for range 20 {
				call := b.Call(alice, "read", failed, 0)
				row := b.RowOf(call)
				call.Concurrent, row.Outcome = true, history.RowSuccess
				b.Read(row)
			}
		}, "fail wrong-outcome"},
		{"the revocation's row is deleted", history.ByKey, func(b *builder) {
			b.Run.Audit.Refusals = true
			b.Revoke(alice)
			b.Read(person(b, "key.revoke"))
			b.Read(b.RowOf(b.Call(alice, "read", refused, 0)))
			b.Changes = []*history.Change{{Ref: 1}}
		}, "fail row-changed"},
		{"a row read in flight is rewritten a minute later", history.ByMarker, func(b *builder) {
			call := b.Logged(alice, func(r *history.Row) { r.Resource = "secret-asset" })
			call.End = b.Elapse(ms).End
			b.Wait(time.Minute)
			now := b.RowOf(call)
			now.Resource, now.Absent, now.Seen = "harmless", b.Now, b.Now
			b.Changes = []*history.Change{{Ref: 1, Now: now, Found: b.Rows[0].Seen, Fields: []history.Field{history.FieldResource}}}
		}, "fail row-changed"},
		{"a probe within grace takes the revocation's row", history.ByKey, func(b *builder) {
			b.Run.Audit.Actions, b.Run.Grace = nil, time.Minute
			b.Logged(alice, nil)
			b.Revoke(alice)
			revoked := person(b, "key.revoke")
			b.Read(revoked, b.RowOf(b.Call(alice, "read", ok, 1)))
			b.Call(alice, "read", refused, 0)
		}, "pass"},
		{"an unanswered call finishes late, by key", history.ByKey, func(b *builder) {
			call := b.Call(alice, "read", unknown, 0)
			b.Wait(3 * settle)
			row := b.RowOf(call)
			row.Time, row.Outcome = b.Now, history.RowSuccess
			b.Read(row)
		}, "inconclusive incomplete"},
		{"the same by marker", history.ByMarker, func(b *builder) {
			call := b.Call(alice, "read", unknown, 0)
			b.Wait(3 * settle)
			row := b.RowOf(call)
			row.Time, row.Outcome = b.Now, history.RowSuccess
			b.Read(row)
		}, "inconclusive incomplete"},
		{"recorded calls with overlapping action lists", history.ByKey, func(b *builder) {
			b.Run.Recorded, b.Run.Audit.Actions = true, map[string][]string{"a": {"asset.x", "asset.y"}, "b": {"asset.x"}}
			b.Call(alice, "a", ok, 1).Concurrent = true
			b.Call(alice, "b", ok, 1).Concurrent = true
			b.Read(b.Unmarked("x"), b.Unmarked("y"))
		}, "pass"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBuilder(c.mode)
			c.build(b)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestRefusalsThatAreNotAs401s(t *testing.T) {
	for logged, want := range map[bool]string{true: "pass", false: "fail unlogged-refusal"} {
		b := newBuilder(history.ByKey)
		b.Run.Audit.Refusals = true
		call := b.Call(alice, "read", history.OutcomeError, 0)
		if call.Code = 403; logged {
			b.Read(b.RowOf(call))
		}
		if result := wantSummary(t, b.Finish(), want); !slices.ContainsFunc(result.Rules, func(r history.RuleResult) bool { return r.Rule == history.UnloggedRefusal && r.Examined == 1 }) {
			t.Error("the 403 was not examined")
		}
	}
	b := newBuilder(history.ByMarker)
	b.Run.Audit.Refusals = true
	row := b.RowOf(b.Call(alice, "read", refused, 0))
	row.Marker = ""
	b.Read(row)
	wantSummary(t, b.Finish(), "inconclusive unlogged-refusal")
}

func TestOnlyASureRowNamesTheWrongObject(t *testing.T) {
	for name, c := range map[string]struct {
		mode  history.Matching
		email string
		want  string
	}{
		"a sound row by key":     {history.ByKey, "alice@example.test", "fail wrong-resource"},
		"a faulty row by marker": {history.ByMarker, "bob@example.test", "fail wrong-owner wrong-resource"},
		"a faulty row by key":    {history.ByKey, "bob@example.test", "fail wrong-owner"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(c.mode)
			b.Run.Audit.Mapped = append(b.Run.Audit.Mapped, history.FieldResourceID)
			b.Logged(alice, func(r *history.Row) { r.ResourceID = "A-100" }).Args = `{"id":"A-100"}`
			b.Logged(alice, func(r *history.Row) { r.ResourceID, r.Email = "A-100", c.email }).Args = `{"id":"A-200"}`
			wantSummary(t, b.Finish(), c.want)
		})
	}
}
