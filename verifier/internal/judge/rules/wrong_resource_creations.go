package rules

import (
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// checkCreations holds the id in a creation's row against the one under which later calls for that object were logged.
// A creation's row may name no object, or its parent, or the collection. It must not have another id of the same form.
func checkCreations(p *Pass, all *allNamings) {
	made, later := map[string]string{}, map[string]*match.Row{}
	for _, e := range p.History.Edits {
		made[e.Call] = e.Object
	}
	for _, n := range all.list {
		if c := n.Call; n.Ending == outcome.Succeeded && c.Intent != history.Created && len(c.Objects) == 1 && len(n.rows) == 1 && later[c.Objects[0]] == nil {
			later[c.Objects[0]] = n.rows[0]
		}
	}
	for _, n := range all.list {
		object := made[n.Call.ID]
		known := later[object]
		if object == "" || known == nil || len(n.rows) == 0 || !p.HasItsOwn(n.Work) {
			continue
		}
		isRight := func(r *match.Row) bool { return r.ResourceID == known.ResourceID || holdsID(r.ResourceID, object) }
		isParent := func(r *match.Row) bool {
			return slices.ContainsFunc(n.Call.Objects, func(parent string) bool { return later[parent] == nil || later[parent].ResourceID == r.ResourceID })
		}
		if slices.ContainsFunc(n.rows, isRight) {
			p.Examined(n.Work)
			continue
		}
		i := slices.IndexFunc(n.rows, func(r *match.Row) bool {
			return r.Resource == known.Resource && isSameForm(r.ResourceID, known.ResourceID)
		})
		if i < 0 || n.right || isParent(n.rows[i]) {
			continue
		}
		verdict := history.Fail
		if !p.Audit.Has(history.FieldResource) {
			verdict = history.Inconclusive // it may be the id of another kind of thing
		}
		reportResource(p, n, argument{value: object}, n.rows[i], verdict,
			message.New("A row of %s has the id %s for the same object. A search of the log by one id would miss some of its rows.", known.Work.Call.Tool, auditrow.Quote(known.ResourceID)))
	}
}

// isSameForm reports whether two ids could be of one kind, as 7 and 1042 or two UUIDs are.
func isSameForm(a, b string) bool {
	const digits = "0123456789"
	return strings.TrimRight(a, digits) == strings.TrimRight(b, digits) && a != strings.TrimRight(a, digits) || len(a) == len(b) && len(a) >= 16
}
