package explore_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

// No kind has a read. Carol may not write, and so has no ids by which to tell whether each person has their own.
func TestAViewerTriesEachWriteWhereOthersShareTheirIDs(t *testing.T) {
	for writers, isTried := range map[string]bool{"alice, bob": true, "alice": false} {
		d := newDesk(0)
		d.before = func(c runtest.Call) *session.Reply {
			if c.Identity == "carol" && c.Tool != d.names["show"] {
				return runtest.Status(403)
			}
			return nil
		}
		text := d.suite(regexp.MustCompile(`(?m)^ *read:.*\n`).ReplaceAllString(deskObjects, ""), "explore: {burst: 0, as: ["+writers+", carol]}")
		d.Run(t, strings.Replace(text, "bob: {", "carol: {owner: {id: 3}}, bob: {", 1), play.Options{}, nil)
		for _, role := range []string{"new task", "edit", "drop", "drop many"} {
			if slices.ContainsFunc(d.calls, func(c runtest.Call) bool { return c.Identity == "carol" && c.Tool == d.names[role] }) != isTried {
				t.Errorf("beside %s, carol has tried %s: %t", writers, role, !isTried)
			}
		}
		if slices.ContainsFunc([]int64{1, 2, 3}, func(id int64) bool { return d.records[id] == nil }) {
			t.Error("somebody's record is gone")
		}
	}
}

func TestAStepsArgsMayNameAnObjectAndTakeANumberFromAVariable(t *testing.T) {
	d := newDesk(0)
	d.Env = map[string]string{"PARENT": "2"}
	projects, _, _ := strings.Cut(deskObjects, "  task:")
	step := `explore: {burst: 0, writes: [<add credit>, <new task>], args: {<add credit>: {<OWNER>: "${object.project}"}, <new task>: {<PARENT>: "${env.PARENT}", <TITLE>: "${new.text}"}}}`
	wantTold(t, d.Run(t, d.suite(projects, step), play.Options{}, nil), history.Pass)
	for role, want := range map[string][2]any{"add credit": {"OWNER", int64(4)}, "new task": {"PARENT", int64(2)}} {
		i := slices.IndexFunc(d.calls, func(c runtest.Call) bool { return c.Tool == d.names[role] })
		if argument := d.names[want[0].(string)]; i < 0 || d.calls[i].Args[argument] != want[1] {
			t.Errorf("the first call of %s does not have %v", role, want)
		}
	}
}

func TestAReadThatListsNamesNoObject(t *testing.T) {
	d := newDesk(0)
	d.Offered = append(d.Offered, history.Tool{Name: "list", Definition: []byte("{}")})
	d.before = func(c runtest.Call) *session.Reply {
		if c.Tool != "list" || !hasGoodKey(c) {
			return nil
		}
		lines := ""
		for id, r := range d.records {
			lines += fmt.Sprintf("%q #%d\n", r.title, id)
		}
		return runtest.OK(lines)
	}
	projects, _, _ := strings.Cut(deskObjects, "  task:")
	listing := `{call: list, fields: "data.split('\\n').filter(line, line.endsWith('#' + string(object.project)))[0]"}`
	h := d.Run(t, d.suite(strings.Replace(projects, `{call: <show>, args: {<ID>: "${object.project}"}}`, listing, 1), "explore: {burst: 0}"), play.Options{}, nil)
	wantTold(t, h, history.Pass, "nothing is left")
	d.wantAsBefore(t)
	if slices.ContainsFunc(h.Calls, func(c *history.Call) bool { return c.Tool == "list" && (c.Kind != "" || c.Objects != nil) }) {
		t.Error("a call of list is said to name an object")
	}
}

const withoutARead = `
objects:
  project:
    create: {call: <new project>, args: {<TITLE>: "${new.text}", <HOST>: h}}
    change: {call: <edit>, args: {<ID>: "${object.project}"}, vary: [<STATE>]}
    delete: {call: <drop>, args: {<ID>: "${object.project}"}}
`

// Carol may not create. A deletion is DELETE ... WHERE id = ? AND owner = ?, and answers "done" whatever the count.
func TestAViewersDeletionMayHaveDoneNothing(t *testing.T) {
	d := newDesk(0)
	d.before = func(c runtest.Call) *session.Reply {
		if c.Identity != "carol" {
			return nil
		} else if c.Tool == d.names["drop"] {
			return runtest.OK("done")
		}
		return runtest.Status(403)
	}
	text := d.suite(withoutARead, "explore: {burst: 0, as: [alice, bob, carol], skip: [<show>]}")
	_, report := told(t, d.Run(t, strings.Replace(text, "bob: {", "carol: {owner: {id: 3}}, bob: {", 1), play.Options{}, nil))
	if len(d.records) == 3 || strings.Contains(report, "nothing is left") {
		t.Errorf("%d records are left:\n%s", len(d.records)-3, report)
	}
}

// Each person numbers their own. Alice and bob are two identities of one person. Carol's quota is full.
func TestOnePersonsTwoKeysShowNothingOfAnothersIDs(t *testing.T) {
	d, carols := newDesk(0), newDesk(0)
	for carols.last < 60 {
		carols.last++
		carols.records[carols.last] = &record{title: "somebody's", state: "open"}
	}
	d.before = func(c runtest.Call) *session.Reply {
		switch {
		case c.Identity != "carol":
			return nil
		case c.Tool == d.names["new project"]:
			return &session.Reply{Answered: true, Text: "your plan allows 60 projects"}
		}
		return carols.answer(c)
	}
	text := d.suite(withoutARead, "explore: {burst: 0, as: [alice, bob, carol], skip: [<show>]}")
	text = strings.Replace(text, "  revoke:", "  # revoke:", 1) // so that carol has just one key
	h := d.Run(t, strings.Replace(text, "bob: {owner: {id: 2}}", "bob: {owner: {id: 1}}, carol: {owner: {id: 3}}", 1), play.Options{}, nil)
	verdict, _ := told(t, h)
	if carols.timesCalled("edit")+carols.timesCalled("drop") > 0 {
		t.Errorf("carol's own records had %d edits and %d deletions, and %d of 60 remain; the verdict is %s", carols.timesCalled("edit"), carols.timesCalled("drop"), len(carols.records), verdict)
	}
}

// A tool under writes is given the run's object, and removes it. The store gives the id out again, to somebody else.
func TestAnIDThatAnotherWriteHasFreedIsNotDeleted(t *testing.T) {
	d := newDesk(0)
	var theirs []int64
	d.before = func(c runtest.Call) *session.Reply {
		id := idIn(c, d.names["OWNER"])
		if c.Tool == d.names["add credit"] && hasGoodKey(c) && d.records[id] != nil && d.records[id].title != "somebody's" {
			d.records[id], theirs = &record{title: "somebody's", state: "open"}, append(theirs, id)
		}
		return nil
	}
	projects, _, _ := strings.Cut(deskObjects, "  task:")
	d.Run(t, d.suite(projects, `explore: {burst: 0, writes: [<add credit>], args: {<add credit>: {<OWNER>: "${object.project}"}}}`), play.Options{}, nil)
	for _, id := range theirs {
		if r := d.records[id]; r == nil || r.title != "somebody's" {
			t.Errorf("somebody's record %d is now %+v", id, r)
		}
	}
}
