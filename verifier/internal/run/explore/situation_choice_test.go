package explore_test

import (
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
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
