package invent

import (
	"maps"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Draw is one choice among the valid arguments.
type Draw struct {
	// Given are the user's arguments, which stand as they are.
	Given map[string]any
	// Pool has the ids that results showed. It may be nil.
	Pool *Pool
	// N picks each value's nth best candidate.
	N int
	// Optional adds the arguments that are not required.
	Optional bool
	// KnownIDs adds those of them for which a result has shown an id.
	KnownIDs bool
	// Tag goes into made-up text, and Secret is the value of whatever looks like a secret.
	Tag, Secret string
}

// FirstOfAnyKind is the first N with which a read may get an id of any kind. Two made-up ones come before, since 1 and 2 often exist.
const FirstOfAnyKind = 2

// A drafter makes one set of arguments.
type drafter struct {
	Draw
	schema Schema
	budget int
}

func (s Schema) drafter(draw Draw) *drafter { return &drafter{draw, s, maxNodes} }

// Arguments makes arguments that should be valid.
func (s Schema) Arguments(draw Draw) map[string]any {
	args := s.drafter(draw).object(s.resolve(s.Root, draw.N), 0)
	maps.Copy(args, draw.Given)
	return args
}

// Value makes a value for one argument. Draws with another N give other values, where the schema allows several.
func (s Schema) Value(f Field, draw Draw) any { return s.drafter(draw).value(f, 1) }

func (d *drafter) object(schema gjson.Result, depth int) map[string]any {
	object := map[string]any{}
	for _, f := range d.schema.fieldsOf(schema, d.N, &d.budget) {
		if _, given := d.Given[f.Name]; given && depth == 0 || depth >= maxDepth {
			continue
		}
		// A flag may switch on more than reading, and is left as the server has it.
		optional := d.Optional && depth == 0 && f.Type() != "boolean" && !f.IsPerson() && (!f.IsChoice() || f.HarmlessChoices() != nil)
		// A constant tells the branches of a union apart, even where it has a default and so is not required.
		isTag := depth > 0 && len(f.Choices()) == 1 && f.IsChoice()
		if f.Required || optional || isTag || d.KnownIDs && d.shown(f) != nil {
			object[f.Name] = d.value(f, depth+1)
		}
	}
	return object
}

func (d *drafter) value(f Field, depth int) any {
	if d.budget--; d.budget < 0 || depth > maxDepth {
		return nil
	}
	var candidates []any
	switch {
	case f.IsChoice() && (d.schema.Writes || len(f.HarmlessChoices()) == 0):
		candidates = f.Choices()
	case f.IsChoice():
		candidates = f.HarmlessChoices()
	case f.IsSecret():
		return d.Secret
	case f.Type() == "array" || f.Type() == "object" || f.isAddress():
	case d.schema.Writes:
		candidates = d.shown(f)
	default:
		if candidates = append(d.shown(f), suggested(f)...); !f.takesID() {
			candidates = append(candidates, d.madeUp(f, depth))
		} else if len(candidates) == 0 && f.Required && d.N >= FirstOfAnyKind {
			candidates = d.ofAnyKind(f)
		}
	}
	if len(candidates) == 0 {
		return d.madeUp(f, depth)
	}
	return candidates[d.N%len(candidates)]
}

// shown returns the ids from results that suit the argument.
func (d *drafter) shown(f Field) (ids []any) {
	if !f.takesID() {
		return d.Pool.namesFor(d.schema, f)
	}
	for _, found := range d.Pool.For(d.schema.Tool, f.Name) {
		if value, fits := f.Fit(found.Value); fits {
			ids = append(ids, value)
		}
	}
	return ids
}

// ofAnyKind returns ids for a read whose names tie it to no result, as those of auftrag_lesen do not to auftraege_auflisten.
// One of another kind only makes the read fail.
func (d *drafter) ofAnyKind(f Field) (ids []any) {
	for _, found := range d.Pool.fromEachSource() {
		if value, fits := f.Fit(found.Value); fits {
			ids = append(ids, value)
		}
	}
	return ids
}

var quotedWord = regexp.MustCompile(`[A-Za-z][\w-]+`)

// suggested returns the single words and numbers that the schema offers. A longer
// example may be a real host, a path or a query.
func suggested(f Field) (values []any) {
	for _, given := range slices.Concat([]gjson.Result{f.schema.Get("default")}, f.schema.Get("examples").Array(), []gjson.Result{f.schema.Get("example")}) {
		if given.Type == gjson.Number || given.IsBool() || given.Type == gjson.String && idShape.MatchString(given.Str) {
			values = append(values, expr.JSONOrText(given.Raw))
		}
	}
	description := f.schema.Get("description").Str
	if found := vocabulary.Example.FindStringSubmatch(description); found != nil && idShape.MatchString(found[1]) {
		if value, fits := f.Fit(found[1]); fits {
			values = append(values, value)
		}
	}
	// A short description often is the list of values.
	if words := quotedWord.FindAllString(description, -1); len(words) <= 4 && !f.IsID() && f.Admits("word") {
		for _, word := range words {
			values = append(values, word)
		}
	}
	return slices.DeleteFunc(values, func(value any) bool { return vocabulary.SoundsActing("", expr.Text(value)) })
}
