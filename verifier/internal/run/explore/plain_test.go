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

func TestOneForbiddenObjectDoesNotEndTheTries(t *testing.T) {
	const reads = `{"annotations":{"readOnlyHint":true}`
	worked := false
	system := &runtest.System{
		Offered: []history.Tool{
			{Name: "list_pages", Definition: []byte(reads + "}")},
			{Name: "get_page", Definition: []byte(reads + `,"inputSchema":{"required":["page_id"],"properties":{"page_id":{"type":"integer"}}}}`)},
		},
		Answer: func(c runtest.Call) *session.Reply {
			if c.Tool == "list_pages" {
				return runtest.OK([]any{map[string]any{"id": 1}, map[string]any{"id": 20}})
			}
			if idIn(c, "page_id") != 20 {
				return runtest.Status(403)
			}
			worked = true
			return nil
		},
	}
	if system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [explore: {}]}]", play.Options{}, nil); !worked {
		t.Error("the second page was never read")
	}
}

func TestAReadGetsASecondPageAndItsLargest(t *testing.T) {
	sent := map[string]bool{}
	system := &runtest.System{
		Offered: []history.Tool{{Name: "list", Definition: []byte(`{"annotations":{"readOnlyHint":true},"inputSchema":{"properties":{
			"seite":{"type":"integer"},"pageSize":{"type":"integer","maximum":100},"wait":{"type":"integer","maximum":600}}}}`)}},
		Answer: func(c runtest.Call) *session.Reply {
			for name, value := range c.Args {
				sent[fmt.Sprint(name, "=", value)] = true
			}
			return nil
		},
	}
	system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [explore: {}]}]", play.Options{}, nil)
	if !sent["seite=2"] || !sent["pageSize=100"] || sent["wait=600"] || sent["seite=-1"] {
		t.Errorf("the arguments were %v", sent)
	}
}

func TestAWriteGetsANumberBelowZeroOnlyUnderVary(t *testing.T) {
	for vary, want := range map[string]bool{"<STATE>": false, "<STATE>, <OWNER>": true} {
		d := newDesk(0)
		d.Run(t, d.suite(strings.Replace(deskObjects, "vary: [<STATE>, <TITLE>]", "vary: ["+vary+"]", 1), "explore: {}"), play.Options{}, nil)
		if got := slices.ContainsFunc(d.calls, func(c runtest.Call) bool { return idIn(c, d.names["OWNER"]) == -1 }); got != want {
			t.Errorf("with vary: [%s], -1 was sent: %t", vary, got)
		}
	}
}

// The desk takes no title that explore makes up, as if it were a phone number.
func TestAChangeGoesOnToTheNextFieldIfTheFirstTakesNoValue(t *testing.T) {
	for _, refused := range []string{"TITLE", "STATE"} {
		d := newDesk(0)
		d.before = func(c runtest.Call) *session.Reply {
			if c.Tool == d.names["edit"] && c.Args[d.names[refused]] != nil && hasGoodKey(c) {
				return &session.Reply{Answered: true, Text: "that is not well formed"}
			}
			return nil
		}
		wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {burst: 0}"), play.Options{}, nil), history.Pass, "nothing is left")
	}
}
