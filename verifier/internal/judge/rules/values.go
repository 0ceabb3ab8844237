package rules

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file reads the old and new values in a row, and compares them with those that a read has shown.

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
		hasBefore, hasAfter := !before.IsObject() && (isPair || before.Exists()), !after.IsObject() && (isPair || after.Exists())
		if v := (loggedValue{hasBefore: hasBefore, hasAfter: hasAfter, row: r}); path != "" && (hasBefore || hasAfter) {
			if hasBefore {
				v.before = before.String()
			}
			if hasAfter {
				v.after = after.String()
			}
			values[path] = v
		}
		old, now := fieldsOf(before), fieldsOf(after)
		for name := range old {
			add(strings.TrimPrefix(path+"."+name, "."), old[name], now[name], isPair)
		}
		for name := range now {
			if !old[name].Exists() {
				add(strings.TrimPrefix(path+"."+name, "."), old[name], now[name], isPair)
			}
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

func isNone(text string) bool {
	return slices.Contains([]string{"", "null", "NULL", "None", "nil"}, text)
}

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

// isEmptyValue reports whether a value is one that a result may leave out, as Go's omitempty and Protocol Buffers do. Go and MySQL have such a date too.
func isEmptyValue(text string) bool {
	number, err := strconv.ParseFloat(text, 64)
	return isNone(text) || err == nil && number == 0 || slices.Contains([]string{"false", "False", "[]", "{}"}, text) ||
		strings.HasPrefix(text, "0001-01-01") || strings.HasPrefix(text, "0000-00-00")
}

// longEnough is how much of a long text a log has to keep. The history keeps little more.
const longEnough = 100

// isSameValue reports whether a logged value is the one that was read, apart from how stores write numbers, flags, dates and long texts.
func isSameValue(logged, read string) bool {
	a, errA := strconv.ParseFloat(logged, 64)
	b, errB := strconv.ParseFloat(read, 64)
	isDate := func(text string) bool {
		return len(text) >= 10 && text[4] == '-' && text[7] == '-' && (len(text) == 10 || auditrow.IsTime(text))
	}
	flags := map[string]string{"true": "1", "false": "0"}
	switch {
	case logged == read, isNone(logged) && isNone(read), errA == nil && errB == nil && a == b:
		return true
	case flags[read] != "":
		return logged == flags[read] || strings.EqualFold(logged, read)
	case isDate(logged) && isDate(read):
		return logged[:10] == read[:10] || mayBeOneTime(logged, read)
	case isList(read) && isList(logged):
		return slices.Equal(itemsOf(logged), itemsOf(read))
	case unquoted(logged) != logged:
		return isSameValue(unquoted(logged), read)
	}
	return len(logged) >= longEnough && len(read) >= longEnough && logged[:longEnough] == read[:longEnough]
}

// unquoted takes away the quotes that JSON or Python's repr puts around a text. A long one may have been cut before its last.
func unquoted(text string) string {
	quoted := text
	if inner, isRepr := strings.CutPrefix(text, "'"); isRepr {
		quoted = `"` + strings.NewReplacer(`\\`, `\\`, `\'`, "'", `"`, `\"`).Replace(strings.TrimSuffix(inner, "'")) + `"`
	}
	switch plain, err := strconv.Unquote(quoted); {
	case !strings.HasPrefix(quoted, `"`):
		return text
	case err == nil:
		return plain
	case nesting.Valid(quoted):
		return gjson.Parse(quoted).Str
	case len(text) > longEnough:
		return text[1:]
	}
	return text
}

func isList(text string) bool { return strings.HasPrefix(text, "[") && nesting.Valid(text) }

// itemsOf returns those of a list, sorted: tags are often stored as a set.
func itemsOf(list string) (items []string) {
	for _, item := range gjson.Parse(list).Array() {
		items = append(items, item.String())
	}
	slices.Sort(items)
	return items
}

// isSameList reports whether a text that is no JSON stands for a list, as a,b and {a,b} and ['a', 'b'] do. It must have each item, and
// none that the list has only on the other side of the change. Each form has its own escapes, so an item goes by its first word.
func isSameList(logged, read, other string) bool {
	if !isList(read) || isList(logged) {
		return false
	}
	has := func(item string) bool {
		word, _, _ := strings.Cut(item, " ")
		return word == "" || strings.HasPrefix(item, "{") || auditrow.HoldsWord(logged, word)
	}
	own := itemsOf(read)
	isAnothers := func(item string) bool {
		return isList(other) && !strings.HasPrefix(item, "{") && !strings.Contains(read, strings.Split(item, " ")[0]) && has(item)
	}
	return !slices.ContainsFunc(own, func(item string) bool { return !has(item) }) && !slices.ContainsFunc(itemsOf(other), isAnothers)
}

// isRunsText reports whether a value is the text that the run has made up for the call. No log has a code for that.
func isRunsText(call *history.Call, value string) bool {
	return call.Mark != "" && strings.Contains(value, call.Mark)
}

// shows reports whether a logged value is the one that was read. A text of the run's may be a part of it, as when a tool appends.
func shows(call *history.Call, logged, read string) bool {
	return isSameValue(logged, read) || isEmptyValue(logged) && isEmptyValue(read) || isRunsText(call, read) && strings.Contains(logged, read)
}

// mayBeOneTime reports whether two times are no further apart than the zones that they may be in.
func mayBeOneTime(a, b string) bool {
	onTheClock := func(text string) time.Time {
		t, _ := time.Parse("2006-01-02 15:04", strings.Replace(text[:min(len(text), 16)], "T", " ", 1)) // a date alone gives zero
		return t
	}
	return !onTheClock(a).IsZero() && onTheClock(a).Sub(onTheClock(b)).Abs() < 24*time.Hour
}
