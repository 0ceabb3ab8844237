package objects

import (
	"context"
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
