// Package invent makes values for a tool's arguments from its schema.
//
// A value is one that the user gave, one that is made up here, or an id that a result showed. Made-up hosts and
// addresses are reserved ones. Which values may go to a tool that writes is not decided here, but by the suite.
//
// Go's schema-driven generators draw at random, and an audit needs the few values
// that a server is most likely to accept, so this is written here.
package invent

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
)

// Limits on what a schema can make us build.
const (
	maxDepth = 6
	maxItems = 20
	maxText  = 10_000
	maxNodes = 2000
)

// A Schema is a tool's input schema.
type Schema struct {
	// Tool is its name, which says what an argument called "id" is the id of.
	Tool string
	Root gjson.Result
	// Writes is set unless the tool is known to only read. Its made-up values then name nothing real.
	Writes bool
	// Secrets are the names that the suite gives for secrets.
	Secrets []string
	// Given and Vary are what the suite says of a writing call's arguments.
	Given map[string]any
	Vary  []string
}

// branchesOf returns the alternatives of a union, apart from null.
func branchesOf(node gjson.Result) []gjson.Result {
	return slices.DeleteFunc(slices.Concat(node.Get("anyOf").Array(), node.Get("oneOf").Array()), func(branch gjson.Result) bool {
		return branch.Get("type").Str == "null"
	})
}

// resolve follows references, and picks the nth branch of a union.
func (s Schema) resolve(node gjson.Result, n int) gjson.Result {
	for range 2 * maxDepth {
		branches := branchesOf(node)
		pointer, local := strings.CutPrefix(node.Get("$ref").Str, "#")
		switch all, choices := node.Get("allOf").Array(), choicesOf(branches); {
		case local:
			target := s.Root
			for _, part := range strings.Split(pointer, "/")[1:] {
				target = target.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(part)))
			}
			node = annotated(target, node)
		case node.Get("properties").Exists():
			return node
		case choices != "":
			return annotated(gjson.Parse(`{"enum":[`+choices+`]}`), node)
		case len(branches) > 0:
			node = annotated(branches[n%len(branches)], node)
		case len(all) == 1:
			node = annotated(all[0], node)
		default:
			return node
		}
	}
	return node
}

// choicesOf returns the values of a union of literals, as zod writes those, or "" for any other union.
func choicesOf(branches []gjson.Result) string {
	var values []string
	for _, branch := range branches {
		if !branch.Get("const").Exists() && !branch.Get("enum").Exists() {
			return ""
		}
		for _, value := range append(branch.Get("enum").Array(), branch.Get("const")) {
			if value.Exists() {
				values = append(values, value.Raw)
			}
		}
	}
	return strings.Join(values, ",")
}

// annotated gives a schema what stood beside the reference or the union that led to it, as pydantic writes those.
func annotated(inner, outer gjson.Result) gjson.Result {
	notes := ""
	for _, key := range []string{"description", "default", "examples", "format", "type"} {
		if value := outer.Get(key); value.Type != gjson.Null && (key != "type" || !inner.Get(key).Exists()) {
			notes += `"` + key + `":` + value.Raw + ","
		}
	}
	if notes == "" || !inner.IsObject() {
		return inner
	}
	return gjson.Parse("{" + notes + `"":0,` + inner.Raw[1:]) // of two like keys, the first is read
}

// Fields lists the arguments.
func (s Schema) Fields() []Field { return s.fieldsOf(s.resolve(s.Root, 0), 0, new(maxNodes)) }

// Required lists the arguments that the schema requires.
func (s Schema) Required() []Field {
	return slices.DeleteFunc(s.Fields(), func(f Field) bool { return !f.Required })
}

func (s Schema) fieldsOf(object gjson.Result, n int, budget *int) (fields []Field) {
	parts, required := []gjson.Result{object}, map[string]bool{}
	for i := 0; i < len(parts) && i < maxItems; i++ {
		for _, part := range parts[i].Get("allOf").Array() {
			parts = append(parts, s.resolve(part, n))
		}
		if branches := branchesOf(parts[i]); len(branches) > 0 {
			parts = append(parts, s.resolve(branches[n%len(branches)], n))
		}
		for _, name := range parts[i].Get("required").Array() {
			required[name.Str] = true
		}
		parts[i].Get("properties").ForEach(func(name, schema gjson.Result) bool {
			if !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == name.Str }) {
				isSecret := slices.Contains(s.Secrets, name.Str) || name.Str == "value" && vocabulary.AboutSecrets.MatchString(s.Tool)
				fields = append(fields, Field{Name: name.Str, schema: s.resolve(schema, n), isKnownSecret: isSecret})
			}
			*budget--
			return *budget > 0
		})
	}
	for i, f := range fields {
		fields[i].Required = required[f.Name]
	}
	return fields
}

var hexDigit = regexp.MustCompile(`[0-9a-f]`)

// Unknown returns an id that has the shape of a real one, and that no object has. For a tool that
// reads, it stays within 32 bits, or many servers would not even look for it.
func (s Schema) Unknown(like any) any {
	serial := int64(987654321)
	if s.Writes {
		serial = 9_000_987_654_321_000 // far past any counter, and exact in JavaScript
	}
	switch v := like.(type) {
	case []any:
		return []any{s.Unknown(append(v, "")[0])}
	case string:
		switch _, err := netip.ParseAddr(v); {
		case err == nil:
			return "198.51.100.254"
		case len(v) >= 24 && strings.Trim(v, "0123456789abcdef-") == "":
			return v[:len(v)-12] + hexDigit.ReplaceAllString(v[len(v)-12:], "0")
		case strings.TrimRight(v, "0123456789") != v:
			return strings.TrimRight(v, "0123456789") + strconv.FormatInt(serial, 10)
		}
		return "mcpverify-no-such-object"
	}
	return serial
}
