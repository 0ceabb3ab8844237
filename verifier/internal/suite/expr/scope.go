package expr

import "cel.dev/cel-go/interpreter"

// A Scope binds names to JSON values. It is immutable, and nil is the empty scope.
type Scope struct {
	outer *Scope
	name  string
	value any
}

// With returns a scope that also binds name. A func() any is called each time
// that the name is read, and so costs nothing when it is not.
func (s *Scope) With(name string, value any) *Scope {
	return &Scope{outer: s, name: name, value: value}
}

// ResolveName implements interpreter.Activation.
func (s *Scope) ResolveName(name string) (any, bool) {
	for ; s != nil; s = s.outer {
		if s.name != name {
			continue
		}
		if lazy, ok := s.value.(func() any); ok {
			return lazy(), true
		}
		return s.value, true
	}
	return nil, false
}

// Parent implements interpreter.Activation.
func (s *Scope) Parent() interpreter.Activation { return nil }
