// Package nesting guards the JSON readers, which recurse, against text that others wrote.
package nesting

import "github.com/tidwall/gjson"

// Limit is how deep JSON may nest.
const Limit = 256

// Excess says what is wrong with text that is TooDeep.
const Excess = "nested more than the limit of 256 deep"

// TooDeep reports whether brackets outside strings nest beyond the limit.
func TooDeep[T string | []byte](text T) bool {
	if len(text) <= Limit {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			if depth++; depth > Limit {
				return true
			}
		case c == ']' || c == '}':
			depth = max(0, depth-1)
		}
	}
	return false
}

// Valid reports whether the text is JSON within the limit.
func Valid(text string) bool { return !TooDeep(text) && gjson.Valid(text) }
