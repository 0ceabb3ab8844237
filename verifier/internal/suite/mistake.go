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
	"github.com/mcpverify/mcpverify/internal/secret"
)

type mistake struct {
	Place
	message string
}

// Mistakes is everything that is wrong with a suite file.
type Mistakes struct {
	file  string
	lines []string
	list  []mistake
	// included has the other files, by their blocks of lines.
	included map[int]*Mistakes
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
		file := m.of(item.Line)
		item.Line %= fileLines
		fmt.Fprintf(&b, "%s:%d:%d: %s\n", file.file, item.Line, item.Column, printable.Line(item.message))
		if item.Line >= 1 && item.Line <= len(file.lines) {
			b.WriteString(excerpt(file.lines[item.Line-1], item.Place))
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
