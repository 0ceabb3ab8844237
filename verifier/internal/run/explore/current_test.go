package explore_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

const lockedObjects = `
objects:
  project:
    create: {call: <new project>, args: {<TITLE>: "${new.text}", <HOST>: h}}
    read: {call: <show>, args: {<ID>: "${object.project}"}}
    change: {call: <edit>, args: {<ID>: "${object.project}", <OWNER>: "${current.version}"}, vary: [<STATE>, <TITLE>]}
    delete: {call: <drop>, args: {<ID>: "${object.project}", <OWNER>: "${current.version}", <HOST>: "${current.api_key}"}}
`

func TestAWriteMayGiveItsObjectsVersion(t *testing.T) {
	d, versions, stale := newDesk(0), map[int64]int64{}, map[string]bool{}
	d.before = func(call runtest.Call) *session.Reply {
		id := idIn(call, d.names["ID"])
		switch r := d.records[id]; {
		case r == nil || !hasGoodKey(call):
		case call.Tool == d.names["show"]:
			return runtest.OK(map[string]any{"id": id, "text": r.title, "state": r.state, "version": versions[id], "api_key": "kept-from-the-history"})
		case idIn(call, d.names["OWNER"]) != versions[id]:
			stale[call.ID] = true
			return runtest.Status(409)
		default:
			versions[id]++
		}
		return nil
	}
	h := d.Run(t, d.suite(lockedObjects, "explore: {burst: 0}"), play.Options{}, nil)
	wantTold(t, h, history.Pass, "nothing is left")
	d.wantAsBefore(t)
	for _, c := range h.Calls {
		if strings.Contains(c.Args, "kept-from") {
			t.Errorf("the history has %s", c.Args)
		}
		if stale[c.ID] && !c.Duplicate {
			t.Errorf("%s %s, in the situation %s, gave an old version", c.Tool, c.Args, c.Situation)
		}
	}
}

func TestAWriteWhoseArgumentsCannotBeEvaluatedIsNotSent(t *testing.T) {
	d := newDesk(0) // its read shows no version
	wantTold(t, d.Run(t, d.suite(lockedObjects, "explore: {burst: 0}"), play.Options{}, nil), history.Inconclusive, "no such key: version", "May be left")
	if n := d.timesCalled("edit") + d.timesCalled("drop"); n > 0 {
		t.Errorf("%d such calls were sent", n)
	}
}

func TestACreationOfTwoIsNotMadeAgain(t *testing.T) {
	d := newDesk(0)
	d.before = func(call runtest.Call) *session.Reply {
		first := d.answerItself(call)
		if call.Tool != d.names["new project"] || first == nil || !first.OK {
			return first
		}
		return runtest.OK(`{"made":[` + first.Text + "," + d.answerItself(call).Text + "]}")
	}
	objects := strings.Replace(deskObjects, `"198.18.0.${new.number}"}}`, `h}, id: "data.made[0].id"}`, 1)
	wantTold(t, d.Run(t, d.suite(objects, "explore: {burst: 0}"), play.Options{}, nil), history.Inconclusive, "made more than one project", "May be left")
	if len(d.records) != 4 {
		t.Errorf("%d records remain, where one of the run's should", len(d.records))
	}
}

// Somebody deletes the run's first project, and a real one gets its id.
func TestAWriteDoesNotTakeTheVersionOfSomebodysRecord(t *testing.T) {
	for _, before := range []string{"edit", "drop"} {
		t.Run(before, func(t *testing.T) { replaceFirstProject(t, before) })
	}
}

func replaceFirstProject(t *testing.T, before string) {
	d := newDesk(0)
	versionOf := func(id int64) string { return fmt.Sprint(id, "/", len(d.records[id].title)) }
	d.before = func(c runtest.Call) *session.Reply {
		switch id := idIn(c, d.names["ID"]); {
		case !hasGoodKey(c) || d.records[id] == nil:
		case c.Tool == d.names["show"]:
			return runtest.OK(map[string]any{"id": id, "text": d.records[id].title, "version": versionOf(id)})
		case c.Tool == d.names[before] && before == "edit" && id == 4 && d.records[4].title != "somebody's":
			d.records[4].title = "somebody's"
			return runtest.Status(412)
		case c.Tool != d.names["new project"] && c.Args["version"] != versionOf(id):
			return runtest.Status(412)
		case c.Tool == d.names["drop"] && id != 4 && d.records[4] != nil:
			d.records[4].title = "somebody's"
		}
		return nil
	}
	d.Run(t, d.suite(`
objects:
  project:
    create: {call: <new project>, args: {<TITLE>: "${new.text}", <HOST>: h}}
    read: {call: <show>, args: {<ID>: "${object.project}"}}
    change: {call: <edit>, args: {<ID>: "${object.project}", <TITLE>: "${new.text}", version: "${current.version}"}}
    delete: {call: <drop>, args: {<ID>: "${object.project}", version: "${current.version}"}}
`, "explore: {burst: 0}"), play.Options{}, nil)
	if r := d.records[4]; r == nil || r.title != "somebody's" {
		t.Errorf("record 4 is now %+v", r)
	}
}
