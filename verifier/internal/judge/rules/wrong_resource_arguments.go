package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file finds out which of a call's arguments name objects, without reading their names.

// An argument is a text or a number that a call gave. The name has no list index.
type argument struct{ name, value string }

func argumentsOf(call *history.Call) (all []argument) {
	leaves(gjson.Parse(call.Args), "", func(path string, value gjson.Result) {
		if (value.Type == gjson.String || value.Type == gjson.Number) && value.String() != "" {
			all = append(all, argument{strings.TrimPrefix(listIndex.ReplaceAllString(path, "$1"), "."), value.String()})
		}
	})
	return all
}

var listIndex = regexp.MustCompile(`\.\d+(\.|$)`)

// isSmall reports whether a value is a number that any two things may have by chance.
func isSmall(value string) bool { return len(value) < 7 && strings.Trim(value, "0123456789") == "" }

// holdsID reports whether a row's id is the value, or ends in it as tickets/7 does.
func holdsID(id, value string) bool {
	before, found := strings.CutSuffix(strings.ToLower(id), strings.ToLower(value))
	return found && (before == "" || strings.ContainsAny(before[len(before)-1:], "/:#"))
}

// A naming is a call's arguments beside the ids in its own rows.
type naming struct {
	*match.Work
	arguments []argument
	// objects are the arguments that are known to name one, and rows those that have an id.
	objects []argument
	rows    []*match.Row
	// own has the ids of the run's objects that it names. Explore may also have come upon one in a list.
	own []string
	// right is set if a row holds the id as the call gave it.
	right bool
}

func (n *naming) holds(a argument) bool {
	return slices.ContainsFunc(n.rows, func(r *match.Row) bool { return holdsID(r.ResourceID, a.value) })
}

// isOwn reports whether an argument holds the id of one of the run's own objects.
func (n *naming) isOwn(a argument) bool { return slices.Contains(n.own, a.value) }

// givesTwice reports whether another argument has the same value.
func (n *naming) givesTwice(a argument) bool {
	return slices.ContainsFunc(n.arguments, func(b argument) bool { return b.value == a.value && b.name != a.name })
}

type allNamings struct {
	list   []*naming
	ofCall map[*match.Work]*naming
	// asGiven has the arguments that rows are known to hold, by tool and, under "", for any.
	asGiven map[[2]string]bool
	// namedInFailures has the tools, each with an action, whose rows hold the id when a call has failed without being denied.
	namedInFailures map[[2]string]bool
	// given has every argument that any call gave.
	given map[argument]bool
	// underParent has the tools, each with a type, whose rows have the id of their object's parent, and the object's own in another column.
	underParent map[[2]string]bool
}

// namings finds out which arguments name objects: those that hold one of the run's own, those with which a
// made-up value fails, and those that rows were seen to hold.
var namings = view.NewFact(func(v *view.View) *allNamings {
	all := &allNamings{ofCall: map[*match.Work]*naming{}, asGiven: map[[2]string]bool{}, given: map[argument]bool{}, underParent: map[[2]string]bool{}, namedInFailures: map[[2]string]bool{}}
	identifies, first := map[[2]string]bool{}, map[[2]string]string{}
	type use struct {
		tool string
		object
	}
	namesOwn := map[use]bool{}
	for _, w := range v.Calls {
		if w.Call.Args == "" || v.ByTotals(w) || v.MixedUp(w) {
			continue
		}
		n := &naming{Work: w, own: w.Call.Objects, arguments: argumentsOf(w.Call), rows: slices.DeleteFunc(slices.Clone(v.OwnRows(w)), func(r *match.Row) bool {
			return auditrow.Nobody(r.ResourceID) || isSideEffect(v, w, r)
		})}
		all.list, all.ofCall[w] = append(all.list, n), n
		if w.Call.MadeUpID && w.Ending == outcome.Failed {
			identifies[[2]string{w.Call.Tool, w.Call.Argument}] = true
		}
		for _, a := range n.arguments {
			at := [2]string{w.Call.Tool, a.name}
			if n.isOwn(a) && !n.givesTwice(a) && w.Ending == outcome.Succeeded {
				namesOwn[use{w.Call.Tool, object{w.Key.Tenant, a}}] = true
			}
			// Of two arguments with one value, the row may hold either.
			if all.given[a] = true; !n.holds(a) || w.Ending != outcome.Succeeded || n.givesTwice(a) {
				continue
			}
			// One small number may be a coincidence.
			if first[at] = cmp.Or(first[at], a.value); !isSmall(a.value) || first[at] != a.value {
				all.asGiven[at], all.asGiven[[2]string{"", a.name}] = true, true
			}
		}
	}
	for _, n := range all.list {
		for _, a := range n.arguments {
			at := [2]string{n.Call.Tool, a.name}
			if n.Call.Objects == nil && namesOwn[use{n.Call.Tool, object{n.Key.Tenant, a}}] {
				n.own = append(n.own, a.value)
			}
			if identifies[at] || all.asGiven[at] || n.isOwn(a) && (!isSmall(a.value) || !n.givesTwice(a)) ||
				all.asGiven[[2]string{"", a.name}] && !isSmall(a.value) && n.Call.Intent != history.Created {
				n.objects = append(n.objects, a)
			}
		}
		// A creation's row is about the new object, whatever the call names.
		if n.Call.Intent == history.Created {
			n.objects = nil
		}
		n.right = slices.ContainsFunc(n.objects, n.holds) || slices.ContainsFunc(n.arguments, func(a argument) bool { return n.holds(a) && (n.objects == nil || !isSmall(a.value)) })
		if n.right && n.Ending == outcome.Failed {
			all.namedInFailures[[2]string{n.Call.Tool, n.rows[0].Action}] = true
		}
	}
	for _, s := range view.Subjects.Of(v) {
		for _, r := range v.OwnRows(s.Work) {
			if at := [2]string{s.Call.Tool, r.Resource}; !s.Indirect && !slices.Contains(s.Related, s.ID) {
				always, seen := all.underParent[at]
				all.underParent[at] = (always || !seen) && slices.Contains(s.Call.Parents, r.ResourceID) && slices.Contains(r.Objects, s.ID)
			}
		}
	}
	return all
})
