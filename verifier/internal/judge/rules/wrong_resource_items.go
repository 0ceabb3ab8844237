package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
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

// checkChildren finds a child that went with its parent, and whose row has the child's type and another id: the parent's, say, or its sibling's.
// One row that names all children of a kind may have any id. First has the row by which each object's type and id are known.
func checkChildren(p *Pass, filings []filing, first map[view.Object]*match.Row) {
	for _, f := range filings {
		known := first[f.Object]
		if !f.Indirect || known == nil || known.Resource == "" {
			continue
		}
		parent := first[view.Object{Tenant: f.Tenant, Kind: f.Call.Kind, ID: f.Related[0]}]
		if parent == nil || parent.Resource == known.Resource || slices.ContainsFunc(rowsOrLateOnes(p.View, f.Work), func(r *match.Row) bool {
			return r.Resource == known.Resource && (r.ResourceID == known.ResourceID || holdsID(r.ResourceID, f.ID))
		}) {
			continue
		}
		for _, r := range f.named.rows {
			mayBeForAll := !f.named.hasTwin(r) && !slices.ContainsFunc(filings, func(sibling filing) bool {
				return sibling.Work == f.Work && sibling.Kind == f.Kind && !slices.Contains(r.Objects, sibling.ID)
			})
			if r.Resource == known.Resource && slices.Contains(r.Objects, f.ID) && isSameForm(r.ResourceID, known.ResourceID) && !mayBeForAll {
				p.Fail(f.Work, func() history.Witness {
					return witness(f.Call, []*history.Row{r.Row}, message.New("%s took %s %s along.", f.Call.Tool, f.Kind, f.ID),
						message.New("%s names the object %s.", auditrow.Name(p.Audit, r.Row), auditrow.Quote(r.ResourceID)), anotherID(known))
				})
				break
			}
		}
	}
}

// hasTwin reports whether another of the call's rows says what this one does, of the same object.
func (n *naming) hasTwin(r *match.Row) bool {
	return slices.ContainsFunc(n.rows, func(other *match.Row) bool {
		return other != r && other.ResourceID == r.ResourceID && other.Field == r.Field && sayTheSame(other, r)
	})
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
	for _, r := range slices.Backward(n.rows) {
		if slices.Contains(objects, r.ResourceID) && n.hasTwin(r) {
			return r
		}
	}
	return nil
}
