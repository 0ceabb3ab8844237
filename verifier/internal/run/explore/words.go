package explore

import (
	"regexp"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

var wordShape = regexp.MustCompile(`[\pL\pN]+`)

// sharedWords counts the words that are particular to the owner's object, and how many of them another result shows. Those are the
// words that the owner is shown again, and that the tool has shown for no other object. Without another object, it counts none.
func sharedWords(owner success, field, again, result string) (shown, particular int) {
	wordsOf := func(text string) map[string]bool {
		words := map[string]bool{}
		for _, word := range wordShape.FindAllString(text, -1) {
			words[word] = true
		}
		return words
	}
	id, others := expr.Text(owner.sent[field]), ""
	for _, s := range owner.target.successes {
		if expr.Text(s.sent[field]) != id {
			others += " " + s.reply
		}
	}
	usual, steady, inResult := wordsOf(others+" "+id), wordsOf(again), wordsOf(result)
	for word := range wordsOf(owner.reply) {
		if others != "" && steady[word] && !usual[word] {
			particular, shown = particular+1, shown+truth.Count(inResult[word])
		}
	}
	return shown, particular
}
