package secret

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
)

var (
	// password finds one in a URL or a DSN, and longWord anything that could be a key by its length.
	password = regexp.MustCompile(`(\w:)([^\s:@/]+)(@[\w\[])`)
	longWord = regexp.MustCompile(`[\w+-]{16,}`)
	// computed matches a value that is an expression, as in key: ${env.KEY} and save: {key: data.key}.
	computed = regexp.MustCompile(`\$\{|\$$|^(data|response)($|[.\[])`)
)

// Blank overwrites the secrets that are written out in a line of a suite,
// without moving anything, so that the line can be shown with a mistake.
func Blank(line string) string {
	stars := func(value string) string {
		if computed.MatchString(value) {
			return value
		}
		return strings.Repeat("*", utf8.RuneCountInString(value))
	}
	line = password.ReplaceAllStringFunc(line, func(found string) string {
		parts := password.FindStringSubmatch(found)
		return parts[1] + stars(parts[2]) + parts[3]
	})
	line = replaceNamed(line, func(name string) bool { return vocabulary.IsSecretVariable(name) || vocabulary.IsSecretArgument(name) }, stars)
	return longWord.ReplaceAllStringFunc(line, func(word string) string {
		if isRandom(word) && strings.ContainsAny(word, "0123456789") {
			return stars(word)
		}
		return word
	})
}
