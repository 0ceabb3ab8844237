package suite

import (
	"reflect"
	"strings"
	"sync"
)

// A field is a key of the suite format, as a struct tag declares it.
type field struct {
	key      string
	index    []int
	typ      reflect.Type
	required bool
	glob     bool
	doc      string
	enum     []string
	scope    []string
	source   string
}

var fieldCache sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for i := range t.NumField() {
		f := t.Field(i)
		tag, ok := f.Tag.Lookup("key")
		if !ok {
			continue
		}
		key, option, _ := strings.Cut(tag, ",")
		if option == "inline" {
			for _, inner := range fieldsOf(f.Type) {
				inner.index = append([]int{i}, inner.index...)
				fields = append(fields, inner)
			}
			continue
		}
		fields = append(fields, field{
			key: key, index: []int{i}, typ: f.Type, required: option == "required", glob: option == "glob",
			doc: f.Tag.Get("doc"), enum: strings.Fields(f.Tag.Get("enum")), scope: strings.Fields(f.Tag.Get("scope")), source: f.Tag.Get("source"),
		})
	}
	fieldCache.Store(t, fields)
	return fields
}

func keysOf[T any]() []string { return keys(fieldsOf(reflect.TypeFor[T]())) }

func keys(fields []field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.key
	}
	return names
}
