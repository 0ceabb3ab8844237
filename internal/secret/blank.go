package secret

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// literal finds a secret written out in a line of YAML: a URL's or DSN's
// password, or the value of a key with a secret's name.
var literal = regexp.MustCompile(`(?i)\w:([^\s:@/]+)@[\w\[]|(?:authorization|token|secret|password|key)["']?: +["']?(?:(?:bearer|basic) +)?([^\s"',{}\[\]]{6,})`)

// Blank overwrites the secrets that are written out in a line of a suite,
// without moving anything, so that the line can be shown with a mistake.
func Blank(line string) string {
	matches := literal.FindAllStringSubmatchIndex(line, -1)
	for i := len(matches) - 1; i >= 0; i-- {
		from, to := max(matches[i][2], matches[i][4]), max(matches[i][3], matches[i][5])
		if value := line[from:to]; !strings.HasPrefix(value, "$") && !strings.HasPrefix(value, "data") && !strings.EqualFold(value, "bearer") {
			line = line[:from] + strings.Repeat("*", utf8.RuneCountInString(value)) + line[to:]
		}
	}
	return line
}
