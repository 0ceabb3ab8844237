package expr

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/parser"
	exprpb "google.golang.org/genproto/googleapis/api/expr/v1alpha1"
)

// roots are all the names that are in scope somewhere in a suite.
var roots = []string{
	"env", "identity", "vars", "call", "run", "database", "services", "tap",
	"args", "data", "rows", "requests", "tools", "process", "response", "calls", "answer",
	"item", "row", "record", "metadata", "audit", "paging", "after", "oauth", "new", "object", "current",
}

// A dialect is CEL with a suite's names and libraries.
type dialect struct {
	*cel.Env
	// parser is cel-go's hand-written one, which an Env cannot be told to use. The
	// generated one takes longer over a condition than the call that it is about.
	parser *parser.Parser
}

var theDialect = sync.OnceValues(func() (d dialect, err error) {
	options := []cel.EnvOption{
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		ext.Strings(), ext.Lists(), ext.Sets(), ext.Encoders(),
	}
	for _, name := range roots {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	if d.Env, err = cel.NewEnv(options...); err != nil {
		return d, err
	}
	d.parser, err = parser.NewParser(parser.EnablePrattParser(true), parser.Macros(d.Macros()...),
		parser.EnableOptionalSyntax(true), parser.EnableIdentEscapeSyntax(true), parser.PopulateMacroCalls(true))
	return d, err
})

func (d dialect) parse(text string) (*cel.Ast, error) {
	source := common.NewTextSource(text)
	tree, mistakes := d.parser.Parse(source)
	if list := mistakes.GetErrors(); len(list) > 0 {
		return nil, errors.New(list[0].Message)
	}
	root, err := ast.ExprToProto(tree.Expr())
	info, infoErr := ast.SourceInfoToProto(tree.SourceInfo())
	return cel.ParsedExprToAstWithSource(&exprpb.ParsedExpr{Expr: root, SourceInfo: info}, source), errors.Join(err, infoErr)
}

var bareVariable = regexp.MustCompile(`^undeclared reference to '([A-Z][A-Z0-9_]*)'`)

func compile(source string) (*Expr, error) {
	d, err := theDialect()
	if err != nil {
		return nil, err
	}
	parsed, err := d.parse(source)
	if err != nil {
		return nil, err
	}
	tree, issues := d.Check(parsed)
	if issues.Err() != nil {
		message, _, _ := strings.Cut(issues.Errors()[0].Message, " (in container")
		if name := bareVariable.FindStringSubmatch(message); name != nil {
			message += "; did you mean env." + name[1] + "?"
		}
		return nil, errors.New(message)
	}
	program, err := d.Program(tree, cel.EvalOptions(cel.OptOptimize), cel.InterruptCheckFrequency(64))
	if err != nil {
		return nil, err
	}
	return &Expr{Source: source, Refs: refs(tree.NativeRep().Expr()), tree: tree, program: program, loops: len(parsed.NativeRep().SourceInfo().MacroCalls()) > 0}, nil
}
