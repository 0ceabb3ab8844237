package secret

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
)

var (
	// literal finds a URL's or DSN's password, or the value of a YAML key with a secret's name. LongWord finds what could be a key by its length.
	literal  = regexp.MustCompile(`(?i)\w:([^\s:@/]+)@[\w\[]|(?:authorization|token|secret|password|key)["']?: +["']?(?:(?:bearer|basic) +)?([^\s"',{}\[\]]{6,})`)
	longWord = regexp.MustCompile(`[\w+-]{16,}`)
	// computed matches a value that is an expression, as in key: ${env.KEY} and save: {key: data.key}.
	computed = regexp.MustCompile(`\$\{|^\$$|^(data|response)($|[.\[])`)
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
	for _, at := range slices.Backward(literal.FindAllStringSubmatchIndex(line, -1)) {
		if from, to := max(at[2], at[4]), max(at[3], at[5]); !strings.EqualFold(line[from:to], "bearer") {
			line = line[:from] + stars(line[from:to]) + line[to:]
		}
	}
	line = replaceNamed(line, func(name string) bool { return vocabulary.IsSecretVariable(name) || vocabulary.IsSecretArgument(name) }, stars)
	return longWord.ReplaceAllStringFunc(line, func(word string) string {
		if isRandom(word) && strings.ContainsAny(word, "0123456789") {
			return stars(word)
		}
		return word
	})
}
