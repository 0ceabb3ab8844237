package judge

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// The log has no actor type, and gives the id of a revoked key in the same column as that of a key that was used.
func TestAnAdministratorsRowAboutAKeyIsNoCalls(t *testing.T) {
	for name, c := range map[string]struct {
		action string
		rows   int
		want   string
	}{
		"the record of the revocation": {"token.revoked", 1, "pass"},
		"one with no action":           {"", 1, "pass"},
		"a row like a call's":          {"asset.read", 1, "fail wrong-owner"},
		"more rows than actions":       {"token.revoked", 2, "fail wrong-owner"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByKey)
			audit := b.Run.Audit
			audit.Actions, audit.Metadata = nil, nil
			audit.Mapped = []history.Field{history.FieldID, history.FieldUserID, history.FieldAction, history.FieldKeyID}
			b.Logged(alice, nil)
			b.Wait(2 * settle)
			b.Logged(alice, nil).Asks.Rows.Open = true
			b.Revoke(alice)
			for range c.rows {
				b.Read(&history.Row{UserID: "admin", KeyID: "k1", Action: c.action})
			}
			b.Wait(2 * settle)
			b.Call(alice, "read", refused, 0)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}
