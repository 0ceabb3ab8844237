package objects

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

func isScalar(value any) bool {
	switch v := value.(type) {
	case string:
		return v != ""
	case int64, uint64:
		return true
	}
	return false
}

// isMarked reports whether a value holds one of the object's texts. It does not look into lists, which hold other objects.
func (o *Object) isMarked(value any) bool {
	switch v := value.(type) {
	case string:
		return slices.ContainsFunc(o.Marks, func(mark string) bool { return history.HasMark(v, mark) })
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(v)), o.isMarked)
	}
	return false
}

// eachMapping visits every mapping in a result.
func eachMapping(data any, visit func(map[string]any)) {
	switch v := data.(type) {
	case map[string]any:
		visit(v)
		for _, name := range slices.Sorted(maps.Keys(v)) {
			eachMapping(v[name], visit)
		}
	case []any:
		for _, item := range v {
			eachMapping(item, visit)
		}
	}
}

// FieldsBeside returns the fields that stand beside the object's text in a result, each with its values.
func (o *Object) FieldsBeside(data any) map[string][]any {
	fields := map[string][]any{}
	eachMapping(data, func(mapping map[string]any) {
		if !o.isMarked(mapping) {
			return
		}
		for name, value := range mapping {
			if isScalar(value) {
				fields[name] = append(fields[name], value)
			}
		}
	})
	return fields
}

// FieldOf returns the name of a field that holds the id beside the object's text, or "".
func (o *Object) FieldOf(id, data any) string {
	fields := o.FieldsBeside(data)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if slices.ContainsFunc(fields[name], func(value any) bool { return expr.Text(value) == expr.Text(id) }) {
			return name
		}
	}
	return ""
}

// StandsBeside reports whether a result shows the id beside the object's text: in one mapping or, if the result is no JSON, in one line.
func (o *Object) StandsBeside(id, data any) bool {
	text, isText := data.(string)
	if !isText {
		return o.FieldOf(id, data) != ""
	}
	return slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return o.isMarked(line) && auditrow.HoldsWord(line, expr.Text(id)) })
}

// holds reports whether any mapping of a result has the id as a value.
func holds(data, id any) (found bool) {
	eachMapping(data, func(mapping map[string]any) {
		for _, value := range mapping {
			found = found || isScalar(value) && expr.Text(value) == expr.Text(id)
		}
	})
	return found
}

// ReplaceMark puts one of the run's marks in place of another, in the same case. They differ only in the number after the dash.
func ReplaceMark(text, old, now string) string {
	run, number, _ := strings.Cut(old, "-")
	return regexp.MustCompile(`(?i)(`+regexp.QuoteMeta(run)+`)-`+number).ReplaceAllString(text, "${1}"+strings.TrimPrefix(now, run))
}

// HasCompanion reports whether a creation has made another object with the same text, as an import of two items does.
// They are items of one list, and each has the text and an id of its own in the same field.
func (o *Object) HasCompanion(data any) (has bool) {
	eachMapping(map[string]any{"": data}, func(mapping map[string]any) {
		for _, value := range mapping {
			list, _ := value.([]any)
			items := slices.DeleteFunc(slices.Clone(list), func(item any) bool { return !o.isMarked(item) })
			for _, item := range items {
				for name, id := range ownFields(item) {
					hasAnother := func(other any) bool { return ownFields(other)[name] != nil && ownFields(other)[name] != id }
					has = has || id == o.Returned && slices.ContainsFunc(items, hasAnother)
				}
			}
		}
	})
	return has
}

// ownFields returns a mapping without what is nested in it, which may be of other objects.
func ownFields(value any) map[string]any {
	mapping, _ := value.(map[string]any)
	own := maps.Clone(mapping)
	maps.DeleteFunc(own, func(_ string, value any) bool { return !isScalar(value) })
	return own
}
