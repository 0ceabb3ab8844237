package explore_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/follow"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// A notebook is a healthy system with a log. Its SDK turns an id that is no integer down before anything is logged.
type notebook struct {
	runtest.System
	// mu guards the rows, which are read while calls go on.
	mu      sync.Mutex
	notes   map[int64]map[string]any
	last    int64
	pending []*history.Row
	read    int
	lastAt  time.Time
	// shown words the result of get. ListID, if set, is the id in the rows of list.
	shown  func(id int64, note map[string]any) any
	listID string
	// beforeDeleting, if set, edits a note before its deletion is logged.
	beforeDeleting func(note map[string]any)
}

func (n *notebook) Read(context.Context, bool, time.Time) (batch audit.Batch, _ error) {
	time.Sleep(time.Millisecond)
	n.mu.Lock()
	defer n.mu.Unlock()
	batch.Interval = history.Interval{Start: time.Now(), End: time.Now()}
	for ; len(n.pending) > 0; n.pending = n.pending[1:] {
		row := n.pending[0]
		n.read++
		row.Ref, row.Absent, row.Seen, batch.Rows = n.read, n.lastAt, batch.End, append(batch.Rows, row)
	}
	n.lastAt = batch.Start
	return batch, nil
}

func newNotebook() *notebook {
	asJSON := func(id int64, note map[string]any) any {
		all := maps.Clone(note)
		all["id"] = id
		return all
	}
	n := &notebook{notes: map[int64]map[string]any{}, last: 100, shown: asJSON}
	for name, fields := range map[string]string{"get": "id", "list": "", "create": "title", "rename": "id text", "describe": "id text", "append": "id line", "delete": "id"} {
		properties := map[string]any{}
		for _, f := range strings.Fields(fields) {
			properties[f] = map[string]any{"type": map[bool]string{true: "integer", false: "string"}[f == "id"]}
		}
		n.Offered = append(n.Offered, history.Tool{Name: name, Definition: json.RawMessage(expr.JSON(map[string]any{
			"annotations": map[string]any{"readOnlyHint": name == "get" || name == "list"},
			"inputSchema": map[string]any{"type": "object", "properties": properties, "required": append([]string{}, strings.Fields(fields)...)},
		}))})
	}
	n.Answer = func(c runtest.Call) *session.Reply {
		n.mu.Lock()
		defer n.mu.Unlock()
		if c.Key != "a-0123456789" {
			return runtest.Status(401)
		}
		id, isNumber := c.Args["id"].(int64)
		text, isText := "", c.Tool == "get" || c.Tool == "list" || c.Tool == "delete"
		for _, name := range []string{"title", "text", "line"} {
			if value, is := c.Args[name].(string); is {
				text, isText = value, true
			}
		}
		if !isText || !isNumber && c.Tool != "list" && c.Tool != "create" {
			return &session.Reply{Answered: true, IsError: true, Text: "1 validation error"}
		}
		row := &history.Row{Time: time.Now(), UserID: "1", Action: c.Tool, Marker: c.ID, Resource: "note", ResourceID: fmt.Sprint(id), Objects: []string{fmt.Sprint(id)}}
		n.pending = append(n.pending, row)
		note := n.notes[id]
		set := func(field, value string) *session.Reply {
			row.Before, row.After, note[field] = expr.JSON(map[string]any{field: note[field]}), expr.JSON(map[string]any{field: value}), value
			return runtest.OK("done")
		}
		switch {
		case c.Tool == "list":
			row.ResourceID, row.Objects = n.listID, nil
			all := []any{}
			for id := range n.last + 1 {
				if n.notes[id] != nil {
					all = append(all, asJSON(id, n.notes[id]))
				}
			}
			return runtest.OK(all)
		case c.Tool == "create":
			n.last++
			n.notes[n.last] = map[string]any{"title": text, "description": "none", "body": "empty"}
			row.ResourceID, row.Objects, row.After = fmt.Sprint(n.last), []string{fmt.Sprint(n.last)}, expr.JSON(asJSON(n.last, n.notes[n.last]))
			return runtest.OK(asJSON(n.last, n.notes[n.last]))
		case note == nil:
			return &session.Reply{Answered: true, IsError: true, Text: "there is none"}
		case c.Tool == "rename":
			return set("title", text)
		case c.Tool == "describe":
			return set("description", text)
		case c.Tool == "append":
			return set("body", note["body"].(string)+"; "+text)
		case c.Tool == "delete":
			if n.beforeDeleting != nil {
				n.beforeDeleting(note)
			}
			row.Before = expr.JSON(note)
			delete(n.notes, id)
			return runtest.OK("done")
		}
		return runtest.OK(n.shown(id, note))
	}
	return n
}

func (n *notebook) wantPass(t *testing.T, read, changes string) {
	t.Helper()
	wantTold(t, n.explore(t, read, changes), history.Pass)
}

func (n *notebook) explore(t *testing.T, read, changes string) *history.History {
	t.Helper()
	return n.Run(t, notebookHead+`
objects:
  note:
    create: {call: create, args: {title: "${new.text}"}}
    read: `+read+`
    change: `+changes+`
    delete: {call: delete, args: {id: "${object.note}"}}
scenarios: [{name: s, steps: [explore: {burst: 0}]}]
`, play.Options{Rows: follow.Options{Table: n}}, nil)
}

const notebookHead = `version: 1
server: {url: "http://server.example.test", headers: {Key: "${identity.key}", X-Request-Id: "${call.id}"}}
identities: {alice: {key: a-0123456789, owner: {id: 1}}}
audit: {file: log, unlogged: [invalid], columns: {user_id: record.user, action: record.action, marker: record.id, resource: record.type, resource_id: record.object, before: record.old, after: record.new}}
`

const (
	byID       = `{call: get, args: {id: "${object.note}"}}`
	renaming   = `{call: rename, args: {id: "${object.note}", text: "${new.text}"}}`
	describing = `{call: describe, args: {id: "${object.note}", text: "${new.text}"}}`
)

func inProse(id int64, note map[string]any) any {
	return fmt.Sprintf("Note %d: %s\nDescription: %s\nBody: %s", id, note["title"], note["description"], note["body"])
}

// A soft deletion frees the note's title for others, and only then takes the picture for its row.
func TestADeletionsOldValuesAreHeldAgainstTheLastRead(t *testing.T) {
	n := newNotebook()
	n.beforeDeleting = func(note map[string]any) { note["title"] = "(已删除)" }
	wantTold(t, n.explore(t, byID, renaming), history.Fail, "wrong-change", `gives the old value as "(已删除)"`)
}

// Two tools call their argument text, and set two fields.
func TestTwoToolsMayShareAnArgumentsName(t *testing.T) {
	t.Run("JSON", func(t *testing.T) { newNotebook().wantPass(t, byID, "["+renaming+", "+describing+"]") })
	t.Run("prose", func(t *testing.T) {
		n := newNotebook()
		n.shown = inProse
		n.wantPass(t, byID, "["+renaming+", "+describing+"]")
	})
}

// The tool appends a line. In the second case the read ends in something that changes by itself.
func TestAToolMayAppendItsText(t *testing.T) {
	t.Run("JSON", func(t *testing.T) {
		newNotebook().wantPass(t, byID, `{call: append, args: {id: "${object.note}", line: "${new.text}"}}`)
	})
	for name, step := range map[string]int{"a long text": 0, "noise": 1} {
		t.Run(name, func(t *testing.T) {
			n, views := newNotebook(), 0
			n.shown = func(id int64, note map[string]any) any {
				views += step
				return fmt.Sprintf("%s\nViews: %d", inProse(id, note), views)
			}
			n.wantPass(t, byID, `{call: append, args: {id: "${object.note}", line: "${new.text}"}}`)
		})
	}
}

func TestTheRowOfAListNeedNotNameAnObject(t *testing.T) {
	for name, id := range map[string]string{"no id": "", "star": "*"} {
		t.Run(name, func(t *testing.T) {
			n := newNotebook()
			n.listID = id
			n.wantPass(t, `{call: list, args: {limit: 500}, fields: "data.filter(r, r.id == object.note)[0]"}`, renaming)
		})
	}
}

// Bob is told 403, but his call has replaced the title, and with it the run's text.
func TestADeniedChangeThatReplacesTheTextIsReported(t *testing.T) {
	d := newDesk(0)
	d.before = func(c runtest.Call) *session.Reply {
		if r := d.records[idIn(c, d.names["ID"])]; hasGoodKey(c) && c.Tool == d.names["edit"] && r != nil && c.Identity == "bob" {
			r.title = "anonymous"
			return runtest.Status(403)
		}
		return nil
	}
	h := d.Run(t, d.suite(`
objects:
  project:
    create: {call: <new project>, args: {<TITLE>: "${new.text}", <HOST>: h}}
    read: {call: <show>, args: {<ID>: "${object.project}"}}
    change: {call: <edit>, args: {<ID>: "${object.project}", <TITLE>: anonymous}}
    delete: {call: <drop>, args: {<ID>: "${object.project}"}}
`, "explore: {burst: 0}"), play.Options{}, nil)
	wantTold(t, h, history.Fail, "denied-write-applied")
	d.wantAsBefore(t)
}
