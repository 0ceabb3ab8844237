package explore_test

import (
	"fmt"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestAListGetsTheCursorThatItGave(t *testing.T) {
	for _, c := range []struct {
		argument, result string
		isSent           bool
	}{
		{"cursor", `{"items":[1],"next_cursor":"c2t1+A=="}`, true},
		{"pageToken", `{"nextPageToken":"c2t1+A==","items":[1]}`, true},
		{"after", `{"pageInfo":{"endCursor":"c2t1+A==","startCursor":"AAAA"}}`, true},
		{"cursor", `{"next":"https://api.example.test/v1/items?cursor=c2t1%2BA%3D%3D&limit=1"}`, true},
		{"cursor", "| one |\n\nNext cursor: `c2t1+A==`", true},
		{"游标", `{"下一页游标":"c2t1+A=="}`, true},
		{"cursor", `{"items":[{"after":"c2t1+A=="}],"biomarker":"c2t1+A==","访问令牌":"c2t1+A==","next_cursor":null}`, false},
		{"cursor", `{"prev_cursor":"c2t1+A==","startCursor":"c2t1+A=="}`, false},
		{"query", `{"next_cursor":"c2t1+A=="}`, false},
		{"cursor", `{"next":"c2t1+A==@example.test"}`, false},
	} {
		isSent := false
		system := &runtest.System{
			Offered: []history.Tool{{Name: "list", Definition: fmt.Appendf(nil,
				`{"annotations":{"readOnlyHint":true},"inputSchema":{"properties":{%q:{"type":"string"},"limit":{"type":"integer","default":50}}}}`, c.argument)}},
			Answer: func(call runtest.Call) *session.Reply {
				if isSent = isSent || call.Args[c.argument] == "c2t1+A=="; idIn(call, "limit") == 1 {
					return runtest.OK(c.result)
				}
				return nil
			},
		}
		if system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [explore: {}]}]", play.Options{}, nil); isSent != c.isSent {
			t.Errorf("after %s, the cursor was sent as %s: %t", c.result, c.argument, isSent)
		}
	}
}
