package explore_test

import (
	"fmt"
	"maps"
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

func TestAResultShowsWhetherAnItemWasPassedOver(t *testing.T) {
	for name, c := range map[string]struct {
		answer      func(done, missing []int64) any
		isAllOrNone bool
		want        int
	}{
		"a count": {answer: func(done, _ []int64) any { return map[string]any{"deleted": len(done)} }, want: 2},
		"a count of failures": {answer: func(done, missing []int64) any {
			return map[string]any{"total": len(done) + len(missing), "failed": len(missing)}
		}, want: 2},
		"in Chinese":                 {answer: func(done, _ []int64) any { return fmt.Sprintf("已删除%d条", len(done)) }, want: 2},
		"all or none":                {answer: func(_, missing []int64) any { return map[string]any{"ok": missing == nil} }, isAllOrNone: true, want: 2},
		"with the time that it took": {answer: func(done, missing []int64) any { return map[string]any{"took": 2 - len(missing)} }},
		"always the same": {answer: func(done, missing []int64) any {
			return fmt.Sprint("deleted ", append(done, missing...), " at 10:0", len(done))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(0)
			d.before = func(call runtest.Call) *session.Reply {
				if call.Tool != d.names["drop many"] || !hasGoodKey(call) {
					return nil
				}
				var done, missing []int64
				for _, id := range gjson.Parse(expr.JSON(call.Args[d.names["IDS"]])).Array() {
					if d.records[id.Int()] == nil {
						missing = append(missing, id.Int())
					} else {
						done = append(done, id.Int())
					}
				}
				for _, id := range done {
					if missing == nil || !c.isAllOrNone {
						d.drop(id)
					}
				}
				return runtest.OK(c.answer(done, missing))
			}
			h := d.Run(t, d.suite(deskObjects, "explore: {burst: 0}"), play.Options{}, nil)
			wantTold(t, h, history.Pass, "nothing is left")
			d.wantAsBefore(t)
			if got := len(slices.DeleteFunc(h.Effects, func(e *history.Effect) bool { return !e.PassedOver })); got != c.want {
				t.Errorf("%d items were passed over, want %d", got, c.want)
			}
		})
	}
}

func TestAListOfItemsGetsTwoObjectsOfOneParent(t *testing.T) {
	d, pairs := newDesk(0), 0
	d.Offered = append(d.Offered, history.Tool{Name: "edit_many", Definition: []byte(`{"inputSchema":{"type":"object","properties":{"project":{"type":"integer"},
		"batch":{"type":"object","properties":{"items":{"type":"array","items":{"type":"object","properties":{"id":{"type":"integer"},"state":{"enum":["open","held","done"]}}}}}}}}}`)})
	d.before = func(call runtest.Call) *session.Reply {
		if call.Tool != "edit_many" || !hasGoodKey(call) {
			return nil
		}
		items := gjson.Get(expr.JSON(call.Args), "batch.items").Array()
		for _, item := range items {
			r := d.records[item.Get("id").Int()]
			if r == nil {
				return runtest.Status(404)
			}
			if r.state = item.Get("state").Str; r.project != idIn(call, "project") {
				t.Errorf("%s names a task of project %d", expr.JSON(call.Args), r.project)
			}
		}
		if len(items) == 2 && items[0].Get("id").Int() != items[1].Get("id").Int() {
			pairs++
		}
		return runtest.OK("done")
	}
	objects := strings.TrimSuffix(deskObjects, "\n") + `
    change: {call: edit_many, args: {project: "${object.project}", batch: {items: [{id: "${object.task}"}]}}, vary: [batch.items.state]}
`
	h := d.Run(t, d.suite(objects, "explore: {burst: 0}"), play.Options{}, nil)
	wantTold(t, h, history.Pass, "nothing is left")
	partial := slices.DeleteFunc(h.Calls, func(c *history.Call) bool { return c.Tool != "edit_many" || c.Situation != "partial" })
	if d.wantAsBefore(t); pairs != 2 || len(partial) != 2 {
		t.Errorf("%d calls had two tasks, and %d had one that was deleted", pairs, len(partial))
	}
}

func TestAListOfItemsIsNotTakenToHaveLeftOutWhatItMayHaveStored(t *testing.T) {
	for name, c := range map[string]struct {
		isStored bool
		forGone  func(id, last int64) map[string]any
	}{
		"turned down":           {false, func(id, _ int64) map[string]any { return map[string]any{"id": id, "error": "there is none"} }},
		"stored, like any":      {true, func(id, _ int64) map[string]any { return map[string]any{"id": id, "status": "saved"} }},
		"stored, with a new id": {true, func(id, last int64) map[string]any { return map[string]any{"id": id, "status": "new", "no": last} }},
		"stored, with no id":    {true, func(_, _ int64) map[string]any { return map[string]any{"status": "new"} }},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(0)
			d.Offered = append(d.Offered, history.Tool{Name: "edit_many", Definition: []byte(`{"inputSchema":{"type":"object","properties":{"items":{"type":"array"}}}}`)})
			d.before = func(call runtest.Call) *session.Reply {
				if call.Tool != "edit_many" || !hasGoodKey(call) {
					return nil
				}
				var results []any
				for _, item := range gjson.Get(expr.JSON(call.Args), "items").Array() {
					id := item.Get("id").Int()
					if r := d.records[id]; r != nil {
						r.state, results = "held", append(results, map[string]any{"id": id, "status": "saved"})
						continue
					}
					if c.isStored {
						d.last++
						d.records[d.last] = &record{state: "held"}
					}
					results = append(results, c.forGone(id, d.last))
				}
				return runtest.OK(results)
			}
			objects := strings.TrimSuffix(deskObjects, "\n") + `
    change: {call: edit_many, args: {items: [{id: "${object.task}", state: held}]}}
`
			_, text := told(t, d.Run(t, d.suite(objects, "explore: {burst: 0}"), play.Options{}, nil))
			if strings.Contains(text, "may have stored it anew") != c.isStored || len(d.records) > 4 {
				t.Errorf("%d records remain:\n%s", len(d.records), text)
			}
		})
	}
}

// The store counts on from its highest id. Somebody makes a record as soon as a list has freed that.
func TestAnIDThatAListMayHaveFreedIsNotNamedAgain(t *testing.T) {
	objects := strings.NewReplacer(`delete: {call: <drop>, args: {<ID>: "${object.task}"}}`, `delete: {call: <drop many>, args: {<IDS>: ["${object.task}"]}}`,
		`      - {call: <drop many>, args: {<IDS>: ["${object.project}"]}}`+"\n", "").Replace(deskObjects)
	for _, isQueued := range []bool{false, true} {
		d, theirs, wasLost := newDesk(0), map[*record]int64{}, false
		var job []int64
		requestsSince := 0
		finishJob := func() {
			for _, id := range job {
				d.drop(id)
			}
			if id := slices.Max(slices.Collect(maps.Keys(d.records))) + 1; slices.Contains(job, id) {
				d.records[id] = &record{title: "somebody's"}
				theirs[d.records[id]] = id
			}
			job = nil
		}
		d.before = func(call runtest.Call) *session.Reply {
			if requestsSince++; job != nil && requestsSince > 1 {
				finishJob()
			}
			d.last = slices.Max(slices.Collect(maps.Keys(d.records)))
			ids := gjson.Parse(expr.JSON(call.Args[d.names["IDS"]])).Array()
			if len(ids) != 2 {
				return nil
			}
			had := len(theirs)
			isPartial := d.records[ids[0].Int()] == nil || d.records[ids[1].Int()] == nil
			if job, requestsSince = []int64{ids[0].Int(), ids[1].Int()}, 0; isQueued {
				return runtest.OK("queued")
			}
			if finishJob(); isPartial && len(theirs) > had && !wasLost {
				wasLost = true
				return &session.Reply{Broken: true, Trouble: "connection reset"}
			}
			return runtest.OK("done")
		}
		d.Run(t, d.suite(objects, "explore: {burst: 0}"), play.Options{}, nil)
		for r, id := range theirs {
			if d.records[id] != r {
				t.Errorf("somebody's record %d was deleted; the list was queued: %t", id, isQueued)
			}
		}
		if len(theirs) == 0 || !isQueued && !wasLost {
			t.Errorf("no list freed the highest id; it was queued: %t", isQueued)
		}
	}
}

// The tool clears the cache only for the first id of a list. Somebody then gets the second.
func TestAnObjectOfAListThatReadsAsBeforeIsNotDeletedAgain(t *testing.T) {
	d, cached := newDesk(0), map[int64]string{}
	d.before = func(call runtest.Call) *session.Reply {
		if id := idIn(call, d.names["ID"]); call.Tool == d.names["show"] && cached[id] != "" && hasGoodKey(call) {
			return runtest.OK(map[string]any{"id": id, "text": cached[id], "state": "open"})
		}
		ids := gjson.Parse(expr.JSON(call.Args[d.names["IDS"]])).Array()
		if len(ids) != 2 || len(cached) > 0 {
			return nil
		}
		second := ids[1].Int()
		cached[second], d.records[second] = d.records[second].title, &record{title: "somebody's"}
		d.drop(ids[0].Int())
		return runtest.OK("done")
	}
	_, text := told(t, d.Run(t, d.suite(deskObjects, "explore: {burst: 0}"), play.Options{}, nil))
	for id := range cached {
		if d.records[id] == nil {
			t.Errorf("somebody's record %d was deleted", id)
		}
	}
	if len(cached) != 1 || !strings.Contains(text, "still reads as before") {
		t.Errorf("%d reads were cached:\n%s", len(cached), text)
	}
}
