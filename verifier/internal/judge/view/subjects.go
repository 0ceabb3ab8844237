package view

import (
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
)

// An Object is one that the run has made. Ticket 7 and comment 7 are two, and so are ticket 7 of two tenants.
type Object struct{ Tenant, Kind, ID string }

// A Subject is a call that has created, read, changed or deleted one such object, and whose rows are known.
type Subject struct {
	*match.Work
	Object
	// Related has the ids of the objects under which a log may rightly file the call: its parents, and any other that the call named.
	Related []string
	// Indirect is set if the call was for the object's parent, and took the object along.
	Indirect bool
}

// creations has the id of the object that each call made, and the set of those ids.
type creations struct {
	byCall map[string]string
	ids    map[string]bool
}

var created = NewFact(func(v *View) creations {
	all := creations{map[string]string{}, map[string]bool{}}
	for _, e := range v.History.Edits {
		if e.Call != "" && e.Item == 0 { // a second item has a text that its call does not record
			all.byCall[e.Call], all.ids[e.Object] = e.Object, true
		}
	}
	return all
})

// MadeBy returns the id of the object that a call created, or "".
func (v *View) MadeBy(call *history.Call) string { return created.Of(v).byCall[call.ID] }

// WasCreatedAs reports whether a creation gave this id. An object that a change has renamed has one that none gave.
func (v *View) WasCreatedAs(id string) bool { return created.Of(v).ids[id] }

// Subjects has them in the order of their calls.
var Subjects = NewFact(func(v *View) (all []Subject) {
	effects := map[*match.Work][]Effect{}
	for _, e := range Effects.Of(v) {
		effects[e.Write] = append(effects[e.Write], e)
	}
	for _, w := range v.Calls {
		c := w.Call
		if c.Kind == "" || c.Several || w.Ending != outcome.Succeeded || len(v.OwnRows(w)) == 0 || !v.HasItsOwn(w) {
			continue
		}
		named := slices.Concat(c.Objects, c.Parents)
		switch {
		case c.Intent == history.Created && v.MadeBy(c) != "":
			all = append(all, Subject{w, Object{w.Key.Tenant, c.Kind, v.MadeBy(c)}, named, false})
		// With no read to show what a call did, a result that is no error may still say that nothing was done.
		case c.Intent != history.Created && c.Objects != nil && effects[w] == nil && c.IsPlain():
			all = append(all, Subject{w, Object{w.Key.Tenant, c.Kind, named[0]}, named[1:], false})
		}
		for _, e := range effects[w] {
			if s := (Subject{w, Object{w.Key.Tenant, e.Kind, e.Object}, named, e.Indirect}); e.Happened() && e.Indirect {
				all = append(all, s)
			} else if e.Happened() && e.Object == named[0] {
				s.Related = named[1:]
				all = append(all, s)
			}
		}
	}
	return all
})
