package auditrow

import (
	"hash/fnv"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
)

var (
	// ownName matches what differs even between two copies of a row: its id, its times, its place in a chain.
	ownName   = regexp.MustCompile(`(?i)^(_?id|uuid|(row|log|event|entry|audit|record|span)_?id|seq(uence)?|line_?num|ts|date)$|time|_at$|(?-i:At)$|duration|latency|elapsed|_[mnu]s$|hash$|signature$`)
	timestamp = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d`)
)

// Digest sums up what a column says, apart from the row's own id and times. JSON is summed up field by field.
// The digests of several columns can be added.
func Digest(column, value string) (sum uint64) {
	switch {
	case ownName.MatchString(column[strings.LastIndex(column, "\x00")+1:]) || timestamp.MatchString(value):
		return 0
	case strings.HasPrefix(value, "{") && nesting.Valid(value):
		gjson.Parse(value).ForEach(func(name, inner gjson.Result) bool {
			sum += Digest(column+"\x00"+name.Str, inner.String())
			return true
		})
		return sum
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(column + "\x00" + value)) // never fails
	return hash.Sum64()
}
