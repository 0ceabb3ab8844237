package suite

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// An Object is a kind of object that a run may make, with the calls that do so.
type Object struct {
	Source
	Create *ObjectCall `key:"create,required" doc:"The call that makes one. Its args must hold ${new.text}."`
	Read   *ObjectCall `key:"read" doc:"The call that shows one."`
	Change ObjectCalls `key:"change" doc:"The calls that change one."`
	Delete ObjectCalls `key:"delete" doc:"The calls that delete one. The first is used to clean up."`

	// Kind is its name under objects.
	Kind string
}

// ObjectCalls is a list that may be written as a single call.
type ObjectCalls []*ObjectCall

// An ObjectCall is a call that acts on an object of the run's own.
type ObjectCall struct {
	Source
	Call   string     `key:"call,required" doc:"The tool."`
	Args   Value      `key:"args" scope:"identity call new object current" doc:"Its arguments. ${new.text} and ${new.number} are fresh for each call, ${object.KIND} is the id of one that the run has made, and ${current.FIELD} is what the read has just shown of it."`
	ID     *expr.Expr `key:"id" scope:"data args" doc:"For create: where the new object's id is. Default: data.id, or the value with which the read shows the object."`
	Fields *expr.Expr `key:"fields" scope:"data object" doc:"For read: where the object's fields are. Default: data."`
	Vary   Names      `key:"vary" doc:"For create and change: the arguments that explore may give values of its own."`

	defaultID bool
}

// DeclaresID reports whether the suite itself says where a creation's result has the id.
func (c *ObjectCall) DeclaresID() bool { return !c.defaultID }

// ReadsByID reports whether the kind has a read that takes the object's id, and not one that lists them all.
func (o *Object) ReadsByID() bool {
	return o.Read != nil && slices.Contains(o.Read.Args.Kinds(), o.Kind)
}

// Calls returns all calls of the kind.
func (o *Object) Calls() []*ObjectCall {
	return slices.DeleteFunc(slices.Concat([]*ObjectCall{o.Create, o.Read}, o.Change, o.Delete), func(c *ObjectCall) bool { return c == nil })
}

// Kinds returns the kinds of object that a value names as ${object.KIND}, in order.
func (v Value) Kinds() (kinds []string) {
	expr.EachRef(v.tree, func(ref expr.Ref) {
		if len(ref.Path) > 1 && ref.Path[0] == "object" {
			kinds = append(kinds, ref.Path[1])
		}
	})
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// Uses reports whether a value reads a name such as new.number.
func (v Value) Uses(path ...string) (uses bool) {
	expr.EachRef(v.tree, func(ref expr.Ref) { uses = uses || slices.Equal(ref.Path, path) })
	return uses
}

// UsesCurrent reports whether a value reads a field of its object, as version: ${current.version} does.
func (v Value) UsesCurrent() bool { return v.Uses("current") }

// Written returns a mapping as the suite has it, with its expressions unevaluated.
func (v Value) Written() map[string]any {
	object, _ := expr.Written(v.tree).(map[string]any)
	return object
}

// At returns the part of a mapping at a path such as fields.title.
func (v Value) At(path string) Value {
	for name := range strings.SplitSeq(path, ".") {
		object, _ := v.tree.(map[string]any)
		v.tree, v.set = object[name]
	}
	return v
}

// ListOf returns the path of a list whose one item names an object of the kind, as ids: ["${object.ticket}"] or
// items: [{id: "${object.ticket}"}] does. It is nil if there is none. IsBare is set if the item is just the id.
func (v Value) ListOf(kind string) (path []string, isBare bool) {
	object, _ := v.tree.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		inner := Value{tree: object[name]}
		if list, _ := inner.tree.([]any); len(list) == 1 && slices.Contains(inner.Kinds(), kind) {
			_, hasFields := list[0].(map[string]any)
			return []string{name}, !hasFields
		}
		if path, isBare = inner.ListOf(kind); path != nil {
			return append([]string{name}, path...), isBare
		}
	}
	return nil, false
}

// ParentsFirst returns the kinds in an order in which each can be made: after those that its creation names.
// It leaves out those that can never be made, since their creations name each other.
func ParentsFirst(objects map[string]*Object) (ordered []*Object) {
	for before := -1; len(ordered) > before; {
		before = len(ordered)
		for _, name := range InFileOrder(objects) {
			o := objects[name]
			if o.Create != nil && !slices.Contains(ordered, o) && !slices.ContainsFunc(o.Create.Args.Kinds(), func(parent string) bool {
				return objects[parent] != nil && !slices.Contains(ordered, objects[parent])
			}) {
				ordered = append(ordered, o)
			}
		}
	}
	return ordered
}

var kindName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (v *validator) objects() {
	objects := v.suite.Objects
	ordered := ParentsFirst(objects)
	for name, o := range objects {
		if o.Kind = name; !kindName.MatchString(name) {
			v.add(v.mapping(v.suite.entry("objects").value).entry(name).key, "a kind's name stands in ${object.KIND}, so it can have only ASCII letters, digits and _")
		}
		if o.Create == nil {
			continue // that has been reported
		}
		if !slices.Contains(ordered, o) {
			v.add(o.entry("create").key, "no %s can be made: its creation needs an object that needs one itself", name)
		}
		if v.refuse(&o.Create.Source, "create", "fields"); !o.Create.needs("new", "text") {
			v.add(o.Create.entry("args").key, "the args of create must hold ${new.text}: an object is known for the run's own by that text")
		}
		if o.Create.defaultID = o.Create.ID == nil; o.Create.defaultID {
			o.Create.ID, _ = v.compiler.Compile("data.id") // a constant that compiles
		}
		if o.Read != nil {
			v.refuse(&o.Read.Source, "read", "id", "vary")
			if !o.Read.needs("object", name) {
				v.add(o.Read.entry("args").key, "read must have ${object.%s} in its args. If the tool lists them all, let fields pick one, as in data.filter(x, x.id == object.%[1]s)[0]", name)
			}
		}
		for _, c := range o.Change {
			v.refuse(&c.Source, "change", "id", "fields")
			v.namesItsObject(o, c, "change")
		}
		for _, c := range o.Delete {
			v.refuse(&c.Source, "delete", "id", "fields", "vary")
			v.namesItsObject(o, c, "delete")
		}
		for _, c := range o.Calls() {
			v.objectArgs(o, c)
		}
	}
}

// namesItsObject keeps a call from acting on whatever its fixed arguments name.
func (v *validator) namesItsObject(o *Object, c *ObjectCall, role string) {
	if !slices.Contains(c.Args.Kinds(), o.Kind) {
		v.add(c.entry("args").key, "the args of %s must hold ${object.%s}, or it would not act on the run's own", role, o.Kind)
	}
}

func (v *validator) objectArgs(o *Object, c *ObjectCall) {
	if c.Args.IsSet() && c.Args.Written() == nil {
		v.add(c.entry("args").value, "args is a mapping from names to values")
	}
	if c.Args.UsesCurrent() && (o.Read == nil || c == o.Create || c == o.Read) {
		v.add(c.entry("args").key, "${current} is what the kind's read shows, so it needs a read, and can stand only in change and delete")
	}
	for _, name := range c.Vary {
		// A change may move its object to another parent.
		if kinds := c.Args.At(name).Kinds(); kinds != nil && (len(kinds) > 1 || kinds[0] == o.Kind || !slices.Contains(o.Change, c)) {
			v.add(c.entry("vary").value, "%s names the run's object, so it cannot vary", name)
		}
	}
}

// objectKind checks an expression's ${object.KIND}.
func (v *validator) objectKind(u use) {
	kinds := InFileOrder(v.suite.Objects)
	switch {
	case len(kinds) == 0:
		v.add(u.node, "the suite has no objects section")
	case !slices.Contains(kinds, u.Path[1]):
		v.add(u.node, "objects has no %q%s", u.Path[1], spelling.Hint(u.Path[1], kinds))
	}
}
