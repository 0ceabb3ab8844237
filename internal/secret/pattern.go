package secret

import (
	"regexp"
	"regexp/syntax"
	"strings"
)

// Finder returns a function that reports whether the pattern matches in a text.
// Most texts lack a key's fixed part, such as the sc_ of \bsc_\w+, and looking
// for that alone is many times faster.
func Finder(pattern *regexp.Regexp) func(text string) bool {
	fixed := ""
	if tree, err := syntax.Parse(pattern.String(), syntax.Perl); err == nil && tree.Op == syntax.OpConcat {
		for _, part := range tree.Sub {
			// U+FFFD in a pattern also matches any byte that is not UTF-8.
			if text := string(part.Rune); part.Op == syntax.OpLiteral && part.Flags&syntax.FoldCase == 0 && len(text) > len(fixed) && !strings.Contains(text, "\uFFFD") {
				fixed = text
			}
		}
	}
	return func(text string) bool { return strings.Contains(text, fixed) && pattern.MatchString(text) }
}
