package suite

import (
	"slices"

	"go.yaml.in/yaml/v4"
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

// needs reports whether an expression in this part fails without the value.
func (s *Source) needs(path ...string) bool {
	return slices.ContainsFunc(s.uses, func(u use) bool { return slices.Equal(u.Path, path) && !u.Guarded })
}

// Reads returns the fields that expressions in this part select from a value.
func (s *Source) Reads(path ...string) (fields []string) {
	for _, u := range s.uses {
		if len(u.Path) == len(path)+1 && slices.Equal(u.Path[:len(path)], path) {
			fields = append(fields, u.Path[len(path)])
		}
	}
	return fields
}
