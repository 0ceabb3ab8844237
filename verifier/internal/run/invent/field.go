package invent

import (
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Field is an argument.
type Field struct {
	Name     string
	Required bool
	schema   gjson.Result
	// isKnownSecret is set for an argument that the suite names under secrets, and for "value" of a tool such as create_secret.
	isKnownSecret bool
}

// Type is the argument's JSON type. One that has none is taken for a string.
func (f Field) Type() string {
	for _, kind := range f.schema.Get("type").Array() {
		if kind.Str != "null" {
			return kind.Str
		}
	}
	if f.schema.Get("properties").Exists() || f.schema.Get("allOf").Exists() {
		return "object"
	}
	return "string"
}

// IsID reports whether the argument seems to name an object.
func (f Field) IsID() bool { return f.takesID() && !f.IsPerson() }

// takesID is IsID, with people as objects too.
func (f Field) takesID() bool {
	return vocabulary.ID.MatchString(f.Name) && !f.IsSecret() && !f.IsChoice() && f.Type() != "object" && f.Type() != "boolean"
}

// IsChoice reports whether the schema lists the values of the argument.
func (f Field) IsChoice() bool {
	return f.schema.Get("enum").Exists() || f.schema.Get("const").Exists()
}

// Choices returns the values of an enum or a flag, the default first.
func (f Field) Choices() (values []any) {
	offered := append(f.schema.Get("enum").Array(), f.schema.Get("const"))
	if f.Type() == "boolean" && !f.IsChoice() {
		offered = gjson.Parse("[false, true]").Array()
	}
	for _, choice := range offered {
		if choice.Type != gjson.Null {
			values = append(values, expr.JSONOrText(choice.Raw))
		}
	}
	for _, preferred := range []string{"examples.0", "default"} {
		if i := slices.IndexFunc(values, func(v any) bool { return expr.Text(v) == f.schema.Get(preferred).String() }); i > 0 {
			values = slices.Concat(values[i:i+1], values[:i], values[i+1:])
		}
	}
	return values
}

// HarmlessChoices is Choices without the values that sound as if they made a tool that reads do more.
func (f Field) HarmlessChoices() []any {
	return slices.DeleteFunc(f.Choices(), func(value any) bool { return vocabulary.SoundsActing(f.Name, expr.Text(value)) })
}

// IsSecret reports whether the argument is a password or a token, by its name or by what its schema says.
func (f Field) IsSecret() bool {
	if f.Type() != "string" {
		return false
	}
	return vocabulary.EndsInSecret(f.Name) || f.isKnownSecret || f.schema.Get("format").Str == "password" ||
		vocabulary.DescribesSecret.MatchString(f.schema.Get("description").Str) && !vocabulary.ID.MatchString(f.Name) && !vocabulary.Name.MatchString(f.Name)
}

// IsSecretNumber reports whether the argument is a number that is known to be a secret, as when the suite names it under secrets.
func (f Field) IsSecretNumber() bool {
	return f.isKnownSecret && (f.Type() == "integer" || f.Type() == "number")
}

// IsPerson reports whether the argument may name who is acting.
func (f Field) IsPerson() bool { return vocabulary.Person.MatchString(f.Name) }

// IsFreeForm reports whether the argument is a map whose names the caller chooses.
func (f Field) IsFreeForm() bool {
	more := f.schema.Get("additionalProperties")
	return f.Type() == "object" && len(f.schema.Get("properties").Map()) == 0 && !f.schema.Get("allOf").Exists() && more.Type != gjson.False
}

// isAddress reports whether a server might connect to the argument's value.
func (f Field) isAddress() bool {
	return vocabulary.Address.MatchString(f.Name) && !vocabulary.Mail.MatchString(f.Name) && !f.IsChoice() ||
		slices.Contains([]string{"uri", "url", "iri", "uri-reference", "hostname", "idn-hostname"}, f.schema.Get("format").Str)
}

// Admits reports whether the text is legal for the argument, as far as that is plain.
func (f Field) Admits(text string) bool {
	limit := f.schema.Get("maxLength")
	if f.Type() != "string" || f.isAddress() || f.IsSecret() || f.IsChoice() || f.format() != "" ||
		limit.Exists() && int64(utf8.RuneCountInString(text)) > limit.Int() {
		return false
	}
	pattern := f.schema.Get("pattern").Str
	if pattern == "" {
		return true
	}
	matches, _ := regexp.MatchString(pattern, text) // a pattern that Go cannot read admits nothing
	return matches
}

// format returns the argument's format, which many schemas give only in prose.
func (f Field) format() string {
	switch description := f.schema.Get("description").Str; {
	case f.schema.Get("format").Exists() || f.Type() != "string":
	case vocabulary.DateTime.MatchString(description):
		return "date-time"
	case vocabulary.Date.MatchString(description):
		return "date"
	}
	return f.schema.Get("format").Str
}

// WrongType returns a value that the schema rules out, or nil if it names no type. It holds the text.
func (f Field) WrongType(text string) any {
	switch {
	case !f.HasType():
		return nil
	case f.Type() == "object":
		return text
	}
	return map[string]any{"not_" + f.Type(): text}
}

// Fit converts a value to the argument's type, and reports whether it can be.
func (f Field) Fit(value any) (any, bool) {
	text := expr.Text(value)
	switch f.Type() {
	case "string":
		return text, value != nil
	case "integer", "number":
		number, err := strconv.ParseInt(text, 10, 64)
		return number, err == nil
	case "array":
		item, ok := Field{schema: f.schema.Get("items")}.Fit(value)
		return []any{item}, ok
	}
	return nil, false
}

// HasType reports whether the schema says which type the argument has.
func (f Field) HasType() bool { return f.schema.Get("type").Exists() }
