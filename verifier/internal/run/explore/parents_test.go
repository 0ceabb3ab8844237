package explore_test

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestWhatAWriteDoesToItsObjectsParentIsRecorded(t *testing.T) {
	for _, role := range []string{"none", "new task", "drop"} {
		d := newDesk(0)
		d.before = func(c runtest.Call) *session.Reply {
			parent := d.records[idIn(c, d.names["PARENT"])]
			if task := d.records[idIn(c, d.names["ID"])]; task != nil {
				parent = d.records[task.project]
			}
			if c.Tool == d.names[role] && parent != nil && hasGoodKey(c) {
				parent.state += "!"
			}
			return nil
		}
		h := d.Run(t, d.suite(deskObjects, "explore: {burst: 0}"), play.Options{}, nil)
		wantTold(t, h, history.Pass, "nothing is left")
		if (len(h.OnParents) == 1) != (role != "none") || role != "none" && (h.OnParents[0].Kind != "project" || h.OnParents[0].Fields[0].Name != "state") {
			t.Errorf("where %s changes the project, these were recorded: %v", role, h.OnParents)
		}
	}
}
