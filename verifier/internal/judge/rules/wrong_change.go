package rules

import (
	"cmp"
	"encoding/json"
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

var _ = register(Rule{
	Name:            history.WrongChange,
	Promise:         message.Fixed("A row must say which values a call changed, from what and to what."),
	Needs:           "`before` and `after`, or `changes`; and [`objects`](writes.md)",
	Controls:        content,
	Order:           92,
	ReadsRows:       true,
	RestsOnMatching: true,
	Columns:         valueColumns,
	Run:             checkChanges,
	SelfTest: &SelfTest{
		Promise: message.Fixed("Rows say what changed"), Needs: valueColumns,
		Advise: func(v *view.View, s *history.Strength) {
			if !slices.ContainsFunc(valueColumns, v.Audit.Has) {
				s.Seen = findValueColumns(v)
			}
		},
		Lacking: message.Fixed("map audit.columns.before and after"), Nothing: message.Fixed("give a kind under objects a read, and a change with a text under vary"),
		Contrast: valuesNotChecked,
		Missed:   message.Fixed("let that tool change a field that the kind's read shows"),
		Plants: []Plant{
			editing(func(_ *view.View, _ *match.Work, r *history.Row) {
				r.Before, r.After, r.Changes, r.Field = "", "", "", ""
			}).where(saysWhatChanged),
			editing(func(_ *view.View, _ *match.Work, r *history.Row) {
				changes := map[string][2]string{}
				for name, c := range changesIn(r) {
					changes[name] = [2]string{c.after, c.after}
				}
				text, _ := json.Marshal(changes) // texts always encode
				r.Before, r.After, r.Changes, r.Field = "", "", string(text), ""
			}).where(func(v *view.View, w *match.Work, r *match.Row) bool {
				return mapsSide(v, history.FieldBefore) && saysWhatChanged(v, w, r)
			}),
		},
	},
})

var valueColumns = []history.Field{history.FieldBefore, history.FieldAfter, history.FieldChanges}

// valuesNotChecked lowers the level if no column has old values, if a tool was never seen to change a field, or if the server turned down every value of an argument under vary.
func valuesNotChecked(v *view.View) (s history.Strength) {
	if !mapsSide(v, history.FieldBefore) {
		return history.Strength{Level: history.PartlyShown, Advice: message.Fixed("only new values were checked; map audit.columns.before")}
	}
	hasAField := map[string]bool{}
	for _, e := range view.Effects.Of(v) {
		hasAField[e.Write.Call.Tool] = hasAField[e.Write.Call.Tool] || e.Gone || slices.ContainsFunc(e.Fields, func(f history.FieldChange) bool { return f.Name != "" && !f.NewOnly })
	}
	for _, e := range view.Effects.Of(v) {
		switch tool := e.Write.Call.Tool; {
		case e.Write.Ending != outcome.Succeeded || e.Write.Call.Intent != history.Changed || slices.Contains(s.Missed, tool):
		case !v.HasShownAChange(tool):
			s.Level, s.Missed = history.PartlyShown, append(s.Missed, tool)
			s.Advice = message.Fixed("no call of it changed what its kind's read shows; give it other values, or name its parent's argument under vary")
		case !hasAField[tool]:
			s.Level, s.Missed = history.PartlyShown, append(s.Missed, tool)
			s.Advice = message.Fixed("its kind's read is prose, in which only values that a call sends can be followed; give the kind a read whose result is JSON")
		}
	}
	for _, step := range v.History.Steps {
		for _, target := range cmp.Or(step.Survey, &history.Survey{}).Targets {
			if target.Rejected != nil {
				s.Level, s.Missed = history.PartlyShown, append(s.Missed, target.Name)
				s.Advice = message.Fixed("no value for an argument under vary was accepted; add a change that gives it one")
			}
		}
	}
	return s
}

func saysWhatChanged(v *view.View, w *match.Work, r *match.Row) bool {
	return len(changesIn(r.Row)) > 0 && slices.ContainsFunc(changes.Of(v), func(c change) bool {
		logged := c.logged[c.Name]
		return c.Write == w && c.isOwed && !c.NewOnly && (len(c.rows) == 1 || logged.row == r.Row && logged.hasBefore)
	})
}

// A change is one field of one of the run's objects that a successful call changed.
type change struct {
	view.Effect
	history.FieldChange
	// rows are those of the call that may be about the object, and logged is all that they say.
	rows   []*match.Row
	logged map[string]loggedValue
	// isOwed is set if they must have it. That holds for a value that the call sent. Any other may be derived or
	// kept by the system, as a slug or a version is, and is owed only if it is all that the call did.
	isOwed bool
}

func (c change) field() [2]string { return [2]string{c.Kind, c.Name} }

func (c change) isRunsText() bool { return isRunsText(c.Write.Call, c.New) }

var changes = view.NewFact(func(v *view.View) (all []change) {
	effects := slices.DeleteFunc(slices.Clone(view.Effects.Of(v)), func(e view.Effect) bool {
		return e.Write.Ending != outcome.Succeeded || len(e.Write.Rows) == 0 || !v.HasItsOwn(e.Write)
	})
	type acted struct {
		*match.Work
		object string
	}
	actedOn := map[acted]bool{}
	// Setting a quantity to 0 may set a total to 0 as well, and the read may show neither as 0. So of a call that
	// empties a field, we take that one for sent which another call has been seen to set.
	isSettable := map[[2]string]bool{}
	for _, e := range effects {
		actedOn[acted{e.Write, e.Object}] = true
		for _, f := range e.Fields {
			isSettable[[2]string{e.Kind, f.Name}] = isSettable[[2]string{e.Kind, f.Name}] || f.Sent && !e.Write.Call.Empty
		}
	}
	for _, e := range effects {
		rows := v.OwnRows(e.Write)
		if its := slices.DeleteFunc(slices.Clone(rows), func(r *match.Row) bool { return !slices.Contains(r.Objects, e.Object) }); len(its) > 0 {
			rows = its
		} else if len(e.Write.Call.Objects) > 1 {
			continue // which row is this object's cannot be told
		}
		// Each row of a write on several may list them all. One that is filed under another of them has that one's values.
		isAnothers := func(r *match.Row) bool {
			return e.Write.Call.Several && !e.Indirect && r.ResourceID != e.Object && actedOn[acted{e.Write, r.ResourceID}]
		}
		if own := slices.DeleteFunc(slices.Clone(rows), isAnothers); len(own) > 0 || !speakFor(rows, e) {
			rows = own
		}
		if len(rows) == 0 && slices.ContainsFunc(rowsOrLateOnes(v, e.Write), func(r *match.Row) bool { return r.ResourceID == e.Object }) {
			continue
		}
		logged := map[string]loggedValue{}
		for _, r := range rows {
			for path, value := range changesFor(r.Row, e.Object, e.Write.Call) {
				// A call may have a row for its request, with only new values, beside the one for its change.
				if value.hasBefore || !logged[path].hasBefore {
					logged[path] = value
				}
			}
		}
		fields := e.Fields
		if e.Write.Call.Empty {
			fields = slices.Clone(fields)
			for i, f := range fields {
				fields[i].Sent = isSettable[[2]string{e.Kind, f.Name}]
			}
		}
		for _, f := range fields {
			// Prose has no name.
			if f.Name == "" || mayBeAltered(f.Old+f.New) || mayBeRounded(e.Write.Call, f) || !f.Sent && (e.Write.Call.Secret || v.MovesByItself(e.Kind, f.Name) || match.IsClock(f)) {
				continue
			}
			// A field that was null, and now has fields of its own, goes by those.
			if slices.ContainsFunc(fields, func(inner history.FieldChange) bool { return strings.HasPrefix(inner.Name, f.Name+".") }) {
				continue
			}
			all = append(all, change{e, f, rows, logged, f.Sent || !slices.ContainsFunc(fields, func(f history.FieldChange) bool { return f.Sent })})
		}
	}
	return all
})

// mayBeRounded reports whether the call tried a number that a store may not expect, such as 1.5 or -1, and the field has another.
func mayBeRounded(call *history.Call, f history.FieldChange) bool {
	_, tried, _ := strings.Cut(call.Argument, "=")
	return call.Malformed && isNumber(tried) && isNumber(f.New) && !isSameValue(tried, f.New)
}

// speakFor reports whether one of the rows lists the object, and has only new values. A write on several gives those to all alike.
func speakFor(rows []*match.Row, e view.Effect) bool {
	return slices.ContainsFunc(rows, func(r *match.Row) bool {
		return slices.Contains(r.Objects, e.Object) && !slices.ContainsFunc(slices.Collect(maps.Values(changesIn(r.Row))), func(v loggedValue) bool { return v.hasBefore })
	})
}

func checkChanges(p *Pass) {
	if !p.rule.IsMapped(p.Audit) {
		return
	}
	textsOfObject, textsOfKind := textsGiven(p)
	checkFalseChanges(p, textsOfKind)
	checkFirstAndLastValues(p, textsOfObject, textsOfKind)
	checkStoredValues(p)
	checkChangesInProse(p)
	checkChangedFields(p)
}

func mapsSide(v *view.View, side history.Field) bool {
	return v.Audit.Has(side) || v.Audit.Has(history.FieldChanges)
}

func reportChange(p *Pass, c change, aspect string, lines ...message.Text) {
	reportValues(p, c.Write, c.rows, aspect, slices.Insert(lines, 0, message.New("After %s, %s.", c.Write.Call.Tool, c.WhatOf(c.FieldChange)))...)
}

func reportValues(p *Pass, w *match.Work, rows []*match.Row, aspect string, lines ...message.Text) {
	p.Report(Fault{
		Verdict: history.Fail, Work: w, Aspect: aspect,
		GivesWayTo: func(other *Fault) bool { return !p.ByMarker() && other.Rule.Unsettles },
		Describe:   func() history.Witness { return witness(w.Call, view.Plain(rows), lines...) },
	})
}

// checkFalseChanges finds a row that has a change of a field which the call left alone, as when the empty fields of a request
// are logged as new values. It takes a row that has the field as it reads on one side, and a read that has shown the call's other work.
// The other side must be known to be another value. State.OPEN may be just another way to write open.
func checkFalseChanges(p *Pass, textsOfKind map[string][]string) {
	type value struct{ kind, field, text string }
	wasRead := map[value]bool{}
	for _, e := range view.Effects.Of(p.View) {
		for _, f := range e.Fields {
			wasRead[value{e.Kind, f.Name, f.Old}], wasRead[value{e.Kind, f.Name, f.New}] = true, true
		}
	}
	for _, e := range view.Effects.Of(p.View) {
		w := e.Write
		if e.Kept == nil || w.Ending != outcome.Succeeded || w.Call.Several || e.Indirect || !p.HasItsOwn(w) {
			continue
		}
		rows := slices.DeleteFunc(slices.Clone(p.OwnRows(w)), func(r *match.Row) bool { return len(changesIn(r.Row)) == 0 })
		if slices.ContainsFunc(rows, func(r *match.Row) bool { return r.Resource != rows[0].Resource || !isAbout(p, r, e.Object) }) {
			continue // the field may be another object's
		}
		for _, r := range rows {
			logged := changesIn(r.Row)
			for _, name := range slices.Sorted(maps.Keys(logged)) {
				v, isAsRead := logged[name], func(value string) bool { return value != "" && e.Kept[name] == crc32.ChecksumIEEE([]byte(value)) }
				isAnother := func(text string) bool {
					return isEmptyValue(text) || isNumber(v.before) && isNumber(v.after) || wasRead[value{e.Kind, name, text}] || textIn(text, textsOfKind[e.Kind]) != ""
				}
				if v.hasBefore && v.hasAfter && (isAsRead(v.before) && isAnother(v.after) || isAsRead(v.after) && isAnother(v.before)) && !isSameValue(v.before, v.after) && !isSameValue(v.after, v.before) {
					reportValues(p, w, []*match.Row{r}, "false", message.New("After %s, the field %s of %s %s read as before.", w.Call.Tool, name, e.Kind, e.Object),
						message.New("%s says that it went from %s to %s.", auditrow.Name(p.Audit, r.Row), auditrow.Quote(v.before), auditrow.Quote(v.after)))
				}
			}
		}
	}
}

// isAbout reports whether one of a call's rows is that of its object. Without an id to go by, that takes a marker,
// no other row, and no id of another object that the call names. A creation has its parents among its objects.
func isAbout(p *Pass, r *match.Row, object string) bool {
	c := r.Work.Call
	return holdsID(r.ResourceID, object) ||
		p.ByMarker() && len(p.OwnRows(r.Work)) == 1 && !slices.ContainsFunc(slices.Concat(c.Objects, c.Parents), func(id string) bool { return holdsID(r.ResourceID, id) })
}
