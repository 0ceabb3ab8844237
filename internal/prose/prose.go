// Package prose splits the text of a result, so that it can be compared with another. It knows what no word means.
package prose

import (
	"regexp"
	"strings"

	"golang.org/x/text/width"
)

var word = regexp.MustCompile(`[A-Za-z0-9]+(?:[-_.][A-Za-z0-9]+|:[0-9]{2})*|[^\x00-\x7f]+`)

// Words takes an id or a time whole, and parts a number from the Chinese around it.
// It reads a full-width digit, as in 耗时５毫秒, as the digit that it is.
func Words(text string) []string { return word.FindAllString(width.Fold.String(text), -1) }

// HasDigit reports whether a word may be an id, a time or a count.
func HasDigit(word string) bool { return strings.ContainsAny(word, "0123456789") }
