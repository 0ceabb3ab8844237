package judge

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestWhichRowsOfTheSystemAreSideEffects(t *testing.T) {
	const accused = "fail missing-metadata wrong-actor-type wrong-owner"
	for name, c := range map[string]struct {
		actor, action string
		hasOwnRow     bool
		want          string
	}{
		"a notification":               {"system", "notification.send", true, "pass"},
		"a change of data":             {"system", "ticket.status_changed", true, accused},
		"a deletion of a webhook":      {"system", "webhook.delete", true, accused},
		"a notification, and no other": {"system", "notification.send", false, accused},
		"one as a person's":            {"user", "notification.send", true, accused},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Run.Audit.Actions = nil
			b.Run.Audit.Mapped = append(b.Run.Audit.Mapped[:8:8], history.FieldMarker)
			call := b.Call(alice, "read", history.OutcomeOK, 1)
			if call.Asks.Rows.Open = true; c.hasOwnRow {
				b.Read(b.RowOf(call))
			}
			b.Read(&history.Row{Time: call.End, ActorType: c.actor, Action: c.action, Marker: call.ID, Metadata: "{}", Outcome: history.RowSuccess})
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestARowMayBeFiledUnderItsObjectsParent(t *testing.T) {
	for name, c := range map[string]struct{ resource, details, want string }{
		"on the ticket, with the comment's id": {"ticket", `"comment_id":17`, "pass"},
		"on the ticket, without it":            {"ticket", `"count":17`, "fail wrong-resource"},
		"on another comment":                   {"comments", `"comment_id":17`, "fail wrong-resource"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Run.Audit.Mapped = append(b.Run.Audit.Mapped, history.FieldResource, history.FieldResourceID)
			b.Logged(alice, func(r *history.Row) { r.Resource, r.ResourceID = "comment", "14" }).Args = `{"comment_id":14}`
			b.Logged(alice, func(r *history.Row) {
				r.Resource, r.ResourceID, r.Metadata = c.resource, "14", `{"agent_name":"nightly",`+c.details+"}"
			}).Args = `{"comment_id":17}`
			wantSummary(t, b.Finish(), c.want)
		})
	}
}
