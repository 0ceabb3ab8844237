package explore_test

import (
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/follow"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestAReadGetsItsChoicesTogether(t *testing.T) {
	d, together := newDesk(0), false
	d.Offered = []history.Tool{{Name: "export", Definition: []byte(`{"annotations":{"readOnlyHint":true},"inputSchema":{"type":"object",
		"properties":{"format":{"enum":["json","csv"]},"details":{"type":"boolean"},"then":{"enum":["nothing","delete"]}}}}`)}}
	d.before = func(call runtest.Call) *session.Reply {
		if !hasGoodKey(call) {
			return nil
		}
		if together = together || call.Args["format"] == "csv" && call.Args["details"] == true; call.Args["then"] == "delete" {
			t.Error("a read was told to delete")
		}
		return runtest.OK("done")
	}
	if d.Run(t, d.suite("", "explore: {burst: 0}"), play.Options{}, nil); !together {
		t.Error("no call asked for CSV with the details")
	}
}

// wantExportToPass explores a read with two choices. Answer says whether a call is logged.
func wantExportToPass(t *testing.T, waivers string, answer func(runtest.Call) (logs bool, r *session.Reply)) {
	n := newNotebook()
	n.Offered = []history.Tool{{Name: "export", Definition: []byte(`{"annotations":{"readOnlyHint":true},"inputSchema":{"type":"object",
		"properties":{"format":{"enum":["json","csv"]},"pretty":{"type":"boolean"}}}}`)}}
	n.Answer = func(c runtest.Call) *session.Reply {
		n.mu.Lock()
		defer n.mu.Unlock()
		if c.Key != "a-0123456789" {
			return runtest.Status(401)
		}
		logs, reply := answer(c)
		if logs {
			n.pending = append(n.pending, &history.Row{Time: time.Now(), UserID: "1", Action: c.Tool, Marker: c.ID})
		}
		return reply
	}
	wantTold(t, n.Run(t, notebookHead+waivers+"\nscenarios: [{name: s, steps: [explore: {burst: 0}]}]\n", play.Options{Rows: follow.Options{Table: n}}, nil), history.Pass)
}

// The SDK's validator turns a combination down before anything is logged, and the suite has unlogged: [invalid].
func TestChoicesMayExcludeEachOther(t *testing.T) {
	wantExportToPass(t, "", func(c runtest.Call) (bool, *session.Reply) {
		if c.Args["format"] == "csv" && c.Args["pretty"] == true {
			return false, &session.Reply{Answered: true, IsError: true, Text: "1 validation error: pretty is only for json"}
		}
		return true, runtest.OK("done")
	})
}

func TestAWaiverOfOneChoiceCoversItBesideOthers(t *testing.T) {
	wantExportToPass(t, `waivers: [{rule: missing-row, tool: export, argument: 'format="csv"', reason: it is meant}]`, func(c runtest.Call) (bool, *session.Reply) {
		return c.Args["format"] != "csv", runtest.OK("done")
	})
}

// Either flag alone is harmless.
func TestChoicesStayApartIfOnlyTheSuiteSaysThatAToolReads(t *testing.T) {
	d := newDesk(0)
	d.Offered = []history.Tool{{Name: "find_duplicates", Definition: []byte(`{"inputSchema":{"type":"object",
		"properties":{"preview":{"type":"boolean","default":true},"merge":{"type":"boolean","default":false}}}}`)}}
	d.before = func(c runtest.Call) *session.Reply {
		if !hasGoodKey(c) {
			return nil
		}
		if c.Args["preview"] == false && c.Args["merge"] == true {
			delete(d.records, 2)
		}
		return runtest.OK("done")
	}
	d.Run(t, d.suite("", "explore: {burst: 0, reads: [find_duplicates]}"), play.Options{}, nil)
	d.wantAsBefore(t)
}
