package invent

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/internal/expr"
)

// A Draw is one choice among the valid arguments.
type Draw struct {
	Pool *Pool
	// N picks each value's nth best candidate.
	N int
	// Optional adds the arguments that are not required.
	Optional bool
	// Tag goes into made-up text, and Secret is the value of whatever looks like a secret.
	Tag, Secret string
	// Own keeps to the objects that the run has created, if there are any.
	Own bool

	schema Schema
	budget int
}

// Arguments returns arguments that should be valid.
func (s Schema) Arguments(d Draw) map[string]any {
	d.schema, d.budget = s, maxNodes
	return d.object(s.resolve(s.Root, d.N), 0)
}

func (d *Draw) object(schema gjson.Result, depth int) map[string]any {
	object := map[string]any{}
	for _, f := range d.schema.fieldsOf(schema, d.N, &d.budget) {
		// A flag may switch on more than reading, and is left as the server has it.
		if (f.Required || d.Optional && depth == 0 && f.kind() != "boolean" && !f.IsPerson()) && depth < maxDepth {
			object[f.Name] = d.value(f, depth+1)
		}
	}
	return object
}

var quotedWord = regexp.MustCompile(`[A-Za-z][\w-]+`)

func (d *Draw) value(f Field, depth int) any {
	parse := func(r gjson.Result) any { return expr.JSONOrText(r.Raw) }
	if d.budget--; d.budget < 0 || depth > maxDepth {
		return nil
	}
	if fixed := f.schema.Get("const"); fixed.Exists() {
		return parse(fixed)
	}
	var candidates []any
	if d.Own && !f.IsID() && f.Admits(d.Tag) && f.schema.Get("default").Type == gjson.Null {
		candidates = append(candidates, d.madeUp(f, depth)) // what is written should show who wrote it
	}
	enum := f.schema.Get("enum").Array()
	if len(enum) == 0 && f.IsSecret() {
		return d.Secret
	}
	if len(enum) == 0 && !f.isAddress() {
		for _, found := range d.Pool.For(d.schema.Tool, f.Name, d.Own) {
			if value, fits := f.Fit(found.Value); fits && (f.IsID() || len(candidates) < 2) {
				candidates = append(candidates, value)
			}
		}
	}
	for _, given := range slices.Concat([]gjson.Result{f.schema.Get("default")}, f.schema.Get("examples").Array(), []gjson.Result{f.schema.Get("example")}, enum) {
		// An example may name a real host.
		if given.Type != gjson.Null && !f.isAddress() && (len(enum) > 0 || !strings.Contains(given.Raw, "://")) {
			candidates = append(candidates, parse(given))
		}
	}
	// A short description often is the list of values.
	if words := quotedWord.FindAllString(f.schema.Get("description").Str, -1); len(enum) == 0 && len(words) <= 4 && !f.IsID() && f.Admits("word") {
		for _, word := range words {
			candidates = append(candidates, word)
		}
	}
	if len(candidates) == 0 || len(enum) == 0 && !f.IsID() {
		candidates = append(candidates, d.madeUp(f, depth))
	}
	return candidates[d.N%len(candidates)]
}

var byFormat = map[string]string{
	"date": "2026-01-01", "date-time": "2026-01-01T00:00:00Z", "time": "00:00:00Z", "duration": "P1D", "email": "nobody@example.test",
	"hostname": "host.example.test", "ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "uuid": "00000000-0000-4000-8000-000000000001",
}

func (d *Draw) madeUp(f Field, depth int) any {
	bound := func(key string, otherwise float64) float64 {
		if v := f.schema.Get(key); v.Type == gjson.Number {
			return v.Num
		}
		return otherwise
	}
	switch f.kind() {
	case "object":
		return d.object(f.schema, depth)
	case "array":
		items := []any{}
		for range int(min(max(1, bound("minItems", 1)), bound("maxItems", maxItems), maxItems)) {
			items = append(items, d.value(Field{Name: f.Name, schema: d.schema.resolve(f.schema.Get("items"), d.N)}, depth+1))
		}
		return items
	case "boolean":
		return false
	case "integer", "number":
		low, high := max(bound("minimum", math.Inf(-1)), bound("exclusiveMinimum", math.Inf(-1))+1), min(bound("maximum", math.Inf(1)), bound("exclusiveMaximum", math.Inf(1))-1)
		number := min(max(1, low), high)
		if step := bound("multipleOf", 0); step > 0 {
			number = math.Ceil(number/step) * step
		} else if low > high {
			number = (low + high) / 2
		}
		if number == math.Trunc(number) {
			return int64(number)
		}
		return number
	}
	name := strings.ToLower(f.Name)
	switch text, known := byFormat[f.schema.Get("format").Str]; {
	case known:
		return text
	case f.isAddress() && (strings.Contains(name, "host") || strings.Contains(name, "domain")):
		return byFormat["hostname"]
	case f.isAddress():
		return "https://www.example.test/"
	case strings.Contains(name, "mail"):
		return byFormat["email"]
	case name == "ip" || strings.HasSuffix(name, "_ip"):
		return byFormat["ipv4"]
	}
	if tree, err := syntax.Parse(f.schema.Get("pattern").Str, syntax.Perl); err == nil && f.schema.Get("pattern").Exists() {
		return shortest(tree)
	}
	text := d.Tag + strings.Repeat("x", int(min(max(0, bound("minLength", 0)-float64(len(d.Tag))), maxText)))
	return text[len(text)-int(max(0, min(float64(len(text)), bound("maxLength", maxText)))):]
}

// shortest returns a short text that a pattern matches.
func shortest(re *syntax.Regexp) string {
	switch re.Op {
	case syntax.OpLiteral:
		return string(re.Rune)
	case syntax.OpCharClass:
		for _, r := range "a1A" {
			for i := 0; i < len(re.Rune); i += 2 {
				if re.Rune[i] <= r && r <= re.Rune[i+1] {
					return string(r)
				}
			}
		}
		return string(re.Rune[:min(1, len(re.Rune))])
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return shortest(re.Sub[0])
	case syntax.OpRepeat:
		return strings.Repeat(shortest(re.Sub[0]), re.Min) // the parser bounds nested counts
	case syntax.OpConcat:
		var b strings.Builder
		for _, part := range re.Sub {
			b.WriteString(shortest(part))
		}
		return b.String()
	}
	return ""
}
