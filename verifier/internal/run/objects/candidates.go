package objects

import (
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Candidate is a value in a creation's result that may be the new object's id. Place is the path of its field or,
// in prose, the text before it: in "Team 2 has no. 7", the place of 7 is " has no. ".
type Candidate struct {
	Place string
	ID    any
}

// wordWithDigit matches 17, LOT-0004 or a UUID.
var wordWithDigit = regexp.MustCompile(`(?:[\w-]*[A-Za-z][\w-]*)?\d[\w-]*`)

// Candidates returns the values of a result that are not the object's own text: fields outside of lists, or in prose the words that have a digit.
func (o *Object) Candidates(data any) (all []Candidate) {
	if text, isProse := data.(string); isProse {
		from := 0
		for _, at := range wordWithDigit.FindAllStringIndex(text, -1) {
			c := Candidate{text[from:at[0]], text[at[0]:at[1]]}
			if n, err := strconv.ParseInt(text[at[0]:at[1]], 10, 64); err == nil && expr.Text(n) == c.ID {
				c.ID = n
			}
			all, from = append(all, c), at[1]
		}
	} else if mapping, isMapping := data.(map[string]any); isMapping {
		for _, name := range slices.Sorted(maps.Keys(mapping)) {
			if isScalar(mapping[name]) {
				all = append(all, Candidate{name, mapping[name]})
				continue
			}
			for _, inner := range o.Candidates(mapping[name]) {
				all = append(all, Candidate{name + "." + inner.Place, inner.ID})
			}
		}
	} else if isScalar(data) {
		all = []Candidate{{ID: data}}
	}
	return slices.DeleteFunc(all, func(c Candidate) bool { return o.isMarked(c.ID) })
}
