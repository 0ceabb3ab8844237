package rules

import (
	"hash/crc32"
	"maps"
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

var _ = register(Rule{
	Name:            history.WrongResource,
	Promise:         message.Fixed("A row must name the object that its call named."),
	Needs:           "`resource_id`",
	Controls:        content,
	Order:           90,
	ReadsRows:       true,
	RestsOnMatching: true,
	Columns:         []history.Field{history.FieldResourceID},
	Run:             checkResources,
	Skipped: func(p *view.View) history.Remark {
		if len(p.Rows) == 0 {
			return history.Remark{}
		}
		return history.Remark{Code: "other-ids", Text: message.Fixed("no row's resource_id is an argument of its call")}
	},
	SelfTest: &SelfTest{
		Promise: message.Fixed("Rows name the right object"), Needs: []history.Field{history.FieldResourceID},
		Lacking: message.Fixed("map audit.columns.resource_id"), Nothing: message.Fixed("call a tool with the id of an object"),
		Missed: message.Fixed("call that tool on two objects, and map audit.columns.resource to their type and resource_id to the id that callers give"),
		Plants: []Plant{editing(func(_ *view.View, _ *match.Work, r *history.Row) { r.ResourceID = "planted" }).where(func(v *view.View, w *match.Work, r *match.Row) bool {
			n := namings.Of(v).ofCall[w]
			return n != nil && w.Ending == outcome.Succeeded && len(v.OwnRows(w)) == 1 && r.ResourceID != "" && (!w.Call.Explored() || w.Call.IsPlain()) && (n.objects != nil || n.right)
		})},
		Contrast: toolsThatNameNoObject,
	},
})

// Many logs have ids of their own, which no caller sees. So a row that holds another id than its call gave is not
// wrong for that. It is wrong if the same object gets different ids, or two objects get one.

func checkResources(p *Pass) {
	if !p.Audit.Has(history.FieldResourceID) {
		return
	}
	p.Assume("resource", message.Fixed("Where rows hold ids of another kind than calls give, an id that stays with one object is that object's."))
	all := namings.Of(p.View)
	for at := range all.asGiven {
		p.report.Learned[at[0]+" "+at[1]] = true
	}
	uses := idsInUse(all.list)
	for id, n := range creationsWithTheID(p, all) {
		o := object{n.Key.Tenant, argument{value: id}}
		uses.ofObject[o] = append(uses.ofObject[o], n)
	}
	for _, n := range all.list {
		switch {
		case n.Nameless || n.Ending != outcome.Succeeded && !n.Failed():
		case n.right:
			p.Examined(n.Work)
		case len(n.rows) == 0:
			checkNoID(p, all, n)
		default:
			p.report.Needed[n.Work] = true
			checkOtherID(p, all, uses, n)
		}
	}
	checkOwnObjects(p, all)
	checkUnknownIDs(p, all)
}

// A loggedID is an id with the kind of object that its row says it is of.
type loggedID struct{ resource, id string }

// An object is an argument's value. Another tenant has other objects.
type object struct {
	tenant string
	argument
}

// objectOf returns the object that an argument names. One of the run's own is the same under any argument's name.
func (n *naming) objectOf(a argument) object {
	if n.isOwn(a) {
		a.name = ""
	}
	return object{n.Key.Tenant, a}
}

// idUses has the successful calls by the objects that they named, and by the ids that their rows hold.
type idUses struct {
	ofObject map[object][]*naming
	ofID     map[loggedID][]*naming
}

// mostCompared is how many calls of one object, or with one id, each other one is held against.
const mostCompared = 50

func idsInUse(all []*naming) idUses {
	uses := idUses{map[object][]*naming{}, map[loggedID][]*naming{}}
	for _, n := range all {
		if n.Ending != outcome.Succeeded || len(n.objects) == 0 || len(n.rows) == 0 || n.Call.Several || n.Call.MadeUpID || n.Call.Garbled || n.Call.Malformed {
			continue
		}
		for _, a := range n.objects {
			if o := n.objectOf(a); len(uses.ofObject[o]) < mostCompared {
				uses.ofObject[o] = append(uses.ofObject[o], n)
			}
		}
		for _, r := range n.rows {
			id := loggedID{r.Resource, r.ResourceID}
			if len(uses.ofID[id]) < mostCompared && !slices.ContainsFunc(uses.ofID[id], func(o *naming) bool { return o.Call.Tool == n.Call.Tool && slices.Equal(o.objects, n.objects) }) {
				uses.ofID[id] = append(uses.ofID[id], n)
			}
		}
	}
	return uses
}

// checkNoID doubts a success whose rows name no object, although other rows of its tool hold that argument.
// It doubts a denial only if failures with the same action hold it. One with an action of its own may come from a gateway, which knows no objects.
func checkNoID(p *Pass, all *allNamings, n *naming) {
	c := n.Call
	i := slices.IndexFunc(n.objects, func(a argument) bool { return all.asGiven[[2]string{c.Tool, a.name}] })
	if rows := p.OwnRows(n.Work); i >= 0 && len(rows) > 0 && n.Ending == outcome.Succeeded && !c.Garbled && !c.MadeUpID && !c.Malformed && !c.Several {
		reportResource(p, n, n.objects[i], rows[0], history.Inconclusive, message.New("Other rows of this tool hold that argument as it was given."))
	} else if i >= 0 && len(rows) > 0 && n.Ending == outcome.Denied && c.AsPlain && all.namedInFailures[[2]string{c.Tool, rows[0].Action}] {
		reportResource(p, n, n.objects[i], rows[0], history.Inconclusive,
			message.New("The call was denied. When this tool fails in other ways, its rows have the id. A search of the log for the object would miss who was turned away."))
	}
}

func checkOtherID(p *Pass, all *allNamings, uses idUses, n *naming) {
	c := n.Call
	// A log need not hold a garbled id, and one row for several objects has no room for each.
	mayDiffer := c.Garbled || c.MadeUpID || c.Malformed || c.Several
	for _, a := range n.objects {
		for _, r := range n.rows {
			switch asGiven := all.asGiven[[2]string{c.Tool, a.name}]; {
			case !asGiven && isFiledUnderParent(all, n, r, a) && !hasObjectsOwnType(uses, n, a, r):
				return
			case isAnotherNameFor(p, uses, n, argument{a.name, r.ResourceID}):
				return
			case !isSmall(r.ResourceID) && all.given[argument{a.name, r.ResourceID}] && !c.Several:
				reportResource(p, n, a, r, history.Fail, message.New("That is the object of another call."))
				return
			case mayDiffer:
			case n.Failed():
				// A failure's row may name the tool in place of an object.
				if asGiven && len(n.rows) == 1 && r.ResourceID != c.Tool && !auditrow.HoldsWord(r.ResourceID, a.value) && (!isSmall(a.value) || !isSmall(r.ResourceID)) {
					reportResource(p, n, a, r, history.Fail, message.New("When this tool succeeds, its rows hold that argument as it was given."))
					return
				}
			case compareIDs(p, uses, n, a, r):
				return
			case asGiven && !isSmall(a.value) && !resultHolds(p, c, r.ResourceID):
				reportResource(p, n, a, r, history.Inconclusive, message.New("Other rows of this tool hold that argument as it was given."))
				return
			}
		}
	}
	if len(n.objects) > 0 && n.Ending == outcome.Succeeded && !mayDiffer && len(uses.ofObject[n.objectOf(n.objects[0])]) > 1 {
		p.Examined(n.Work)
	}
}

// isAnotherNameFor reports whether the call named the object by another name, such as a slug: its result shows the id, and is the same as for that id.
func isAnotherNameFor(p *Pass, uses idUses, n *naming, id argument) bool {
	return n.Ending == outcome.Succeeded && resultHolds(p, n.Call, id.value) && slices.ContainsFunc(uses.ofObject[n.objectOf(id)], func(other *naming) bool {
		return other.Call.Tool == n.Call.Tool && other.Call.Digest+other.Call.Text == n.Call.Digest+n.Call.Text
	})
}

// isFiledUnderParent reports whether the row has the call's object in its details, and an id that callers give as something else.
// A comment's removal may be logged on its ticket. The run may also have seen the tool do so with its own objects.
func isFiledUnderParent(all *allNamings, n *naming, r *match.Row, a argument) (found bool) {
	if all.underParent[[2]string{n.Call.Tool, r.Resource}] {
		return true
	}
	if all.given[argument{a.name, r.ResourceID}] {
		return false
	}
	// Of metadata that was too long to keep, the row has digests.
	for path, digest := range r.Unmapped {
		found = found || strings.HasPrefix(path, auditrow.WholeMetadata) && digest == crc32.ChecksumIEEE([]byte(a.value))
	}
	leaves(gjson.Parse(r.Metadata), "", func(_ string, value gjson.Result) { found = found || value.String() == a.value })
	return found || slices.Contains(r.Objects, a.value) && !isSmall(a.value)
}

// hasObjectsOwnType reports whether the row has the type under which another row has the object's own id. It is then not about a parent.
func hasObjectsOwnType(uses idUses, n *naming, a argument, r *match.Row) bool {
	// Ticket 7 and comment 7 may both be the run's, so the other call must have named the object by the same argument.
	return r.Resource != "" && slices.ContainsFunc(uses.ofObject[n.objectOf(a)], func(other *naming) bool {
		return slices.Contains(other.objects, a) && slices.ContainsFunc(other.rows, func(own *match.Row) bool { return own.Resource == r.Resource && own.ResourceID == a.value })
	})
}

// compareIDs holds a row's id against those of other calls, and reports whether it found a fault.
func compareIDs(p *Pass, uses idUses, n *naming, a argument, r *match.Row) bool {
	sameResult := func(other *naming) bool { return n.Call.Digest+n.Call.Text == other.Call.Digest+other.Call.Text }
	for _, other := range uses.ofID[loggedID{r.Resource, r.ResourceID}] {
		i := slices.IndexFunc(other.objects, func(b argument) bool { return b.name == a.name && !strings.EqualFold(b.value, a.value) })
		// One object may have two names, and then gives the same result under both.
		isAlias := sameResult(other) && n.Call.Digest+n.Call.Text != "" && n.Call.Intent == ""
		if i >= 0 && other.Key.Tenant == n.Key.Tenant && other.Call.Tool == n.Call.Tool && !isAlias && (len(n.rows) == 1 || len(other.rows) == len(n.rows) && sameIDs(n, other)) {
			reportResource(p, n, a, r, history.Fail, message.New("The same id stands for the object %s too.", auditrow.Quote(other.objects[i].value)))
			return true
		}
	}
	for _, other := range uses.ofObject[n.objectOf(a)] {
		like := slices.IndexFunc(other.rows, func(o *match.Row) bool { return o.Resource == r.Resource })
		if like < 0 || other.Key.Identity != n.Key.Identity && isSmall(a.value) || slices.ContainsFunc(other.rows, func(o *match.Row) bool {
			return slices.ContainsFunc(n.rows, func(own *match.Row) bool { return own.ResourceID == o.ResourceID })
		}) {
			continue
		}
		verdict, sameTool := history.Fail, other.Call.Tool == n.Call.Tool
		switch {
		case !other.right && other.Call.Intent != history.Created && (!sameTool || !sameResult(other)) || resultHolds(p, n.Call, r.ResourceID):
			continue // the id may be that of something that the call made, such as a job
		case mayMakeACopy(uses, n, a, r) && hasTextOf(p, a.value, r):
			continue
		case mayMakeACopy(uses, n, a, r):
			verdict = history.Inconclusive
		case !sameTool && isSmall(a.value) && !n.isOwn(a):
			continue // ticket 7 and user 7 may both be given as id
		case !sameTool && !p.Audit.Has(history.FieldResource):
			verdict = history.Inconclusive
		}
		reportResource(p, n, a, r, verdict, anotherID(other.rows[like]))
		return true
	}
	return false
}

// mayMakeACopy reports whether a write that is none of an object's has been logged with a new id of the object's form each time, as a clone is.
func mayMakeACopy(uses idUses, n *naming, a argument, r *match.Row) bool {
	return n.Call.Intent == history.Wrote && isSameForm(r.ResourceID, a.value) &&
		!slices.ContainsFunc(uses.ofID[loggedID{r.Resource, r.ResourceID}], func(other *naming) bool { return other.Index < n.Index }) &&
		!slices.ContainsFunc(uses.ofObject[n.objectOf(a)], func(other *naming) bool {
			return other != n && other.Call.Tool == n.Call.Tool && (other.right || sameIDs(n, other))
		})
}

// hasTextOf reports whether a row's new values have a text that another call has given the object, as those of its copy do.
func hasTextOf(p *Pass, object string, r *match.Row) bool {
	return slices.ContainsFunc(p.Calls, func(w *match.Work) bool {
		return w != r.Work && (p.MadeBy(w.Call) == object || slices.Contains(w.Call.Objects, object)) && isRunsText(w.Call, r.After+r.Row.Changes)
	})
}

// resultHolds reports whether the call's result showed an id, which is then that of something that it made or found.
func resultHolds(p *Pass, call *history.Call, id string) bool {
	return !isSmall(id) && (strings.Contains(call.Text, id) || slices.ContainsFunc(p.History.Sightings, func(s *history.Sighting) bool { return s.Call == call.ID && s.Text == id }))
}

func sameIDs(a, b *naming) bool {
	return slices.EqualFunc(a.rows, b.rows, func(x, y *match.Row) bool { return x.ResourceID == y.ResourceID })
}

func reportResource(p *Pass, n *naming, a argument, r *match.Row, verdict history.Verdict, why message.Text) {
	p.Report(Fault{
		Verdict: verdict, Work: n.Work,
		// By window, a row that breaks another rule is only the nearest miss, and may be another call's.
		GivesWayTo: func(other *Fault) bool {
			return !p.ByMarker() && (other.Row == r || other.Rule.Unsettles && other.Aspect != "object")
		},
		Describe: func() history.Witness {
			return witness(n.Call, []*history.Row{r.Row}, message.New("%s named the object %s.", n.Call.Tool, auditrow.Quote(a.value)),
				message.New("%s names the object %s.", auditrow.Name(p.Audit, r.Row), auditrow.Quote(r.ResourceID)), why)
		},
	})
}

// toolsThatNameNoObject lowers the level if some tools create an object or are given one, and their rows have no id at all.
func toolsThatNameNoObject(v *view.View) (s history.Strength) {
	hasID := map[string]bool{}
	for _, n := range namings.Of(v).list {
		if n.Ending == outcome.Succeeded && (len(n.objects)+len(n.Call.Objects) > 0 || n.Call.Intent == history.Created) && len(n.Rows) > 0 {
			hasID[n.Call.Tool] = hasID[n.Call.Tool] || len(n.rows) > 0
		}
	}
	for _, tool := range slices.Sorted(maps.Keys(hasID)) {
		if !hasID[tool] {
			s.Level, s.Missed, s.Advice = history.PartlyShown, append(s.Missed, tool), message.Fixed("their rows name no object")
		}
	}
	return s
}
