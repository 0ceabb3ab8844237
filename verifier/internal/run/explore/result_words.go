package explore

import (
	"regexp"
	"slices"
	"strings"
)

// A tool that takes a list says in its result what became of each item, in a form of its own. We do not parse that. We compare it with its other results.

// resultWords has the words of a result that its call did not send.
type resultWords struct {
	// fixed are those that like calls have in common, sorted: the ones with no digit, and 0, 1 and 2, which may count the items that were done.
	fixed []string
	// varying are the rest, such as ids and times.
	varying []string
}

// word takes an id or a time whole, and parts a number from the Chinese around it.
var word = regexp.MustCompile(`[A-Za-z0-9]+(?:[-_.][A-Za-z0-9]+|:[0-9]{2})*|[^\x00-\x7f]`)

func wordsOf(args, result string) *resultWords {
	words, sent := &resultWords{}, word.FindAllString(args, -1)
	for _, w := range word.FindAllString(result, -1) {
		switch isCount := w == "0" || w == "1" || w == "2"; {
		case isCount:
			words.fixed = append(words.fixed, w)
		case slices.Contains(sent, w):
		case strings.ContainsAny(w, "0123456789"):
			words.varying = append(words.varying, w)
		default:
			words.fixed = append(words.fixed, w)
		}
	}
	slices.Sort(words.fixed)
	return words
}
