// Package spelling suggests what a misspelled name was meant to be.
package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns `; did you mean "x"?` if one of the names is close, else "".
func Nearest(word string, names []string) string {
	if best := Closest(word, names); best != "" {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	return ""
}

// Closest returns the name that the word may be a misspelling of, or "".
func Closest(word string, names []string) string {
	best, limit := "", min(3, max(1, len(word)/2))+1
	for _, name := range slices.Sorted(slices.Values(names)) {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)); d < limit {
			best, limit = name, d
		}
	}
	return best
}

// Hint is Nearest or, where nothing is close, the list of names.
func Hint(word string, names []string) string {
	if hint := Nearest(word, names); hint != "" || len(names) == 0 {
		return hint
	}
	return "; choose from " + strings.Join(slices.Sorted(slices.Values(names)), ", ")
}
