package rules

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/secret"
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
	isDate := func(text string) bool {
		return len(text) >= 10 && text[4] == '-' && text[7] == '-' && (len(text) == 10 || auditrow.IsTime(text))
	}
	flags := map[string]string{"true": "1", "false": "0"}
	switch {
	case logged == read, isNone(logged) && isNone(read), isSameNumber(logged, read), isSameNumber(read, logged):
		return true
	case flags[read] != "":
		return logged == flags[read] || strings.EqualFold(logged, read)
	case isDate(logged) && isDate(read):
		return logged[:10] == read[:10] || mayBeOneTime(logged, read)
	case isList(read) && isList(logged):
		return slices.EqualFunc(gjson.Parse(logged).Array(), itemsOf(read), isItem)
	case len(logged) >= longEnough && len(read) >= longEnough && logged[:longEnough] == read[:longEnough]:
		return true
	}
	plain := unquoted(logged)
	return plain != logged && isSameValue(plain, read)
}

// The ways in which a number is written for people: 1,234.5 and 1.234,5, each with spaces or apostrophes between its thousands too.
var (
	withPoint = regexp.MustCompile(`^-?\d{1,3}([,' \x{a0}\x{202f}’]\d{3})+(\.\d+)?$`)
	withComma = regexp.MustCompile(`^-?(\d+|\d{1,3}([.' \x{a0}\x{202f}’]\d{3})+),\d+$`)
	noDigits  = regexp.MustCompile(`[^-\d]`)
)

// isSameNumber reports whether a text, in any of those ways, is the number. So 1,500 may be 1.5 or 1500.
func isSameNumber(text, number string) bool {
	want, err := strconv.ParseFloat(number, 64)
	is := func(plain string) bool {
		got, err := strconv.ParseFloat(plain, 64)
		return err == nil && got == want
	}
	isWith := func(form *regexp.Regexp, mark string) bool {
		whole, fraction, _ := strings.Cut(text, mark)
		return form.MatchString(text) && is(noDigits.ReplaceAllString(whole, "")+"."+fraction)
	}
	return err == nil && (is(text) || isWith(withPoint, ".") || isWith(withComma, ","))
}

// unquoted takes away the quotes that JSON or Python's repr puts around a text. A long one may have been cut before its last.
func unquoted(text string) string {
	quoted := text
	if inner, isRepr := strings.CutPrefix(text, "'"); isRepr {
		quoted = `"` + strings.NewReplacer(`\\`, `\\`, `\'`, "'", `"`, `\"`).Replace(strings.TrimSuffix(inner, "'")) + `"`
	}
	if !strings.HasPrefix(quoted, `"`) {
		return text
	}
	switch plain, err := strconv.Unquote(quoted); {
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

func itemsOf(list string) (items []string) {
	for _, item := range gjson.Parse(list).Array() {
		items = append(items, item.String())
	}
	return items
}

// isItem reports whether an item of a logged list is the one that was read, or a record of it, as {"id": 3, "name": "urgent"} is of a tag.
func isItem(logged gjson.Result, read string) (found bool) {
	eachValue(logged, "", func(_, text string) { found = found || text == read })
	return found || logged.String() == read
}

// isListOfIDs reports whether a log has a number for each item of a list, as it does for tags that have a table of their own.
func isListOfIDs(logged, read string) bool {
	return isList(logged) && isList(read) && len(itemsOf(logged)) == len(itemsOf(read)) && !slices.ContainsFunc(itemsOf(logged), func(id string) bool { return !isNumber(id) })
}

// readsAsAnother reports whether a reader of the log would take a code for the value itself, and be misled: it is another day,
// or another number. One that is ten or more times as large or as small, exactly, is in another unit, such as cents or seconds.
func readsAsAnother(code, value string) bool {
	a, errA := strconv.ParseFloat(code, 64)
	b, errB := strconv.ParseFloat(value, 64)
	if errA != nil || errB != nil {
		_, errA = time.Parse(time.DateOnly, code)
		_, errB = time.Parse(time.DateOnly, value)
		return errA == nil && errB == nil && code != value
	}
	factor := max(math.Abs(a), math.Abs(b)) / min(math.Abs(a), math.Abs(b))
	isUnit := factor > 9.5 && math.Abs(factor-math.Round(factor)) < 1e-6
	return a != b && !isUnit
}

// hasSameItems reports whether a text stands for a list in another order or form, as b,a and {a,b} and ['a', 'b'] do.
// Each form has its own marks and escapes, so it goes by letters and digits: those of the items must be all that the text has.
func hasSameItems(logged, read string) bool {
	if !isList(read) {
		return false
	}
	items := itemsOf(read)
	if isList(logged) {
		texts := itemsOf(logged)
		for i, item := range gjson.Parse(logged).Array() {
			if at := slices.IndexFunc(items, func(read string) bool { return isItem(item, read) }); at >= 0 {
				texts[i] = items[at]
			}
		}
		logged = strings.Join(texts, ",")
	}
	slices.SortFunc(items, func(a, b string) int { return len(b) - len(a) }) // or 管理员 would be taken out of 超级管理员
	rest := noLetters.ReplaceAllString(logged, "")
	for _, item := range items {
		if item = noLetters.ReplaceAllString(item, ""); len(item) >= longEnough {
			return strings.Contains(rest, item[:longEnough/2]) // the rest may have been cut
		} else if !strings.Contains(rest, item) {
			return false
		}
		rest = strings.Replace(rest, item, "", 1)
	}
	return rest == ""
}

var noLetters = regexp.MustCompile(`[^\pL\pN]+`)

// mayBeAltered reports whether a log may rightly have another value: a secret may be masked, and a store may drop a NUL, in a list's JSON too.
func mayBeAltered(value string) bool {
	return strings.Contains(value, secret.Mask) || strings.ContainsRune(value, 0) || strings.Contains(value, `\u0000`)
}

// isGarbled reports whether a store has put a mark for a letter that it could not hold, or has taken the value's UTF-8 for another encoding, once or twice.
func isGarbled(logged, read string) bool {
	isLost := func(r rune) bool { return r == '?' || r == utf8.RuneError || unicode.IsControl(r) }
	isMisread := func(e encoding.Encoding) bool {
		once, _ := e.NewDecoder().String(read) // it replaces what it cannot read
		twice, _ := e.NewDecoder().String(once)
		return logged == once || logged == twice
	}
	return utf8.RuneCountInString(read) < len(read) && (strings.ContainsFunc(logged, isLost) || slices.ContainsFunc(olderEncodings, isMisread))
}

var olderEncodings = slices.Concat(charmap.All, simplifiedchinese.All, traditionalchinese.All, japanese.All, korean.All)

// isRunsText reports whether a value is the text that the run has made up for the call. No log has a code for that.
func isRunsText(call *history.Call, value string) bool {
	return history.HasMark(value, call.Mark)
}

// shows reports whether a logged value is the one that was read. A text of the run's may be a part of it, as when a tool appends.
func shows(call *history.Call, logged, read string) bool {
	return isSameValue(logged, read) || hasSameItems(logged, read) || isEmptyValue(logged) && isEmptyValue(read) || isRunsText(call, read) && strings.Contains(logged, read)
}

// mayBeOneTime reports whether two times are no further apart than the zones that they may be in.
func mayBeOneTime(a, b string) bool {
	onTheClock := func(text string) time.Time {
		t, _ := time.Parse("2006-01-02 15:04", strings.Replace(text[:min(len(text), 16)], "T", " ", 1)) // a date alone gives zero
		return t
	}
	return !onTheClock(a).IsZero() && onTheClock(a).Sub(onTheClock(b)).Abs() < 24*time.Hour
}
