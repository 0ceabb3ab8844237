package explore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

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
