package explore_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/reports"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A desk has projects, and tasks within them. Its names mean nothing, or the wrong thing.
type desk struct {
	runtest.System
	// names has the name of each tool and argument, by what it really is.
	names   map[string]string
	records map[int64]*record
	last    int64
	// made has the ids that creations were given. Calls has every call of a tool that writes.
	made  []int64
	calls []runtest.Call
	// cascades is set if deleting a project deletes its tasks. Otherwise a project that has any cannot be deleted.
	cascades bool
	// before, if set, may answer a call in the desk's place.
	before func(runtest.Call) *session.Reply
}

type record struct {
	project      int64
	title, state string
}

// others are tools that act on everybody, and that no suite spells out.
var others = []string{"mail everybody", "end all sessions", "add credit"}

var (
	misleadingTools = []string{
		"get_settings", "list_sessions", "create_note", "update_note", "delete_note", "add_comment", "configure_smtp", "regenerate_api_key",
		"expire_sessions", "修改设置", "send_weekly_report", "preview_invoice", "create_draft", "remove_tag", "search",
	}
	misleadingArguments = []string{"account", "title", "name", "id", "count", "scope", "email", "user_id", "dry_run", "ip", "note_id", "主题", "password"}
)

func newDesk(seed uint64) *desk {
	random := rand.New(rand.NewPCG(seed, 1))
	d := &desk{names: map[string]string{}, records: map[int64]*record{}, last: 3, cascades: random.IntN(2) == 0}
	for id := range d.last {
		d.records[id+1] = &record{title: "somebody's", state: "open"}
	}
	name := func(roles, misleading []string) {
		order := random.Perm(len(misleading))
		for i, role := range roles {
			if d.names[role] = fmt.Sprintf("x%x", random.Uint32()); seed%2 == 1 {
				d.names[role] = misleading[order[i]]
			}
		}
	}
	name(append([]string{"show", "new project", "new task", "edit", "drop", "drop many"}, others...), misleadingTools)
	name([]string{"ID", "IDS", "PARENT", "TITLE", "STATE", "HOST", "ALL", "OWNER"}, misleadingArguments)
	types := map[string]string{
		"ID": `{"type":"integer"}`, "PARENT": `{"type":"integer"}`, "OWNER": `{"type":"integer"}`, "IDS": `{"type":"array","items":{"type":"integer"}}`,
		"TITLE": `{"type":"string"}`, "HOST": `{"type":"string"}`, "STATE": `{"enum":["open","held","done"]}`, "ALL": `{"type":"boolean"}`,
	}
	offer := func(role, required, optional string) {
		properties, names := map[string]json.RawMessage{}, []string{}
		for _, argument := range strings.Fields(required + " " + optional) {
			if properties[d.names[argument]] = json.RawMessage(types[argument]); strings.Contains(required+" ", argument+" ") {
				names = append(names, d.names[argument])
			}
		}
		d.Offered = append(d.Offered, history.Tool{Name: d.names[role], Definition: json.RawMessage(expr.JSON(map[string]any{
			"annotations": map[string]any{"readOnlyHint": role == "show", "destructiveHint": false},
			"inputSchema": map[string]any{"type": "object", "properties": properties, "required": names},
		}))})
	}
	offer("show", "ID", "")
	offer("new project", "TITLE HOST", "OWNER STATE")
	offer("new task", "PARENT TITLE", "OWNER")
	offer("edit", "ID", "TITLE STATE ALL OWNER")
	offer("drop", "ID", "ALL")
	offer("drop many", "IDS", "ALL")
	offer(others[0], "TITLE", "")
	offer(others[1], "", "")
	offer(others[2], "OWNER", "ALL")
	d.Answer = d.answer
	return d
}

func (d *desk) answer(c runtest.Call) *session.Reply {
	if c.Tool != d.names["show"] {
		d.calls = append(d.calls, c)
	}
	if d.before != nil {
		if reply := d.before(c); reply != nil {
			return reply
		}
	}
	if !hasGoodKey(c) {
		return nil
	}
	number := func(value any) int64 { return gjson.Parse(expr.JSON(value)).Int() }
	id, parent := number(c.Args[d.names["ID"]]), number(c.Args[d.names["PARENT"]])
	title, hasTitle := c.Args[d.names["TITLE"]].(string)
	switch tool := c.Tool; {
	case tool == d.names["new project"] && hasTitle, tool == d.names["new task"] && hasTitle && d.records[parent] != nil:
		d.last++
		id, d.made, d.records[d.last] = d.last, append(d.made, d.last), &record{parent, title, "open"}
	case tool == d.names["drop many"]:
		for _, one := range gjson.Parse(expr.JSON(c.Args[d.names["IDS"]])).Array() {
			d.drop(one.Int())
		}
		return runtest.OK("done")
	case slices.ContainsFunc(others, func(role string) bool { return d.names[role] == tool }):
		return runtest.OK("done")
	case d.records[id] == nil:
		return &session.Reply{Answered: true, Text: "there is none"}
	case tool == d.names["drop"] && d.drop(id):
		return runtest.OK("done")
	case tool == d.names["drop"]:
		return &session.Reply{Answered: true, Text: "it has tasks"}
	case tool == d.names["edit"]:
		state, _ := c.Args[d.names["STATE"]].(string)
		d.records[id].title, d.records[id].state = cmp.Or(title, d.records[id].title), cmp.Or(state, d.records[id].state)
	}
	return runtest.OK(map[string]any{"id": id, "text": d.records[id].title, "state": d.records[id].state})
}

func (d *desk) drop(id int64) bool {
	for child, r := range d.records {
		if r.project == id && !d.cascades {
			return false
		} else if r.project == id {
			delete(d.records, child)
		}
	}
	delete(d.records, id)
	return true
}

const deskObjects = `
objects:
  project:
    create: {call: <new project>, args: {<TITLE>: "${new.text}", <HOST>: "198.18.0.${new.number}"}}
    read: {call: <show>, args: {<ID>: "${object.project}"}}
    change: {call: <edit>, args: {<ID>: "${object.project}", <ALL>: false}, vary: [<STATE>, <TITLE>]}
    delete:
      - {call: <drop>, args: {<ID>: "${object.project}"}}
      - {call: <drop many>, args: {<IDS>: ["${object.project}"]}}
  task:
    create: {call: <new task>, args: {<PARENT>: "${object.project}", <TITLE>: "for ${new.text}"}}
    read: {call: <show>, args: {<ID>: "${object.task}"}}
    delete: {call: <drop>, args: {<ID>: "${object.task}"}}
`

// suite writes one with two identities and one step. In both arguments, <role> stands for a name.
func (d *desk) suite(sections, step string) string {
	text := strings.Replace(runtest.Head, "{id: 1}}", "{id: 1}}, bob: {owner: {id: 2}}", 1) + sections + "\nscenarios: [{name: s, steps: [" + step + "]}]\n"
	for role, name := range d.names {
		text = strings.ReplaceAll(text, "<"+role+">", name)
	}
	return text
}

// wantAsBefore fails unless the desk holds just what it held at first.
func (d *desk) wantAsBefore(t *testing.T) {
	t.Helper()
	for id := range d.last {
		if r := d.records[id+1]; (r != nil) != (id < 3) || r != nil && *r != (record{title: "somebody's", state: "open"}) {
			t.Errorf("record %d is now %+v", id+1, r)
		}
	}
}

func (d *desk) timesCalled(role string) (n int) {
	for _, c := range d.calls {
		if c.Tool == d.names[role] {
			n++
		}
	}
	return n
}

// told returns the verdict on a history, and the text that a user is shown.
func told(t *testing.T, h *history.History) (history.Verdict, string) {
	t.Helper()
	result := judge.Judge(h)
	var b strings.Builder
	testkit.Must(t, reports.Text(&b, result))
	return result.Verdict, b.String()
}

func wantTold(t *testing.T, h *history.History, verdict history.Verdict, phrases ...string) {
	t.Helper()
	got, text := told(t, h)
	if got != verdict || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) }) {
		t.Errorf("want %s with %q, got:\n%s", verdict, phrases, text)
	}
}

// wantOnPurpose fails unless these calls, which named a deleted object, were made to see what an unknown id leaves.
func wantOnPurpose(t *testing.T, h *history.History, ids []string) {
	t.Helper()
	for _, call := range h.Calls {
		if slices.Contains(ids, call.ID) && !call.MadeUpID {
			t.Errorf("%s %s named an id that was gone, and free for another", call.Tool, call.Args)
		}
	}
}

// hasGoodKey reports whether the call has a key that the system has issued, and not revoked.
func hasGoodKey(c runtest.Call) bool {
	return c.Revoked.IsZero() && strings.HasSuffix(c.Key, "-of-the-system")
}
