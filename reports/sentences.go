package reports

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A finding's sentences are stored in English, filled in. Each is one of a fixed
// set of formats, so its values can be read back out and worded in another language.

type sentence struct {
	pattern *regexp.Regexp
	verbs   []string
	chinese string
}

var verb = regexp.MustCompile(`%[dsqvU]`)

var sentences = sync.OnceValue(func() (list []sentence) {
	// The format with the most words of its own is the likeliest to be meant.
	for _, format := range slices.SortedFunc(maps.Keys(chineseSentences), func(a, b string) int {
		return cmp.Or(len(verb.ReplaceAllString(b, ""))-len(verb.ReplaceAllString(a, "")), strings.Compare(a, b))
	}) {
		pattern := strings.NewReplacer("%d", `(-?\d+)`, "%s", `(.*?)`, "%q", `(".*?")`, "%v", `(.*?)`, "%U", `(\S+?)`, "%%", "%").Replace(regexp.QuoteMeta(format))
		list = append(list, sentence{regexp.MustCompile(`(?s)^` + pattern + `$`), verb.FindAllString(format, -1), chineseSentences[format]})
	}
	return list
})

// text words a sentence that has been filled in, and the phrases that are its values.
func (l Language) text(filled string) string {
	if l != Chinese {
		return filled
	}
	for _, s := range sentences() {
		groups := s.pattern.FindStringSubmatch(filled)
		if groups == nil {
			continue
		}
		values := make([]any, len(groups)-1)
		for i, value := range groups[1:] {
			if values[i] = value; s.verbs[i] == "%s" {
				values[i] = l.text(value)
			}
		}
		return fmt.Sprintf(s.chinese, values...)
	}
	return filled
}

func (l Language) texts(lines []string) []string {
	worded := make([]string, len(lines))
	for i, line := range lines {
		worded[i] = l.text(line)
	}
	return worded
}
