package explore_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

// answering returns a desk whose creations give this result. Records 1 to 3 are somebody's.
func answering(result func(id int64, title any) any) *desk {
	d := newDesk(0)
	d.before = func(call runtest.Call) *session.Reply {
		reply := d.answerItself(call)
		if strings.Contains(d.names["new project"]+d.names["new task"], call.Tool) && reply != nil && reply.OK {
			return runtest.OK(result(d.last, call.Args[d.names["TITLE"]]))
		}
		return reply
	}
	return d
}

func TestTheReadFindsAnIDThatTheSuiteDoesNotPlace(t *testing.T) {
	for name, result := range map[string]func(int64, any) any{
		"in prose":   func(id int64, title any) any { return fmt.Sprintf("Team 2 has %q (no. %d), in 3 parts.", title, id) },
		"in Chinese": func(id int64, _ any) any { return fmt.Sprintf("已在第2组创建项目%d。", id) },
		"alone":      func(id int64, _ any) any { return id },
		"under another name": func(id int64, title any) any {
			return map[string]any{"new": map[string]any{"no": id, "team": 2, "text": title}}
		},
		"beside a wrong id": func(id int64, title any) any { return map[string]any{"id": 2, "number": id, "text": title} },
		"beside an idle id": func(id int64, title any) any { return map[string]any{"id": id + 900, "number": id, "text": title} },
	} {
		t.Run(name, func(t *testing.T) {
			d := answering(result)
			h := d.Run(t, d.suite(deskObjects, "explore: {burst: 0}"), play.Options{}, nil)
			wantTold(t, h, history.Pass, "nothing is left", "Created      4, 5")
			d.wantAsBefore(t)
		})
	}
}

func TestNoIDIsFoundByAReadThatIgnoresIt(t *testing.T) {
	for _, answer := range []string{"It is in team 2.", "It is in team 2, as no. 3."} {
		d := answering(func(int64, any) any { return answer })
		creating := d.before
		d.before = func(call runtest.Call) *session.Reply {
			if call.Tool == d.names["show"] && hasGoodKey(call) {
				return runtest.OK("The latest is " + d.records[d.last].title)
			}
			return creating(call)
		}
		wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {burst: 0}"), play.Options{}, nil), history.Inconclusive, "nothing showed that the id")
		if d.timesCalled("edit")+d.timesCalled("drop") > 0 {
			t.Errorf("the calls were %v", d.calls)
		}
	}
}

func TestAnInterruptedRunReadsAnIDBeforeItDeletesIt(t *testing.T) {
	var interrupt context.CancelFunc
	d := answering(func(id int64, title any) any {
		interrupt()
		return map[string]any{"id": 2, "number": id, "text": title}
	})
	if d.Run(t, d.suite(deskObjects, "explore: {burst: 0}"), play.Options{}, &interrupt); d.records[2] == nil {
		t.Error("somebody's record is gone")
	}
}

// With no read, the suite takes the number after the #, which may be the team's.
func TestWithoutAReadTwoCreationsMustGiveTwoIDs(t *testing.T) {
	const kind = `
objects:
  project:
    create: {call: <new project>, args: {<TITLE>: "${new.text}", <HOST>: h}, id: "int(data.split('#')[1])"}
    change: {call: <edit>, args: {<ID>: "${object.project}"}, vary: [<STATE>]}
    delete: {call: <drop>, args: {<ID>: "${object.project}"}}
`
	for format, want := range map[string]history.Verdict{"%s, no. %d, is in team #2": history.Inconclusive, "%s is in team 2 as #%d": history.Pass} {
		d := answering(func(id int64, title any) any { return fmt.Sprintf(format, title, id) })
		h := d.Run(t, d.suite(kind, "explore: {burst: 0, skip: [<show>]}"), play.Options{}, nil)
		if wantTold(t, h, want); want == history.Pass {
			d.wantAsBefore(t)
		} else if wantTold(t, h, want, "the same id, 2"); d.timesCalled("edit")+d.timesCalled("drop") > 0 {
			t.Errorf("the calls were %v", d.calls)
		}
	}
}

// One get_item and one delete_item for folders and notes. The creation names just the folder, whose page lists its notes.
func TestAFolderThatShowsTheNewObjectIsNotTakenForIt(t *testing.T) {
	d := newDesk(0)
	d.cascades = true
	d.before = func(c runtest.Call) *session.Reply {
		reply := d.answerItself(c)
		switch {
		case reply == nil || !reply.OK:
		case c.Tool == d.names["new task"]:
			return runtest.OK("Added the note to folder #2.")
		case c.Tool == d.names["show"]:
			text := "# " + d.records[idIn(c, d.names["ID"])].title
			for id := range d.last + 1 {
				if r := d.records[id]; r != nil && r.project == idIn(c, d.names["ID"]) {
					text += "\n- " + r.title
				}
			}
			return runtest.OK(text)
		}
		return reply
	}
	h := d.Run(t, d.suite(`
objects:
  note:
    create: {call: <new task>, args: {<PARENT>: 2, <TITLE>: "${new.text}"}}
    read: {call: <show>, args: {<ID>: "${object.note}"}}
    change: {call: <edit>, args: {<ID>: "${object.note}"}, vary: [<TITLE>]}
    delete: {call: <drop>, args: {<ID>: "${object.note}"}}
`, "explore: {burst: 0}"), play.Options{}, nil)
	if r := d.records[2]; r == nil || r.title != "somebody's" {
		verdict, _ := told(t, h)
		t.Errorf("the user's folder is now %+v, after %d edits and %d deletions; the verdict is %s", r, d.timesCalled("edit"), d.timesCalled("drop"), verdict)
	}
}

// The suite's id is the team's, as in TestWithoutAReadTwoCreationsMustGiveTwoIDs. But the second creation does not come about.
func TestAnIDStaysUnusedIfNoSecondCreationComesAbout(t *testing.T) {
	for _, why := range []string{"Ctrl-C", "500", "only one"} {
		d := newDesk(0)
		var interrupt context.CancelFunc
		d.before = func(c runtest.Call) *session.Reply {
			if c.Tool != d.names["new project"] || !hasGoodKey(c) {
				return nil
			} else if len(d.made) > 0 && why == "500" {
				return runtest.Status(500)
			} else if len(d.made) > 0 {
				return &session.Reply{Answered: true, Text: "the team has one already"}
			}
			if d.answerItself(c); why == "Ctrl-C" {
				interrupt()
			}
			return runtest.OK(fmt.Sprintf("%s, no. %d, is in team #2", c.Args[d.names["TITLE"]], d.last))
		}
		kind := strings.Replace(withoutARead, "<HOST>: h}", `<HOST>: h}, id: "int(data.split('#')[1])"`, 1)
		if d.Run(t, d.suite(kind, "explore: {burst: 0, skip: [<show>]}"), play.Options{}, &interrupt); d.records[2] == nil {
			t.Errorf("%s: somebody's record 2 is gone", why)
		}
	}
}

// A change gives the object a new number, and a deletion succeeds for any number.
func TestAMovedObjectIsNamedHoweverItsIDWasFound(t *testing.T) {
	for _, id := range []string{", id: data.number", ""} {
		d := newDesk(0)
		d.before = func(c runtest.Call) *session.Reply {
			old := idIn(c, d.names["ID"])
			switch {
			case !hasGoodKey(c):
				return nil
			case c.Tool == d.names["drop"]:
				delete(d.records, old)
				return runtest.OK("done")
			case c.Tool == d.names["edit"] && d.records[old] != nil:
				d.last++
				d.records[d.last] = d.records[old]
				delete(d.records, old)
				return runtest.OK(map[string]any{"number": d.last, "text": d.records[d.last].title})
			}
			reply := d.answerItself(c)
			if c.Tool == d.names["new project"] && reply.OK {
				return runtest.OK(map[string]any{"number": d.last, "text": d.records[d.last].title})
			}
			return reply
		}
		_, report := told(t, d.Run(t, d.suite(`
objects:
  project:
    create: {call: <new project>, args: {<TITLE>: "${new.text}", <HOST>: h}`+id+`}
    read: {call: <show>, args: {<ID>: "${object.project}"}}
    change: {call: <edit>, args: {<ID>: "${object.project}", <STATE>: done}}
    delete: {call: <drop>, args: {<ID>: "${object.project}"}}
`, "explore: {burst: 0}"), play.Options{}, nil))
		if len(d.records) == 3 || strings.Contains(report, "nothing is left") {
			t.Errorf("with %q, %d records are left, and the report says that nothing is", id, len(d.records)-3)
		}
	}
}

// The tools take the id only with its Chinese prefix, which nothing sets apart from the words before it.
func TestAChineseIDInProseMustBeDeclared(t *testing.T) {
	const declared = `, id: "data.split('创建')[1]"`
	for id, want := range map[string]history.Verdict{"": history.Inconclusive, declared: history.Pass} {
		d := answering(func(id int64, _ any) any { return fmt.Sprint("已创建工单-", id) })
		d.Offered = []history.Tool{d.Offered[0], d.Offered[1], d.Offered[4]}
		creating := d.before
		d.before = func(c runtest.Call) *session.Reply {
			if c.Tool == d.names["new project"] || !hasGoodKey(c) {
				return creating(c)
			}
			var number int64
			_, _ = fmt.Sscanf(fmt.Sprint(c.Args[d.names["ID"]]), "工单-%d", &number) // any other id names nothing
			c.Args = map[string]any{d.names["ID"]: number}
			if r := d.records[number]; r != nil && c.Tool == d.names["show"] {
				return runtest.OK(r.title)
			}
			return d.answerItself(c)
		}
		wantTold(t, d.Run(t, d.suite(`
objects:
  project:
    create: {call: <new project>, args: {<TITLE>: "${new.text}", <HOST>: h}`+id+`}
    read: {call: <show>, args: {<ID>: "${object.project}"}}
    delete: {call: <drop>, args: {<ID>: "${object.project}"}}
`, "explore: {burst: 0}"), play.Options{}, nil), want)
		if (d.timesCalled("drop") > 0) != (want == history.Pass) {
			t.Errorf("with %q, the calls were %v", id, d.calls)
		}
	}
}

// The list that picks by id says nothing of what the other tools take.
func TestAReadThatListsFindsNoID(t *testing.T) {
	d := answering(func(id int64, title any) any {
		return map[string]any{"data": map[string]any{"id": id - 3, "number": id, "text": title}}
	})
	creating := d.before
	d.before = func(call runtest.Call) *session.Reply {
		if call.Tool != d.names["show"] || !hasGoodKey(call) {
			return creating(call)
		}
		var all []any
		for number, r := range d.records {
			all = append(all, map[string]any{"id": number - 3, "text": r.title})
		}
		return runtest.OK(all)
	}
	objects := strings.Replace(deskObjects, `{<ID>: "${object.project}"}}`, `{<ID>: 1}, fields: "data.filter(r, r.id == object.project)[0]"}`, 1)
	wantTold(t, d.Run(t, d.suite(objects, "explore: {burst: 0}"), play.Options{}, nil), history.Inconclusive, "nothing showed that the id")
	if d.timesCalled("edit")+d.timesCalled("drop") > 0 {
		t.Errorf("the calls were %v", d.calls)
	}
}
