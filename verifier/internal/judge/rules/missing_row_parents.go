package rules

import (
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// Say that create_repair sets its vehicle's condition, and logs only the repair. The vehicle's rows then do not tell how it came by that
// condition. A count of its repairs needs no row, and no tool sets that. So only the fields that the vehicle's own tools change are asked for.

// checkChangedParents doubts a write that changed such a field of its object's parent, and has no row for that. The child's row may be meant to stand for it.
func checkChangedParents(p *Pass) {
	if len(p.History.OnParents) == 0 || !p.Audit.Has(history.FieldResourceID) || slices.Contains(p.Audit.Unlogged, "parent") {
		return
	}
	// Repair 1 and vehicle 1 may both be the run's, so a row is the vehicle's only with a type that its own changes have.
	isSetByItsTools, hasType := map[[2]string]bool{}, map[[2]string]bool{}
	for _, c := range changes.Of(p.View) {
		isSetByItsTools[c.field()] = isSetByItsTools[c.field()] || c.isOwed && !c.Indirect && c.Write.Call.Intent == history.Changed
		for _, r := range c.rows {
			hasType[[2]string{c.Kind, r.Resource}] = true
		}
	}
	names := namesOfObjects(p)
	for _, effect := range p.History.OnParents {
		e := view.Effect{Effect: effect, Write: p.Call(effect.Call)}
		if e.Write == nil || !hasSomeRows(p, e.Write) {
			continue
		}
		rows := slices.Concat(rowsOrLateOnes(p.View, e.Write), p.Around(e.Write.Call))
		for _, f := range e.Fields {
			showsIt := func(r *match.Row) bool {
				hasItsID := holdsID(r.ResourceID, e.Object) || slices.Contains(names[e.Object], r.ResourceID)
				return hasItsID && hasType[[2]string{e.Kind, r.Resource}] || hasChange(r, f)
			}
			if isSetByItsTools[[2]string{e.Kind, f.Name}] && !slices.ContainsFunc(rows, showsIt) {
				p.Report(Fault{Verdict: history.Inconclusive, Work: e.Write, Aspect: "parent", GivesWayTo: toSurerOnes, Describe: func() history.Witness {
					return witness(e.Write.Call, view.RowsOf(e.Write), message.New("After %s, %s.", e.Write.Call.Tool, e.WhatOf(f)),
						message.New("No row of the call is filed under that object, or has that change."),
						message.New("If what a write does to its object's parent needs no row, add parent to audit.unlogged."))
				}})
				break
			}
		}
	}
}

// hasChange reports whether a row has both values of a change, under any name. The new one alone may be the child's own, as "open" or 0 may.
func hasChange(r *match.Row, f history.FieldChange) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(changesIn(r.Row))), func(v loggedValue) bool {
		return v.hasBefore && v.hasAfter && isSameValue(v.before, f.Old) && isSameValue(v.after, f.New)
	})
}
