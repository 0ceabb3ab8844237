package explore_test

import (
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestOnlyAChangeThatDoesNothingGetsAnotherParent(t *testing.T) {
	for more, want := range map[string]int{"": 2, `, <TITLE>: "${new.text}"`: 0} {
		d, moves := newDesk(0), 0
		d.before = func(c runtest.Call) *session.Reply {
			if r, to := d.records[idIn(c, d.names["ID"])], idIn(c, d.names["PARENT"]); r != nil && to != 0 && to != r.project {
				r.project, moves = to, moves+1
			}
			return nil
		}
		suite := strings.Replace(deskObjects, `    delete: {call: <drop>, args: {<ID>: "${object.task}"}}`,
			`    change: {call: <edit>, args: {<ID>: "${object.task}", <PARENT>: "${object.project}"`+more+`}}
    delete: {call: <drop>, args: {<ID>: "${object.task}"}}`, 1)
		wantTold(t, d.Run(t, d.suite(suite, "explore: {}"), play.Options{}, nil), history.Pass, "nothing is left")
		if d.wantAsBefore(t); moves != want {
			t.Errorf("a task was moved %d times, want %d", moves, want)
		}
	}
}
