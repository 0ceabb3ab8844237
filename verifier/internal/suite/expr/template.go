package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Template is a string with ${…} parts. The zero value is the empty string.
type Template struct {
	// text has one more element than Exprs: what stands before, between and after.
	text  []string
	Exprs []*Expr
}

// Start is the text before the first expression.
func (t Template) Start() string { return strings.Join(t.text[:min(1, len(t.text))], "") }

// Literal is the template that always gives s.
func Literal(s string) Template { return Template{text: []string{s}} }

// Template parses a string in which ${…} holds an expression and $${ is a literal ${.
func (c *Compiler) Template(s string) (Template, error) {
	var t Template
	pending := ""
	for {
		before, after, found := strings.Cut(s, "${")
		if !found {
			t.text = append(t.text, pending+s)
			return t, nil
		}
		if strings.HasSuffix(before, "$") {
			pending, s = pending+before+"{", after
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			return t, errors.New(`"${" is not closed; write "$${" for the characters themselves`)
		}
		e, err := c.Compile(after[:end])
		if err != nil {
			return t, fmt.Errorf("bad expression %q: %w", after[:end], err)
		}
		t.text, t.Exprs = append(t.text, pending+before), append(t.Exprs, e)
		pending, s = "", after[end+1:]
	}
}

// closingBrace finds the end of an expression, past nested braces and strings.
func closingBrace(s string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '{':
			depth++
		case c == '}':
			if depth == 0 {
				return i
			}
			depth--
		}
	}
	return -1
}

// IsSet reports whether the template was given at all.
func (t Template) IsSet() bool { return t.text != nil }

// Uses reports whether any part reads the name.
func (t Template) Uses(path ...string) bool {
	return slices.ContainsFunc(t.Exprs, func(e *Expr) bool { return e.Uses(path...) })
}

// Value evaluates the template. One that is a single ${…} keeps the value's type.
func (t Template) Value(scope *Scope) (any, error) {
	if len(t.Exprs) == 1 && t.text[0] == "" && t.text[1] == "" {
		return t.Exprs[0].Eval(scope)
	}
	return t.Render(scope)
}

// Render evaluates the template to a string.
func (t Template) Render(scope *Scope) (string, error) {
	if len(t.text) == 1 {
		return t.text[0], nil
	}
	var b strings.Builder
	for i, text := range t.text {
		b.WriteString(text)
		if i == len(t.Exprs) {
			break
		}
		value, err := t.Exprs[i].Eval(scope)
		if err != nil {
			return "", err
		}
		b.WriteString(Text(value))
	}
	return b.String(), nil
}

// Fill evaluates every Template in a JSON value, and leaves the original as it is.
func Fill(tree any, scope *Scope) (any, error) {
	return mapTemplates(tree, func(t Template) (any, error) { return t.Value(scope) })
}

func mapTemplates(tree any, replace func(Template) (any, error)) (any, error) {
	var err error
	switch node := tree.(type) {
	case Template:
		return replace(node)
	case map[string]any:
		object := make(map[string]any, len(node))
		for key, item := range node {
			if object[key], err = mapTemplates(item, replace); err != nil {
				return nil, err
			}
		}
		return object, nil
	case []any:
		list := make([]any, len(node))
		for i, item := range node {
			if list[i], err = mapTemplates(item, replace); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return tree, nil
}

// RenderList evaluates a list of strings. An item that gives a list stands for its elements.
func RenderList(templates []Template, scope *Scope) (texts []string, err error) {
	for _, t := range templates {
		value, err := t.Value(scope)
		if err != nil {
			return nil, err
		}
		items, isList := value.([]any)
		if !isList {
			items = []any{value}
		}
		for _, item := range items {
			texts = append(texts, Text(item))
		}
	}
	return texts, nil
}

// RenderMap evaluates a mapping's values to strings.
func RenderMap(templates map[string]Template, scope *Scope) (map[string]string, error) {
	texts := make(map[string]string, len(templates))
	for name, t := range templates {
		text, err := t.Render(scope)
		if err != nil {
			return nil, err
		}
		texts[name] = text
	}
	return texts, nil
}

// String returns the template as it was written.
func (t Template) String() string {
	var b strings.Builder
	for i, text := range t.text {
		if b.WriteString(strings.ReplaceAll(text, "${", "$${")); i < len(t.Exprs) {
			b.WriteString("${" + t.Exprs[i].Source + "}")
		}
	}
	return b.String()
}

// Written returns a JSON value with each Template as it was written.
func Written(tree any) any {
	written, _ := mapTemplates(tree, func(t Template) (any, error) { return t.String(), nil })
	return written
}

// EachRef visits the names that the Templates in a JSON value read.
func EachRef(tree any, visit func(Ref)) {
	_, _ = mapTemplates(tree, func(t Template) (any, error) {
		for _, e := range t.Exprs {
			for _, ref := range e.Refs {
				visit(ref)
			}
		}
		return nil, nil
	})
}
