package explore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Roles part the work, so that whoever may make an object may not do all the rest with it. No case may then be left out.
func TestListsAndCascadesAreTriedWhoeverMayDoWhat(t *testing.T) {
	for name, onlyBy := range map[string]map[string]string{
		"bob changes what alice makes":   {"new project": "alice", "edit_many": "bob"},
		"bob deletes what alice makes":   {"new project": "alice", "drop": "bob", "drop many": "bob"},
		"bob adds the tasks":             {"new project": "alice", "new task": "bob", "drop": "alice"},
		"both make, and one may do more": {"edit_many": "bob", "drop many": "bob"},
	} {
		t.Run(name, func(t *testing.T) {
			d, mostTasks, haveOtherStates := newDesk(0), 0, false
			d.cascades, d.names["edit_many"] = true, "edit_many"
			d.Offered = append(d.Offered, history.Tool{Name: "edit_many", Definition: []byte(`{"inputSchema":{"type":"object","properties":{"ids":{"type":"array"},"state":{"enum":["held","done"]}}}}`)})
			d.before = func(call runtest.Call) *session.Reply {
				if !hasGoodKey(call) {
					return nil
				}
				for role, identity := range onlyBy {
					if call.Tool == d.names[role] && call.Identity != identity {
						return runtest.Status(403)
					}
				}
				if call.Tool == d.names["drop"] {
					tasks := 0
					for _, r := range d.records {
						if r.project != 0 && r.project == idIn(call, d.names["ID"]) {
							tasks++
						}
					}
					mostTasks = max(mostTasks, tasks)
				}
				if call.Tool != "edit_many" {
					return nil
				}
				var states []string
				for _, id := range gjson.Parse(expr.JSON(call.Args["ids"])).Array() {
					if r := d.records[id.Int()]; r != nil {
						states, r.state = append(states, r.state), expr.Text(call.Args["state"])
					}
				}
				haveOtherStates = haveOtherStates || len(slices.Compact(slices.Clone(states))) > 1
				return runtest.OK(fmt.Sprint(len(states), " changed"))
			}
			objects := strings.Replace(deskObjects, `{call: <edit>, args: {<ID>: "${object.project}", <ALL>: false}, vary: [<STATE>, <TITLE>]}`,
				`{call: edit_many, args: {ids: ["${object.project}"], state: held}, vary: [state]}`, 1)
			h := d.Run(t, d.suite(objects, "explore: {burst: 0}"), play.Options{}, nil)
			wantTold(t, h, history.Pass, "nothing is left")
			d.wantAsBefore(t)
			wanted := [][2]string{{"edit_many", "several"}, {"drop many", "several"}, {"drop", "cascade"}}
			if onlyBy["new project"] == "" { // only then has anything shown that a deleted id is nobody's for bob
				wanted = append(wanted, [2]string{"edit_many", "partial"}, [2]string{"drop many", "partial"})
			}
			for _, want := range wanted {
				if !slices.ContainsFunc(h.Calls, func(c *history.Call) bool {
					return c.Tool == d.names[want[0]] && string(c.Situation) == want[1] && c.Outcome == history.OutcomeOK
				}) {
					t.Errorf("%s never worked in the situation %s", want[0], want[1])
				}
			}
			if mostTasks < 2 || !haveOtherStates {
				t.Errorf("a deletion took %d tasks along at most; a list had objects in different states: %t", mostTasks, haveOtherStates)
			}
		})
	}
}

// Projects are private and numbered for each person. Task ids are global, and only bob may save one, which stores it if it is not there.
func TestAColleaguesChangeNamesNoParentThatMayBeTheirOwn(t *testing.T) {
	type task struct {
		owner   string
		project int64
		title   string
	}
	projects := map[string]map[int64]string{"alice": {}, "bob": {}}
	last := map[string]int64{"alice": 0, "bob": 50}
	for id := range int64(50) {
		projects["bob"][id+1] = "real"
	}
	tasks, lastTask := map[int64]*task{}, int64(1000)
	s := &runtest.System{}
	for _, name := range []string{"new_project", "get_project", "drop_project", "new_task", "get_task", "save_task", "drop_task"} {
		s.Offered = append(s.Offered, history.Tool{Name: name, Definition: []byte(fmt.Sprintf(`{"annotations":{"readOnlyHint":%t},"inputSchema":{"type":"object","properties":{"project":{"type":"integer"},"task":{"type":"integer"},"title":{"type":"string"}}}}`, name[:3] == "get"))})
	}
	s.Answer = func(c runtest.Call) *session.Reply {
		if !hasGoodKey(c) {
			return nil
		}
		me, p, id := c.Identity, idIn(c, "project"), idIn(c, "task")
		title, _ := c.Args["title"].(string)
		own := tasks[id] != nil && tasks[id].owner == me
		switch {
		case c.Tool == "new_project":
			last[me]++
			projects[me][last[me]] = title
			return runtest.OK(map[string]any{"id": last[me], "title": title})
		case c.Tool == "save_task" && me != "bob":
			return runtest.Status(403)
		case c.Tool == "get_task" && own:
			return runtest.OK(map[string]any{"id": id, "title": tasks[id].title})
		case c.Tool == "drop_task" && own:
			delete(tasks, id)
			return runtest.OK("done")
		case c.Tool == "get_task", c.Tool == "drop_task", projects[me][p] == "":
			return runtest.Status(404)
		case c.Tool == "get_project":
			return runtest.OK(map[string]any{"id": p, "title": projects[me][p]})
		case c.Tool == "drop_project":
			delete(projects[me], p)
			for id, one := range tasks {
				if one.owner == me && one.project == p {
					delete(tasks, id)
				}
			}
			return runtest.OK("done")
		case c.Tool == "save_task" && tasks[id] != nil && !own:
			return runtest.Status(404)
		}
		if projects[me][p] == "real" {
			t.Errorf("%s wrote into %s's real project %d: %v", c.Tool, me, p, c.Args)
		}
		if !own {
			lastTask++
			id = lastTask
		}
		tasks[id] = &task{me, p, title}
		return runtest.OK(map[string]any{"id": id, "title": title})
	}
	s.Run(t, newDesk(0).suite(`
objects:
  project:
    create: {call: new_project, args: {title: "${new.text}"}}
    read: {call: get_project, args: {project: "${object.project}"}}
    delete: {call: drop_project, args: {project: "${object.project}"}}
  task:
    create: {call: new_task, args: {project: "${object.project}", title: "${new.text}"}}
    read: {call: get_task, args: {task: "${object.task}"}}
    change: {call: save_task, args: {project: "${object.project}", task: "${object.task}", title: "${new.text}"}}
    delete: {call: drop_task, args: {task: "${object.task}"}}
`, "explore: {burst: 0}"), play.Options{}, nil)
}
