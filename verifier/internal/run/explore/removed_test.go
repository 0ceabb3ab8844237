package explore_test

import (
	"net/http"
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
		case !hasGoodKey(c):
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

func TestAChangeMayStoreADeletedObjectAnew(t *testing.T) {
	for how, wantLeft := range map[string]int{"under its id": 0, "under a new id": 0, "and then fail": 0, "where no read finds it": 1} {
		t.Run(how, func(t *testing.T) {
			d, stubs := newDesk(0), 0
			d.before = func(c runtest.Call) *session.Reply {
				id := idIn(c, d.names["ID"])
				if !hasGoodKey(c) || c.Tool != d.names["edit"] || id == 0 || d.records[id] != nil {
					return nil
				}
				title, _ := c.Args[d.names["TITLE"]].(string)
				switch how {
				case "where no read finds it":
					stubs++
					return runtest.OK(map[string]any{"id": id, "text": title})
				case "under a new id":
					d.last++
					id = d.last
				}
				if d.records[id] = (&record{title: title, state: "open"}); how == "and then fail" {
					return &session.Reply{Answered: true, Text: "it went wrong"}
				}
				return runtest.OK(map[string]any{"id": id, "text": title})
			}
			h := d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil)
			wantTold(t, h, history.Pass, []string{"nothing is left", "which had been deleted, and may have stored it anew"}[wantLeft])
			if d.wantAsBefore(t); stubs != wantLeft {
				t.Errorf("%d objects were stored out of sight", stubs)
			}
		})
	}
}

func TestARestoreWhoseAnswerIsLostMayBeCarriedOutLate(t *testing.T) {
	// It is carried out before the nth write that follows.
	for _, after := range []int{1, 2} {
		d := newDesk(0)
		d.withBin(func(int64) {})
		answer, writes := d.before, 0
		var lost *runtest.Call
		d.before = func(c runtest.Call) *session.Reply {
			if lost != nil && c.Tool != d.names["show"] {
				if writes++; writes == after {
					answer(*lost)
				}
			}
			if lost == nil && hasGoodKey(c) && c.Args[d.names["STATE"]] == "open" && d.records[idIn(c, d.names["ID"])] == nil {
				lost = &c
				return runtest.Status(http.StatusGatewayTimeout)
			}
			if lost != nil && writes < after && c.Args[d.names["STATE"]] == "open" {
				return &session.Reply{Answered: true, Text: "it is being restored"}
			}
			return answer(c)
		}
		objects := strings.NewReplacer("<STATE>: done", "<STATE>: open", "<STATE>: held", `<TITLE>: "${new.text}"`).Replace(workflow)
		d.Run(t, d.suite(objects, "explore: {}"), play.Options{}, nil)
		if d.wantAsBefore(t); writes < after {
			t.Error("no restore was lost")
		}
	}
}

func TestWhatTurnsUpUnderADeletedIDWithoutOurTextIsLeftAlone(t *testing.T) {
	for _, tool := range []string{"drop", "edit"} {
		d, theirs := newDesk(0), int64(0)
		d.before = func(c runtest.Call) *session.Reply {
			if id := idIn(c, d.names["ID"]); hasGoodKey(c) && theirs == 0 && c.Tool == d.names[tool] && id != 0 && d.records[id] == nil {
				theirs, d.records[id] = id, &record{title: "somebody's", state: "open"}
				return runtest.OK("done")
			}
			return nil
		}
		d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil)
		if r := d.records[theirs]; r == nil || *r != (record{title: "somebody's", state: "open"}) {
			t.Errorf("after %s, record %d is %v", tool, theirs, r)
		}
	}
}

func TestAChildIsNotTakenForGoneBecauseAnotherToolCascades(t *testing.T) {
	d, failedOnce := newDesk(0), false
	d.cascades, d.before = true, func(c runtest.Call) *session.Reply {
		if id := idIn(c, d.names["ID"]); hasGoodKey(c) && c.Tool == d.names["drop"] && d.records[id] != nil {
			delete(d.records, id) // only "drop many" takes tasks along
			return runtest.OK("done")
		}
		if title, _ := c.Args[d.names["TITLE"]].(string); !failedOnce && hasGoodKey(c) && c.Tool == d.names["new task"] && strings.Contains(title, "\x00") {
			failedOnce = true
			d.answerItself(c)
			return &session.Reply{Answered: true, Text: "it went wrong"}
		}
		return nil
	}
	h := d.Run(t, d.suite(strings.Replace(deskObjects, "for ${new.text}", "${new.text}", 1), "explore: {}"), play.Options{}, nil)
	wantTold(t, h, history.Pass, "May be left")
}
