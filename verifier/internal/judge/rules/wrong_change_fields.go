package rules

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file holds each field that a read has shown to change against the old and the new value in the call's rows.

// A form is how the log has one field of a kind, as all its changes show.
type form struct {
	key string
	// coded has the values for which the log has a code.
	coded map[string]bool
	// whenEmpty is how a text has read after it was emptied, which may be as a default such as "Untitled".
	whenEmpty string
	// isUnknown is set if rows have the field's name, but not as a key that we read. A JSON Patch has it so.
	isUnknown bool
}

func formOf(own, all []change) form {
	f, name := form{key: keyOf(own, all)}, lastPart(own[0].Name)
	f.coded, f.isUnknown = codedValues(own, f.key), lastPart(f.key) != name && isNamedInRows(own, name)
	for _, c := range own {
		if c.Write.Call.Empty && c.Sent {
			f.whenEmpty = c.New
		}
	}
	return f
}

// isNamedInRows reports whether the changes' columns of values have the name in quotes or in a path. JSON may write 状态 as \u72b6\u6001.
func isNamedInRows(own []change, name string) bool {
	name = strings.ToValidUTF8(name, "")
	escaped := strings.Trim(strconv.QuoteToASCII(name), `"`)
	asAName := regexp.MustCompile(`(?i)["'/.](` + regexp.QuoteMeta(name) + "|" + regexp.QuoteMeta(escaped) + `)\\?["'/.]`)
	return slices.ContainsFunc(own, func(c change) bool {
		return slices.ContainsFunc(c.rows, func(r *match.Row) bool {
			return asAName.MatchString(strings.ReplaceAll(r.Before+r.After+r.Row.Changes, "_", ""))
		})
	})
}

func checkChangedFields(p *Pass) {
	all := slices.DeleteFunc(slices.Clone(changes.Of(p.View)), func(c change) bool { return c.InProse })
	byField, forms := map[[2]string][]change{}, map[[2]string]form{}
	for _, c := range all {
		byField[c.field()] = append(byField[c.field()], c)
	}
	for field, own := range byField {
		forms[field] = formOf(own, all)
	}
	for _, c := range all {
		f := forms[c.field()]
		if _, isThere := c.logged[f.key]; !isThere && !c.isOwed {
			continue
		}
		p.Examined(c.Write)
		switch aspect, line := f.faultIn(p.View, c); {
		case aspect == "":
		case f.isUnknown && len(c.rows) > 0:
			doubtChange(p, c, "shape", message.New("Its rows name that field, but not in a shape that can be read. Map before and after, or changes, to an expression that gives a JSON object by field."))
		case aspect == "code":
			doubtChange(p, c, aspect, line, message.New("The log always has another value for this field than the read shows. If that is a code or a unit of its own, add a waiver."))
		case aspect == "new" && c.mayBeMaskedAs(c.logged[f.key].after):
			reportChange(p, c, aspect, line, message.New("If the log hides %s on purpose, name it under secrets in the suite.", c.Name[strings.LastIndex(c.Name, ".")+1:]))
		default:
			reportChange(p, c, aspect, line)
		}
	}
}

// faultIn says what is wrong with the rows of a change. The aspect is empty if nothing is.
func (f form) faultIn(v *view.View, c change) (aspect string, line message.Text) {
	logged, isThere := c.logged[f.key]
	switch {
	case len(c.rows) == 0:
		return "absent", message.New("Its rows are filed under its other object, and have that one's values.")
	case !isThere:
		return "absent", message.New("Its rows do not have that field.")
	case f.coded[c.New] && (f.coded[c.Old] || !logged.hasBefore):
		if readsAsAnother(logged.after, c.New) {
			return "code", message.New("%s gives the new value as %s.", auditrow.Name(v.Audit, logged.row), auditrow.Quote(logged.after))
		}
		return "", line
	}
	// Tags are often stored as a set. But where the order is all that has changed, the row must show that.
	mayIgnoreOrder := !hasSameItems(c.Old, c.New) || !isList(logged.after) && logged.before != logged.after
	isAsRead := func(value string, isGiven bool, read string) bool {
		return isSameValue(value, read) || strings.EqualFold(value, read) && !strings.EqualFold(c.Old, c.New) || hasSameItems(value, read) && mayIgnoreOrder || isEmptyValue(value) && isNone(read) ||
			isNone(value) && read == f.whenEmpty || !isGiven && isEmptyValue(read) && c.hasWholeObject()
	}
	isNewRight := !mapsSide(v, history.FieldAfter) || isAsRead(logged.after, logged.hasAfter, c.New)
	isOldRight := !mapsSide(v, history.FieldBefore) || isAsRead(logged.before, logged.hasBefore, c.Old)
	switch {
	case !isNewRight && logged.hasAfter:
		return "new", message.New("%s gives the new value as %s.", auditrow.Name(v.Audit, logged.row), auditrow.Quote(logged.after))
	case !isNewRight:
		return "new", message.New("%s does not give the new value.", auditrow.Name(v.Audit, logged.row))
	case !isOldRight && logged.hasBefore:
		return "old", message.New("%s gives the old value as %s.", auditrow.Name(v.Audit, logged.row), auditrow.Quote(logged.before))
	case !isOldRight:
		return "old", message.New("%s does not give the old value.", auditrow.Name(v.Audit, logged.row))
	}
	return "", line
}

// mayBeMaskedAs reports whether a logged value looks like a mask, as 138****1234 does, or any word in place of the run's text. It is only for advice.
func (c change) mayBeMaskedAs(logged string) bool {
	return strings.Contains(logged, "**") || c.isRunsText() && !isEmptyValue(logged) && !strings.Contains(strings.ToLower(logged), "mcpverify") && logged != c.Old
}

// hasWholeObject reports whether the rows have most of the fields that did not change, and more than an id. Such a picture of the object may leave out what is empty.
func (c change) hasWholeObject() bool {
	unchanged := 0
	for _, v := range c.logged {
		unchanged += truth.Count(v.hasBefore && v.hasAfter && v.before == v.after)
	}
	return unchanged > 1 && 2*unchanged > len(c.Kept)
}

func doubtChange(p *Pass, c change, aspect string, lines ...message.Text) {
	p.Report(Fault{Verdict: history.Inconclusive, Work: c.Write, Aspect: aspect, Describe: func() history.Witness {
		return witness(c.Write.Call, view.Plain(c.rows), slices.Insert(lines, 0, message.New("After %s, %s.", c.Write.Call.Tool, c.WhatOf(c.FieldChange)))...)
	}})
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
			return !auditrow.IsTime(c.logged[key].after) && !c.isAnothers(key) && !slices.ContainsFunc(all, func(o change) bool {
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

// isAnothers reports whether a key has the name or the value of another field that the call has set. Two fields may always be sent together.
func (c change) isAnothers(key string) bool {
	return slices.ContainsFunc(c.Fields, func(f history.FieldChange) bool {
		return f.Sent && f.New != c.New && (lastPart(key) == lastPart(f.Name) || !isNumber(f.New) && c.logged[key].after == f.New)
	})
}

// codedValues returns the values of a field that rows have in a form of their own, such as 2 for "closed". Then no new value is
// there as it was read, and each such value has one code, old or new, that no other has. The run's own texts have no code unless they are tags, and a garbled value is none.
// Beside codes that are numbers, an empty value may stand for itself: zero is zero in cents too.
func codedValues(own []change, key string) map[string]bool {
	type use struct{ value, code string }
	uses, asRead, numbers, others := map[use]bool{}, 0, 0, 0
	for _, c := range own {
		v, isThere := c.logged[key]
		if !isThere {
			continue
		}
		if isSameValue(v.after, c.New) && !isEmptyValue(c.New) || c.isRunsText() && !isListOfIDs(v.after, c.New) || isGarbled(unquoted(v.after), c.New) {
			return nil
		}
		switch {
		case isSameValue(v.after, c.New):
			asRead++
		case isNumber(v.after):
			numbers++
		default:
			others++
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
	if asRead > 0 && (numbers == 0 || others > 0) || len(codesOf) < 2 || slices.Equal(slices.Sorted(maps.Keys(codesOf)), slices.Sorted(maps.Keys(valuesOf))) {
		return nil
	}
	coded := map[string]bool{}
	for u := range uses {
		coded[u.value] = codesOf[u.value] == 1 && valuesOf[u.code] == 1
	}
	return coded
}
