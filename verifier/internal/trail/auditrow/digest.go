package auditrow

import (
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
)

// mostFields is how many fields of one row are told apart. Any further ones are left out.
const mostFields = 200

// WordsOf follows the path of a field, for the digest of only those of its words that have no digit.
// "GET /a took 3ms" and "GET /b took 4ms" thus still differ, although the field differs on every call.
const WordsOf = "#words"

// WholeMetadata starts the paths of the fields of metadata that the history does not hold as it was.
const WholeMetadata = "=whole"

// Digest adds a digest of each field in a column to those of its row. JSON is taken apart, and
// each field is known by its path. A time has none, since it differs even between two copies of a row.
func Digest(fields map[string]uint32, path, value string) {
	switch {
	case len(fields) >= mostFields || IsTime(value):
	case strings.HasPrefix(value, "{") && nesting.Valid(value):
		gjson.Parse(value).ForEach(func(name, inner gjson.Result) bool {
			Digest(fields, path+"."+name.Str, inner.String())
			return true
		})
	default:
		fields[path] = crc32.ChecksumIEEE([]byte(value))
		if strings.ContainsAny(value, digits) && strings.ContainsAny(value, " /") {
			words := slices.DeleteFunc(strings.FieldsFunc(value, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }),
				func(word string) bool { return strings.ContainsAny(word, digits) })
			fields[path+WordsOf] = crc32.ChecksumIEEE([]byte(strings.Join(words, " ")))
		}
	}
}

const digits = "0123456789"

var timestamp = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,+Z -]*$`)

// IsTime reports whether a value is a date with a time of day.
func IsTime(value string) bool {
	return len(value) > 15 && value[4] == '-' && timestamp.MatchString(value)
}
