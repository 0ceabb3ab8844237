package judge

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.WrongResource,
		Promise:  message.Fixed("A row must name the object that its call named."),
		Needs:    "`resource_id`",
		Controls: content,
	},
	order:     90,
	readsRows: true,
	columns:   []history.Field{history.FieldResourceID},
	run:       checkResources,
	skipped: func(j *judge) history.Remark {
		if len(j.Rows) == 0 {
			return history.Remark{}
		}
		return history.Remark{Code: "other-ids", Text: message.Fixed("no row's resource_id is an argument of its call")}
	},
})

// An argument is a text or a number that a call gave. The name has no list index.
type argument struct{ name, value string }

var (
	idArgument = regexp.MustCompile(`(?i:(^|[._-])(ids?|uuid|key|slug))$|[a-z]I[dD]s?$`)
	// A quantity names no object, whatever its value.
	quantity = regexp.MustCompile(`(?i)(page|limit|offset|size|count|depth|top|skip|version|days|timeout|max\w*|min\w*)s?$`)
)

// argumentsOf returns the arguments that may name an object, and the others.
func argumentsOf(call *history.Call) (objects, quantities []argument) {
	leaves(gjson.Parse(call.Args), "", func(path string, value gjson.Result) {
		switch a := (argument{strings.TrimRight(path, ".0123456789"), value.String()}); {
		case value.Type != gjson.String && value.Type != gjson.Number || a.value == "":
		case quantity.MatchString(a.name) && isNumber(a.value):
			quantities = append(quantities, a)
		default:
			objects = append(objects, a)
		}
	})
	return objects, quantities
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// checkResources finds a call whose rows name another object than it did. Many logs use ids that no caller
// sees, so a failure takes a value that is known to be the callers': one that another call gave in the same
// argument, or that this call gave as its page or limit. Short of that, it is in doubt where other
// rows show that the argument is what the log holds.
func checkResources(j *judge) {
	if !j.Audit.Has(history.FieldResourceID) {
		return
	}
	given, isLogged := map[argument]bool{}, map[[2]string]bool{}
	j.loggedArguments, j.unproven = isLogged, map[*match.Work]bool{}
	var unproven []*match.Work
	for _, w := range j.Calls {
		right := false
		objects, _ := argumentsOf(w.Call)
		for _, a := range objects {
			if given[a] = true; slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return strings.EqualFold(r.ResourceID, a.value) }) {
				right, isLogged[[2]string{w.Call.Tool, a.name}], isLogged[[2]string{"", a.name}] = true, true, true
			}
			right = right || slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return isFiledUnderParent(r, w.Call.Tool, a) })
		}
		switch {
		case w.Ending != outcome.Succeeded && (w.Ending != outcome.Failed || !j.Audit.Has(history.FieldMarker)) || j.byTotals(w) || j.mixedUp(w):
		case !j.Audit.Has(history.FieldMarker) && slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return j.faultyRows[r.Ref] || r.Late }):
			// A row that breaks a rule is only the nearest miss, and may be another call's.
		case right:
			j.tally(w.Step)[history.WrongResource]++
		default:
			unproven = append(unproven, w)
			j.unproven[w] = len(objects) > 0 && slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return r.ResourceID != "" })
		}
	}
	for _, w := range unproven {
		j.checkObject(w, given, isLogged, unproven)
	}
}

func (j *judge) checkObject(w *match.Work, given map[argument]bool, isLogged map[[2]string]bool, unproven []*match.Work) {
	var wrong *match.Row
	named, verdict := "", history.Inconclusive
	objects, quantities := argumentsOf(w.Call)
	// A log need not hold a garbled id, and one row for several objects has no room for each.
	mayDiffer := w.Ending != outcome.Succeeded || w.Call.Garbled || w.Call.MadeUpID || w.Call.Malformed || w.Call.Several
	for _, a := range objects {
		for _, r := range w.Rows {
			isQuantity := idArgument.MatchString(a.name) && slices.ContainsFunc(quantities, func(q argument) bool { return q.value == r.ResourceID }) &&
				(isNumber(a.value) || standsForAnother(r, a, unproven))
			unusual := isLogged[[2]string{w.Call.Tool, a.name}] || r.ResourceID != "" && isLogged[[2]string{"", a.name}]
			if given[argument{a.name, r.ResourceID}] || isQuantity {
				wrong, named, verdict = r, a.value, history.Fail
			} else if wrong == nil && unusual && !mayDiffer && (r.ResourceID == "" || !j.resultHolds(w.Call, r.ResourceID)) {
				wrong, named = r, a.value
			}
		}
	}
	if wrong == nil {
		return
	}
	j.faulty[w] = true
	j.report(history.WrongResource, verdict, w.Step, 1, func() history.Witness {
		found := witness(w.Call, []*history.Row{wrong.Row}, message.New("%s named the object %s.", w.Call.Tool, auditrow.Quote(named)),
			message.New("%s names the object %s.", auditrow.Name(j.Audit, wrong.Row), auditrow.Quote(wrong.ResourceID)))
		if verdict != history.Fail {
			found.Messages = append(found.Messages, message.New("Other rows hold that argument as it was given. If this is another id of the same object, a search of the log by one id misses some of its rows. To accept that, leave resource_id unmapped."))
		}
		return found
	})
}

// isFiledUnderParent reports whether the row is about another kind of object, and has the call's in
// its details. A comment's removal may be logged on its ticket, with a comment_id in the metadata.
func isFiledUnderParent(r *match.Row, tool string, a argument) (found bool) {
	kind := wordsOf(r.Resource)
	if len(kind) == 0 || !idArgument.MatchString(a.name) || !strings.Contains(r.Metadata, a.value) ||
		strings.Contains(strings.ToLower(tool+a.name), strings.TrimRight(kind[len(kind)-1], "eisy")) {
		return false
	}
	leaves(gjson.Parse(r.Metadata), "", func(path string, value gjson.Result) {
		found = found || value.String() == a.value && idArgument.MatchString(path)
	})
	return found
}

// standsForAnother reports whether a like row with the same id came for another value of the argument. The id is then neither's.
func standsForAnother(row *match.Row, a argument, calls []*match.Work) bool {
	return slices.ContainsFunc(calls, func(w *match.Work) bool {
		if !slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return r.ResourceID == row.ResourceID && r.Action == row.Action }) {
			return false
		}
		objects, _ := argumentsOf(w.Call)
		return slices.ContainsFunc(objects, func(other argument) bool { return other.name == a.name && other.value != a.value })
	})
}

// resultHolds reports whether the call's result showed an id, which is then that of something that it made or found.
func (j *judge) resultHolds(call *history.Call, text string) bool {
	return strings.Contains(call.Text, text) || slices.ContainsFunc(j.History.Sightings, func(s *history.Sighting) bool { return s.Call == call.ID && s.Text == text })
}
