package suite

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mcpverify/mcpverify/internal/textfile"
)

// Limits on included files. Each has a block of fileLines line numbers to itself, the suite's own being the first.
const (
	maxFiles  = 100
	fileLines = 10_000_000
)

// A File is an included file.
type File struct{ Name, Digest string }

// Where reads "suite.yaml:12".
func (s *Suite) Where(at Place) string {
	file := s.files.of(at.Line)
	return fmt.Sprintf("%s:%d", filepath.Base(file.file), at.Line%fileLines)
}

// of returns the file that a line is in.
func (m *Mistakes) of(line int) *Mistakes { return cmp.Or(m.included[line/fileLines], m) }

// include returns the root of a file with the files that it includes merged in. Chain leads from the suite to it.
func (d *decoder) include(s *Suite, root *yaml.Node, chain []string) *yaml.Node {
	part := d.mapping(root)
	if !part.has("include") {
		return root
	}
	var names Names
	at := part.entry("include").value
	d.decode(at, reflect.ValueOf(&names).Elem(), nil)
	merged := &yaml.Node{Kind: yaml.MappingNode}
	for _, name := range names {
		path := textfile.Resolve(filepath.Dir(chain[len(chain)-1]), name)
		real, _ := filepath.EvalSymlinks(path) // a file that is not there is reported below
		raw, text, err := textfile.Read(path)
		switch {
		case slices.Contains(chain, real):
			d.add(at, "%s includes itself, through this file", name)
		case err != nil:
			d.add(at, "%v", err)
		case len(d.seen) >= maxFiles:
			d.add(at, "more than %d files are included", maxFiles)
		case !slices.Contains(d.seen, real): // two files may share a third
			d.seen = append(d.seen, real)
			if env, err := withPrivate(path, s.Env); err != nil {
				d.add(at, "%v", err)
			} else {
				s.Env, d.env = env, env
			}
			shown, _ := filepath.Rel(s.Dir, path) // both are absolute
			s.Included = append(s.Included, File{filepath.ToSlash(shown), fmt.Sprintf("%x", sha256.Sum256(raw))})
			file := &Mistakes{file: filepath.Join(filepath.Dir(s.File), shown), lines: strings.Split(string(text), "\n")}
			block := maxFiles + 1 - len(d.seen)
			d.included[block] = file
			if inner := d.shift(file, file.parseWith(text, anchorsOf(root)), block*fileLines); inner != nil && d.is(inner, yaml.MappingNode) {
				merged = d.merge(merged, d.include(s, inner, append(slices.Clip(chain), real)), 0)
			}
		}
	}
	return d.merge(merged, root, 0)
}

// shift moves a file's nodes and mistakes to its block of lines.
func (d *decoder) shift(file *Mistakes, n *yaml.Node, by int) *yaml.Node {
	for _, m := range file.list {
		m.Line += by
		d.list = append(d.list, m)
	}
	if file.list = nil; n != nil {
		eachNode(n, func(inner *yaml.Node) { inner.Line += by })
	}
	return n
}

// merge lays own over base: mappings key by key, the suite's lists one after the other, anything else in its place.
func (d *decoder) merge(base, own *yaml.Node, depth int) *yaml.Node {
	both := *own
	if base.Kind == yaml.SequenceNode && own.Kind == base.Kind && depth == 1 {
		both.Content = slices.Concat(base.Content, own.Content)
	}
	if base.Kind != yaml.MappingNode || own.Kind != base.Kind {
		return &both
	}
	inherited, entries := d.entries(base), d.entries(own)
	both.Content = nil
	for _, e := range entries {
		if i := slices.IndexFunc(inherited, func(b entry) bool { return b.key.Value == e.key.Value }); i >= 0 {
			e.value, inherited = d.merge(inherited[i].value, e.value, depth+1), slices.Delete(inherited, i, i+1)
		}
		both.Content = append(both.Content, e.key, e.value)
	}
	for _, e := range inherited {
		both.Content = append(both.Content, e.key, e.value)
	}
	return &both
}

// mapping returns a node's entries, or none if it is no mapping.
func (d *decoder) mapping(n *yaml.Node) *Source {
	if n.Kind != yaml.MappingNode {
		return &Source{}
	}
	return &Source{entries: d.entries(n)}
}

// anchorsOf returns the values that a file has given names.
func anchorsOf(root *yaml.Node) map[string]*yaml.Node {
	anchors := map[string]*yaml.Node{}
	eachNode(root, func(n *yaml.Node) {
		if n.Anchor != "" {
			anchors[n.Anchor] = n
		}
	})
	return anchors
}

// eachNode visits a node and all below it, and follows no alias.
func eachNode(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		eachNode(child, visit)
	}
}

// parseWith parses an included file, whose aliases may name the anchors of the file that includes it. YAML has no
// such thing. So the parser is shown a first line that defines stand-ins, and the aliases are then pointed at the real values.
func (m *Mistakes) parseWith(text []byte, anchors map[string]*yaml.Node) *yaml.Node {
	if root := m.parse(text); root != nil || len(anchors) == 0 || !strings.Contains(m.list[0].message, "unknown anchor") {
		return root
	}
	m.list = nil
	first := "x-given: [&" + strings.Join(slices.Sorted(maps.Keys(anchors)), " 0, &") + " 0]\n"
	root := m.parse(append([]byte(first), text...))
	for i := range m.list {
		m.list[i].Line--
	}
	if root == nil || root.Kind != yaml.MappingNode {
		return root
	}
	standIns := root.Content[1].Content
	root.Content = root.Content[2:]
	eachNode(root, func(n *yaml.Node) {
		if n.Line--; slices.Contains(standIns, n.Alias) {
			n.Alias = anchors[n.Alias.Anchor]
		}
	})
	root.Line++
	if budget := maxNodes; !m.measure(root, 0, &budget) {
		return nil
	}
	return root
}
