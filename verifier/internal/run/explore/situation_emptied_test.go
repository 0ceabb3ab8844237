package explore_test

import (
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestATextIsEmptiedOnlyIfItsObjectKeepsAnother(t *testing.T) {
	for vary, want := range map[string]int{"<TITLE>": 0, "<HOST>": 1} {
		d, emptied, notes := newDesk(0), 0, map[int64]any{}
		d.Offered[3].Definition = []byte(strings.Replace(string(d.Offered[3].Definition), `"properties":{`, `"properties":{"`+d.names["HOST"]+`":{"type":"string"},`, 1))
		d.before = func(c runtest.Call) *session.Reply {
			id := idIn(c, d.names["ID"])
			if note, isSet := c.Args[d.names["HOST"]]; isSet && d.records[id] != nil && hasGoodKey(c) {
				notes[id] = note
			}
			if c.Args[d.names["HOST"]] == "" || c.Args[d.names["TITLE"]] == "" {
				emptied++
			}
			if r := d.records[id]; r != nil && c.Tool == d.names["show"] && hasGoodKey(c) {
				return runtest.OK(map[string]any{"id": id, "text": r.title, "note": notes[id]})
			}
			return nil
		}
		objects := strings.Replace(deskObjects, "vary: [<STATE>, <TITLE>]", "vary: ["+vary+"]", 1)
		wantTold(t, d.Run(t, d.suite(objects, "explore: {}"), play.Options{}, nil), history.Pass, "nothing is left")
		if d.wantAsBefore(t); emptied != want {
			t.Errorf("%s was emptied %d times, want %d", vary, emptied, want)
		}
	}
}
