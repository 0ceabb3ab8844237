package secret

import (
	"regexp"
	"strings"
)

// Finds reports whether the pattern matches in text. Most texts lack a key's
// fixed prefix, and looking for that alone is several times faster.
func Finds(pattern *regexp.Regexp, text string) bool {
	prefix, _ := pattern.LiteralPrefix()
	return strings.Contains(text, prefix) && pattern.MatchString(text)
}
