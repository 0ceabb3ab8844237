package explore_test

import (
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

// Each tenant sees only its own records. What the other tenant's change does with one that it cannot find is up to the case.
func TestAChangeMayStoreAnotherObjectForAnotherTenant(t *testing.T) {
	for name, c := range map[string]struct {
		change                            string
		inAList, stores, givesID, isNamed bool
	}{
		"it does nothing, and succeeds":     {change: "<STATE>: held"},
		"it passes over an id in a list":    {change: `<TITLE>: "${new.text}"`, inAList: true},
		"it stores one for an id in a list": {change: `<TITLE>: "${new.text}"`, inAList: true, stores: true, isNamed: true},
		"so, with the text that it had":     {change: `<TITLE>: "${current.text}"`, inAList: true, stores: true, isNamed: true},
		"it stores one":                     {change: `<TITLE>: "${current.text}"`, stores: true, givesID: true},
		"it stores one, and gives no id":    {change: `<TITLE>: "${current.text}"`, stores: true, isNamed: true},
		"it stores a new text, and no id":   {change: `<TITLE>: "${new.text}"`, stores: true, isNamed: true},
	} {
		t.Run(name, func(t *testing.T) {
			d, tenantOf, stored := newDesk(0), map[int64]string{}, 0
			d.before = func(call runtest.Call) *session.Reply {
				if list, _ := call.Args[d.names["IDS"]].([]any); len(list) > 0 {
					call.Args[d.names["ID"]] = list[0]
				}
				id := idIn(call, d.names["ID"])
				switch {
				case !hasGoodKey(call):
					return nil
				case call.Tool == d.names["new project"]:
					tenantOf[d.last+1] = call.Key
					return nil
				case c.inAList && call.Tool == d.names["edit"] && d.records[id] != nil && tenantOf[id] == call.Key:
					return runtest.OK("1 updated")
				case id == 0, d.records[id] == nil, tenantOf[id] == call.Key:
					return nil
				case call.Tool != d.names["edit"]:
					return runtest.Status(404)
				case !c.stores:
					return runtest.OK("0 updated")
				}
				d.last++
				title, _ := call.Args[d.names["TITLE"]].(string)
				if d.records[d.last], tenantOf[d.last], stored = (&record{title: title}), call.Key, stored+1; c.givesID {
					return runtest.OK(map[string]any{"id": d.last, "text": title})
				}
				return runtest.OK("1 created")
			}
			object := `<ID>: "${object.project}"`
			if c.inAList {
				object = `<IDS>: ["${object.project}"]`
			}
			suite := d.suite(`
objects:
  project:
    create: {call: <new project>, args: {<TITLE>: "${new.text}", <HOST>: h}}
    read: {call: <show>, args: {<ID>: "${object.project}"}}
    change: {call: <edit>, args: {`+object+`, `+c.change+`}}
    delete: {call: <drop>, args: {<ID>: "${object.project}"}}
`, "explore: {burst: 0}")
			suite = `version: 1
server: {url: "http://server.example.test", headers: {Key: "${identity.key}"}}
identities: {alice: {key: a-of-the-system, tenant: a}, bob: {key: b-of-the-system, tenant: b}}
` + suite[strings.Index(suite, "objects:"):]
			verdict, text := told(t, d.Run(t, suite, play.Options{}, nil))
			if verdict != history.Pass || (stored > 0) != c.stores || len(d.records) != 3+truth.Count(c.isNamed)*stored || strings.Contains(text, "may have stored another") != c.isNamed {
				t.Errorf("%d were stored, and %d records remain:\n%s", stored, len(d.records), text)
			}
		})
	}
}
