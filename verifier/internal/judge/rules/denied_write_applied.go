package rules

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

var _ = register(Rule{
	Name:     history.DeniedWriteApplied,
	Promise:  message.Fixed("A write that was denied or refused must change nothing."),
	Needs:    "`explore`, and [`objects`](writes.md)",
	Controls: access,
	Order:    146,
	Run:      checkDeniedWrites,
})

// checkDeniedWrites goes by the object, which was read before and after. A denied creation has none, and shows by its text.
func checkDeniedWrites(p *Pass) {
	turnedDown := func(w *match.Work) bool { return w.Ending == outcome.Denied || w.Ending == outcome.Refused }
	seen := map[*match.Work]bool{}
	report := func(w *match.Work, what message.Text) {
		if !seen[w] {
			seen[w] = true
			p.Fail(w, func() history.Witness { return witness(w.Call, nil, ended(w.Call), what) })
		}
	}
	wasRead := map[*match.Work]bool{}
	for _, e := range view.Effects.Of(p.View) {
		if wasRead[e.Write] = true; !turnedDown(e.Write) {
			continue
		}
		if p.Examined(e.Write); e.Happened() {
			report(e.Write, message.New("And yet %s.", e.What()))
		}
	}
	// That a text was not seen means something only for a tool whose texts do show up when it works.
	visible := map[string]bool{}
	for _, t := range view.Traces.Of(p.View) {
		write := t.Write.Call
		if visible[write.Tool] = visible[write.Tool] || t.Stored; t.Stored && turnedDown(t.Write) && !wasRead[t.Write] {
			report(t.Write, message.New("Its own text %s then showed in the result of %s.", write.Mark, t.Read.Call.Tool))
		}
	}
	for _, w := range p.Calls {
		if w.Call.Mark != "" && visible[w.Call.Tool] && turnedDown(w) {
			p.Examined(w)
		}
	}
}
