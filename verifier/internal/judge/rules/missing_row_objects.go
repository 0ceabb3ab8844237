package rules

import (
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// checkChangedObjects wants each of the run's objects that a call changed or deleted to be named by a row of that call.
// That covers the second object of a list, and the children that a deletion takes along. An object that reads as before needs no row.
func checkChangedObjects(p *Pass) {
	effects := slices.DeleteFunc(slices.Concat(view.Effects.Of(p.View), unreadEffects(p)), func(e view.Effect) bool {
		return e.Kind != "" && !e.Happened() || e.Write.Ending != outcome.Succeeded || e.Write.Should.Least == 0 || len(e.Write.Rows) == 0 || !p.HasItsOwn(e.Write) ||
			e.Indirect && slices.Contains(p.Audit.Unlogged, "cascade")
	})
	if len(effects) == 0 {
		return
	}
	names, ofCall := namesOfObjects(p), map[*match.Work]int{}
	for _, e := range effects {
		ofCall[e.Write]++
	}
	unnamed, calls := map[string][]view.Effect{}, map[string]int{}
	for _, e := range effects {
		if tool := e.Write.Call.Tool; !names.isNamed(p, e, ofCall[e.Write]) {
			unnamed[tool] = append(unnamed[tool], e)
		} else if len(e.Write.Call.Objects) == 1 && !e.Indirect {
			calls[tool]++
		}
	}
	// Without resource_id, it takes a log that does name objects: some tool's rows have always named theirs.
	if !p.Audit.Has(history.FieldResourceID) && !slices.ContainsFunc(effects, func(e view.Effect) bool {
		tool := e.Write.Call.Tool
		return calls[tool] > 1 && !slices.ContainsFunc(unnamed[tool], func(other view.Effect) bool { return ofCall[other.Write] == 1 })
	}) {
		return
	}
	for _, tool := range slices.Sorted(maps.Keys(unnamed)) {
		for _, e := range unnamed[tool] {
			reportUnnamed(p, e)
		}
	}
}

// checkCreatedTogether wants the rows of a creation of two objects to name each as the tool's plain calls name their one: by its id, or at least by its text.
// The first item's row may have the whole request, and so both texts.
func checkCreatedTogether(p *Pass) {
	type way struct {
		tool string
		byID bool
	}
	made := slices.DeleteFunc(slices.Clone(creations.Of(p.View)), func(e view.Effect) bool {
		return e.Write.Should.Least == 0 || len(e.Write.Rows) == 0 || !p.HasItsOwn(e.Write)
	})
	isNamed := func(e view.Effect, byID bool) bool {
		return slices.ContainsFunc(rowsOrLateOnes(p.View, e.Write), func(r *match.Row) bool {
			return hasID(r, e.Object) || !byID && slices.Contains(r.Objects, e.Object)
		})
	}
	isUsual := map[way]bool{}
	for _, e := range made {
		for _, byID := range []bool{true, false} {
			if always, known := isUsual[way{e.Write.Call.Tool, byID}]; e.Write.Call.IsPlain() {
				isUsual[way{e.Write.Call.Tool, byID}] = (always || !known) && isNamed(e, byID)
			}
		}
	}
	for _, e := range made {
		if c := e.Write.Call; c.Several && isUsual[way{c.Tool, false}] && !isNamed(e, isUsual[way{c.Tool, true}]) {
			reportUnnamed(p, e)
		}
	}
}

// hasID reports whether a row has an object's id itself, in any column, and not just its text.
// A creation's row may be read before its id is known. Of a column that is not mapped there is then only the digest.
func hasID(r *match.Row, id string) bool {
	return auditrow.HoldsWord(strings.Join([]string{r.ResourceID, r.After, r.Row.Changes, r.Metadata}, " "), id) ||
		slices.Contains(r.UnmappedIDs, id) || slices.Contains(slices.Collect(maps.Values(r.Unmapped)), crc32.ChecksumIEEE([]byte(id)))
}

// unreadEffects returns the objects of each write on several whose kind has no read, with no kind. The call's success is all that speaks for them.
func unreadEffects(p *Pass) (effects []view.Effect) {
	wasRead := map[string]bool{}
	for _, e := range view.Effects.Of(p.View) {
		wasRead[e.Write.Call.Tool] = true
	}
	for _, w := range p.Calls {
		for _, object := range w.Call.Objects {
			if w.Call.Several && w.Call.Intent != "" && w.Call.Intent != history.Created && !wasRead[w.Call.Tool] {
				effects = append(effects, view.Effect{Effect: &history.Effect{Object: object}, Write: w})
			}
		}
	}
	return effects
}

func reportUnnamed(p *Pass, e view.Effect) {
	// A row that has another object's id a second time may be this one's.
	w, distinct := e.Write, map[[3]string]bool{}
	for _, r := range w.Rows {
		distinct[[3]string{r.Action, r.Resource, r.ResourceID}] = true
	}
	f := Fault{Verdict: history.Fail, Work: w, Aspect: "object", Due: len(distinct) + 1, GivesWayTo: func(other *Fault) bool {
		return toSurerOnes(other) || other.Rule.Name == history.WrongResource && other.Verdict == history.Fail
	}}
	lines := []message.Text{message.New("%s succeeded for two objects. None of its rows has the id of the object %s.", w.Call.Tool, auditrow.Quote(e.Object))}
	if e.Kind != "" {
		lines[0] = message.New("After %s, %s. None of the call's rows names that object, in any column.", w.Call.Tool, e.What())
	}
	around := p.Around(w.Call)
	if i := slices.IndexFunc(around, func(r *match.Row) bool { return isOfTheSystem(p.Audit, r) && slices.Contains(r.Objects, e.Object) }); i >= 0 && !p.ByMarker() {
		f.Verdict, lines = history.Inconclusive, append(lines, message.New("In its window, but not its own: %s", says(p.Audit, around[i].Row)), sideEffectAdvice(around[i].Row))
	} else if e.Indirect && w.Call.Intent == history.Changed {
		f.Verdict, f.Aspect = history.Inconclusive, "cascade"
		lines = append(lines, message.New("A change of its parent removed it. If the parent's row is meant to stand for that, add cascade to audit.unlogged."))
	} else if e.Indirect {
		f.Aspect, lines = "cascade", append(lines, message.New("It went with its parent. If that needs no row in your system, add cascade to audit.unlogged."))
	}
	f.Describe = func() history.Witness { return witness(w.Call, view.RowsOf(w), lines...) }
	p.Report(f)
}

// objectNames has the ids under which the log knows the run's objects. They need not be the ids that callers use.
type objectNames map[string][]string

// namesOfObjects takes them from the calls that name one object only.
func namesOfObjects(p *Pass) objectNames {
	names := objectNames{}
	for _, w := range p.Calls {
		if len(w.Call.Objects) != 1 || w.Call.Intent == history.Created || w.Call.Intent == history.Deleted || w.Ending != outcome.Succeeded || !p.HasItsOwn(w) {
			continue
		}
		rows := p.OwnRows(w)
		if object := w.Call.Objects[0]; len(rows) == 1 && rows[0].ResourceID != "" && !slices.Contains(names[object], rows[0].ResourceID) {
			names[object] = append(names[object], rows[0].ResourceID)
		}
	}
	return names
}

// isNamed reports whether a row of the call names the object of one of its effects. Changed is how many objects the call changed.
func (names objectNames) isNamed(p *Pass, e view.Effect, changed int) bool {
	ids := map[[2]string]bool{}
	for _, r := range rowsOrLateOnes(p.View, e.Write) {
		if slices.Contains(r.Objects, e.Object) || slices.ContainsFunc(names[e.Object], func(id string) bool { return r.ResourceID == id || auditrow.HoldsWord(r.Metadata, id) }) {
			return true
		}
		if r.ResourceID != "" && r.Work == e.Write && !slices.Contains(e.Write.Call.Objects, r.ResourceID) {
			ids[[2]string{r.Resource, r.ResourceID}] = true
		}
	}
	// The log may have ids of its own, which no read has shown. Then there must be one for each object. Whether it is the right one is wrong-resource's to say.
	return len(ids) >= changed && (names[e.Object] == nil || changed == 1)
}

// rowsOrLateOnes returns the call's rows and, by window, those that came soon after and are no call's that names the object.
// The row of a call's second object may come late, and go to the next call.
func rowsOrLateOnes(v *view.View, w *match.Work) []*match.Row {
	rows := slices.Clone(v.OwnRows(w))
	for _, r := range v.RowsFrom(w.Call.Start) {
		isAnothers := r.Work != nil && r.Work.Call != nil && (!r.Spare || r.Work == w || view.UsualRows.Of(v)[r.Work.Call.Tool].Has(v.EventOf(r)) && r.Work.Call.Tool != w.Call.Tool)
		if !v.ByMarker() && !isAnothers && !isOfTheSystem(v.Audit, r) && r.Outcome != history.RowFailure && !r.Absent.After(w.Call.End.Add(v.Audit.Settle)) {
			rows = append(rows, r)
		}
	}
	return rows
}

// isOfTheSystem reports whether a row that is no call's names nobody and no agent, and the suite does not say that it may.
func isOfTheSystem(audit *history.Audit, r *match.Row) bool {
	return r.Work == nil && auditrow.Anonymous(r.Row) && !auditrow.IsAgent(audit, r.Row) && !slices.Contains(audit.SideEffects, r.Action)
}
