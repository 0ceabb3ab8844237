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
}

// changesIn returns a row's old and new values by their paths, in whichever of the three shapes it has them.
func changesIn(r *history.Row) map[string]loggedValue {
	values := map[string]loggedValue{}
	if r.Field != "" {
		values[r.Field] = loggedValue{r.Before, r.After, true, true}
		return values
	}
	eachValue(gjson.Parse(r.Before), "", func(path, text string) { values[path] = loggedValue{before: text, hasBefore: true} })
	eachValue(gjson.Parse(r.After), "", func(path, text string) {
		v := values[path]
		values[path] = loggedValue{v.before, text, v.hasBefore, true}
	})
	gjson.Parse(r.Changes).ForEach(func(name, pair gjson.Result) bool {
		for _, keys := range [][2]string{{"0", "1"}, {"old", "new"}, {"from", "to"}, {"before", "after"}} {
			if before, after := pair.Get(keys[0]), pair.Get(keys[1]); before.Exists() || after.Exists() {
				values[name.Str] = loggedValue{before.String(), after.String(), true, true}
			}
		}
		return true
	})
	return values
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

// isEmptyValue reports whether a value is one that a result may leave out, as Go's omitempty and Protocol Buffers do.
func isEmptyValue(text string) bool {
	number, err := strconv.ParseFloat(text, 64)
	return isNone(text) || err == nil && number == 0 || slices.Contains([]string{"false", "False", "[]", "{}"}, text)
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
	case nesting.Valid(read) && strings.HasPrefix(read, "[") && nesting.Valid(logged):
		return slices.EqualFunc(gjson.Parse(logged).Array(), gjson.Parse(read).Array(), func(x, y gjson.Result) bool { return x.String() == y.String() })
	}
	return len(logged) >= longEnough && len(read) >= longEnough && logged[:longEnough] == read[:longEnough]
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
