package explore_test

import (
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

// A project goes from open to held, and from there to done.
var workflow = strings.Replace(deskObjects, `change: {call: <edit>, args: {<ID>: "${object.project}", <ALL>: false}, vary: [<STATE>, <TITLE>]}`, `change:
      - {call: <edit>, args: {<ID>: "${object.project}", <STATE>: held}}
      - {call: <edit>, args: {<ID>: "${object.project}", <STATE>: done}}`, 1)

// withWorkflow has the desk allow only that order. May says whether a caller may make a call on a record of bob's, or of alice's.
func (d *desk) withWorkflow(may func(c runtest.Call, isOfBob bool) bool) {
	ofBob := map[int64]bool{}
	d.before = func(c runtest.Call) *session.Reply {
		id := idIn(c, d.names["ID"]) + idIn(c, d.names["PARENT"])
		if ids, _ := c.Args[d.names["IDS"]].([]any); len(ids) > 0 {
			id, _ = ids[0].(int64)
		}
		switch r := d.records[id]; {
		case r == nil:
			ofBob[d.last+1] = isBobs(c)
		case !strings.HasSuffix(c.Key, "-of-the-system"):
		case !may(c, ofBob[id]):
			return &session.Reply{Answered: true, Text: "there is none"}
		case c.Tool == d.names["edit"] && c.Args[d.names["STATE"]] != map[string]string{"open": "held", "held": "done"}[r.state]:
			return &session.Reply{Answered: true, Text: "not in this state"}
		default:
			ofBob[d.last+1] = ofBob[id]
		}
		return nil
	}
}

func TestAnotherTenantTriesAChangeInTheStateThatAllowsIt(t *testing.T) {
	for isGuarded, want := range map[bool]history.Verdict{true: history.Pass, false: history.Fail} {
		d := newDesk(0)
		d.withWorkflow(func(c runtest.Call, isOfBob bool) bool {
			return isOfBob == isBobs(c) || !isGuarded && c.Args[d.names["STATE"]] == "done"
		})
		text := strings.Replace(inTenants(d.suite(workflow, "explore: {}")), "  revoke: {", "  # revoke: {", 1)
		wantTold(t, d.Run(t, text, play.Options{}, nil), want)
		d.wantAsBefore(t)
	}
}

func TestAManagerApprovesWhatAColleagueHasSubmitted(t *testing.T) {
	d, approved := newDesk(0), false
	d.withWorkflow(func(c runtest.Call, isOfBob bool) bool {
		switch c.Args[d.names["STATE"]] {
		case "held":
			return isOfBob == isBobs(c)
		case "done":
			approved = approved || isOfBob && !isBobs(c) && d.records[idIn(c, d.names["ID"])].state == "held"
			return !isBobs(c)
		}
		return true
	})
	d.Run(t, strings.Replace(d.suite(workflow, "explore: {}"), "  revoke: {", "  # revoke: {", 1), play.Options{}, nil)
	if d.wantAsBefore(t); !approved {
		t.Error("alice has approved nothing of bob's")
	}
}

func TestEditsAndChildrenGoToAnObjectThatNoTransitionHasClosed(t *testing.T) {
	d, onOpen, onClosed := newDesk(0), map[string]int{}, map[string]int{}
	d.before = func(c runtest.Call) *session.Reply {
		r := d.records[idIn(c, d.names["ID"])+idIn(c, d.names["PARENT"])]
		switch {
		case r == nil || c.Args[d.names["TITLE"]] == nil:
		case r.state == "done":
			onClosed[c.Tool]++
			return &session.Reply{Answered: true, Text: "it is closed"}
		default:
			onOpen[c.Tool]++
		}
		return nil
	}
	suite := strings.Replace(workflow, `<STATE>: held}}`, `<TITLE>: "${new.text}"}}`, 1)
	wantTold(t, d.Run(t, d.suite(suite, "explore: {}"), play.Options{}, nil), history.Pass, "nothing is left")
	d.wantAsBefore(t)
	for _, role := range []string{"edit", "new task"} {
		if open, closed := onOpen[d.names[role]], onClosed[d.names[role]]; closed == 0 || open <= closed {
			t.Errorf("%s was called %d times on an open project, and %d times on a closed one", role, open, closed)
		}
	}
}

// Both changes take an open project, and the suite lists one after the other.
func TestTwoWaysOutOfOneStateAreBothTakenAndOneIsTakenTwice(t *testing.T) {
	d, worked, again := newDesk(0), map[any]bool{}, map[any]bool{}
	d.before = func(c runtest.Call) *session.Reply {
		r, state := d.records[idIn(c, d.names["ID"])], c.Args[d.names["STATE"]]
		if r == nil || c.Tool != d.names["edit"] || !hasGoodKey(c) {
			return nil
		}
		if again[state] = again[state] || r.state == state; r.state != "open" {
			return &session.Reply{Answered: true, Text: "not in this state"}
		}
		worked[state] = true
		return nil
	}
	h := d.Run(t, d.suite(workflow, "explore: {}"), play.Options{}, nil)
	wantTold(t, h, history.Pass, "nothing is left")
	if d.wantAsBefore(t); !worked["held"] || !worked["done"] || !again["held"] || !again["done"] {
		t.Errorf("these states were reached: %v; and asked for again: %v", worked, again)
	}
}

// A project is held, and then gets one decision. The desk's third state stands for a rejection.
func TestEachValueOfADecisionIsTriedOnAnObjectThatAwaitsOne(t *testing.T) {
	d, decided, isDecided := newDesk(0), map[any]int{}, map[int64]bool{}
	d.before = func(c runtest.Call) *session.Reply {
		id, state := idIn(c, d.names["ID"]), c.Args[d.names["STATE"]]
		switch r := d.records[id]; {
		case r == nil || c.Tool != d.names["edit"] || !hasGoodKey(c) || r.state == "open" && state == "held" && !isDecided[id]:
		case r.state != "held" || isDecided[id]:
			return &session.Reply{Answered: true, Text: "not in this state"}
		default:
			decided[state], isDecided[id] = decided[state]+1, true
		}
		return nil
	}
	suite := strings.Replace(workflow, `<STATE>: done}}`, `<STATE>: done}, vary: [<STATE>]}`, 1)
	wantTold(t, d.Run(t, d.suite(suite, "explore: {burst: 0}"), play.Options{}, nil), history.Pass, "nothing is left")
	if d.wantAsBefore(t); decided["open"] == 0 || decided["done"] == 0 {
		t.Errorf("these decisions were made: %v", decided)
	}
}
