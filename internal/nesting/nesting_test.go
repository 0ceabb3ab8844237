package nesting

import (
	"strings"
	"testing"
)

func TestValid(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	for text, want := range map[string]bool{
		nested(Limit): true, nested(Limit + 1): false, strings.Repeat("[", 7_000_000): false,
		`"\"` + nested(1000) + `"`: true, "[" + strings.Repeat("[],", 1000) + "1]": true,
	} {
		if Valid(text) != want {
			t.Errorf("%.20s… of %d bytes: want %t", text, len(text), want)
		}
	}
}
