package explore_test

import (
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
