package rules

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
)

// This file reads the old and new values in a row.

// A loggedValue is what a row says of one field.
type loggedValue struct {
	before, after       string
	hasBefore, hasAfter bool
	row                 *history.Row
}

// changesIn returns a row's old and new values by their paths, in whichever of the three shapes it has them.
func changesIn(r *history.Row) map[string]loggedValue {
	values := map[string]loggedValue{}
	// A value may be an object, or a text that holds one. A read may show either as one field or as several.
	var add func(path string, before, after gjson.Result, isPair bool)
	add = func(path string, before, after gjson.Result, isPair bool) {
		v := values[path] // a row may have "a.b" on one side, and b within a on the other
		if !before.IsObject() && (isPair || before.Exists()) {
			v.before, v.hasBefore, v.row = before.String(), true, r
		}
		if !after.IsObject() && (isPair || after.Exists()) {
			v.after, v.hasAfter, v.row = after.String(), true, r
		}
		if path != "" && v.row != nil {
			values[path] = v
		}
		old, now := fieldsOf(before), fieldsOf(after)
		names := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			add(strings.TrimPrefix(path+"."+name, "."), old[name], now[name], isPair)
		}
	}
	if r.Field != "" {
		add(r.Field, gjson.Result{Type: gjson.String, Str: r.Before}, gjson.Result{Type: gjson.String, Str: r.After}, true)
		return values
	}
	add("", gjson.Parse(r.Before), gjson.Parse(r.After), false)
	gjson.Parse(r.Changes).ForEach(func(name, pair gjson.Result) bool {
		for _, keys := range [][2]string{{"0", "1"}, {"old", "new"}, {"from", "to"}, {"before", "after"}} {
			if before, after := pair.Get(keys[0]), pair.Get(keys[1]); before.Exists() || after.Exists() {
				add(name.Str, before, after, true)
			}
		}
		return true
	})
	return values
}

func fieldsOf(value gjson.Result) map[string]gjson.Result {
	if strings.HasPrefix(value.Str, "{") && nesting.Valid(value.Str) {
		value = gjson.Parse(value.Str)
	}
	if !value.IsObject() {
		return nil
	}
	return value.Map()
}

func eachValue(value gjson.Result, path string, visit func(path, text string)) {
	if value.IsObject() {
		value.ForEach(func(name, inner gjson.Result) bool {
			eachValue(inner, path+"."+name.Str, visit)
			return true
		})
	} else if path != "" {
		visit(path[1:], value.String())
	}
}

// lastPart returns the name of a field without its path, as far as a read and a log may agree on it: item.dueDate and due_date are one.
func lastPart(path string) string {
	return strings.ToLower(strings.ReplaceAll(path[strings.LastIndex(path, ".")+1:], "_", ""))
}

func hasOldValues(r *match.Row) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(changesIn(r.Row))), func(v loggedValue) bool { return !isNone(v.before) })
}
