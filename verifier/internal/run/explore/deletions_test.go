package explore_test

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestEachToolThatDeletesMustBeSeenToDelete(t *testing.T) {
	for name, onlyAsks := range map[string]func(d *desk, c runtest.Call) bool{
		"the second tool": func(d *desk, c runtest.Call) bool { return c.Tool == d.names["drop many"] },
		"a child's, whose parent takes it along": func(d *desk, c runtest.Call) bool {
			r := d.records[idIn(c, d.names["ID"])]
			return c.Tool == d.names["drop"] && r != nil && r.project != 0
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(0)
			d.cascades, d.before = true, func(c runtest.Call) *session.Reply {
				if hasGoodKey(c) && onlyAsks(d, c) {
					return runtest.OK("call again, and confirm")
				}
				return nil
			}
			wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil), history.Inconclusive, "no deletion was seen to happen")
		})
	}
}
