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
		carols := map[bool]string{true: "key-3-of-the-system", false: "key-2-of-the-system"}[isTried]
		d.before = func(c runtest.Call) *session.Reply {
			if c.Key == carols && c.Tool != d.names["show"] {
				return runtest.Status(403)
			}
			return nil
		}
		text := d.suite(regexp.MustCompile(`(?m)^ *read:.*\n`).ReplaceAllString(deskObjects, ""), "explore: {as: ["+writers+", carol]}")
		d.Run(t, strings.Replace(text, "bob: {", "carol: {owner: {id: 3}}, bob: {", 1), play.Options{}, nil)
		for _, role := range []string{"new task", "edit", "drop", "drop many"} {
			if slices.ContainsFunc(d.calls, func(c runtest.Call) bool { return c.Key == carols && c.Tool == d.names[role] }) != isTried {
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
	step := `explore: {writes: [<add credit>, <new task>], args: {<add credit>: {<OWNER>: "${object.project}"}, <new task>: {<PARENT>: "${env.PARENT}", <TITLE>: "${new.text}"}}}`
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
	h := d.Run(t, d.suite(strings.Replace(projects, `{call: <show>, args: {<ID>: "${object.project}"}}`, listing, 1), "explore: {}"), play.Options{}, nil)
	wantTold(t, h, history.Pass, "nothing is left")
	d.wantAsBefore(t)
	if slices.ContainsFunc(h.Calls, func(c *history.Call) bool { return c.Tool == "list" && (c.Kind != "" || c.Objects != nil) }) {
		t.Error("a call of list is said to name an object")
	}
}
