package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// checkItems finds a write on two objects that has a row for each, and files both under the same one. One row for the whole call may have either id.
func checkItems(p *Pass, all *allNamings) {
	effects := slices.DeleteFunc(slices.Clone(view.Effects.Of(p.View)), func(e view.Effect) bool { return e.Indirect || !e.Happened() })
	for _, e := range append(effects, creations.Of(p.View)...) {
		n := all.ofCall[e.Write]
		if n == nil || !n.Call.Several || !p.HasItsOwn(e.Write) {
			continue
		}
		// The tool may log each call twice, as it comes and as it ends.
		alsoForOne := func(other *naming) bool {
			return other.Call.Tool == n.Call.Tool && !other.Call.Several && other.secondForOneID(p) != nil
		}
		hasItsID := func(r *match.Row) bool { return holdsID(r.ResourceID, e.Object) }
		if r := n.secondForOneID(p); r != nil && !slices.ContainsFunc(rowsOrLateOnes(p.View, e.Write), hasItsID) && !slices.ContainsFunc(all.list, alsoForOne) {
			reportResource(p, n, argument{value: e.Object}, r, history.Fail, message.New("Both rows of the call have that id, and none has this one's."))
		}
	}
}

// secondForOneID returns a row that says what an earlier one of the call does, of the same one of its objects, or nil.
func (n *naming) secondForOneID(p *Pass) *match.Row {
	objects := n.Call.Objects
	if n.Call.Intent == history.Created {
		objects = nil // those were its parents
		for _, e := range creations.Of(p.View) {
			if e.Write == n.Work {
				objects = append(objects, e.Object)
			}
		}
	}
	for i, r := range n.rows {
		if slices.Contains(objects, r.ResourceID) && slices.ContainsFunc(n.rows[:i], func(earlier *match.Row) bool {
			return earlier.ResourceID == r.ResourceID && earlier.Field == r.Field && sayTheSame(earlier, r)
		}) {
			return r
		}
	}
	return nil
}
