package explore_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestAListClearsAFailedCreationOnlyIfItWouldHaveShownIt(t *testing.T) {
	const page = 5
	for name, c := range map[string]struct {
		shown                     func(ids []int64) []int64
		isStored, isLeft, inProse bool
		isTheRead                 bool
	}{
		"all, and it was not stored":             {shown: func(ids []int64) []int64 { return ids }},
		"the kind's read, and it was not stored": {shown: func(ids []int64) []int64 { return ids }, isTheRead: true},
		"the kind's read, and it was stored":     {shown: func(ids []int64) []int64 { return ids }, isTheRead: true, isStored: true},
		"all in prose, and it was not stored":    {shown: func(ids []int64) []int64 { return ids }, inProse: true},
		"all in prose, and it was stored":        {shown: func(ids []int64) []int64 { return ids }, inProse: true, isStored: true, isLeft: true},
		"the newest, and it was not stored":      {shown: func(ids []int64) []int64 { return ids[max(0, len(ids)-page):] }},
		"the newest, and it was stored":          {shown: func(ids []int64) []int64 { return ids[max(0, len(ids)-page):] }, isStored: true},
		"the oldest, and it was stored":          {shown: func(ids []int64) []int64 { return ids[:min(page, len(ids))] }, isStored: true, isLeft: true},
	} {
		t.Run(name, func(t *testing.T) {
			d, failed := newDesk(0), false
			d.Offered = append(d.Offered, history.Tool{Name: "all", Definition: []byte(`{"annotations":{"readOnlyHint":true}}`)})
			d.before = func(call runtest.Call) *session.Reply {
				title, _ := call.Args[d.names["TITLE"]].(string)
				switch {
				case !hasGoodKey(call):
				case call.Tool == "all":
					var items []any
					prose := ""
					for _, id := range c.shown(slices.DeleteFunc(slices.Sorted(maps.Keys(d.records)), func(id int64) bool { return d.records[id].project != 0 })) {
						items = append(items, map[string]any{"id": id, "text": d.records[id].title})
						prose += fmt.Sprintf("- %s (#%d)\n", d.records[id].title, id)
					}
					if c.inProse {
						return runtest.OK(prose)
					}
					return runtest.OK(map[string]any{"items": items})
				case call.Tool == d.names["new project"] && strings.Contains(title, "\x00"):
					if failed = true; c.isStored {
						d.answerItself(call)
					}
					return &session.Reply{Answered: true, Text: "it went wrong"}
				}
				return nil
			}
			objects := deskObjects
			if c.isTheRead {
				objects = strings.Replace(objects, `{call: <show>, args: {<ID>: "${object.project}"}}`, `{call: all, fields: "data.items.filter(r, r.id == object.project)[0]"}`, 1)
			}
			_, text := told(t, d.Run(t, d.suite(objects, "explore: {burst: 0}"), play.Options{}, nil))
			if !failed || strings.Contains(text, "nothing is left") == c.isLeft || len(d.records) > 3 != c.isLeft {
				t.Errorf("%d records remain:\n%s", len(d.records), text)
			}
		})
	}
}

// Each person lists just their own. The first page of one of them is full of older work.
func TestAColleaguesListClearsNoFailedCreation(t *testing.T) {
	for _, bobIsBusy := range []bool{false, true} {
		d, byBob := newDesk(0), map[int64]bool{}
		d.Offered = append(d.Offered, history.Tool{Name: "mine", Definition: []byte(`{"annotations":{"readOnlyHint":true}}`)})
		d.before = func(call runtest.Call) *session.Reply {
			title, hasTitle := call.Args[d.names["TITLE"]].(string)
			switch isBusy := isBobs(call) == bobIsBusy; {
			case !hasGoodKey(call):
			case call.Tool == "mine":
				items := []any{}
				for _, id := range slices.Sorted(maps.Keys(d.records)) {
					if isBusy == (id <= 3) && (isBusy || byBob[id] == isBobs(call)) {
						items = append(items, map[string]any{"id": id, "text": d.records[id].title})
					}
				}
				return runtest.OK(map[string]any{"items": items})
			case call.Tool == d.names["new project"] && hasTitle:
				reply := d.answerItself(call)
				if byBob[d.last] = isBobs(call); strings.Contains(title, "\x00") {
					return &session.Reply{Answered: true, Text: "it went wrong"}
				}
				return reply
			}
			return nil
		}
		if _, text := told(t, d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil)); strings.Contains(text, "nothing is left") != (len(d.records) == 3) {
			t.Errorf("%d records remain:\n%s", len(d.records), text)
		}
	}
}
