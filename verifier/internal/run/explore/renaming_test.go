package explore_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func toolTaking(name, properties, required string, reads bool) history.Tool {
	return history.Tool{Name: name, Definition: json.RawMessage(fmt.Sprintf(`{"annotations":{"readOnlyHint":%t},"inputSchema":{"type":"object","properties":{%s},"required":[%s]}}`, reads, properties, required))}
}

func TestNoWriteGoesByAnObjectsEarlierName(t *testing.T) {
	files := map[string]string{}
	const name, body = `"name":{"type":"string"}`, `,"body":{"type":"string"}`
	s := &runtest.System{Offered: []history.Tool{
		toolTaking("make", name, `"name"`, false), toolTaking("get", name, `"name"`, true), toolTaking("put", name+body, `"name","body"`, false),
		toolTaking("rename", name+`,"to":{"type":"string"}`, `"name","to"`, false), toolTaking("drop", name, `"name"`, false),
	}}
	s.Answer = func(c runtest.Call) *session.Reply {
		n, _ := c.Args["name"].(string)
		if _, exists := files[n]; !c.Revoked.IsZero() && c.Tool == "put" && !exists {
			t.Errorf("a revoked key was tried on %s, which is no file's name", n)
		}
		if !hasGoodKey(c) {
			return nil
		}
		b, hasBody := c.Args["body"].(string)
		to, _ := c.Args["to"].(string)
		_, exists := files[n]
		switch {
		case n == "" || c.Tool == "put" && !hasBody || c.Tool == "rename" && to == "" || c.Tool == "make" && exists:
			return &session.Reply{Answered: true, Text: "invalid"}
		case c.Tool == "make", c.Tool == "put":
			files[n] = b
		case !exists:
			return &session.Reply{Answered: true, Text: "there is none"}
		case c.Tool == "rename":
			b = files[n]
			delete(files, n)
			files[to], n = b, to
		case c.Tool == "drop":
			delete(files, n)
			return runtest.OK("done")
		}
		return runtest.OK(map[string]any{"name": n, "body": files[n]})
	}
	h := s.Run(t, newDesk(0).suite(`
objects:
  file:
    create: {call: make, args: {name: "${new.text}"}, id: data.name}
    read: {call: get, args: {name: "${object.file}"}}
    change:
      - {call: put, args: {name: "${object.file}", body: "${new.text}"}}
      - {call: rename, args: {name: "${object.file}", to: "${new.text}"}}
    delete: {call: drop, args: {name: "${object.file}"}}
`, "explore: {}"), play.Options{}, nil)
	if wantTold(t, h, history.Pass, "nothing is left"); len(files) > 0 {
		t.Errorf("left: %v", files)
	}
}

func TestLaterCasesGoOnWithANewObjectIfAValueRemovesTheFirst(t *testing.T) {
	casesMet := func(removing string) map[string]bool {
		d := newDesk(0)
		d.Offered[3].Definition = []byte(strings.Replace(string(d.Offered[3].Definition), `"properties":{`, `"properties":{"quantity":{"type":"integer"},`, 1))
		d.before = func(c runtest.Call) *session.Reply {
			if id := idIn(c, d.names["ID"]); hasGoodKey(c) && fmt.Sprint(c.Args["quantity"]) == removing && d.records[id] != nil {
				delete(d.records, id)
				return runtest.OK("done")
			}
			return nil
		}
		met := map[string]bool{}
		for _, c := range d.Run(t, d.suite(strings.Replace(deskObjects, "[<STATE>, <TITLE>]", "[<STATE>, <TITLE>, quantity]", 1), "explore: {}"), play.Options{}, nil).Calls {
			met[c.Tool+" in "+string(c.Situation)] = true
		}
		d.wantAsBefore(t)
		return met
	}
	usual := casesMet("no value")
	for _, quantity := range []string{"0", "-1"} {
		met := casesMet(quantity)
		for name := range usual {
			if !met[name] {
				t.Errorf("where %s removes the object, %s is not tried", quantity, name)
			}
		}
	}
}
