package suite

import (
	"encoding/json"
	"reflect"
	"regexp"
	"time"

	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A schema is the part of JSON Schema that describes a suite.
type schema struct {
	Schema      string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Patterns    map[string]*schema `json:"patternProperties,omitempty"`
	Additional  any                `json:"additionalProperties,omitempty"`
	Definitions map[string]*schema `json:"$defs,omitempty"`
}

// Schema returns the JSON Schema of suite files, derived from the same tags as the decoder.
func Schema() ([]byte, error) {
	definitions := map[string]*schema{}
	root := describe(reflect.TypeFor[Suite](), nil, definitions)
	root.Schema, root.Definitions = "https://json-schema.org/draft/2020-12/schema", definitions
	root.Description = "A mcpverify suite."
	definitions["Suite"].Required = nil // what one file lacks, another that it includes or is included by may have
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

func describe(t reflect.Type, enum []string, definitions map[string]*schema) *schema {
	scalar := []string{"string", "number", "boolean"}
	// Any setting may be an expression instead.
	orExpression := func(s *schema) *schema {
		return &schema{AnyOf: []*schema{s, {Type: []string{"string"}, Pattern: `\$\{`}}}
	}
	switch t {
	case reflect.TypeFor[expr.Template](), reflect.TypeFor[*expr.Expr](), reflect.TypeFor[*regexp.Regexp]():
		return &schema{Type: scalar}
	case reflect.TypeFor[*string](), reflect.TypeFor[*expr.Template]():
		return &schema{Type: append(scalar, "null")}
	case reflect.TypeFor[Value]():
		return &schema{}
	case reflect.TypeFor[Names]():
		return &schema{Type: append(scalar, "array"), Items: &schema{Type: scalar}}
	case reflect.TypeFor[time.Duration]():
		return orExpression(&schema{Type: []string{"string", "integer"}, Pattern: `^(0|([0-9.]+(ns|us|µs|ms|s|m|h))+)$`})
	case reflect.TypeFor[Percent]():
		return orExpression(&schema{Type: []string{"string"}, Pattern: `^[0-9]+%$`})
	case reflect.TypeFor[Count]():
		return orExpression(&schema{Type: []string{"string", "integer"}, Pattern: `^([0-9]+\+?|requests)$`})
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem(), enum, definitions)
	case reflect.Slice:
		list := &schema{Type: []string{"array"}, Items: describe(t.Elem(), enum, definitions)}
		if oneOrMany(t) {
			return &schema{AnyOf: []*schema{list.Items, list}}
		}
		return list
	case reflect.Map:
		return &schema{Type: []string{"object"}, Additional: describe(t.Elem(), enum, definitions)}
	case reflect.Struct:
		define(t, definitions)
		return &schema{Ref: "#/$defs/" + t.Name()}
	case reflect.Bool:
		return orExpression(&schema{Type: []string{"boolean"}})
	case reflect.Int:
		return orExpression(&schema{Type: []string{"integer"}})
	}
	if enum = valuesOf(t, enum); len(enum) > 0 {
		return orExpression(&schema{Enum: enum})
	}
	return &schema{Type: scalar}
}

func define(t reflect.Type, definitions map[string]*schema) {
	if definitions[t.Name()] != nil {
		return
	}
	object := &schema{
		Type: []string{"object", "null"}, Properties: map[string]*schema{},
		Patterns: map[string]*schema{"^x-": {}}, Additional: false,
	}
	definitions[t.Name()] = object
	for _, f := range fieldsOf(t) {
		property := describe(f.typ, f.enum, definitions)
		property.Description = f.doc
		object.Properties[f.key] = property
		if f.required {
			object.Required = append(object.Required, f.key)
		}
	}
	if t == reflect.TypeFor[Audit]() {
		columns := object.Properties["columns"]
		columns.Properties = map[string]*schema{}
		for _, name := range columnNames() {
			columns.Properties[name] = columns.Additional.(*schema)
		}
		columns.Additional = false
	}
}
