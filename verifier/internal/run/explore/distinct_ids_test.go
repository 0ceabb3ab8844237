package explore_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Alice's first project gets the id 4.
func TestAChangeIsMadeOnAnObjectWhoseIDIsNotItsOwners(t *testing.T) {
	for owner, want := range map[string]int{"4": 2, "900": 1} {
		d := newDesk(0)
		projects, _, _ := strings.Cut(deskObjects, "  task:")
		text := strings.Replace(d.suite(projects, "explore: {burst: 0, as: [alice]}"), "{id: 1}", "{id: "+owner+"}", 1)
		h := d.Run(t, text, play.Options{}, nil)
		wantTold(t, h, history.Pass, "nothing is left")
		d.wantAsBefore(t)
		var changed []string
		for _, call := range h.Calls {
			if call.Tool == d.names["edit"] && call.IsPlain() && call.Outcome == history.OutcomeOK && !slices.Contains(changed, call.Objects[0]) {
				changed = append(changed, call.Objects[0])
			}
		}
		if len(changed) != want {
			t.Errorf("with the owner %s, plain changes were made on %v", owner, changed)
		}
	}
}

// Tasks are numbered apart from projects, so that each person's first has the id of its project.
func TestAChangeIsMadeOnAChildWhoseIDIsNotItsParents(t *testing.T) {
	d, tasks := newDesk(0), newDesk(0)
	d.cascades = true
	for _, role := range []string{"show", "edit", "drop"} {
		tool := d.Offered[slices.IndexFunc(d.Offered, func(tool history.Tool) bool { return tool.Name == d.names[role] })]
		d.Offered = append(d.Offered, history.Tool{Name: "task_" + tool.Name, Definition: tool.Definition})
	}
	parents := map[string]string{}
	d.before = func(c runtest.Call) *session.Reply {
		parent := expr.Text(c.Args[d.names["PARENT"]])
		if tool, isForTask := strings.CutPrefix(c.Tool, "task_"); isForTask {
			c.Tool = tool
		} else if tool == d.names["new task"] {
			c.Tool = d.names["new project"]
			defer func() { parents[expr.Text(tasks.last)] = cmp.Or(parents[expr.Text(tasks.last)], parent) }()
		} else {
			return nil
		}
		return tasks.answer(c)
	}
	projects, _, _ := strings.Cut(deskObjects, "  task:")
	h := d.Run(t, d.suite(projects+`  task:
    create: {call: <new task>, args: {<PARENT>: "${object.project}", <TITLE>: "${new.text}"}}
    read: {call: task_<show>, args: {<ID>: "${object.task}"}}
    change: {call: task_<edit>, args: {<ID>: "${object.task}"}, vary: [<STATE>]}
    delete: {call: task_<drop>, args: {<ID>: "${object.task}"}}
`, "explore: {burst: 0}"), play.Options{}, nil)
	if parents["4"] != "4" || parents["5"] != "5" {
		t.Fatalf("the tasks have the parents %v", parents)
	}
	if !slices.ContainsFunc(h.Calls, func(c *history.Call) bool {
		return c.Tool == "task_"+d.names["edit"] && c.IsPlain() && c.Outcome == history.OutcomeOK && parents[c.Objects[0]] != c.Objects[0]
	}) {
		t.Error("each task that was changed has the id of its project")
	}
	d.wantAsBefore(t)
	tasks.wantAsBefore(t)
}
