package explore_test

import (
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

func TestACreationGetsTwoItemsAndLeavesNeither(t *testing.T) {
	answer := func(ids []int64) *session.Reply { return runtest.OK(map[string]any{"ids": ids, "first": ids[0]}) }
	for name, c := range map[string]struct {
		id string
		// forTwo answers a call with two items, given a way to store texts.
		forTwo func(store func(...string) []int64, a, b string) *session.Reply
		// made is how many objects the history has for such calls, and left how many remain.
		made, left int
	}{
		"in order":      {"data.ids[0]", func(store func(...string) []int64, a, b string) *session.Reply { return answer(store(a, b)) }, 4, 0},
		"last first":    {"data.ids[0]", func(store func(...string) []int64, a, b string) *session.Reply { return answer(store(b, a)) }, 4, 0},
		"as one object": {"data.ids[0]", func(store func(...string) []int64, a, b string) *session.Reply { return answer(store(a + " " + b)) }, 1, 0},
		"with somebody's id for the second": {"data.ids[0]", func(store func(...string) []int64, a, b string) *session.Reply {
			return answer([]int64{store(a, b)[0], 2})
		}, 1, 1},
		"turned down half-way": {"data.ids[0]", func(store func(...string) []int64, a, _ string) *session.Reply {
			store(a)
			return runtest.Status(409)
		}, 0, 1},
		"denied half-way": {"data.ids[0]", func(store func(...string) []int64, a, _ string) *session.Reply {
			store(a)
			return runtest.Status(403)
		}, 0, 1},
		"with an id from no list": {id: "data.first"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(0)
			store := func(titles ...string) (ids []int64) {
				for _, title := range titles {
					d.last++
					d.records[d.last], ids = &record{title: title}, append(ids, d.last)
				}
				return ids
			}
			d.Offered = append(d.Offered, history.Tool{Name: "import", Definition: []byte(`{"inputSchema":{"type":"object","properties":{"items":{"type":"array"}}}}`)})
			d.before = func(call runtest.Call) *session.Reply {
				switch titles := gjson.Get(expr.JSON(call.Args), "items.#.title").Array(); {
				case call.Tool != "import" || !hasGoodKey(call):
					return nil
				case len(titles) == 0:
					return runtest.Status(400)
				case len(titles) == 1:
					return answer(store(titles[0].Str))
				case c.forTwo == nil:
					t.Error("it was sent two items")
					return runtest.Status(400)
				default:
					return c.forTwo(store, titles[0].Str, titles[1].Str)
				}
			}
			h := d.Run(t, d.suite(`
objects:
  project:
    create: {call: import, args: {items: [{title: "${new.text}"}]}, id: "`+c.id+`"}
    read: {call: <show>, args: {<ID>: "${object.project}"}}
    delete: {call: <drop>, args: {<ID>: "${object.project}"}}
`, "explore: {burst: 0}"), play.Options{}, nil)
			_, text := told(t, h)
			made := slices.DeleteFunc(h.Edits, func(e *history.Edit) bool {
				return !slices.ContainsFunc(h.Calls, func(call *history.Call) bool { return call.ID == e.Call && call.Several })
			})
			if len(made) != c.made || len(d.records) != 3+c.left || d.records[2] == nil || strings.Contains(text, "nothing is left") != (c.left == 0) {
				t.Errorf("%d were made, and %d records remain:\n%s", len(made), len(d.records), text)
			}
			for id, r := range d.records {
				if id > 3 && !strings.Contains(text, strings.TrimPrefix(r.title, "mcpverify-")) {
					t.Errorf("%s is left, and not named:\n%s", r.title, text)
				}
			}
		})
	}
}
