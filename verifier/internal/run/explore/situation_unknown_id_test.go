package explore_test

import (
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestAnIDIsMadeUpOnlyForAToolThatReads(t *testing.T) {
	const schema = `"inputSchema":{"type":"object","required":["id"],"properties":{"id":{"type":"integer"}}}`
	system := &runtest.System{Offered: []history.Tool{
		{Name: "get", Definition: []byte(`{"annotations":{"readOnlyHint":true},` + schema + `}`)},
		{Name: "close", Definition: []byte(`{` + schema + `}`)},
	}}
	h := system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [explore: {writes: [close], args: {close: {id: 7}}}]}]", play.Options{}, nil)
	for tool, want := range map[string]bool{"get": true, "close": false} {
		if got := slices.ContainsFunc(h.Calls, func(c *history.Call) bool { return c.Tool == tool && c.Situation == "unknown-id" }); got != want || !slices.Contains(system.Log, tool) {
			t.Errorf("%s was called with a made-up id: %t; the system saw %v", tool, got, system.Log)
		}
	}
}
