// Package expr compiles and evaluates the CEL of a suite: conditions, and the
// ${…} parts of strings.
package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/mcpverify/mcpverify/internal/message"
)

// An Expr is a compiled expression.
type Expr struct {
	Source string
	// Refs are the names that it reads.
	Refs []Ref

	tree    *cel.Ast
	program cel.Program
	// loops is set if it has a macro, and so may take any time.
	loops bool
}

// A Ref is a name with the fields selected from it, such as env.HOME.
type Ref struct {
	Path []string
	// Guarded is set when the expression copes with the last field's absence.
	Guarded bool
}

// A Compiler compiles each distinct source once.
type Compiler struct {
	compiled map[string]*Expr
}

// Compile parses and checks an expression.
func (c *Compiler) Compile(source string) (*Expr, error) {
	if e, ok := c.compiled[source]; ok {
		return e, nil
	}
	e, err := compile(source)
	if err != nil {
		return nil, err
	}
	if c.compiled == nil {
		c.compiled = map[string]*Expr{}
	}
	c.compiled[source] = e
	return e, nil
}

// MayBeBool reports whether the expression can be used as a condition.
func (e *Expr) MayBeBool() bool {
	kind := e.tree.OutputType().Kind()
	return kind == types.BoolKind || kind == types.DynKind
}

// Uses reports whether the expression reads a name, such as env, or a field of one, such as identity.key.
func (e *Expr) Uses(path ...string) bool {
	return slices.ContainsFunc(e.Refs, func(r Ref) bool { return slices.Equal(r.Path, path) })
}

// Eval evaluates the expression to a JSON value.
func (e *Expr) Eval(scope *Scope) (any, error) {
	value, err := e.run(context.Background(), scope, usualLimit)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.Source, err)
	}
	return toJSON(value), nil
}

// usualLimit is the time for an expression that no step's timeout applies to.
const usualLimit = 10 * time.Second

// ErrUnfinished is wrapped by the error of an expression that was stopped.
var ErrUnfinished = errors.New("it was stopped")

func (e *Expr) run(ctx context.Context, scope *Scope, limit time.Duration) (value ref.Val, err error) {
	if !e.loops {
		value, _, err = e.program.Eval(scope)
		return value, err
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if value, _, err = e.program.ContextEval(ctx, scope); ctx.Err() != nil {
		return nil, fmt.Errorf("%w, by a signal or at the limit of %s", ErrUnfinished, limit)
	}
	return value, err
}

func refs(root ast.Expr) []Ref {
	var found []Ref
	var bound, guards []string
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.ComprehensionKind {
			bound = append(bound, e.AsComprehension().IterVar())
		}
		if path, guard := selection(e); path != nil {
			found = append(found, Ref{Path: path})
			if guard {
				guards = append(guards, strings.Join(path, "."))
			}
		}
	}))
	for i, r := range found {
		found[i].Guarded = slices.Contains(guards, strings.Join(r.Path, "."))
	}
	return slices.DeleteFunc(found, func(r Ref) bool {
		return !slices.Contains(roots, r.Path[0]) || slices.Contains(bound, r.Path[0])
	})
}

// selection returns the path of a.b, a["b"], a.?b, has(a.b) or "b" in a. The
// last three are guards.
func selection(e ast.Expr) (path []string, guard bool) {
	var operand ast.Expr
	var field string
	switch e.Kind() {
	case ast.IdentKind:
		return []string{e.AsIdent()}, false
	case ast.SelectKind:
		operand, field, guard = e.AsSelect().Operand(), e.AsSelect().FieldName(), e.AsSelect().IsTestOnly()
	case ast.CallKind:
		args := e.AsCall().Args()
		var key ast.Expr
		switch name := e.AsCall().FunctionName(); name {
		case operators.Index, operators.OptIndex, operators.OptSelect:
			operand, key, guard = args[0], args[1], name != operators.Index
		case operators.In:
			operand, key, guard = args[1], args[0], true
		default:
			return nil, false
		}
		text, ok := key.AsLiteral().(types.String)
		if !ok {
			return nil, false
		}
		field = string(text)
	default:
		return nil, false
	}
	if path, _ = selection(operand); path == nil {
		return nil, false
	}
	return append(path, field), guard
}

// Failure says that a condition does not hold, and what it read.
func (e *Expr) Failure(scope *Scope) []message.Text {
	return append([]message.Text{message.New("This does not hold: %s", e.Source)}, e.Explain(scope)...)
}

// Unmet says why the first condition that does not hold does not, or is nil.
func Unmet(conditions []*Expr, scope *Scope) error {
	for _, c := range conditions {
		if !c.Holds(scope) {
			return message.Errorf("%s", message.Join(c.Failure(scope)...))
		}
	}
	return nil
}
