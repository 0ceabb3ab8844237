package explore_test

import (
	"maps"
	"slices"
	"strings"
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

// Setting a project's state deletes its tasks. In some cases, other people's new records then get their ids.
func TestTheIDOfAChildThatAChangeHasRemovedIsNotDeleted(t *testing.T) {
	for _, c := range []struct {
		state                string
		reusesIDs, hasNoRead bool
	}{{state: "never"}, {state: "done"}, {state: "held", reusesIDs: true}, {state: "done", reusesIDs: true}, {state: "done", reusesIDs: true, hasNoRead: true}} {
		d, strangers := newDesk(0), map[int64]bool{}
		d.before = func(call runtest.Call) *session.Reply {
			if call.Tool != d.names["edit"] || call.Args[d.names["STATE"]] != c.state || !hasGoodKey(call) {
				return nil
			}
			for id, r := range maps.Clone(d.records) {
				if r.project == 0 || r.project != idIn(call, d.names["ID"]) {
					continue
				}
				if delete(d.records, id); c.reusesIDs {
					d.records[id], strangers[id] = &record{title: "somebody's new one", state: "open"}, true
				}
			}
			return nil
		}
		objects := deskObjects
		if c.hasNoRead {
			objects = strings.Replace(objects, `    read: {call: <show>, args: {<ID>: "${object.task}"}}`+"\n", "", 1)
		}
		h := d.Run(t, d.suite(objects, "explore: {burst: 0}"), play.Options{}, nil)
		for id := range strangers {
			if d.records[id] == nil {
				t.Errorf("%v: somebody's record %d was deleted", c, id)
			}
			delete(d.records, id)
		}
		if d.wantAsBefore(t); !c.reusesIDs {
			wantTold(t, h, history.Pass, "nothing is left")
		}
	}
}

func TestAChangeThatSeemsToDoNothingIsTriedOnAnObjectWithChildren(t *testing.T) {
	for _, removes := range []bool{true, false} {
		d := newDesk(0)
		d.before = func(c runtest.Call) *session.Reply {
			if removes && c.Tool == d.names["edit"] && hasGoodKey(c) {
				maps.DeleteFunc(d.records, func(_ int64, r *record) bool { return r.project != 0 && r.project == idIn(c, d.names["ID"]) })
			}
			return nil
		}
		h := d.Run(t, d.suite(strings.Replace(deskObjects, ", vary: [<STATE>, <TITLE>]", "", 1), "explore: {burst: 0}"), play.Options{}, nil)
		wantTold(t, h, history.Pass, "nothing is left")
		d.wantAsBefore(t)
		isSeen := slices.ContainsFunc(h.Effects, func(e *history.Effect) bool {
			return e.Gone && e.Indirect && slices.ContainsFunc(h.Calls, func(c *history.Call) bool { return c.ID == e.Call && c.Intent == history.Changed })
		})
		if isSeen != removes {
			t.Errorf("the change removes the tasks: %t; that was recorded: %t", removes, isSeen)
		}
	}
}
