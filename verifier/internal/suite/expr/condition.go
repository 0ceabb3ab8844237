package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/mcpverify/mcpverify/internal/message"
)

// Holds reports whether the condition is true. One that cannot be evaluated is not.
func (e *Expr) Holds(scope *Scope) bool {
	holds, _ := e.Decide(context.Background(), scope, usualLimit)
	return holds
}

// Decide is Holds within a time limit. The error says that there was not enough of it.
func (e *Expr) Decide(ctx context.Context, scope *Scope, limit time.Duration) (bool, error) {
	value, err := e.run(ctx, scope, limit)
	if errors.Is(err, ErrUnfinished) {
		return false, message.Errorf("the condition %s was not decided: %w", e.Source, err)
	}
	return err == nil && value == types.True, nil
}

// Explain says why a condition does not hold, by showing the values, with
// their types, of the part that is false: 7 == "7" is false without an error.
func (e *Expr) Explain(scope *Scope) []message.Text {
	value, err := e.run(context.Background(), scope, time.Second)
	if errors.Is(err, ErrUnfinished) {
		return nil
	} else if err != nil {
		return []message.Text{message.New("It cannot be evaluated: %s.", err)}
	}
	if value.Type() != types.BoolType {
		return []message.Text{message.New("It is %s, not true or false.", describe(value))}
	}
	var lines []message.Text
	for _, operand := range e.operands(e.tree.NativeRep().Expr(), scope) {
		if source, value := e.part(operand, scope); value != nil && source == "" {
			lines = append(lines, message.New("the suite's value is %s", describe(value)))
		} else if value != nil {
			lines = append(lines, message.New("%s is %s", source, describe(value)))
		}
	}
	return slices.CompactFunc(lines, func(a, b message.Text) bool { return a.String() == b.String() })
}

// Vacuous reports whether the condition, or a part that && joins, is an all() over nothing, which is true.
func (e *Expr) Vacuous(scope *Scope) bool { return e.vacuous(e.tree.NativeRep().Expr(), scope) }

func (e *Expr) vacuous(root ast.Expr, scope *Scope) bool {
	if root.Kind() == ast.CallKind && root.AsCall().FunctionName() == operators.LogicalAnd {
		return slices.ContainsFunc(root.AsCall().Args(), func(part ast.Expr) bool { return e.vacuous(part, scope) })
	}
	macro, ok := e.tree.NativeRep().SourceInfo().GetMacroCall(root.ID())
	if !ok || macro.AsCall().FunctionName() != operators.All {
		return false
	}
	_, value := e.part(root.AsComprehension().IterRange(), scope)
	list, ok := value.(traits.Sizer)
	return ok && list.Size() == types.IntZero
}

// operands picks the parts of a false condition that are worth showing.
func (e *Expr) operands(node ast.Expr, scope *Scope) []ast.Expr {
	switch node.Kind() {
	case ast.ComprehensionKind:
		return []ast.Expr{node.AsComprehension().IterRange()}
	case ast.SelectKind:
		return []ast.Expr{node.AsSelect().Operand()}
	case ast.CallKind:
	default:
		return nil
	}
	call := node.AsCall()
	var parts []ast.Expr
	if call.IsMemberFunction() {
		parts = append(parts, call.Target())
	}
	for _, arg := range call.Args() {
		switch call.FunctionName() {
		case operators.LogicalAnd, operators.LogicalOr:
			if _, value := e.part(arg, scope); value != types.True {
				parts = append(parts, e.operands(arg, scope)...)
			}
		case operators.LogicalNot:
			parts = append(parts, e.operands(arg, scope)...)
		default:
			parts = append(parts, arg)
		}
	}
	return parts
}

// part evaluates one node on its own. The value is nil if that is not possible, and the source "" for a constant.
func (e *Expr) part(node ast.Expr, scope *Scope) (string, ref.Val) {
	source, err := cel.ExprToString(node, e.tree.NativeRep().SourceInfo())
	if err != nil {
		return "", nil
	}
	sub, err := compile(source)
	if err != nil {
		return "", nil
	}
	value, err := sub.run(context.Background(), scope, time.Second)
	if err != nil {
		return "", nil
	}
	if len(sub.Refs) == 0 {
		source = ""
	}
	return source, value
}

func describe(value ref.Val) string {
	return fmt.Sprintf("(%s) %s", value.Type().TypeName(), JSON(toJSON(value)))
}
