package objects

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

const mark = "4f2a9c-00001"

func kinds(t *testing.T) map[string]*suite.Object {
	spec, err := suite.Parse("suite.yaml", []byte(`version: 1
scenarios: [{name: s, steps: [exec: [x]]}]
objects:
  ticket:
    create: {call: create, args: {title: "${new.text}"}, id: data.id}
    read: {call: read, args: {id: "${object.ticket}"}}
    delete: {call: delete, args: {id: "${object.ticket}"}}
`), nil)
	testkit.Must(t, err)
	return spec.Objects
}

func answer(text string) *session.Reply { return &session.Reply{Answered: true, OK: true, Text: text} }

func TestAnIDIsOursOnlyBesideOurText(t *testing.T) {
	for result, isOurs := range map[string]bool{
		`{"id": 7, "title": "mcpverify-` + mark + `"}`:                         true,
		`{"id": 7, "last_comment": {"body": "mcpverify-` + mark + `"}}`:        false,
		`{"id": 7, "title": "an older ticket like it"}`:                        false,
		`{"id": 7, "tickets": [{"id": 8, "title": "mcpverify-` + mark + `"}]}`: false,
	} {
		o := &Object{Kind: kinds(t)["ticket"], Marks: []string{mark}}
		if o.Created(nil, answer(result)); o.IsUsable() != isOurs {
			t.Errorf("after %s, its id is %v", result, o.ID)
		}
	}
}

// An earlier run made ticket 7. It may have been deleted since, and its id given out again.
func TestADoubtfulObjectIsDeletedOnlyIfItStillReadsAsOurs(t *testing.T) {
	for name, c := range map[string]struct {
		read          *session.Reply
		deleted, gone bool
	}{
		"ours":            {answer(`{"id": 7, "title": "mcpverify-` + mark + `"}`), true, true},
		"somebody else's": {answer(`{"id": 7, "title": "payroll"}`), false, false},
		"not there":       {&session.Reply{Answered: true, HTTPStatus: http.StatusNotFound}, false, true},
		"system down":     {&session.Reply{Answered: true, HTTPStatus: http.StatusServiceUnavailable}, false, false},
	} {
		o, deleted := &Object{Kind: kinds(t)["ticket"], Creator: "alice", Marks: []string{mark}, ID: int64(7), Doubtful: true}, false
		remover := Remover{Identities: []string{"alice", "bob"}, Note: func(*Object) {}, Send: func(_ context.Context, _ string, call *suite.ObjectCall, _ *Object) *session.Reply {
			if call.Call == "read" && deleted {
				return &session.Reply{Answered: true, HTTPStatus: http.StatusNotFound}
			} else if call.Call == "read" {
				return c.read
			}
			deleted = true
			return answer("{}")
		}}
		synctest.Test(t, func(t *testing.T) { remover.Remove(t.Context(), []*Object{o}) })
		if deleted != c.deleted || o.Gone != c.gone || !o.Gone && o.Left.IsZero() {
			t.Errorf("%s: deleted %t, gone %t, left because %q", name, deleted, o.Gone, o.Left)
		}
	}
}

func TestAnObjectThatCannotBeReadIsDeletedOnlyByTheRunThatMadeIt(t *testing.T) {
	for _, isOfAnEarlierRun := range []bool{false, true} {
		o, deleted := &Object{Kind: kinds(t)["ticket"], Creator: "alice", Marks: []string{mark}, ID: int64(7), Doubtful: isOfAnEarlierRun}, false
		o.Kind.Read = nil
		remover := Remover{Identities: []string{"alice", "bob"}, Note: func(*Object) {}, Send: func(context.Context, string, *suite.ObjectCall, *Object) *session.Reply {
			deleted = true
			return answer("{}")
		}}
		synctest.Test(t, func(t *testing.T) { remover.Remove(t.Context(), []*Object{o}) })
		if deleted == isOfAnEarlierRun || o.Left.IsZero() == isOfAnEarlierRun {
			t.Errorf("of an earlier run: %t; deleted %t, left because %q", isOfAnEarlierRun, deleted, o.Left)
		}
	}
}

// Ticket 1 is deleted last, and ticket 3 first. A deletion that is denied is an ordinary result too.
func TestWhichDeletionsAreBelieved(t *testing.T) {
	for name, c := range map[string]struct {
		keepsDeleted    bool
		denied, already int64
	}{
		"a later one is denied":                   {false, 1, 0},
		"where deleted ones are only marked":      {true, 1, 0},
		"the first was marked with its parent":    {true, 0, 3},
		"the first is denied, where they are too": {true, 3, 0},
	} {
		kind, deleted := kinds(t)["ticket"], map[any]bool{c.already: true}
		var all []*Object
		for id := range int64(3) {
			all = append(all, &Object{Kind: kind, Creator: "alice", Marks: []string{mark}, ID: id + 1})
		}
		if c.already != 0 {
			parent := &Object{Kind: &suite.Object{Kind: "project"}, ID: int64(9), Gone: true}
			all[c.already-1].Parents, deleted[parent.ID] = map[string]any{"project": parent.ID}, true
			all = append(all, parent)
		}
		remover := Remover{Note: func(*Object) {}, Send: func(_ context.Context, _ string, call *suite.ObjectCall, o *Object) *session.Reply {
			switch {
			case call.Call == "delete" && o.ID == c.denied:
				return answer(`{"code": 40301}`)
			case call.Call == "delete":
				deleted[o.ID] = true
				return answer(`{"code": 0}`)
			case deleted[o.ID] && !c.keepsDeleted:
				return &session.Reply{Answered: true, HTTPStatus: http.StatusNotFound}
			}
			return answer(fmt.Sprintf(`{"id": %d, "title": "mcpverify-%s", "deleted": %t}`, o.ID, mark, deleted[o.ID]))
		}}
		synctest.Test(t, func(t *testing.T) { remover.Remove(t.Context(), all) })
		for _, o := range all {
			if o.Gone != deleted[o.ID] {
				t.Errorf("%s: ticket %d is said to be gone: %t", name, o.ID, o.Gone)
			}
		}
	}
}
