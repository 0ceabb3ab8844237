package explore_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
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

func TestAWriteNamesADeletedObjectOnlyIfIDsAreNotGivenOutAgain(t *testing.T) {
	for name, c := range map[string]struct {
		// next returns the id before the next object's.
		next func(d *desk) int64
		want bool
	}{
		"a counter":             {func(d *desk) int64 { return d.last }, true},
		"one above the highest": {func(d *desk) int64 { return slices.Max(slices.Collect(maps.Keys(d.records))) }, true},
		"the lowest free one": {func(d *desk) (id int64) {
			for d.records[id+1] != nil {
				id++
			}
			return id
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			d, named := newDesk(0), map[int64]bool{}
			d.before = func(call runtest.Call) *session.Reply {
				d.last = c.next(d)
				if id := idIn(call, d.names["ID"]); call.Tool != d.names["show"] && id != 0 && d.records[id] == nil {
					if named[id] = true; id == d.last+1 {
						t.Errorf("%d was named when it was the next to be given out", id)
					}
				}
				return nil
			}
			d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil)
			if len(named) > 0 != c.want || len(d.records) != 3 {
				t.Errorf("these ids were named when they were gone: %v; %d records remain", named, len(d.records))
			}
		})
	}
}
