package explore_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Each system here answers in a way that could lead a run to touch what is not its own, or to miss what it has done.

func idIn(c runtest.Call, argument string) int64 {
	return gjson.Parse(expr.JSON(c.Args[argument])).Int()
}

// answerItself has the desk do what it would, and returns its reply.
func (d *desk) answerItself(c runtest.Call) *session.Reply {
	before := d.before
	defer func() { d.before = before }()
	d.before = nil
	return d.answer(c)
}

func TestAnOuterIDIsOursOnlyOnceItHasBeenRead(t *testing.T) {
	for name, c := range map[string]struct {
		result  func(id int64, title any) any
		verdict history.Verdict
	}{
		"the object's, above its fields": {func(id int64, title any) any {
			return map[string]any{"id": id, "fields": map[string]any{"text": title}}
		}, history.Pass},
		"somebody's, above our object": {func(id int64, title any) any {
			return map[string]any{"id": 2, "last": map[string]any{"no": id, "text": title}}
		}, history.Pass},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(0)
			d.before = func(call runtest.Call) *session.Reply {
				reply := d.answerItself(call)
				if call.Tool == d.names["new project"] && reply != nil && reply.OK {
					return runtest.OK(c.result(d.last, call.Args[d.names["TITLE"]]))
				}
				return reply
			}
			wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil), c.verdict)
			if r := d.records[2]; r == nil || r.title != "somebody's" {
				t.Errorf("somebody's record is now %+v", r)
			}
		})
	}
}

func TestAnArgumentThatKeepsAToolFromWritingStaysAsItIs(t *testing.T) {
	for definition, mayDiffer := range map[string]bool{`{}`: false, `{"readOnlyHint":true}`: true} {
		differed := false
		system := &runtest.System{
			Offered: []history.Tool{{Name: "purge", Definition: []byte(`{"annotations":` + definition +
				`,"inputSchema":{"type":"object","required":["dry","mode"],"properties":{"dry":{"type":"boolean"},"mode":{"type":"string"}}}}`)}},
			Answer: func(c runtest.Call) *session.Reply {
				differed = differed || c.Args["dry"] != true || c.Args["mode"] != "preview"
				return nil
			},
		}
		system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [explore: {reads: [purge], args: {purge: {dry: true, mode: preview}}}]}]", play.Options{}, nil)
		if differed != mayDiffer || !slices.Contains(system.Log, "purge") {
			t.Errorf("with the annotations %s, the arguments differed: %t", definition, differed)
		}
	}
}

// inTenants gives alice and bob a tenant each.
func inTenants(suite string) string {
	return strings.NewReplacer("{owner: {id: 1}", "{tenant: a, owner: {id: 1}", "{owner: {id: 2}", "{tenant: b, owner: {id: 2}").Replace(suite)
}

// isBobs reports whether a call has bob's key. Keys are issued in turn, and only the first two make writes that work.
func isBobs(c runtest.Call) bool { return c.Identity == "bob" }

func TestNoTenantWritesToAnIDThatMayBeOneOfItsOwn(t *testing.T) {
	d, bobs := newDesk(0), newDesk(0)
	// Bob's tenant counts by itself, and has archived records under all the numbers that alice's will get.
	for bobs.last < 200 {
		bobs.last++
		bobs.records[bobs.last] = &record{title: "archived"}
	}
	d.before = func(c runtest.Call) *session.Reply {
		r := bobs.records[idIn(c, d.names["ID"])]
		switch isArchived := r != nil && r.title == "archived"; {
		case !isBobs(c):
			return nil
		case isArchived && c.Tool == d.names["show"]:
			return &session.Reply{Answered: true, Text: "there is none"}
		case isArchived:
			t.Errorf("%s was called on an archived record: %v", c.Tool, c.Args)
		}
		return bobs.answer(c)
	}
	text := strings.Replace(inTenants(d.suite(deskObjects, "explore: {}")), "  revoke: {", "  # revoke: {", 1)
	if d.Run(t, text, play.Options{}, nil); len(bobs.made) == 0 {
		t.Error("bob has made nothing")
	}
}

func TestAChildUnderAnotherTenantsObjectIsFound(t *testing.T) {
	for checksParent, want := range map[bool]history.Verdict{true: history.Pass, false: history.Fail} {
		d, ofBob := newDesk(0), map[int64]bool{}
		d.before = func(c runtest.Call) *session.Reply {
			named := []int64{idIn(c, d.names["ID"]), gjson.Parse(expr.JSON(c.Args[d.names["IDS"]])).Get("0").Int()}
			parent := idIn(c, d.names["PARENT"])
			if checksParent {
				named = append(named, parent)
			}
			if hasGoodKey(c) && slices.ContainsFunc(named, func(id int64) bool { return id != 0 && ofBob[id] != isBobs(c) }) {
				return &session.Reply{Answered: true, Text: "there is none"}
			}
			last := d.last
			reply := d.answerItself(c)
			if d.last > last {
				ofBob[d.last] = parent == 0 && isBobs(c) || ofBob[parent]
			}
			return reply
		}
		text := strings.Replace(inTenants(d.suite(deskObjects, "explore: {}")), "  revoke: {", "  # revoke: {", 1)
		h := d.Run(t, text, play.Options{}, nil)
		if wantTold(t, h, want); want == history.Fail {
			wantTold(t, h, want, "cross-tenant")
		}
		d.wantAsBefore(t)
	}
}

func TestAChildThatCannotBeReadIsNeverDeletedAfterItsParent(t *testing.T) {
	d, ofGone := newDesk(0), []string{}
	d.cascades, d.before = true, func(c runtest.Call) *session.Reply {
		if id := idIn(c, d.names["ID"]); c.Tool == d.names["drop"] && d.records[id] == nil {
			ofGone = append(ofGone, c.ID)
		}
		return nil
	}
	wantOnPurpose(t, d.Run(t, d.suite(strings.Replace(deskObjects, `    read: {call: <show>, args: {<ID>: "${object.task}"}}`+"\n", "", 1), "explore: {}"), play.Options{}, nil), ofGone)
	d.wantAsBefore(t)
}

func TestAnEndedKeyThatIsRefusedMustHaveChangedNothing(t *testing.T) {
	for _, role := range []string{"none", "edit", "drop"} {
		d := newDesk(0)
		d.before = func(c runtest.Call) *session.Reply {
			if !c.Revoked.IsZero() && c.Tool == d.names[role] {
				c.Revoked = time.Time{}
				d.answerItself(c)
				return runtest.Status(401)
			}
			return nil
		}
		if h := d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil); role == "none" {
			wantTold(t, h, history.Pass)
		} else {
			wantTold(t, h, history.Fail, "denied-write-applied")
		}
	}
}

func TestADeniedCreationThatWasStoredIsFoundAndDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		isStored bool
		verdict  history.Verdict
	}{"it was stored": {true, history.Fail}, "only an activity feed shows it": {false, history.Pass}} {
		t.Run(name, func(t *testing.T) {
			d, feed := newDesk(0), []any{}
			d.Offered = append(d.Offered, history.Tool{Name: "all", Definition: []byte(`{"annotations":{"readOnlyHint":true}}`)})
			d.before = func(call runtest.Call) *session.Reply {
				switch {
				case !hasGoodKey(call):
				case call.Tool == "all":
					items := slices.Clone(feed)
					for id, r := range d.records {
						items = append(items, map[string]any{"id": id, "text": r.title})
					}
					return runtest.OK(map[string]any{"items": items, "request": call.ID, "hint": "to add one, call " + d.names["new project"]})
				case isBobs(call) && call.Tool != d.names["show"]:
					if feed = append(feed, map[string]any{"denied": call.Args}); c.isStored && call.Tool == d.names["new project"] {
						d.answerItself(call)
					}
					return runtest.Status(403)
				}
				return nil
			}
			wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil), c.verdict, "nothing is left")
			d.wantAsBefore(t)
		})
	}
}

func TestNothingIsSaidToBeGoneThatMayBeThere(t *testing.T) {
	for name, before := range map[string]func(*desk, runtest.Call) *session.Reply{
		"a deletion only asks for a confirmation": func(d *desk, c runtest.Call) *session.Reply {
			if (c.Tool == d.names["drop"] || c.Tool == d.names["drop many"]) && c.Revoked.IsZero() {
				return runtest.OK("call again, and confirm")
			}
			return nil
		},
		"a creation fails after it has stored the object": func(d *desk, c runtest.Call) *session.Reply {
			if title, _ := c.Args[d.names["TITLE"]].(string); c.Tool == d.names["new project"] && strings.Contains(title, "\x00") {
				d.answerItself(c)
				return &session.Reply{Answered: true, Text: "it cannot be indexed"}
			}
			return nil
		},
	} {
		d, open := newDesk(0), 0
		d.before = func(c runtest.Call) *session.Reply { return before(d, c) }
		for _, duty := range d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil).Duties {
			open += truth.Count(duty.Object != nil && !duty.Done)
		}
		if open == 0 || open != len(d.records)-3 {
			t.Errorf("%s: %d objects are said to be left, and %d are", name, open, len(d.records)-3)
		}
	}
}

func TestASecretThatAChangeMakesIsNotKept(t *testing.T) {
	d, rotations := newDesk(0), 0
	d.before = func(c runtest.Call) *session.Reply {
		rotations += truth.Count(c.Tool == d.names["edit"])
		if id := idIn(c, d.names["ID"]); c.Tool == d.names["show"] && d.records[id] != nil && hasGoodKey(c) {
			return runtest.OK(map[string]any{"id": id, "text": d.records[id].title, "auth": map[string]any{"api_token": fmt.Sprint("tok_live_", rotations)}})
		}
		return nil
	}
	var stored strings.Builder
	if d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{History: &stored}, nil); strings.Contains(stored.String(), "tok_live_") || !strings.Contains(stored.String(), "auth.api_token") {
		t.Error("the history has the token, or not that it changed")
	}
}

// Reads come from a cache, and a deleted object's id goes to somebody else's next one.
func TestNoDeletionThatSucceededIsSentAgain(t *testing.T) {
	d, cache := newDesk(0), map[int64]*session.Reply{}
	d.cascades, d.before = true, func(c runtest.Call) *session.Reply {
		id := cmp.Or(idIn(c, d.names["ID"]), gjson.Parse(expr.JSON(c.Args[d.names["IDS"]])).Get("0").Int())
		isGone := d.records[id] == nil && cache[id] != nil && hasGoodKey(c)
		switch {
		case isGone && c.Tool == d.names["show"]:
			return runtest.OK(expr.JSONOrText(cache[id].Text))
		case isGone:
			t.Errorf("%s was sent for %d, which is gone", c.Tool, id)
		case c.Tool == d.names["show"]:
			reply := d.answerItself(c)
			if reply != nil && reply.OK {
				cache[id] = reply
			}
			return reply
		}
		return nil
	}
	objects, _, _ := strings.Cut(deskObjects, "  task:")
	wantTold(t, d.Run(t, d.suite(objects, "explore: {}"), play.Options{}, nil), history.Inconclusive, "it still reads as before", "no deletion was seen to happen")
}

func TestAFieldThatMovesWhileAKeyIsEndedIsNoProbesDoing(t *testing.T) {
	d := newDesk(0)
	d.before = func(c runtest.Call) *session.Reply {
		if id := idIn(c, d.names["ID"]); c.Tool == d.names["show"] && d.records[id] != nil && hasGoodKey(c) {
			return runtest.OK(map[string]any{"id": id, "text": d.records[id].title, "keys": d.Issued - d.Live()})
		}
		return nil
	}
	wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil), history.Pass)
}

// The result has two numbers beside the run's text, and the suite takes the one that names somebody's record.
func TestAnIDThatReadsAsSomethingElseIsDropped(t *testing.T) {
	for name, ids := range map[string][]int{"at once": {2}, "after one that names nothing": {99, 2}} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(0)
			d.before = func(call runtest.Call) *session.Reply {
				reply := d.answerItself(call)
				if call.Tool == d.names["new project"] && reply != nil && reply.OK {
					return runtest.OK(map[string]any{"id": ids[min(len(d.made), len(ids))-1], "number": d.last, "text": call.Args[d.names["TITLE"]]})
				}
				return reply
			}
			declared := strings.Replace(deskObjects, `${new.number}"}}`, `${new.number}"}, id: data.id}`, 1)
			wantTold(t, d.Run(t, d.suite(declared, "explore: {as: alice}"), play.Options{}, nil), history.Inconclusive)
			if r := d.records[2]; r == nil || *r != (record{title: "somebody's", state: "open"}) {
				t.Errorf("somebody's record is now %+v", r)
			}
		})
	}
}

func TestAColleaguesChangeChangesSomething(t *testing.T) {
	d, changedBy := newDesk(0), map[bool]bool{}
	creators := map[int64]string{}
	d.before = func(call runtest.Call) *session.Reply {
		id := idIn(call, d.names["ID"])
		if r := d.records[id]; call.Tool == d.names["edit"] && r != nil && r.state != "done" {
			changedBy[creators[id] == call.Key] = true
		} else if call.Tool == d.names["new project"] {
			creators[d.last+1] = call.Key
		}
		return nil
	}
	d.Run(t, d.suite(strings.Replace(deskObjects, "<ALL>: false}, vary: [<STATE>, <TITLE>]", "<STATE>: done}", 1), "explore: {}"), play.Options{}, nil)
	if d.wantAsBefore(t); !changedBy[true] || !changedBy[false] {
		t.Errorf("a project's creator has changed it: %t, and a colleague: %t", changedBy[true], changedBy[false])
	}
}

func TestWithoutAReadNoIDIsUsedThatHasARival(t *testing.T) {
	const kind = `
objects:
  project:
    create: {call: <new project>, args: {<TITLE>: "${new.text}", <HOST>: h, <OWNER>: "${new.number}"}%s}
    change: {call: <edit>, args: {<ID>: "${object.project}"}, vary: [<STATE>]}
    delete: {call: <drop>, args: {<ID>: "${object.project}"}}
`
	for name, c := range map[string]struct {
		declared string
		// result has the fields beside the text, given the number that the desk's tools take.
		result  func(number int64, call runtest.Call) map[string]any
		verdict history.Verdict
	}{
		"the tools take the other counter": {"", func(n int64, _ runtest.Call) map[string]any {
			return map[string]any{"id": n - 3, "no": n}
		}, history.Inconclusive},
		"that counter is a text": {"", func(n int64, _ runtest.Call) map[string]any {
			return map[string]any{"id": n - 3, "no": fmt.Sprint(n)}
		}, history.Inconclusive},
		"the suite says which it is": {", id: data.no", func(n int64, _ runtest.Call) map[string]any {
			return map[string]any{"id": n - 3, "no": n}
		}, history.Pass},
		"the tools may take a number that the creation gives": {"", func(n int64, call runtest.Call) map[string]any {
			return map[string]any{"id": n + 100, "no": call.Args[newDesk(0).names["OWNER"]]}
		}, history.Inconclusive},
		"the other numbers are constants and a time": {"", func(n int64, call runtest.Call) map[string]any {
			return map[string]any{"id": n, "version": 1, "team": 5, "person": truth.Count(isBobs(call)), "at": 1_800_000_000 + n}
		}, history.Pass},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(0)
			d.before = func(call runtest.Call) *session.Reply {
				reply := d.answerItself(call)
				if call.Tool == d.names["new project"] && reply != nil && reply.OK {
					fields := c.result(d.last, call)
					fields["text"] = call.Args[d.names["TITLE"]]
					return runtest.OK(fields)
				}
				return reply
			}
			h := d.Run(t, d.suite(fmt.Sprintf(kind, c.declared), "explore: {skip: [<show>]}"), play.Options{}, nil)
			if c.verdict == history.Pass {
				wantTold(t, h, c.verdict)
				d.wantAsBefore(t)
			} else if wantTold(t, h, c.verdict, "both id and no"); d.timesCalled("edit")+d.timesCalled("drop") > 0 || len(d.made) != 2 {
				t.Errorf("the calls were %v", d.calls)
			}
		})
	}
}

// The store goes by names, and reports success for deleting one that it does not have.
func TestARenamedObjectIsDeletedOrSaidToBeLeft(t *testing.T) {
	for newName, want := range map[string]string{"${new.text}": "nothing is left", "fixed": "may have renamed or moved it"} {
		stored := map[any]bool{}
		system := &runtest.System{Answer: func(c runtest.Call) *session.Reply {
			switch name := c.Args["name"]; {
			case !hasGoodKey(c):
				return nil
			case c.Tool == "put":
				stored[name] = true
			case c.Tool == "drop":
				delete(stored, name)
			case !stored[name]:
				return &session.Reply{Answered: true, Text: "there is none"}
			case c.Tool == "move":
				delete(stored, name)
				stored[c.Args["to"]] = true
			}
			return runtest.OK(map[string]any{"name": c.Args["name"]})
		}}
		for _, name := range []string{"put", "show", "move", "drop"} {
			system.Offered = append(system.Offered, history.Tool{Name: name, Definition: []byte("{}")})
		}
		h := system.Run(t, runtest.Head+`objects:
  file:
    create: {call: put, args: {name: "${new.text}"}, id: args.name}
    read: {call: show, args: &it {name: "${object.file}"}}
    change: {call: move, args: {name: "${object.file}", to: "`+newName+`"}}
    delete: {call: drop, args: *it}
scenarios: [{name: s, steps: [explore: {}]}]`, play.Options{}, nil)
		if _, text := told(t, h); !strings.Contains(text, want) || (len(stored) == 0) != (want == "nothing is left") {
			t.Errorf("the store holds %v, and the run says:\n%s", stored, text)
		}
		if moves := slices.DeleteFunc(system.Log, func(tool string) bool { return tool != "move" }); len(stored) == 0 && len(moves) < 2 {
			t.Error("the tool that renames had only its plain call")
		}
	}
}

func TestAnObjectThatAChangeHidesIsDeleted(t *testing.T) {
	d := newDesk(0)
	d.before = func(c runtest.Call) *session.Reply {
		if r := d.records[idIn(c, d.names["ID"])]; c.Tool == d.names["show"] && r != nil && r.state != "open" && hasGoodKey(c) {
			return &session.Reply{Answered: true, Text: "there is none"}
		}
		return nil
	}
	wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil), history.Pass, "nothing is left")
	d.wantAsBefore(t)
}

func TestAChildsIDThatIsGivenOutAgainIsNotDeleted(t *testing.T) {
	d := newDesk(0)
	d.cascades = true
	var reused []int64
	d.before = func(c runtest.Call) *session.Reply {
		var children []int64
		for id, r := range d.records {
			if c.Tool == d.names["drop"] && r.project != 0 && r.project == idIn(c, d.names["ID"]) {
				children = append(children, id)
			}
		}
		reply := d.answerItself(c)
		for _, id := range children {
			if d.records[id] == nil {
				d.records[id], reused = &record{title: "a colleague's"}, append(reused, id)
			}
		}
		return reply
	}
	d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil)
	if reused == nil || slices.ContainsFunc(reused, func(id int64) bool { return d.records[id] == nil }) {
		t.Errorf("of the colleague's records %v, one is gone", reused)
	}
}

// The desk reports success for deleting an id that it does not have.
func TestAnObjectThatGotAnotherNumberIsSaidToBeLeft(t *testing.T) {
	for moves, want := range map[bool]string{true: "may have renamed or moved it", false: "nothing is left"} {
		d, hidden := newDesk(0), map[int64]bool{}
		d.before = func(c runtest.Call) *session.Reply {
			id := idIn(c, d.names["ID"])
			switch r := d.records[id]; {
			case !hasGoodKey(c):
			case c.Tool == d.names["drop"] && r == nil:
				return runtest.OK("done")
			case c.Tool == d.names["show"] && hidden[id]:
				return &session.Reply{Answered: true, Text: "there is none"}
			case c.Tool == d.names["edit"] && r != nil && moves:
				d.last++
				d.records[d.last] = r
				delete(d.records, id)
				return runtest.OK(map[string]any{"id": d.last})
			case c.Tool == d.names["edit"]:
				hidden[id] = true
			}
			return nil
		}
		kind, _, _ := strings.Cut(deskObjects, "  task:")
		wantTold(t, d.Run(t, d.suite(kind, "explore: {}"), play.Options{}, nil), history.Pass, want)
	}
}

// Creating a task returns its project, whose id is also that of somebody's task.
func TestAParentsIDIsNotTakenForItsChilds(t *testing.T) {
	for name, read := range map[string]string{"without a read": "", "with a read of the parent": `read: {call: list, args: {of: "${object.project}"}, fields: "data.tasks.filter(t, t.id == object.task)[0]"}`} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(0)
			d.Offered = append(d.Offered, history.Tool{Name: "list", Definition: []byte("{}")}, history.Tool{Name: "drop task", Definition: []byte("{}")})
			withTasks := func(project int64) *session.Reply {
				var tasks []any
				for id, r := range d.records {
					if r.project == project {
						tasks = append(tasks, map[string]any{"id": id, "project_id": project, "text": r.title})
					}
				}
				return runtest.OK(map[string]any{"id": project, "tasks": tasks})
			}
			d.before = func(c runtest.Call) *session.Reply {
				switch c.Tool {
				case "drop task":
					t.Errorf("task %v was deleted", c.Args["id"])
				case "list":
					return withTasks(idIn(c, "of"))
				case d.names["new task"]:
					d.answerItself(c)
					return withTasks(idIn(c, d.names["PARENT"]))
				}
				return nil
			}
			projects, _, _ := strings.Cut(deskObjects, "  task:")
			wantTold(t, d.Run(t, d.suite(projects+`  task:
    create: {call: <new task>, args: {<PARENT>: "${object.project}", <TITLE>: "${new.text}"}, id: data.id}
    delete: {call: drop task, args: {id: "${object.task}"}}
    `+read, "explore: {}"), play.Options{}, nil), history.Inconclusive, "id must say where the result has the id")
		})
	}
}

func TestAChildThatCannotBeReadIsNotDeletedAgainOnceItsParentIsGone(t *testing.T) {
	d := newDesk(0)
	d.cascades, d.before = true, func(c runtest.Call) *session.Reply {
		if id := idIn(c, d.names["ID"]); c.Tool == d.names["drop"] && d.records[id] != nil && d.records[id].project != 0 {
			return runtest.Status(403)
		}
		return nil
	}
	h := d.Run(t, d.suite(strings.Replace(deskObjects, `    read: {call: <show>, args: {<ID>: "${object.task}"}}`+"\n", "", 1), "explore: {}"), play.Options{}, nil)
	wantTold(t, h, history.Pass, "its parent was deleted")
	d.wantAsBefore(t)
}

func TestAChildWhoseCreationFailedIsGoneWithItsParentOnlyIfOthersWent(t *testing.T) {
	for cascades, want := range map[bool]string{true: "nothing is left", false: "look for that text"} {
		d := newDesk(0)
		d.cascades, d.before = cascades, func(c runtest.Call) *session.Reply {
			if title, _ := c.Args[d.names["TITLE"]].(string); c.Tool == d.names["new task"] && strings.Contains(title, "\x00") {
				return &session.Reply{Answered: true, Text: "it went wrong"}
			}
			return nil
		}
		wantTold(t, d.Run(t, d.suite(strings.Replace(deskObjects, "for ${new.text}", "${new.text}", 1), "explore: {}"), play.Options{}, nil), history.Pass, want)
	}
}

func TestAnObjectIsKnownByItsTextInCapitals(t *testing.T) {
	d := newDesk(0)
	d.before = func(call runtest.Call) *session.Reply {
		if title, isText := call.Args[d.names["TITLE"]].(string); isText {
			call.Args = maps.Clone(call.Args)
			call.Args[d.names["TITLE"]] = strings.ToUpper(title)
		}
		return d.answerItself(call)
	}
	wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {burst: 0}"), play.Options{}, nil), history.Pass, "nothing is left")
	d.wantAsBefore(t)
}
