package suite

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/width"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
)

// A Place is a stretch of one line in the suite file.
type Place struct {
	Line, Column, Length int
}

func placeOf(n *yaml.Node) Place {
	if n == nil {
		return Place{Line: 1, Column: 1, Length: 1}
	}
	if n.Kind == yaml.MappingNode && len(n.Content) > 0 && n.Style&yaml.FlowStyle == 0 {
		n = n.Content[0]
	}
	length := len([]rune(n.Value))
	if n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		length += 2
	}
	return Place{n.Line, n.Column, max(1, length)}
}

// Source ties a part of the model to the mapping that it was read from.
type Source struct {
	node    *yaml.Node
	entries []entry
	// uses are the names that expressions below this mapping read.
	uses []use
}

// An entry is a key of a mapping with its value.
type entry struct{ key, value *yaml.Node }

func (s *Source) source() *Source { return s }

// Place is where the part starts.
func (s *Source) Place() Place { return placeOf(s.node) }

func (s *Source) entry(key string) entry {
	for _, e := range s.entries {
		if e.key.Value == key {
			return e
		}
	}
	return entry{s.node, s.node}
}

func (s *Source) has(key string) bool {
	return slices.ContainsFunc(s.entries, func(e entry) bool { return e.key.Value == key })
}

// given returns those of the keys that the mapping has.
func (s *Source) given(keys ...string) []string {
	var found []string
	for _, e := range s.entries {
		if slices.Contains(keys, e.key.Value) {
			found = append(found, e.key.Value)
		}
	}
	return found
}

// Uses reports whether an expression in this part reads the name.
func (s *Source) Uses(root string) bool {
	return slices.ContainsFunc(s.uses, func(u use) bool { return u.Path[0] == root })
}

type mistake struct {
	Place
	message string
}

// Mistakes is everything that is wrong with a suite file.
type Mistakes struct {
	file  string
	lines []string
	list  []mistake
}

func (m *Mistakes) add(n *yaml.Node, format string, args ...any) {
	next := mistake{placeOf(n), fmt.Sprintf(format, args...)}
	if !slices.Contains(m.list, next) { // an alias repeats its anchor's mistakes
		m.list = append(m.list, next)
	}
}

const mostMistakes = 50

func (m *Mistakes) Error() string {
	slices.SortStableFunc(m.list, func(a, b mistake) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	var b strings.Builder
	for _, item := range m.list[:min(len(m.list), mostMistakes)] {
		fmt.Fprintf(&b, "%s:%d:%d: %s\n", m.file, item.Line, item.Column, printable.Line(item.message))
		if item.Line >= 1 && item.Line <= len(m.lines) {
			b.WriteString(excerpt(m.lines[item.Line-1], item.Place))
		}
	}
	if more := len(m.list) - mostMistakes; more > 0 {
		fmt.Fprintf(&b, "and %d more\n", more)
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// excerpt shows the line with carets under the place.
func excerpt(text string, at Place) string {
	line := []rune(secret.Blank(strings.TrimRight(text, "\r")))
	from := min(max(at.Column-1, 0), len(line))
	to := min(from+at.Length, len(line), from+80)
	left, right := max(0, from-60), min(len(line), to+60)
	show := func(a, b int) string { return printable.Line(string(line[a:b])) }
	gutter := fmt.Sprintf("%5s", strconv.Itoa(at.Line))
	return fmt.Sprintf("%s | %s\n%s | %s%s\n", gutter, show(left, right), strings.Repeat(" ", len(gutter)),
		strings.Repeat(" ", columns(show(left, from))), strings.Repeat("^", max(1, columns(show(from, to)))))
}

// columns is the width of text on a terminal.
func columns(text string) int {
	n := 0
	for _, r := range text {
		n++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
	}
	return n
}
