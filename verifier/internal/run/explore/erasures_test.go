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

const changeWithoutAText = `
objects:
  project:
    create: {call: <new project>, args: {<TITLE>: "${new.text}", <HOST>: h}}
    read: {call: <show>, args: {<ID>: "${object.project}"}}
    change: {call: <edit>, args: {<ID>: "${object.project}"}}
    delete: {call: <drop>, args: {<ID>: "${object.project}"}}
`

func withChanges(list string) string {
	return strings.Replace(changeWithoutAText, `{call: <edit>, args: {<ID>: "${object.project}"}}`, list, 1)
}

// onEdit has the function answer each edit of a record that exists.
func (d *desk) onEdit(edit func(id int64, r *record) *session.Reply) {
	d.before = func(c runtest.Call) *session.Reply {
		if id := idIn(c, d.names["ID"]); c.Tool == d.names["edit"] && hasGoodKey(c) && d.records[id] != nil {
			return edit(id, d.records[id])
		}
		return nil
	}
}

func TestAnObjectWhoseTextAToolErasesIsStillDeleted(t *testing.T) {
	edits := 0
	for name, c := range map[string]struct {
		title   func(id int64) string
		isShown bool
	}{
		"with a word":               {title: func(int64) string { return "访客" }},
		"with nothing":              {title: func(int64) string { return "" }},
		"with a word and the id":    {title: func(id int64) string { return fmt.Sprintf("Guest %d (2027-01-04)", id) }},
		"with what its result says": {title: func(int64) string { edits++; return fmt.Sprint("Guest ", 1000+edits) }, isShown: true},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(0)
			d.onEdit(func(id int64, r *record) *session.Reply {
				if r.title = c.title(id); c.isShown {
					return runtest.OK(map[string]any{"name": r.title})
				}
				return runtest.OK("done")
			})
			h := d.Run(t, d.suite(changeWithoutAText, "explore: {burst: 0}"), play.Options{}, nil)
			wantTold(t, h, history.Pass, "nothing is left")
			if d.wantAsBefore(t); !slices.ContainsFunc(h.Effects, (*history.Effect).Happened) {
				t.Error("no change was recorded")
			}
		})
	}
}

func TestAnObjectThatGetsARandomTextIsKnownByWhatItKeeps(t *testing.T) {
	d, edits := newDesk(0), 0
	d.before = func(c runtest.Call) *session.Reply {
		switch id := idIn(c, d.names["ID"]); {
		case d.records[id] == nil || !hasGoodKey(c):
		case c.Tool == d.names["show"]:
			return runtest.OK(map[string]any{"id": id, "text": d.records[id].title, "created": 1_800_000_000 + 61*id})
		case c.Tool == d.names["edit"]:
			edits++
			d.records[id].title = fmt.Sprint("Guest ", 1000+edits)
			return runtest.OK("done")
		}
		return nil
	}
	wantTold(t, d.Run(t, d.suite(changeWithoutAText, "explore: {burst: 0}"), play.Options{}, nil), history.Pass, "nothing is left")
	d.wantAsBefore(t)
}

// Nothing shows that such a record is ours, so it is left. The other changes go on with a new one.
func TestAnObjectThatGetsARandomTextIsSaidToBeLeft(t *testing.T) {
	d, edits := newDesk(0), 0
	d.before = func(c runtest.Call) *session.Reply {
		if r := d.records[idIn(c, d.names["ID"])]; r != nil && hasGoodKey(c) && c.Args[d.names["ALL"]] == true {
			edits++
			r.title = fmt.Sprint("Guest ", 1000+edits)
			return runtest.OK("done")
		}
		return nil
	}
	objects := withChanges(`[{call: <edit>, args: {<ID>: "${object.project}", <ALL>: true}}, {call: <edit>, args: {<ID>: "${object.project}", <STATE>: held}}]`)
	h := d.Run(t, d.suite(objects, "explore: {as: alice, burst: 0}"), play.Options{}, nil)
	wantTold(t, h, history.Inconclusive, "it does not read as the object that the run made")
	if edits != 2 || len(d.records) != 3+edits || !slices.ContainsFunc(h.Effects, func(e *history.Effect) bool { return len(e.Fields) == 1 && e.Fields[0].New == "held" }) {
		t.Errorf("%d texts were erased, %d records are there, or the second change was not seen", edits, len(d.records))
	}
}

// The change removes our object, and somebody's new record gets its id before we look.
func TestARecordThatTakesTheIDDuringAChangeIsLeftAlone(t *testing.T) {
	for name, c := range map[string]struct {
		reply *session.Reply
		// erasures is how often the tool first only erases the object's text.
		erasures int
	}{
		"the change succeeds":          {reply: runtest.OK("done")},
		"it fails":                     {reply: &session.Reply{Answered: true, Text: "it went wrong"}},
		"its answer is lost":           {reply: &session.Reply{Trouble: "connection reset"}},
		"the object has lost its text": {reply: runtest.OK("done"), erasures: 1},
	} {
		t.Run(name, func(t *testing.T) {
			d, others, edits := newDesk(0), map[int64]record{}, map[int64]int{}
			d.onEdit(func(id int64, r *record) *session.Reply {
				if edits[id]++; edits[id] <= c.erasures {
					r.title = "Guest"
					return runtest.OK("done")
				}
				if _, isTaken := others[id]; isTaken {
					t.Errorf("somebody's record %d was changed", id)
				}
				others[id] = record{title: "payroll " + strings.Repeat("I", len(others)+1), state: "open"}
				*r = others[id]
				return new(*c.reply)
			})
			_, text := told(t, d.Run(t, d.suite(changeWithoutAText, "explore: {burst: 0}"), play.Options{}, nil))
			if len(others) == 0 || strings.Contains(text, "nothing is left") {
				t.Errorf("%d ids were taken, and the run says:\n%s", len(others), text)
			}
			for id, r := range others {
				if d.records[id] == nil || *d.records[id] != r {
					t.Errorf("somebody's record %d is now %v", id, d.records[id])
				}
			}
		})
	}
}

// Two such records differ in a field that is made from the id, and each has there what our object had.
func TestAFieldThatIsMadeFromTheIDDoesNotShowThatARecordIsOurs(t *testing.T) {
	d, others := newDesk(0), map[int64]bool{}
	d.before = func(c runtest.Call) *session.Reply {
		switch id := idIn(c, d.names["ID"]); {
		case d.records[id] == nil || !hasGoodKey(c):
		case c.Tool == d.names["show"]:
			return runtest.OK(map[string]any{"id": id, "text": d.records[id].title, "node": fmt.Sprintf("%x", fmt.Sprint("Project:", 7*id))})
		case c.Tool == d.names["edit"]:
			others[id], d.records[id].title = true, "payroll "+strings.Repeat("I", len(others))
			return runtest.OK("done")
		}
		return nil
	}
	wantTold(t, d.Run(t, d.suite(changeWithoutAText, "explore: {burst: 0}"), play.Options{}, nil), history.Inconclusive, "May be left")
	for id := range others {
		if d.records[id] == nil {
			t.Errorf("somebody's record %d was deleted", id)
		}
	}
}

func TestAChildWhoseTextIsErasedIsDeletedAfterAChangeOfItsParent(t *testing.T) {
	d := newDesk(0)
	d.cascades = false
	d.before = func(c runtest.Call) *session.Reply {
		if r := d.records[idIn(c, d.names["ID"])]; r != nil && r.project != 0 && c.Tool == d.names["edit"] && hasGoodKey(c) {
			r.title = "[redacted]"
			return runtest.OK(map[string]any{"text": r.title})
		}
		return nil
	}
	objects := deskObjects + `    change: {call: <edit>, args: {<ID>: "${object.task}", <ALL>: true}}` + "\n"
	wantTold(t, d.Run(t, d.suite(objects, "explore: {burst: 0}"), play.Options{}, nil), history.Pass, "nothing is left")
	d.wantAsBefore(t)
}

// A CRM merges our contact into contact 1. Our id then is an alias of the survivor, for every tool.
func TestTheRecordThatOursWasMergedIntoIsLeftAlone(t *testing.T) {
	for _, answer := range []string{"done", "the survivor"} {
		t.Run(answer, func(t *testing.T) {
			d, merged := newDesk(0), map[int64]bool{}
			d.before = func(c runtest.Call) *session.Reply {
				id := idIn(c, d.names["ID"])
				switch {
				case !hasGoodKey(c):
				case merged[id] && d.records[1] == nil:
					return &session.Reply{Answered: true, Text: "there is none"}
				case merged[id] && c.Tool == d.names["drop"]:
					delete(d.records, 1)
					return runtest.OK("done")
				case merged[id]:
					return runtest.OK(map[string]any{"id": 1, "text": d.records[1].title, "state": "open", "redirected_from": id})
				case c.Tool == d.names["edit"] && d.records[id] != nil && d.records[1] != nil:
					delete(d.records, id)
					if merged[id] = true; answer == "done" {
						return runtest.OK("done")
					}
					return runtest.OK(map[string]any{"id": 1, "text": d.records[1].title})
				}
				return nil
			}
			_, text := told(t, d.Run(t, d.suite(changeWithoutAText, "explore: {burst: 0}"), play.Options{}, nil))
			if d.records[1] == nil {
				t.Errorf("somebody's record 1 was deleted, and the run says:\n%s", text)
			}
		})
	}
}

// Only a closed account may be anonymized.
func TestAnErasureMayNeedAnEarlierChange(t *testing.T) {
	d := newDesk(0)
	d.before = func(c runtest.Call) *session.Reply {
		r := d.records[idIn(c, d.names["ID"])]
		if r == nil || !hasGoodKey(c) || c.Args[d.names["ALL"]] != true {
			return nil
		} else if r.state != "done" {
			return &session.Reply{Answered: true, Text: "close it first"}
		}
		r.title = "Guest"
		return runtest.OK("done")
	}
	h := d.Run(t, d.suite(withChanges(`[{call: <edit>, args: {<ID>: "${object.project}", <STATE>: done}}, {call: <edit>, args: {<ID>: "${object.project}", <ALL>: true}}]`), "explore: {burst: 0}"), play.Options{}, nil)
	wantTold(t, h, history.Pass, "nothing is left")
	d.wantAsBefore(t)
}

// The id goes to somebody's record during the nth edit. No later write may name it.
func TestNoWriteNamesAnIDThatMayHaveBeenTaken(t *testing.T) {
	for _, n := range []int{1, 12, 18} { // plain, duplicate and at-once
		d, edits, taken, hit := newDesk(0), 0, int64(0), ""
		d.before = func(c runtest.Call) *session.Reply {
			id := idIn(c, d.names["ID"])
			if c.Tool == d.names["show"] || !hasGoodKey(c) || d.records[id] == nil {
				return nil
			}
			if id == taken && hit == "" {
				hit = c.ID
			}
			if c.Tool == d.names["edit"] {
				if edits++; edits == n {
					taken, *d.records[id] = id, record{title: "payroll", state: "open"}
					return runtest.OK("done")
				}
			}
			return nil
		}
		h := d.Run(t, d.suite(withChanges(`{call: <edit>, args: {<ID>: "${object.project}"}, vary: [<TITLE>, <STATE>]}`), "explore: {burst: 0}"), play.Options{}, nil)
		for _, c := range h.Calls {
			if c.ID == hit {
				t.Errorf("edit %d: somebody's record %d was sent %s (%s) as if it were %v, and is now %+v", n, taken, c.Args, c.Situation, c.Objects, d.records[taken])
			}
		}
	}
}
