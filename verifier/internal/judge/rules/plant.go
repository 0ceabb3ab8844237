package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// A SelfTest says how to find out whether a run would have noticed a breach of its rule.
type SelfTest struct {
	// Promise is the rule in a signer's words. Required is set if no sign-off is accepted while it is not shown.
	Promise  string
	Required bool
	// Needs are the columns of which one must be mapped. Lacking says what to do if none is,
	// Nothing what to do if no fault can be planted, and Missed, if set, what to do if one goes unnoticed.
	Needs                    []history.Field
	Lacking, Nothing, Missed string
	// Advise, if set, may improve on that advice with what the run has seen.
	Advise func(*view.View, *history.Strength)
	Plants []Plant
	// Contrast, if set, may lower the level. A planted fault strikes one row. A real one may strike all rows alike,
	// and then shows only if the run has made calls that differ.
	Contrast func(*view.View) history.Strength
}

// A Plant is one kind of fault.
type Plant struct {
	// Suits reports whether it can strike a call's row. The row is nil for a plant that strikes the call.
	Suits func(v *view.View, w *match.Work, r *match.Row) bool
	// Row returns what stands in the row's place. It is given a copy.
	Row  func(v *view.View, w *match.Work, r history.Row) []history.Row
	Call func(*history.Call)
	// Throughout is set if it strikes all rows that it suits at once.
	Throughout bool
}

// isOwed suits the row of a call that must leave one, and whose key was good. Of a tool's several
// rows, one may rightly be absent when explore varies the arguments.
func isOwed(v *view.View, w *match.Work, _ *match.Row) bool {
	c := w.Call
	if w.Nameless || c.Explored() && len(w.Rows) > 1 && (!c.IsPlain() || w.Ending != outcome.Succeeded) && !c.Concurrent {
		return false
	}
	return w.Ending == outcome.Succeeded || w.Failed() && w.Should.Least > 0 && !v.ByTotals(w)
}

// editing makes the plant that changes one such row.
func editing(edit func(v *view.View, w *match.Work, r *history.Row)) Plant {
	return Plant{Suits: isOwed, Row: func(v *view.View, w *match.Work, r history.Row) []history.Row {
		edit(v, w, &r)
		return []history.Row{r}
	}}
}

// where narrows a plant to some rows.
func (p Plant) where(suits func(*view.View, *match.Work, *match.Row) bool) Plant {
	before := p.Suits
	p.Suits = func(v *view.View, w *match.Work, r *match.Row) bool { return before(v, w, r) && suits(v, w, r) }
	return p
}

// otherKey returns another key of the run that differs so, or else a stranger's.
func otherKey(v *view.View, differs func(*history.Key) bool) *history.Key {
	if i := slices.IndexFunc(v.History.Keys, differs); i >= 0 {
		return v.History.Keys[i]
	}
	return &history.Key{ID: "planted", UserID: "planted", Email: "planted@example.test"}
}

// distinct counts the values that a trait has among the successes that left rows. Denials do not count: other code logs those.
func distinct(v *view.View, trait func(*match.Work) string) int {
	seen := map[string]bool{}
	for _, w := range v.Calls {
		if len(w.Rows) > 0 && w.Ending == outcome.Succeeded && !w.Nameless && trait(w) != "" {
			seen[trait(w)] = true
		}
	}
	return len(seen)
}

var callATool = message.Fixed("call a tool that succeeds and leaves a row")

// oneAtATime is the level of a promise that a queue or a shared variable could break, in a run that made its calls one by one.
func oneAtATime(v *view.View, advice string) history.Strength {
	if v.HasStep("load") || v.HasStep("explore") {
		advice = message.Fixed("no such calls were made at once; that takes a load or a burst above 0, and a tool that only reads and works for each identity")
	}
	return history.Strength{Level: history.PartlyShown, Advice: advice}
}
