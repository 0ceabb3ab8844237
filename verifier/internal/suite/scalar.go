package suite

import (
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// decodeSpecial decodes the types that are written otherwise than their Go
// shape suggests, and reports whether v was one.
func (d *decoder) decodeSpecial(n *yaml.Node, v reflect.Value) bool {
	switch target := v.Addr().Interface().(type) {
	case *expr.Template:
		*target, _ = d.template(n)
	case **expr.Expr:
		*target = d.expression(n)
	case *Value:
		*target = Value{tree: d.value(n), set: !isNull(n)}
	case *Names:
		if n.Kind == yaml.SequenceNode {
			return false
		}
		if name, ok := d.setting(n); ok {
			*target = Names{name}
		}
	case *time.Duration:
		*target = parsed(d, n, "a duration such as 500ms or 2s", func(s string) (time.Duration, bool) {
			duration, err := time.ParseDuration(s)
			return duration, err == nil && duration >= 0
		})
	case *Percent:
		*target = parsed(d, n, "a share from 0% to 100%", func(s string) (Percent, bool) {
			share, err := strconv.Atoi(strings.TrimSuffix(s, "%"))
			return Percent(share), err == nil && strings.HasSuffix(s, "%") && share >= 0 && share <= 100
		})
	case *Count:
		*target = parsed(d, n, `a number of rows, such as 3, 0, "1+" or requests`, parseCount)
	case **regexp.Regexp:
		*target = parsed(d, n, "a regular expression that cannot match nothing", func(s string) (*regexp.Regexp, bool) {
			pattern, err := regexp.Compile(s)
			return pattern, err == nil && !pattern.MatchString("")
		})
	default:
		return false
	}
	return true
}

func parseCount(s string) (Count, bool) {
	if s == "requests" {
		return Count{history.Count{PerRequest: true}}, true
	}
	digits, open := strings.CutSuffix(s, "+")
	n, err := strconv.Atoi(digits)
	return Count{Count: history.Count{Min: n, Open: open}}, err == nil && n >= 0
}

func (d *decoder) decodeScalar(n *yaml.Node, v reflect.Value, enum []string) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(parsed(d, n, "true or false", func(s string) (bool, bool) {
			b, err := strconv.ParseBool(s)
			return b, err == nil
		}))
	case reflect.Int:
		v.SetInt(parsed(d, n, "a whole number", func(s string) (int64, bool) {
			i, err := strconv.ParseInt(s, 10, 32)
			return i, err == nil && i >= 0
		}))
	default:
		text, ok := d.setting(n)
		if enum = valuesOf(v.Type(), enum); ok && len(enum) > 0 && !slices.Contains(enum, text) {
			d.add(n, "unknown value %q%s", text, spelling.Hint(text, enum))
		}
		v.SetString(text)
	}
}

// An AttemptKind is what audit.unlogged names: a way for a call to end, a feature of MCP, or one of explore's situations.
type AttemptKind string

// The names that a waiver and audit.unlogged may give.
var (
	situations   []string
	attemptKinds = []string{"failed", "denied", "throttled", "invalid", "reads", "unchanged", "parent", "resources", "prompts"}
)

// AddSituation lets a suite name one of explore's, in a waiver and perhaps in audit.unlogged. Explore imports this package, and calls it from init.
func AddSituation(name history.Situation, mayGoUnlogged bool) {
	if situations = append(situations, string(name)); mayGoUnlogged {
		attemptKinds = append(attemptKinds, string(name))
	}
}

// valuesOf returns the values that a type has by itself, or else those that its field's tag lists.
func valuesOf(t reflect.Type, listed []string) []string {
	switch t {
	case reflect.TypeFor[history.Rule]():
		return ruleNames()
	case reflect.TypeFor[history.Situation]():
		return situations
	case reflect.TypeFor[AttemptKind]():
		return attemptKinds
	}
	return listed
}

func ruleNames() (names []string) {
	for _, rule := range rules.All {
		names = append(names, string(rule.Name))
	}
	return names
}

func parsed[T any](d *decoder, n *yaml.Node, want string, parse func(string) (T, bool)) (value T) {
	text, ok := d.setting(n)
	if !ok {
		return value
	}
	result, ok := parse(text)
	if !ok {
		d.add(n, "expected %s, found %q", want, n.Value)
		return value
	}
	return result
}

// setting reads a value that is fixed when the suite is loaded. Its
// expressions can therefore read nothing but env.
func (d *decoder) setting(n *yaml.Node) (string, bool) {
	outer := d.scope
	defer func() { d.scope = outer }()
	if d.scope = []string{"env"}; d.item != nil {
		d.scope = append(d.scope, "item")
	}
	t, ok := d.template(n)
	if !ok {
		return "", false
	}
	text, err := t.Render((*expr.Scope)(nil).With("env", d.env).With("item", d.item))
	if err != nil {
		d.add(n, "%v", err)
	}
	return text, err == nil
}

func (d *decoder) template(n *yaml.Node) (expr.Template, bool) {
	if !d.is(n, yaml.ScalarNode) {
		return expr.Literal(""), false
	}
	t, err := d.compiler.Template(n.Value)
	if err != nil {
		d.add(n, "%v", err)
		return expr.Literal(""), false
	}
	ok := true
	for _, e := range t.Exprs {
		ok = d.note(e, n) && ok
	}
	return t, ok
}

func (d *decoder) expression(n *yaml.Node) *expr.Expr {
	if !d.is(n, yaml.ScalarNode) {
		return nil
	}
	e, err := d.compiler.Compile(n.Value)
	if err != nil {
		hint := ""
		if strings.Contains(n.Value, "${") {
			hint = "; this is CEL already, so leave out ${ }"
		}
		d.add(n, "bad expression: %v%s", err, hint)
		return nil
	}
	d.note(e, n)
	return e
}

// note checks the names that an expression reads, as far as its position
// allows, and keeps them for the checks that need the whole suite.
func (d *decoder) note(e *expr.Expr, n *yaml.Node) bool {
	ok := true
	for _, ref := range e.Refs {
		d.uses = append(d.uses, use{ref, n})
		root := ref.Path[0]
		if !slices.Contains(d.scope, root) && !slices.Contains(d.scope, "*") {
			d.add(n, "%s is not in scope here; you can use %s", root, strings.Join(d.scope, ", "))
			ok = false
		} else if root == "env" && len(ref.Path) == 2 && !ref.Guarded {
			if _, set := d.env[ref.Path[1]]; !set {
				hint := spelling.Nearest(ref.Path[1], slices.Collect(maps.Keys(d.env)))
				d.add(n, "the environment variable %s is not set%s", ref.Path[1], hint)
				ok = false
			}
		}
	}
	return ok
}

var decimal = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)

// value reads JSON with templates. Only what JSON itself would read as a
// number is one: 007 and 2025-06-18 stay the text that was written.
func (d *decoder) value(n *yaml.Node) any {
	switch n = resolve(n); n.Kind {
	case yaml.MappingNode:
		object := map[string]any{}
		for _, e := range d.entries(n) {
			object[e.key.Value] = d.value(e.value)
		}
		return object
	case yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i, item := range n.Content {
			list[i] = d.value(item)
		}
		return list
	}
	switch n.ShortTag() {
	case "!!null":
		return nil
	case "!!bool":
		return strings.EqualFold(n.Value, "true")
	case "!!int", "!!float":
		number, ok := expr.ParseJSON([]byte(n.Value))
		if f, isFloat := number.(float64); ok && (!isFloat || !math.IsInf(f, 0) && !decimal.MatchString(n.Value)) {
			return number
		}
	}
	t, _ := d.template(n)
	return t
}
