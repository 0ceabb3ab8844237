package explore

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/mcpverify/mcpverify/internal/prose"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A tool that takes a list says in its result what became of each item, in a form of its own. We do not parse that. We compare it with its other results.

// An answer is a result, with the words of the arguments that it may repeat.
type answer struct {
	sent   []string
	result string
}

func newAnswer(args map[string]any, result string) *answer {
	return &answer{prose.Words(expr.JSON(args)), width.Fold.String(result)}
}

// count says how often the result has the number, which may count items.
func (a *answer) count(number string) int {
	return len(slices.DeleteFunc(prose.Words(a.result), func(w string) bool { return w != number }))
}

// varying returns the result's own words with digits, such as ids and times, other than the counts 0, 1 and 2.
func (a *answer) varying() []string {
	return slices.DeleteFunc(prose.Words(a.result), func(w string) bool {
		return !prose.HasDigit(w) || w == "0" || w == "1" || w == "2" || slices.Contains(a.sent, w)
	})
}

// wording returns the result's words with no digit, sorted, without those that only one of the two calls has sent.
// What both have sent stays. If both say notify: false, then ok: false in one result still tells it from ok: true.
func (a *answer) wording(other *answer) (words []string) {
	differing := slices.DeleteFunc(slices.Concat(a.sent, other.sent), func(w string) bool { return slices.Contains(a.sent, w) && slices.Contains(other.sent, w) })
	slices.SortFunc(differing, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }) // or 完成 would be taken out of 未完成
	for _, w := range prose.Words(a.result) {
		for _, sent := range differing {
			if sent == w || sent[0] > 0x7f { // Chinese has no spaces, so 已改为未付款 repeats 未付款
				w = strings.ReplaceAll(w, sent, "")
			}
		}
		if w != "" && !prose.HasDigit(w) {
			words = append(words, w)
		}
	}
	slices.Sort(words)
	return words
}

func (a *answer) isWordedAs(other *answer) bool {
	return slices.Equal(a.wording(other), other.wording(a))
}

// answerForOne returns the result of a plain call, or nil if none has worked.
func (g *target) answerForOne() *answer {
	if len(g.successes) == 0 {
		return nil
	}
	return newAnswer(g.successes[0].sent, g.successes[0].reply)
}

// tellsOfFewer reports whether a result for a list of two differs from the one for two objects that exist. That is in its words,
// in a number that is 2 only there, or in one that is 0 there and for one object. Any other number may be a duration.
func (g *target) tellsOfFewer(a *answer) bool {
	one, two := g.answerForOne(), g.answerForTwo
	return !a.isWordedAs(two) || one != nil && (two.count("2") > max(a.count("2"), one.count("2")) || a.count("0") < min(one.count("0"), two.count("0")))
}
