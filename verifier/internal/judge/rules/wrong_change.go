package rules

import (
	"cmp"
	"encoding/json"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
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
	return len(changesIn(r.Row)) > 0 && slices.ContainsFunc(changes.Of(v), func(c change) bool { return c.Write == w && c.isOwed && !c.NewOnly && len(c.rows) == 1 })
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
			// Prose has no name. A secret may be masked, and a store may drop a control character.
			if f.Name == "" || strings.Contains(f.Old+f.New, secret.Mask) || strings.ContainsRune(f.Old+f.New, 0) || mayBeRounded(e.Write.Call, f) || !f.Sent && (e.Write.Call.Secret || v.MovesByItself(e.Kind, f.Name) || match.IsClock(f)) {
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
	ofFields := slices.DeleteFunc(slices.Clone(changes.Of(p.View)), func(c change) bool { return c.InProse })
	byField := map[[2]string][]change{}
	// whenEmpty has how a text has read after it was emptied, which may be as a default such as "Untitled".
	whenEmpty := map[[2]string]string{}
	for _, c := range ofFields {
		if byField[c.field()] = append(byField[c.field()], c); c.Write.Call.Empty && c.Sent {
			whenEmpty[c.field()] = c.New
		}
	}
	keys, coded := map[[2]string]string{}, map[[2]string]map[string]bool{}
	for field, all := range byField {
		keys[field] = keyOf(all, ofFields)
		coded[field] = codedValues(all, keys[field])
	}
	for _, c := range ofFields {
		v, isThere := c.logged[keys[c.field()]]
		if !isThere && !c.isOwed {
			continue
		}
		p.Examined(c.Write)
		isAsRead := func(logged, read string) bool {
			return isSameValue(logged, read) || isEmptyValue(logged) && isNone(read) || isNone(logged) && read == whenEmpty[c.field()]
		}
		switch mapsBefore, mapsAfter := mapsSide(p.View, history.FieldBefore), mapsSide(p.View, history.FieldAfter); {
		case len(c.rows) == 0:
			reportChange(p, c, "absent", message.New("Its rows are filed under its other object, and have that one's values."))
		case !isThere:
			reportChange(p, c, "absent", message.New("Its rows do not have that field."))
		case coded[c.field()][c.New] && (coded[c.field()][c.Old] || !v.hasBefore):
		case mapsAfter && !isAsRead(v.after, c.New):
			reportChange(p, c, "new", message.New("%s gives the new value as %s.", auditrow.Name(p.Audit, c.rows[0].Row), auditrow.Quote(v.after)))
		case mapsBefore && !v.hasBefore && !isAsRead("", c.Old):
			reportChange(p, c, "old", message.New("%s does not give the old value.", auditrow.Name(p.Audit, c.rows[0].Row)))
		case mapsBefore && !isAsRead(v.before, c.Old):
			reportChange(p, c, "old", message.New("%s gives the old value as %s.", auditrow.Name(p.Audit, c.rows[0].Row), auditrow.Quote(v.before)))
		}
	}
}

func mapsSide(v *view.View, side history.Field) bool {
	return v.Audit.Has(side) || v.Audit.Has(history.FieldChanges)
}

// keyOf returns the key under which rows have a field, given all its changes. The log may call it otherwise than the
// read does. Then it is the key that has held its new value or, failing that, the one that moves with this field and no other.
func keyOf(own, all []change) string {
	moves := func(c change, key string) bool {
		v, isThere := c.logged[key]
		return isThere && v.before != v.after
	}
	for _, fits := range []func(c change, key string) bool{
		func(c change, key string) bool { return key == c.Name },
		func(c change, key string) bool { return lastPart(key) == lastPart(c.Name) },
		func(c change, key string) bool {
			return moves(c, key) && !c.Write.Call.Empty && isSameValue(c.logged[key].after, c.New) && !slices.ContainsFunc(c.Fields, func(f history.FieldChange) bool { return f.Name != c.Name && f.New == c.New })
		},
		func(c change, key string) bool {
			return !auditrow.IsTime(c.logged[key].after) && !slices.ContainsFunc(all, func(o change) bool {
				return o.Kind == c.Kind && moves(o, key) != slices.ContainsFunc(o.Fields, func(f history.FieldChange) bool { return f.Name == c.Name })
			})
		},
	} {
		for _, c := range own {
			for _, key := range slices.Sorted(maps.Keys(c.logged)) {
				if fits(c, key) {
					return key
				}
			}
		}
	}
	return ""
}

// codedValues returns the values of a field that rows have in a form of their own, such as 2 for "closed". Then no new value is
// there as it was read, and each such value has one code, old or new, that no other has. The run's own texts have no code.
func codedValues(own []change, key string) map[string]bool {
	type use struct{ value, code string }
	uses := map[use]bool{}
	for _, c := range own {
		v, isThere := c.logged[key]
		if !isThere {
			continue
		}
		if isSameValue(v.after, c.New) || c.isRunsText() || strings.ContainsFunc(c.New, func(r rune) bool { return r > unicode.MaxASCII }) && len(v.after) > len(c.New) {
			return nil
		}
		if uses[use{c.New, v.after}] = true; v.hasBefore {
			uses[use{c.Old, v.before}] = true
		}
	}
	codesOf, valuesOf := map[string]int{}, map[string]int{}
	for u := range uses {
		codesOf[u.value]++
		valuesOf[u.code]++
	}
	// A log that has old and new the wrong way round has a code for each value too: one of the other values.
	if len(codesOf) < 2 || slices.Equal(slices.Sorted(maps.Keys(codesOf)), slices.Sorted(maps.Keys(valuesOf))) {
		return nil
	}
	coded := map[string]bool{}
	for u := range uses {
		coded[u.value] = codesOf[u.value] == 1 && valuesOf[u.code] == 1
	}
	return coded
}

func reportChange(p *Pass, c change, aspect string, line message.Text) {
	reportValues(p, c.Write, c.rows, aspect, message.New("After %s, %s.", c.Write.Call.Tool, c.WhatOf(c.FieldChange)), line)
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

// isAbout reports whether one of a call's rows is that of its object. Without an id to go by, that takes a marker, and no other row.
func isAbout(p *Pass, r *match.Row, object string) bool {
	return holdsID(r.ResourceID, object) || p.ByMarker() && len(p.OwnRows(r.Work)) == 1 && !slices.Contains(r.Work.Call.Parents, r.ResourceID)
}
