package suite

import (
	"path"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A decoder fills the model from YAML nodes. It goes on after a mistake, so
// that one pass finds them all.
type decoder struct {
	*Mistakes
	compiler expr.Compiler
	env      map[string]string
	// scope is what expressions at the current position may read.
	scope []string
	uses  []use
	// item is that of the step that each is repeating, and identities are the suite's names.
	item any
	// seen are the files that have been included.
	seen       []string
	inStep     int
	identities []any
}

// A use is a name that an expression reads, with the expression's place.
type use struct {
	expr.Ref
	node *yaml.Node
}

func (d *decoder) decode(n *yaml.Node, v reflect.Value, enum []string) {
	n = resolve(n)
	if d.decodeSpecial(n, v) {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(n, v.Elem(), enum)
	case reflect.Struct:
		d.decodeStruct(n, v)
	case reflect.Map:
		if !d.is(n, yaml.MappingNode) {
			return
		}
		v.Set(reflect.MakeMap(v.Type()))
		for _, e := range d.entries(n) {
			item := reflect.New(v.Type().Elem()).Elem()
			if !isNull(e.value) || !nullable(item.Type()) {
				d.decode(e.value, item, enum)
			}
			v.SetMapIndex(reflect.ValueOf(e.key.Value), item)
		}
	case reflect.Slice:
		if n.Kind == yaml.MappingNode && oneOrMany(v.Type()) {
			n = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{n}}
		}
		if !d.is(n, yaml.SequenceNode) {
			return
		}
		if steps, ok := v.Addr().Interface().(*[]*Step); ok {
			*steps = d.steps(n)
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
		for i, item := range n.Content {
			d.decode(item, v.Index(i), enum)
		}
	default:
		d.decodeScalar(n, v, enum)
	}
}

// oneOrMany reports whether a list of this type may be written as its one item.
func oneOrMany(t reflect.Type) bool {
	return t == reflect.TypeFor[Steps]() || t == reflect.TypeFor[KeyActions]() || t == reflect.TypeFor[ObjectCalls]()
}

// nullable reports whether null means "none" for a map's values of this type.
func nullable(t reflect.Type) bool {
	return t == reflect.TypeFor[*string]() || t == reflect.TypeFor[*expr.Template]()
}

func (d *decoder) decodeStruct(n *yaml.Node, v reflect.Value) {
	source := &Source{}
	if part, ok := v.Addr().Interface().(interface{ source() *Source }); ok {
		source = part.source()
	}
	source.node = n
	if !isNull(n) && !d.is(n, yaml.MappingNode) {
		return
	}
	source.entries = d.entries(n)
	fields, first := fieldsOf(v.Type()), len(d.uses)
	misspelled := ""
	for _, e := range source.entries {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == e.key.Value })
		if i < 0 {
			if !strings.HasPrefix(e.key.Value, "x-") { // a place for anchors
				hint := spelling.Hint(e.key.Value, keys(fields))
				d.add(e.key, "unknown key %q%s", e.key.Value, hint)
				misspelled += spelling.Nearest(e.key.Value, keys(fields))
			}
			continue
		}
		outer := d.scope
		d.scope = append(slices.Clip(outer), fields[i].scope...)
		d.decode(e.value, v.FieldByIndex(fields[i].index), fields[i].enum)
		if d.scope = outer; fields[i].glob {
			d.checkGlobs(e.value, v.FieldByIndex(fields[i].index))
		}
	}
	source.uses = slices.Clip(d.uses[first:])
	for _, f := range fields {
		if f.required && !source.has(f.key) && !strings.Contains(misspelled, `"`+f.key+`"`) {
			d.add(n, "%q is missing", f.key)
		}
	}
}

// checkGlobs checks a pattern for the names of tools, or a list of them.
func (d *decoder) checkGlobs(n *yaml.Node, v reflect.Value) {
	if v.Kind() == reflect.Slice {
		for i := range v.Len() {
			d.checkGlobs(n, v.Index(i))
		}
	} else if _, err := path.Match(v.String(), ""); err != nil {
		d.add(n, "%q is not a glob pattern", v.String())
	}
}

func (d *decoder) is(n *yaml.Node, kind yaml.Kind) bool {
	names := map[yaml.Kind]string{yaml.MappingNode: "a mapping", yaml.SequenceNode: "a list", yaml.ScalarNode: "a single value"}
	switch {
	case isNull(n):
		d.add(n, "expected %s, found nothing", names[kind])
	case n.Kind == kind:
		return true
	case kind == yaml.ScalarNode && n.Kind == yaml.MappingNode:
		d.add(n, `expected a single value, found a mapping; put quotes around text that contains ": "`)
	default:
		d.add(n, "expected %s, found %s", names[kind], names[n.Kind])
	}
	return false
}
