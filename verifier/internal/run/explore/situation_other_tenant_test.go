package explore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestReadingAnotherTenantsObject(t *testing.T) {
	const head = `version: 1
server: {url: "http://server.example.test", headers: {Key: "${identity.key}"}}
identities: {alice: {key: a-of-the-system, tenant: a}, bob: {key: b-of-the-system, tenant: b}}
`
	for name, c := range map[string]struct {
		// ofA and ofB are the ids in each tenant's list. The tool reads only those if it is guarded, and each tenant's own if numbered.
		ofA, ofB          []int
		guarded, numbered bool
		step, want        string
	}{
		"it is refused":                {ofA: []int{1}, ofB: []int{2}, guarded: true, want: "pass"},
		"it is shown":                  {ofA: []int{1}, ofB: []int{2}, want: "fail"},
		"the lists overlap":            {ofA: []int{1, 3}, ofB: []int{2, 3}, want: "inconclusive"},
		"only their numbers overlap":   {ofA: []int{1, 3}, ofB: []int{2, 3}, numbered: true, want: "fail"},
		"the suite says it is for all": {ofA: []int{1}, ofB: []int{2}, step: "shared: [get_*]"},
	} {
		system := &runtest.System{
			Offered: []history.Tool{
				{Name: "list_items", Definition: []byte(`{"annotations":{"readOnlyHint":true}}`)},
				{Name: "get_item", Definition: []byte(`{"annotations":{"readOnlyHint":true},"inputSchema":{"required":["item_id"],"properties":{"item_id":{"type":"integer"}}}}`)},
			},
			Answer: func(call runtest.Call) *session.Reply {
				own := map[string][]int{"a-of-the-system": c.ofA, "b-of-the-system": c.ofB}[call.Key]
				isAsked := func(id int) bool { return fmt.Sprint(id) == fmt.Sprint(call.Args["item_id"]) }
				switch {
				case own == nil:
					return nil
				case call.Tool == "list_items":
					return runtest.OK(map[string]any{"item_ids": own})
				case c.numbered && isAsked(3):
					return runtest.OK("item 3 of " + call.Key[:1])
				case slices.ContainsFunc(own, isAsked), !c.guarded && slices.ContainsFunc([]int{1, 2, 3}, isAsked):
					return runtest.OK(fmt.Sprint("item ", call.Args["item_id"]))
				}
				return &session.Reply{Answered: true, IsError: true, Text: "no such item"}
			},
		}
		var verdicts []string
		for _, o := range system.Run(t, head+"scenarios: [{name: s, steps: [explore: {"+c.step+"}]}]", play.Options{}, nil).Observations {
			if o.Rule == history.CrossTenant {
				verdicts = append(verdicts, fmt.Sprint(o.Verdict))
			}
		}
		if got := strings.Join(slices.Compact(verdicts), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// Each tenant's list shows an id that the other's does not. Where each numbers its own, it has an object under the other's id too.
func TestAnIDThatTheCallerOnlyAskedForIsNotItsOwn(t *testing.T) {
	for numbersItsOwn, want := range map[bool]history.Verdict{false: history.Fail, true: history.Pass} {
		system := &runtest.System{
			Offered: []history.Tool{
				{Name: "工单列表", Definition: []byte(`{"annotations":{"readOnlyHint":true}}`)},
				{Name: "查看工单", Definition: []byte(`{"annotations":{"readOnlyHint":true},"inputSchema":{"required":["单号"],"properties":{"单号":{"type":"integer"}}}}`)},
			},
			Answer: func(call runtest.Call) *session.Reply {
				switch id := idIn(call, "单号"); {
				case !hasGoodKey(call):
					return nil
				case call.Tool == "工单列表":
					return runtest.OK([]any{map[string]any{"id": 101 + truth.Count(isBobs(call))}, map[string]any{"id": 1}})
				case id != 101 && id != 102 && id != 1:
					return &session.Reply{Answered: true, IsError: true, Text: "there is none"}
				default:
					return runtest.OK(map[string]any{"id": id, "trace": strings.Repeat(call.ID+" x", 3), "text": fmt.Sprintf("t%d%t", id, (numbersItsOwn || id == 1) && isBobs(call))})
				}
			},
		}
		step := "{args: {查看工单: {单号: 101}}}"
		if numbersItsOwn {
			step = "{}"
		}
		head := inTenants(strings.Replace(runtest.Head, "{id: 1}}", "{id: 1}}, bob: {owner: {id: 2}}", 1))
		wantTold(t, system.Run(t, head+"scenarios: [{name: s, steps: [explore: "+step+"]}]", play.Options{}, nil), want)
	}
}

func TestAnotherTenantMustNotReadAnObjectByItsName(t *testing.T) {
	for answer, want := range map[string]history.Verdict{"the object": history.Fail, "an error": history.Pass, "an echo": history.Pass, "null": history.Pass} {
		ofBob := map[any]bool{}
		system := &runtest.System{Answer: func(c runtest.Call) *session.Reply {
			name := c.Args["name"]
			isOfBob, exists := ofBob[name]
			switch {
			case !hasGoodKey(c):
				return nil
			case c.Tool == "put":
				ofBob[name] = isBobs(c)
			case exists && (isOfBob == isBobs(c) || answer == "the object"):
			case answer == "null":
				return runtest.OK("null")
			case answer == "an echo":
				return runtest.OK(fmt.Sprint("there is no ", name))
			default:
				return &session.Reply{Answered: true, Text: "there is none"}
			}
			return runtest.OK(map[string]any{"name": name})
		}}
		system.Offered = []history.Tool{{Name: "put", Definition: []byte("{}")}, {Name: "show", Definition: []byte("{}")}}
		head := inTenants(strings.Replace(runtest.Head, "{id: 1}}", "{id: 1}}, bob: {owner: {id: 2}}", 1))
		wantTold(t, system.Run(t, strings.Replace(head, "  revoke: {", "  # revoke: {", 1)+`objects:
  file:
    create: {call: put, args: {name: "${new.text}"}, id: args.name}
    read: {call: show, args: {name: "${object.file}"}}
scenarios: [{name: s, steps: [explore: {}]}]`, play.Options{}, nil), want)
	}
}
