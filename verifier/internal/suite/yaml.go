package suite

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Limits on a suite once its aliases are expanded.
const (
	maxNodes = 1_000_000
	maxDepth = 64
)

// parse returns the file's one document, or nil after noting why not.
func (m *Mistakes) parse(text []byte) *yaml.Node {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, second yaml.Node
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) || err == nil && len(document.Content) == 0 {
		m.add(nil, "the suite is empty")
		return nil
	}
	if err == nil {
		if err = decoder.Decode(&second); err == nil && len(second.Content) > 0 && !isNull(second.Content[0]) {
			m.add(second.Content[0], "a suite is one YAML document, and a second one starts here")
			return nil
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		at, message := &yaml.Node{Line: 1, Column: 1}, err.Error()
		if syntax := (*yaml.LoadError)(nil); errors.As(err, &syntax) {
			at, message = &yaml.Node{Line: max(1, syntax.Mark.Line), Column: max(1, syntax.Mark.Column)}, syntax.Message
		}
		m.add(at, "not valid YAML: %s%s", message, m.syntaxHint(at.Line))
		return nil
	}
	budget := maxNodes
	if !m.measure(document.Content[0], 0, &budget) {
		return nil
	}
	return document.Content[0]
}

// syntaxHint names a likely cause that the parser's message does not.
func (m *Mistakes) syntaxHint(line int) string {
	if line > len(m.lines) {
		return ""
	}
	// A key that did not end shows on the line after it.
	text, near := m.lines[line-1], strings.Join(m.lines[max(0, line-2):line], "\n")
	switch {
	case strings.HasPrefix(text, "```"):
		return "; remove the Markdown fence"
	case strings.HasPrefix(strings.TrimLeft(text, " "), "\t"):
		return "; indent with spaces, not tabs"
	case strings.Contains(near, ":\u00a0"):
		return "; a colon here or on the line before is followed by a no-break space, not a plain one"
	case strings.Contains(text, "${"):
		return `; inside [ ] or { }, put quotes around "${…}"`
	}
	return ""
}

// measure walks the expanded tree and stops at the first limit that it passes.
func (m *Mistakes) measure(n *yaml.Node, depth int, budget *int) bool {
	*budget--
	switch {
	case *budget < 0:
		m.add(nil, "with its aliases expanded, the suite has more than %d values", maxNodes)
		return false
	case depth > maxDepth:
		m.add(n, "nested more than %d deep", maxDepth)
		return false
	case n.Kind == yaml.AliasNode:
		return m.measure(n.Alias, depth+1, budget)
	}
	return !slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !m.measure(child, depth+1, budget) })
}

func resolve(n *yaml.Node) *yaml.Node {
	for n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// entries returns a mapping's keys, with those of its merge keys.
func (m *Mistakes) entries(n *yaml.Node) []entry {
	list := make([]entry, 0, len(n.Content)/2)
	var merged []*yaml.Node
	lines := map[string]int{}
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value := resolve(n.Content[i]), resolve(n.Content[i+1])
		switch line, repeated := lines[key.Value]; {
		case key.Kind != yaml.ScalarNode:
			m.add(key, "a key must be a plain name")
		case key.Value == "<<" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Value == "<<":
			merged = append(merged, value)
		case repeated:
			m.add(key, "%q is already given on line %d", key.Value, line%fileLines)
		default:
			lines[key.Value] = key.Line
			list = append(list, entry{key, value})
		}
	}
	for _, other := range merged {
		if other = resolve(other); other.Kind != yaml.MappingNode {
			m.add(other, "only a mapping can be merged")
			continue
		}
		for _, e := range m.entries(other) {
			if _, overridden := lines[e.key.Value]; !overridden {
				lines[e.key.Value] = e.key.Line
				list = append(list, e)
			}
		}
	}
	return list
}
