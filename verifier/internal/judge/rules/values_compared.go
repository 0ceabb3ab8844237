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

// This file says whether a value in a row is the one that a read has shown.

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
	case len(logged) >= longEnough && len(read) >= longEnough && logged[:longEnough] == read[:longEnough]:
		return true
	}
	plain := unquoted(logged)
	return plain != logged && isSameValue(plain, read)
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
	own := firstWordsOf(read)
	isThere := func(word string) bool { return auditrow.HoldsWord(logged, word) }
	return (read == "[]" || !isNone(logged)) && !slices.ContainsFunc(own, func(word string) bool { return !isThere(word) }) &&
		!slices.ContainsFunc(firstWordsOf(other), func(word string) bool { return isThere(word) && !strings.Contains(read, word) })
}

// firstWordsOf returns those of the items of a list, other than of objects.
func firstWordsOf(list string) (words []string) {
	for _, item := range itemsOf(list) {
		if word, _, _ := strings.Cut(item, " "); word != "" && !strings.HasPrefix(word, "{") && isList(list) {
			words = append(words, word)
		}
	}
	return words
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
