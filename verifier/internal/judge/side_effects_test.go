package judge

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestWhichRowsOfTheSystemAreSideEffects(t *testing.T) {
	const accused = "fail missing-metadata wrong-actor-type wrong-owner"
	for name, c := range map[string]struct {
		action, user string
		hasOwnRow    bool
		want         string
	}{
		"one that the suite names":         {"declared", "", true, "pass"},
		"one that it does not":             {"notification.send", "", true, "inconclusive wrong-actor-type"},
		"a declared one, and no other":     {"declared", "", false, accused},
		"a declared one, under bob":        {"declared", "2", true, "fail wrong-owner"},
		"a declared one, under a service":  {"declared", "99", true, "pass"},
		"a declared one, under a stranger": {"declared", "carol@example.test", true, "fail wrong-owner"},
		"one under a service account":      {"notification.send", "99", true, accused},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Run.Audit.Actions, b.Run.Audit.SideEffects = nil, []string{"declared"}
			b.Run.Audit.Mapped = append(b.Run.Audit.Mapped[:8:8], history.FieldMarker)
			call := b.Call(alice, "read", history.OutcomeOK, 1)
			if call.Asks.Rows.Open = true; c.hasOwnRow {
				b.Read(b.RowOf(call))
			}
			b.Read(&history.Row{Time: call.End, ActorType: "system", UserID: c.user, Action: c.action, Marker: call.ID, Metadata: "{}", Outcome: history.RowSuccess})
			h := b.Finish()
			wantSummary(t, h, c.want)
			isAdvised := strings.Contains(fmt.Sprint(Judge(h).Findings), "audit.side_effects")
			if isAdvised != (c.action != "declared") {
				t.Errorf("side_effects is advised: %t", isAdvised)
			}
		})
	}
}

func TestAFailureMayHaveASideEffectThatSucceeds(t *testing.T) {
	for action, want := range map[string]string{"alert.sent": "pass", "asset.read": "fail wrong-outcome"} {
		b := newBuilder(history.ByMarker)
		b.Run.Audit.Actions, b.Run.Audit.SideEffects, b.Run.Audit.Unlogged = nil, []string{action}, []string{"failed"}
		b.Logged(alice, nil)
		row := b.RowOf(b.explored(alice, "read", "unknown-id", failed, `{"id":9}`))
		row.Action, row.Outcome = action, history.RowSuccess
		b.Read(row)
		wantSummary(t, b.Finish(), want)
	}
}
