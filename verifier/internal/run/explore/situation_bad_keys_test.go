package explore_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestFewRequestsGoWithABadKey(t *testing.T) {
	for name, c := range map[string]struct {
		setting        string
		locksAt, wants int
		verdict        history.Verdict
	}{
		"by default":                 {"", 5, 3, history.Pass},
		"none, if the suite says so": {"bad_keys: 0", 1, 0, history.Pass},
		"a server that locks sooner": {"", 2, 3, history.Inconclusive},
	} {
		t.Run(name, func(t *testing.T) {
			d, bad := newDesk(0), 0
			for i := range 8 {
				d.Offered = append(d.Offered, history.Tool{Name: fmt.Sprint("read", i), Definition: json.RawMessage(`{"annotations":{"readOnlyHint":true}}`)})
			}
			d.before = func(call runtest.Call) *session.Reply {
				switch {
				case call.Key != "given-key-of-the-system":
					if bad++; len(d.records) > 3 {
						t.Error("a bad key was sent before the clean-up")
					}
					return runtest.Status(401)
				case bad >= c.locksAt:
					return runtest.Status(403)
				case strings.HasPrefix(call.Tool, "read"):
					return runtest.OK("")
				}
				return nil
			}
			text := d.suite(deskObjects, "explore: {"+c.setting+"}")
			text = text[:strings.Index(text, "identities:")] + "identities: {alice: {key: given-key-of-the-system, owner: {id: 1}}}" + text[strings.Index(text, "\nobjects:"):]
			verdict, shown := told(t, d.Run(t, text, play.Options{}, nil))
			if bad != c.wants || verdict != c.verdict || strings.Contains(shown, "alice is locked out") != (verdict != history.Pass) {
				t.Errorf("%d requests had a bad key:\n%s", bad, shown)
			}
		})
	}
}
