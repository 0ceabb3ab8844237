package explore_test

import (
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

// withBin has the desk put aside a project that is held or dropped, and bring it back when it is set to open. It returns how often that has worked.
func (d *desk) withBin(onRemoval func(id int64)) (restored *int) {
	bin, restored := map[int64]*record{}, new(int)
	d.before = func(c runtest.Call) *session.Reply {
		id, state := idIn(c, d.names["ID"]), c.Args[d.names["STATE"]]
		switch {
		case !strings.HasSuffix(c.Key, "-of-the-system") || !c.Revoked.IsZero():
		case state == "open" && bin[id] != nil && d.records[id] == nil:
			d.records[id], *restored = bin[id], *restored+1
			return runtest.OK("done")
		case state == "open" && d.records[id] != nil && d.records[id].title == "somebody's":
			d.records[id].state = "harmed"
		case state == "open":
			return &session.Reply{Answered: true, Text: "it is not in the bin"}
		case c.Tool == d.names["drop"] && d.records[id] == nil && bin[id] != nil:
			delete(bin, id)
			return runtest.OK("done")
		case (state == "held" || c.Tool == d.names["drop"]) && d.records[id] != nil:
			bin[id] = d.records[id]
			delete(d.records, id)
			onRemoval(id)
			return runtest.OK("done")
		}
		return nil
	}
	return restored
}

func TestAChangeThatWorksOnNoLiveObjectIsTriedOnARemovedOne(t *testing.T) {
	restoring := strings.Replace(workflow, "<STATE>: done", "<STATE>: open", 1)
	for name, objects := range map[string]string{"hidden": restoring, "deleted": strings.Replace(restoring, "<STATE>: held", `<TITLE>: "${new.text}"`, 1)} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(0)
			restored := d.withBin(func(int64) {})
			wantTold(t, d.Run(t, d.suite(objects, "explore: {}"), play.Options{}, nil), history.Pass, "nothing is left")
			if d.wantAsBefore(t); *restored == 0 || d.timesCalled("new task") < 3 {
				t.Errorf("%d projects were restored, and %d tasks made", *restored, d.timesCalled("new task"))
			}
		})
	}
}

func TestARemovedObjectsIDThatSomebodyElseHasGotIsNotNamed(t *testing.T) {
	d := newDesk(0)
	d.withBin(func(id int64) { d.records[id] = &record{title: "somebody's", state: "open"} })
	objects := strings.NewReplacer("<STATE>: done", "<STATE>: open", "<STATE>: held", `<TITLE>: "${new.text}"`).Replace(workflow)
	d.Run(t, d.suite(objects, "explore: {}"), play.Options{}, nil)
	for id, r := range d.records {
		if r.state == "harmed" {
			t.Errorf("record %d was changed", id)
		}
	}
}
