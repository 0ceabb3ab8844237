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
			h := d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil)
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
		wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil), history.Inconclusive, "nothing showed that the id")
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
	if d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, &interrupt); d.records[2] == nil {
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
		h := d.Run(t, d.suite(kind, "explore: {skip: [<show>]}"), play.Options{}, nil)
		if wantTold(t, h, want); want == history.Pass {
			d.wantAsBefore(t)
		} else if wantTold(t, h, want, "the same id, 2"); d.timesCalled("edit")+d.timesCalled("drop") > 0 {
			t.Errorf("the calls were %v", d.calls)
		}
	}
}
