package explore

import (
	"regexp"
	"slices"
	"strings"
)

// A tool that takes a list says in its result what became of each item, in a form of its own. We do not parse that. We compare it with its other results.

// resultWords has the words of a result that its call did not send.
type resultWords struct {
	// fixed are those with no digit, sorted. Like calls have them in common.
	fixed []string
	// twos is how often it has the number 2, which may count the items that were done, and zeros the same for those that were not.
	twos, zeros int
	// varying are those with digits, such as ids and times, other than 0, 1 and 2.
	varying []string
}

// word takes an id or a time whole, and parts a number from the Chinese around it.
var word = regexp.MustCompile(`[A-Za-z0-9]+(?:[-_.][A-Za-z0-9]+|:[0-9]{2})*|[^\x00-\x7f]`)

func wordsOf(args, result string) *resultWords {
	words, sent := &resultWords{}, word.FindAllString(args, -1)
	for _, w := range word.FindAllString(result, -1) {
		switch {
		case w == "2":
			words.twos++
		case w == "0":
			words.zeros++
		case w == "1", slices.Contains(sent, w):
		case strings.ContainsAny(w, "0123456789"):
			words.varying = append(words.varying, w)
		default:
			words.fixed = append(words.fixed, w)
		}
	}
	slices.Sort(words.fixed)
	return words
}

// tellsOfFewer reports whether a result for a list of two differs from the one for two objects that exist. That is in its words,
// in a number that is 2 only there, or in one that is 0 there and for one object. Any other number may be a duration.
func (g *target) tellsOfFewer(x *sending) bool {
	words, one, two := wordsOf(x.Call.Args, x.Reply.Text), g.answerForOne, g.answerForTwo
	return !slices.Equal(words.fixed, two.fixed) || one != nil && (two.twos > max(words.twos, one.twos) || words.zeros < min(one.zeros, two.zeros))
}
