package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file is about the run's own objects, of which we know which calls were for them. Whoever
// searches the log by an object's type and id must find the rows of all those calls.

// rowsOfOwnObjects returns, for each object, the first row that a call for it alone left with an id.
func rowsOfOwnObjects(all *allNamings) map[string]*match.Row {
	known := map[string]*match.Row{}
	for _, n := range all.list {
		if c := n.Call; n.Ending == outcome.Succeeded && c.Intent != history.Created && len(c.Objects) == 1 && len(n.rows) == 1 {
			if first := known[c.Objects[0]]; first == nil || first.Resource == "" && n.rows[0].Resource != "" {
				known[c.Objects[0]] = n.rows[0]
			}
		}
	}
	return known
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
		} else if n := all.ofCall[p.Call(e.Call)]; n != nil && len(n.rows) == 1 && n.rows[0].ResourceID == e.Object && n.Call.IsPlain() {
			creations[e.Object] = n
		}
		madeBy[e.Object] = cmp.Or(madeBy[e.Object], e.Call)
	}
	return creations
}

// checkWrites finds a change or a deletion whose rows lack the id, or the type, that the object's other rows have.
func checkWrites(p *Pass, all *allNamings, known map[string]*match.Row) {
	for _, e := range view.Effects.Of(p.View) {
		n, other := all.ofCall[e.Write], known[e.Object]
		if n == nil || other == nil || !e.Happened() || e.Indirect || n.Ending != outcome.Succeeded || len(n.Call.Objects) != 1 || !p.HasItsOwn(n.Work) {
			continue
		}
		own := p.OwnRows(n.Work)
		hasType := func(r *match.Row) bool { return r.Resource != "" || r.ResourceID != other.ResourceID }
		switch {
		case len(n.rows) == 0 && len(own) > 0 && (p.ByMarker() || !slices.ContainsFunc(rowsOrLateOnes(p.View, n.Work), func(r *match.Row) bool { return r.ResourceID == other.ResourceID })):
			reportResource(p, n, argument{value: e.Object}, own[0], history.Fail, anotherID(other))
		case len(n.rows) > 0 && other.Resource != "" && !slices.ContainsFunc(n.rows, hasType):
			reportResource(p, n, argument{value: e.Object}, n.rows[0], history.Fail, anotherType(n.rows[0], other))
		}
	}
}

// checkUnknownIDs finds a call for an id that does not exist, whose row has the id and the tool's action, but another type than its successes.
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
			if usual := successes[[2]string{n.Call.Tool, n.rows[0].Action}]; len(usual) == 1 && usual[0].Resource != "" && usual[0].Resource != n.rows[0].Resource {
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

// checkCreations holds the id in a creation's row against the one under which later calls for that object were logged.
// A creation's row may name no object, or its parent, or the collection. It must not have another id of the same form.
func checkCreations(p *Pass, all *allNamings, later map[string]*match.Row) {
	made := map[string]string{}
	for _, e := range p.History.Edits {
		made[e.Call] = e.Object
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
		reportResource(p, n, argument{value: object}, n.rows[i], verdict, anotherID(known))
	}
}

// checkTextsOfCreations finds a creation whose row has the text of the creation before it in place of its own, as when calls share a variable.
// That takes a marker: by window it may be the earlier call's row, which came late.
func checkTextsOfCreations(p *Pass, all *allNamings) {
	previous := map[string]string{}
	for _, n := range all.list {
		c := n.Call
		if c.Intent != history.Created || c.Mark == "" || n.Ending != outcome.Succeeded || !p.ByMarker() {
			continue
		}
		earlier := previous[c.Recipe]
		previous[c.Recipe] = c.Mark
		i := slices.IndexFunc(n.Rows, func(r *match.Row) bool { return earlier != "" && hasTextAsArgument(n, r.Metadata, earlier) })
		if i >= 0 && !slices.ContainsFunc(n.Rows, func(r *match.Row) bool { return strings.Contains(r.Metadata, c.Mark) }) {
			r := n.Rows[i]
			p.Report(Fault{Verdict: history.Fail, Work: n.Work, Aspect: "text", Describe: func() history.Witness {
				return witness(c, []*history.Row{r.Row}, message.New("%s was given the text %s. %s has %s in its place, which an earlier call gave for another object.",
					c.Tool, c.Mark, auditrow.Name(p.Audit, r.Row), earlier))
			}})
		}
	}
}

// hasTextAsArgument reports whether metadata has a text under the name of the argument in which the call gave its own.
// Under another name, such as supersedes, it may be meant. Metadata may hold the arguments as JSON in a string.
func hasTextAsArgument(n *naming, metadata, text string) (found bool) {
	leaves(gjson.Parse(metadata), "", func(path string, value gjson.Result) {
		if !strings.Contains(value.Str, text) {
			return
		}
		found = found || strings.HasPrefix(value.Str, "{") && hasTextAsArgument(n, value.Str, text) ||
			slices.ContainsFunc(n.arguments, func(a argument) bool {
				return strings.Contains(a.value, n.Call.Mark) && strings.HasSuffix(path, "."+a.name)
			})
	})
	return found
}

// isSameForm reports whether two ids could be of one kind, as 7 and 1042 or two UUIDs are.
func isSameForm(a, b string) bool {
	const digits = "0123456789"
	return strings.TrimRight(a, digits) == strings.TrimRight(b, digits) && a != strings.TrimRight(a, digits) || len(a) == len(b) && len(a) >= 16
}
