package invent

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Leaf is one place in a tool's arguments, however deep. Its Field is the last of its path.
type Leaf struct {
	Field
	// path leads to it through objects and lists. Each field has the branch of its union that the path takes.
	path []Field
}

// mostLeaves bounds what one schema yields.
const mostLeaves = 500

// Leaves lists every place for a value, through references, each branch of a union, and lists. The shallow ones come first.
func (s Schema) Leaves() (leaves []Leaf) {
	seen, budget := map[string]bool{}, maxNodes*maxDepth
	for queue := []Leaf{{Field: Field{schema: s.resolve(s.Root, 0)}}}; len(queue) > 0 && len(leaves) < mostLeaves && budget > 0; queue = queue[1:] {
		at := queue[0]
		var inner []Field
		for branch := range 3 {
			if at.schema.Get("prefixItems").Exists() || at.schema.Get("items").IsArray() {
				break // a tuple is made as a whole
			} else if at.Type() == "array" {
				inner = append(inner, Field{Name: at.Name, Required: true, schema: s.resolve(at.schema.Get("items"), branch)})
			} else {
				inner = append(inner, s.fieldsOf(at.schema, branch, &budget)...)
			}
		}
		if len(at.path) > 0 && at.IsFreeForm() {
			inner = s.spelledOutIn(at)
		}
		for _, f := range inner {
			leaf := Leaf{f, append(slices.Clip(at.path), f)}
			if id := fmt.Sprint(leaf, len(leaf.path), f.schema.Raw); !seen[id] && len(leaf.path) <= maxDepth {
				seen[id] = true
				if f.Type() == "array" || f.Type() == "object" {
					queue = append(queue, leaf)
				}
				if f.Type() != "array" && (f.Type() != "object" || f.IsFreeForm()) {
					leaves = append(leaves, leaf)
				}
			}
		}
	}
	return leaves
}

// spelledOutIn returns the fields of an object whose names the schema leaves to the caller, as far as the suite has them.
// A tool for all tables may take any data, and the suite says data: {name: "${new.text}"}.
func (s Schema) spelledOutIn(object Leaf) (fields []Field) {
	given, isGiven := object.In(s.Given).(map[string]any)
	if !isGiven {
		return nil
	}
	names := slices.Collect(maps.Keys(given))
	for _, path := range s.Vary {
		if name, isInside := strings.CutPrefix(path, object.String()+"."); isInside && !strings.Contains(name, ".") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		fields = append(fields, Field{Name: name, schema: gjson.Parse(schemaOf(given[name])), isKnownSecret: slices.Contains(s.Secrets, name)})
	}
	return fields
}

// schemaOf returns the widest schema with a value's type. Without a value, that is a text's.
func schemaOf(value any) string {
	switch v := value.(type) {
	case map[string]any:
		return `{"type":"object"}`
	case []any:
		return `{"type":"array","items":` + schemaOf(append(slices.Clip(v), nil)[0]) + `}`
	case bool:
		return `{"type":"boolean"}`
	case string, nil:
		return `{"type":"string"}`
	}
	return `{"type":"integer"}`
}

// String is the leaf's path, such as params.login.password.
func (l Leaf) String() string {
	var names []string
	for _, f := range l.path {
		names = append(names, f.Name)
	}
	return strings.Join(slices.Compact(names), ".")
}

// Top is the name of the argument that holds the leaf.
func (l Leaf) Top() string { return l.path[0].Name }

// Within reports whether the leaf is the argument at a path such as params.login, or lies inside it.
func (l Leaf) Within(path string) bool { return strings.HasPrefix(l.String()+".", path+".") }

// In returns the value that arguments have at the leaf, or nil. Of a list it takes the first item.
func (l Leaf) In(args map[string]any) any {
	var at any = args
	for _, f := range l.path {
		switch holder := at.(type) {
		case map[string]any:
			at = holder[f.Name]
		case []any:
			at = append(slices.Clip(holder), nil)[0]
		default:
			return nil
		}
	}
	return at
}

// Put returns the arguments with a value at the leaf, and nothing else changed or added.
func (l Leaf) Put(args map[string]any, value any) map[string]any {
	changed, _ := l.put(args, 0, value, func(found any, f Field, _ int) any {
		if found == nil && f.Type() == "array" {
			return []any{}
		}
		return found
	}).(map[string]any)
	return changed
}

// With is Put, but makes up what the schema requires on the way to the leaf.
func (s Schema) With(args map[string]any, l Leaf, value any, draw Draw) map[string]any {
	d := s.drafter(draw)
	changed, _ := l.put(args, 0, value, func(found any, f Field, depth int) any {
		if d.isShapedLike(found, f) {
			return found
		}
		return d.madeUp(f, depth)
	}).(map[string]any)
	return changed
}

// put returns a copy of the object or the list that stands at a depth of the leaf's path, with the value at the leaf. In a list,
// that is in the first item. Complete is given what stands in each field on the way, and returns what is to stand there.
func (l Leaf) put(holder any, depth int, value any, complete func(found any, f Field, depth int) any) any {
	f := l.path[depth]
	inner := func(found any) any {
		if depth == len(l.path)-1 {
			return value
		}
		return l.put(complete(found, f, depth+1), depth+1, value, complete)
	}
	if list, isList := holder.([]any); isList && len(list) == 0 {
		return []any{inner(nil)}
	} else if isList {
		return append([]any{inner(list[0])}, list[1:]...)
	}
	object, _ := holder.(map[string]any)
	changed := map[string]any{}
	maps.Copy(changed, object)
	changed[f.Name] = inner(object[f.Name])
	return changed
}

// isShapedLike reports whether a value is of the field's branch of a union.
func (d *drafter) isShapedLike(value any, f Field) bool {
	object, isObject := value.(map[string]any)
	if _, isList := value.([]any); !isObject {
		return isList && f.Type() == "array"
	}
	return f.Type() == "object" && !slices.ContainsFunc(d.schema.fieldsOf(f.schema, 0, &d.budget), func(inner Field) bool {
		fixed := inner.schema.Get("const")
		return inner.Required && object[inner.Name] == nil || fixed.Exists() && fixed.String() != expr.Text(object[inner.Name])
	})
}
