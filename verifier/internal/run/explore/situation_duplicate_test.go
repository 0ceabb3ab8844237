package explore_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestWhatASecondCreationLeaves(t *testing.T) {
	const nothing, maybe = "nothing is left", "look for that text"
	storesAndFails := func(d *desk, id int64) *session.Reply {
		d.last++
		d.records[d.last] = &record{title: d.records[id].title}
		return &session.Reply{Answered: true, Text: "its folder is there already"}
	}
	for name, c := range map[string]struct {
		answer  func(d *desk, first int64) *session.Reply
		hasList bool
		want    string
		remain  int
	}{
		"a second object":           {func(*desk, int64) *session.Reply { return nil }, false, nothing, 0},
		"a conflict":                {func(*desk, int64) *session.Reply { return runtest.Status(409) }, false, nothing, 0},
		"a no in words, and a list": {func(*desk, int64) *session.Reply { return runtest.OK("it is there already") }, true, nothing, 0},
		"an error after storing":    {storesAndFails, false, maybe, 1},
		"that, and a list":          {storesAndFails, true, nothing, 0},
		"the first object": {func(d *desk, id int64) *session.Reply {
			return runtest.OK(map[string]any{"id": id, "text": d.records[id].title, "code": 409})
		}, false, nothing, 0},
		"one in place of the first, whose id goes to somebody": {func(d *desk, id int64) *session.Reply {
			d.records[id] = &record{title: "somebody's"}
			return nil
		}, false, "does not read as the object", 1},
	} {
		t.Run(name, func(t *testing.T) {
			d, duplicates, ofGone := newDesk(0), 0, []string{}
			if c.hasList {
				d.Offered = append(d.Offered, history.Tool{Name: "list", Definition: []byte(`{"annotations":{"readOnlyHint":true}}`)})
			}
			d.before = func(call runtest.Call) *session.Reply {
				var all []any
				for id, r := range d.records {
					if all = append(all, map[string]any{"id": id, "text": r.title}); call.Tool == d.names["new project"] && call.Args[d.names["TITLE"]] == r.title {
						duplicates++
						return c.answer(d, id)
					}
				}
				if r := d.records[idIn(call, d.names["ID"])]; call.Tool == d.names["drop"] && r == nil {
					ofGone = append(ofGone, call.ID)
				} else if call.Tool == d.names["drop"] && r.title == "somebody's" {
					t.Errorf("an id was deleted that is no longer the run's: %v", call.Args)
				}
				if call.Tool == "list" && d.answerItself(call) != nil {
					return runtest.OK(all)
				}
				return nil
			}
			h := d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil)
			wantOnPurpose(t, h, ofGone)
			for _, call := range h.Calls {
				if call.Duplicate && slices.ContainsFunc(h.Edits, func(e *history.Edit) bool { return e.Call == call.ID }) {
					t.Errorf("%s made an object, and is excused as a duplicate", call.Args)
				}
			}
			if _, text := told(t, h); duplicates != 1 || len(d.records) != 3+c.remain || !strings.Contains(text, c.want) {
				t.Errorf("%d duplicates were sent, and %d records remain:\n%s", duplicates, len(d.records)-3, text)
			}
		})
	}
}

func TestANameThatWasTakenTwiceMayBeLeftIfNothingReadsIt(t *testing.T) {
	for isUnique, want := range map[bool]string{true: "nothing is left", false: "created twice under one name"} {
		taken := map[any]bool{}
		system := &runtest.System{Answer: func(c runtest.Call) *session.Reply {
			wasTaken := taken[c.Args["name"]]
			if taken[c.Args["name"]] = true; c.Tool == "add" && wasTaken && isUnique {
				return &session.Reply{Answered: true, Text: "it is there already"}
			}
			return nil
		}}
		system.Offered = []history.Tool{{Name: "add", Definition: []byte("{}")}, {Name: "drop", Definition: []byte("{}")}}
		wantTold(t, system.Run(t, runtest.Head+`objects:
  tag:
    create: {call: add, args: {name: "${new.text}"}, id: args.name}
    delete: {call: drop, args: {name: "${object.tag}"}}
scenarios: [{name: s, steps: [explore: {}]}]`, play.Options{}, nil), history.Pass, want)
	}
}

func TestAnEditIsMadeAgainWithTheSameText(t *testing.T) {
	d, again := newDesk(0), 0
	d.before = func(c runtest.Call) *session.Reply {
		if r := d.records[idIn(c, d.names["ID"])]; hasGoodKey(c) && c.Tool == d.names["edit"] && r != nil && c.Args[d.names["TITLE"]] == r.title {
			again++
		}
		return nil
	}
	objects := strings.Replace(deskObjects, "[<STATE>, <TITLE>]", "[<TITLE>]", 1)
	wantTold(t, d.Run(t, d.suite(objects, "explore: {}"), play.Options{}, nil), history.Pass, "nothing is left")
	if d.wantAsBefore(t); again != 1 {
		t.Errorf("%d edits gave the title that was there already", again)
	}
}
