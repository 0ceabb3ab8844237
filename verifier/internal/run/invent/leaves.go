package invent

import (
	"fmt"
	"maps"
	"regexp"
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
			if at.kind() == "array" {
				inner = append(inner, Field{Name: at.Name, Required: true, schema: s.resolve(at.schema.Get("items"), branch)})
			} else {
				inner = append(inner, s.fieldsOf(at.schema, branch, &budget)...)
			}
		}
		for _, f := range inner {
			leaf := Leaf{f, append(slices.Clip(at.path), f)}
			if id := fmt.Sprint(leaf, len(leaf.path), f.schema.Raw); !seen[id] && len(leaf.path) <= maxDepth {
				seen[id] = true
				if f.kind() == "array" || f.kind() == "object" {
					queue = append(queue, leaf)
				}
				if f.kind() != "array" && (f.kind() != "object" || f.IsFreeForm()) {
					leaves = append(leaves, leaf)
				}
			}
		}
	}
	return leaves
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

// IsFreeForm reports whether the argument is a map whose names the caller chooses.
func (f Field) IsFreeForm() bool {
	more := f.schema.Get("additionalProperties")
	return f.kind() == "object" && len(f.schema.Get("properties").Map()) == 0 && !f.schema.Get("allOf").Exists() && more.Type != gjson.False
}

var (
	// widening matches what may turn a change to one object into a change to many, or a read into a write.
	widening = regexp.MustCompile(`(?i)(^|[^a-z])(all|any|every\w*|global|bulk|force|recursive|cascade|overwrite|replace|scope|target|admin|owner|root|public|prod\w*|live)([^a-z]|$)`)
	acting   = regexp.MustCompile(`(?i)(^|[^a-z])(delete|remove|purge|drop|clear|reset|mark|ack\w*|consume|fix|repair|apply|execute|run|write|create|update|save|send|notify|commit|confirm|dry|refresh|sync|restart|stop|kill)([^a-z]|$)`)
)

// Choices returns the values of an enum or a flag that can be tried without harm, and whether those are all.
func (s Schema) Choices(l Leaf, disposable bool) (values []any, all bool) {
	offered := l.schema.Get("enum").Array()
	if l.kind() == "boolean" {
		offered = gjson.Parse("[true, false]").Array()
	}
	for _, choice := range offered {
		said := strings.Join(append(words(l.Name), words(choice.Str)...), " ")
		if disposable || !acting.MatchString(said) && (!s.Writes || l.kind() != "boolean" && !widening.MatchString(said)) {
			values = append(values, expr.JSONOrText(choice.Raw))
		}
	}
	return values, len(values) == len(offered)
}

// With returns arguments that have worked, with a value at the leaf. What has to be built on the way there is
// drafted. It reports false if that could touch data that is not the run's.
func (s Schema) With(args map[string]any, l Leaf, value any, draw Draw) (map[string]any, bool) {
	d := &drafter{Draw: draw, schema: s, effect: s.Effect(), budget: maxNodes}
	changed, _ := d.set(args, l.path, value, 1).(map[string]any)
	return changed, !d.Unsafe
}

// set returns a copy of an object or a list with the value at the path.
func (d *drafter) set(holder any, path []Field, value any, depth int) any {
	f := path[0]
	object, isObject := holder.(map[string]any)
	if len(path) > 1 {
		inner := object[f.Name]
		if list, _ := holder.([]any); len(list) > 0 {
			inner = list[0]
		}
		if !d.isShapedLike(inner, f) {
			inner = d.madeUp(f, depth)
		}
		value = d.set(inner, path[1:], value, depth+1)
	}
	if !isObject {
		return []any{value}
	}
	changed := map[string]any{}
	maps.Copy(changed, object)
	changed[f.Name] = value
	return changed
}

// isShapedLike reports whether a value is of the field's branch of a union.
func (d *drafter) isShapedLike(value any, f Field) bool {
	object, isObject := value.(map[string]any)
	if _, isList := value.([]any); !isObject {
		return isList && f.kind() == "array"
	}
	return f.kind() == "object" && !slices.ContainsFunc(d.schema.fieldsOf(f.schema, 0, &d.budget), func(inner Field) bool {
		fixed := inner.schema.Get("const")
		return inner.Required && (object[inner.Name] == nil || fixed.Exists() && fixed.String() != expr.Text(object[inner.Name]))
	})
}

// Steers reports whether the leaf may say which objects a writing tool acts on, so that it must stay as it is.
func (s Schema) Steers(l Leaf) bool {
	return s.Writes && (l.namesObject() || l.needsObject() || len(l.path) > 1 && s.Effect() != Creates && !l.IsSecret() || l.IsFreeForm() && s.Effect() != Creates)
}
