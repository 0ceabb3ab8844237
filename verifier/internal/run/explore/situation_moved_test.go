package explore_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestAnObjectIsMovedOnlyIfVaryNamesItsParent(t *testing.T) {
	for more, want := range map[string]int{"": 0, ", vary: [<PARENT>]": 2} {
		d, moves := newDesk(0), 0
		d.Offered[3].Definition = []byte(strings.Replace(string(d.Offered[3].Definition), d.names["OWNER"], d.names["PARENT"], 1))
		d.before = func(c runtest.Call) *session.Reply {
			if r, to := d.records[idIn(c, d.names["ID"])], idIn(c, d.names["PARENT"]); r != nil && to != 0 && to != r.project {
				if r.project, moves = to, moves+1; !slices.Contains(d.made, to) {
					t.Errorf("a task was moved to project %d, which is not the run's", to)
				}
			}
			return nil
		}
		wantTold(t, d.Run(t, d.suite(withMoves(more), "explore: {}"), play.Options{}, nil), history.Pass, "nothing is left")
		if d.wantAsBefore(t); moves != want {
			t.Errorf("a task was moved %d times, want %d", moves, want)
		}
	}
}

func TestAnObjectThatCannotMoveBackIsReadBeforeItIsDeleted(t *testing.T) {
	d, movedTask := newDesk(0), int64(0)
	d.cascades = true
	d.Offered[3].Definition = []byte(strings.Replace(string(d.Offered[3].Definition), d.names["OWNER"], d.names["PARENT"], 1))
	d.before = func(c runtest.Call) *session.Reply {
		id, to := idIn(c, d.names["ID"]), idIn(c, d.names["PARENT"])
		switch r := d.records[id]; {
		case r != nil && to != 0 && id == movedTask:
			return &session.Reply{Answered: true, Text: "it cannot go back"}
		case r != nil && to != 0 && to != r.project:
			r.project, movedTask = to, id
		case c.Tool == d.names["drop"] && d.records[movedTask] != nil && d.records[movedTask].project == id:
			d.drop(id)
			d.records[movedTask] = &record{title: "somebody's"}
			return runtest.OK("done")
		}
		return nil
	}
	d.Run(t, d.suite(withMoves(", vary: [<PARENT>]"), "explore: {}"), play.Options{}, nil)
	if r := d.records[movedTask]; r == nil || r.title != "somebody's" {
		t.Errorf("the record that got the task's id is now %+v", r)
	}
}

func withMoves(more string) string {
	return strings.Replace(deskObjects, "  task:\n", "  task:\n"+`    change: {call: <edit>, args: {<ID>: "${object.task}", <PARENT>: "${object.project}"}`+more+"}\n", 1)
}
