package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file is about the run's own objects, of which we know which calls were for them. Whoever
// searches the log by an object's type and id must find the rows of all those calls.

// A filing is such a call with its rows that have an id.
type filing struct {
	view.Subject
	named *naming
}

// withItsID returns the rows that have the object's id as callers know it. There are none if a related object has the same number.
func (f filing) withItsID() []*match.Row {
	return slices.DeleteFunc(slices.Clone(f.named.rows), func(r *match.Row) bool { return !holdsID(r.ResourceID, f.ID) || slices.Contains(f.Related, f.ID) })
}

// checkOwnObjects holds each call for an object against the first row that has an id for it.
func checkOwnObjects(p *Pass, all *allNamings) {
	var filings []filing
	for _, s := range view.Subjects.Of(p.View) {
		if n := all.ofCall[s.Work]; n != nil {
			filings = append(filings, filing{s, n})
		}
	}
	checkTypes(p, filings)
	checkItems(p, all)
	withChildren := filings
	filings = slices.DeleteFunc(slices.Clone(filings), func(f filing) bool { return f.Indirect })
	first, isOwed := firstRows(filings), idsOwed(p, filings)
	checkChildren(p, withChildren, first)
	checkAgainstCreations(p, filings, first)
	checkPaths(p, filings)
	logsNewIDs := map[[2]string]bool{} // by tool and kind
	for _, f := range filings {
		if f.Call.Intent == history.Created && len(f.withItsID()) > 0 {
			logsNewIDs[[2]string{f.Call.Tool, f.Kind}] = true
		}
	}
	for _, f := range filings {
		known, own := first[f.Object], p.OwnRows(f.Work)
		if known == nil {
			continue
		}
		hasType := func(r *match.Row) bool { return r.Resource != "" || r.ResourceID != known.ResourceID }
		mayComeLate := !p.ByMarker() && slices.ContainsFunc(rowsOrLateOnes(p.View, f.Work), func(r *match.Row) bool { return r.ResourceID == known.ResourceID })
		switch {
		case len(f.named.rows) == 0 && isOwed(f) && !mayComeLate:
			f.report(p, own[0], history.Fail, anotherID(known))
		case len(f.named.rows) > 0 && isOwed(f) && known.Resource != "" && !slices.ContainsFunc(f.named.rows, hasType):
			f.report(p, f.named.rows[0], history.Fail, anotherType(f.named.rows[0], known))
		case f.Call.Intent == history.Created:
			checkCreation(p, f, known, first, isOwed(f), logsNewIDs[[2]string{f.Call.Tool, f.Kind}] && !f.Call.Garbled && !f.Call.Malformed)
		}
	}
}

// checkAgainstCreations finds a row that has the type of its object's creation and another id, where the creation's had the id as callers know it.
// It may have its parent's id only if the parent may have that type too.
func checkAgainstCreations(p *Pass, filings []filing, first map[view.Object]*match.Row) {
	made := map[view.Object]*match.Row{}
	for _, f := range filings {
		switch known, rows := made[f.Object], f.named.rows; {
		case f.Call.Intent == history.Created && len(rows) == 1 && rows[0].ResourceID == f.ID && rows[0].Resource != "" && !slices.Contains(f.Related, f.ID):
			made[f.Object] = rows[0]
		case f.Call.Intent == history.Created:
			delete(made, f.Object)
		case known == nil || len(rows) != 1 || rows[0].Resource != known.Resource || holdsID(rows[0].ResourceID, f.ID):
		case !slices.Contains(f.Related, rows[0].ResourceID) || isUnderAnotherChild(rows[0], f.rowsOfRelated(rows[0].ResourceID, first)):
			f.report(p, rows[0], history.Fail, anotherID(known))
		}
	}
}

// rowsOfRelated returns the first rows of the objects that a related id may mean.
func (f filing) rowsOfRelated(id string, first map[view.Object]*match.Row) (rows []*match.Row) {
	for o, row := range first {
		if o.ID == id && o.Kind != f.Kind && o.Tenant == f.Tenant {
			rows = append(rows, row)
		}
	}
	return rows
}

// isUnderAnotherChild reports whether a row has the id of a parent, and a type that is not the parent's. Comment 5 of ticket 4 is then logged as comment 4.
func isUnderAnotherChild(r *match.Row, parents []*match.Row) bool {
	return r.Resource != "" && hasIDOfAny(r, parents) && !slices.ContainsFunc(parents, func(parent *match.Row) bool { return parent.Resource == r.Resource })
}

func hasIDOfAny(r *match.Row, others []*match.Row) bool {
	return slices.ContainsFunc(others, func(other *match.Row) bool { return other.ResourceID == r.ResourceID })
}

// checkPaths is for a child whose id in the log has its parent's too, as 4/1 has for note 1 of patient 4. A call that gives both
// must be filed as the creation was, if its id has the same form. One that is varied may move the child, and is left out.
func checkPaths(p *Pass, filings []filing) {
	type child struct {
		view.Object
		parent string
	}
	made := map[child]*match.Row{}
	for _, f := range filings {
		for _, parent := range f.Related {
			at, rows := child{f.Object, parent}, f.named.rows
			switch known := made[at]; {
			case f.Call.Intent == history.Created && len(rows) == 1 && holdsID(rows[0].ResourceID, f.ID) && auditrow.HoldsWord(strings.TrimSuffix(rows[0].ResourceID, f.ID), parent):
				made[at] = rows[0]
			case f.Call.Intent == history.Created:
				delete(made, at)
			case known == nil || len(rows) != 1 || f.Call.Varied || !slices.ContainsFunc(f.named.arguments, func(a argument) bool { return a.value == parent }):
			case rows[0].Resource == known.Resource && rows[0].ResourceID != known.ResourceID && withoutNumbers(rows[0].ResourceID) == withoutNumbers(known.ResourceID):
				f.report(p, rows[0], history.Fail, anotherID(known))
			}
		}
	}
}

var digitRuns = regexp.MustCompile(`\d+`)

func withoutNumbers(id string) string { return digitRuns.ReplaceAllString(id, "0") }

func (f filing) report(p *Pass, r *match.Row, verdict history.Verdict, why message.Text) {
	reportResource(p, f.named, argument{value: f.ID}, r, verdict, why)
}

// firstRows returns, for each object, the first row that a call for it alone left with an id. One that has a type comes before
// one that has none. A creation's row may be filed elsewhere, so it comes last, and counts only if it has the id as callers know it.
func firstRows(filings []filing) map[view.Object]*match.Row {
	first := map[view.Object]*match.Row{}
	for _, f := range filings {
		if known := first[f.Object]; f.Call.Intent != history.Created && len(f.Call.Objects) == 1 && len(f.named.rows) == 1 && (known == nil || known.Resource == "" && f.named.rows[0].Resource != "") {
			first[f.Object] = f.named.rows[0]
		}
	}
	for _, f := range filings {
		if f.Call.Intent == history.Created && len(f.named.rows) == 1 && f.named.rows[0].ResourceID == f.ID {
			first[f.Object] = cmp.Or(first[f.Object], f.named.rows[0])
		}
	}
	return first
}

// idsOwed returns whether a call's row must have its object's id. A change's and a deletion's always must.
//
// A log that is written from requests cannot know the id of what a request creates. So a creation's row must have it only if
// the log has shown that it knows more: another creation's row has an id that the call did not give, or rows have old values.
// Such a log may also have a read's id among its arguments. A read's row is at fault if it has it nowhere, and another read's has.
// A tool whose one row for a list of two has no id in that column may have its ids in another, for a list of one too.
func idsOwed(p *Pass, filings []filing) func(filing) bool {
	logsLists := map[string]bool{}
	for _, w := range p.Calls {
		if rows := p.OwnRows(w); w.Call.Several && w.Ending == outcome.Succeeded && len(rows) == 1 && rows[0].ResourceID == "" {
			logsLists[w.Call.Tool] = true
		}
	}
	knowsObjects, namesReads := false, false
	for _, f := range filings {
		isFiled := len(f.withItsID()) > 0
		knowsObjects = knowsObjects || f.Call.Intent == history.Created && isFiled && !f.named.right || slices.ContainsFunc(f.named.rows, func(r *match.Row) bool { return hasValues(r.Before) })
		namesReads = namesReads || f.Call.Intent == "" && isFiled
	}
	return func(f filing) bool {
		if logsLists[f.Call.Tool] && slices.ContainsFunc(p.OwnRows(f.Work), func(r *match.Row) bool {
			return hasID(r, f.ID) || f.Call.Intent != history.Created && slices.Contains(r.Objects, f.ID)
		}) {
			return false
		}
		switch f.Call.Intent {
		case history.Created:
			return knowsObjects
		case "":
			isNamed := slices.ContainsFunc(p.OwnRows(f.Work), func(r *match.Row) bool { return slices.Contains(r.Objects, f.ID) })
			return namesReads && f.named.objects != nil && (len(f.named.rows) > 0 || !isNamed)
		}
		return true
	}
}

// checkCreation finds a creation's row that has the type of the object's later rows, and another id of the same form.
// It may have the parent's type instead, or the collection's path, unless the tool's other rows have their new ids. If no id is owed, it may also have the parent's id.
func checkCreation(p *Pass, f filing, known *match.Row, first map[view.Object]*match.Row, isOwed, othersHaveTheirs bool) {
	if slices.ContainsFunc(f.named.rows, func(r *match.Row) bool { return r.ResourceID == known.ResourceID || holdsID(r.ResourceID, f.ID) }) {
		p.Examined(f.Work)
		return
	}
	i := slices.IndexFunc(f.named.rows, func(r *match.Row) bool {
		return r.Resource == known.Resource && (othersHaveTheirs || isSameForm(r.ResourceID, known.ResourceID) || slices.Contains(f.Related, r.ResourceID))
	})
	if i < 0 {
		return
	}
	// MayBeFiledSo is set if the row has an id that the call gave, or one under which the parent may be logged.
	r, mayBeFiledSo := f.named.rows[i], f.named.right
	for _, id := range f.Related {
		parents := f.rowsOfRelated(id, first)
		if isOwed && isUnderAnotherChild(r, parents) {
			mayBeFiledSo = false
			break
		}
		mayBeFiledSo = mayBeFiledSo || parents == nil || hasIDOfAny(r, parents)
	}
	switch {
	case mayBeFiledSo:
	case p.Audit.Has(history.FieldResource):
		f.report(p, r, history.Fail, anotherID(known))
	default:
		f.report(p, r, history.Inconclusive, anotherID(known)) // it may be the id of another kind of thing
	}
}

// creationsWithTheID returns, by the object's id, the creations whose one row has just that id. A deletion may be all that follows.
func creationsWithTheID(p *Pass, all *allNamings) map[string]*naming {
	creations, madeBy := map[string]*naming{}, map[string]string{}
	for _, e := range p.History.Edits {
		if e.Call == "" {
			continue
		}
		if earlier := madeBy[e.Object]; earlier != "" && earlier != e.Call {
			delete(creations, e.Object) // two kinds or two tenants have the id, and a later call may be for either
		} else if n := all.ofCall[p.Call(e.Call)]; n != nil && len(n.rows) == 1 && n.rows[0].ResourceID == e.Object && !n.Call.Claims && !n.Call.BadKey && !n.Call.Borrowed {
			creations[e.Object] = n
		}
		madeBy[e.Object] = cmp.Or(madeBy[e.Object], e.Call)
	}
	return creations
}

// checkUnknownIDs finds a call for an id that does not exist, whose row has the id and the tool's action, but another type than its successes.
// Those may be filed under the object's parent, which an unknown id does not have.
func checkUnknownIDs(p *Pass, all *allNamings) {
	successes := map[[2]string][]*match.Row{}
	for _, n := range all.list {
		for _, r := range n.rows {
			if at := [2]string{n.Call.Tool, r.Action}; n.Ending == outcome.Succeeded && !slices.ContainsFunc(successes[at], func(o *match.Row) bool { return o.Resource == r.Resource }) {
				successes[at] = append(successes[at], r)
			}
		}
	}
	for _, n := range all.list {
		if i := slices.IndexFunc(n.objects, n.holds); n.Call.MadeUpID && n.Ending == outcome.Failed && len(n.rows) == 1 && i >= 0 && n.rows[0].Resource != "" {
			if usual := successes[[2]string{n.Call.Tool, n.rows[0].Action}]; len(usual) == 1 && usual[0].Resource != "" && usual[0].Resource != n.rows[0].Resource &&
				!all.underParent[[2]string{n.Call.Tool, usual[0].Resource}] {
				reportResource(p, n, n.objects[i], n.rows[0], history.Fail, anotherType(n.rows[0], usual[0]))
			}
		}
	}
}

func anotherID(other *match.Row) message.Text {
	return message.New("A row of %s has the id %s for the same object. A search of the log by one id would miss some of its rows.", other.Work.Call.Tool, auditrow.Quote(other.ResourceID))
}

func anotherType(r, other *match.Row) message.Text {
	return message.New("It gives the object's type as %s, where a row of %s has %s. A search of the log by type would miss it.",
		auditrow.Quote(r.Resource), other.Work.Call.Tool, auditrow.Quote(other.Resource))
}

// isSameForm reports whether two ids could be of one kind, as 7 and 1042 or two UUIDs are.
func isSameForm(a, b string) bool {
	const digits = "0123456789"
	return strings.TrimRight(a, digits) == strings.TrimRight(b, digits) && a != strings.TrimRight(a, digits) || len(a) == len(b) && len(a) >= 8
}
