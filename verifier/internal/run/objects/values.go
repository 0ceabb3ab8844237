package objects

import (
	"maps"
	"strings"
)

// Values has the text of each argument or field, by its path.
type Values map[string]string

// ValuesOf returns those of a call's arguments.
func ValuesOf(args map[string]any) Values {
	values := Values{}
	flatten(args, "", values)
	return values
}

// Has reports whether one of them is the value that was read. A store may give 12.5 back as 12.50.
func (v Values) Has(read string) bool {
	unpadded := read
	if whole, fraction, isDecimal := strings.Cut(read, "."); isDecimal && strings.Trim(fraction, "0123456789") == "" {
		unpadded = strings.TrimSuffix(whole+"."+strings.TrimRight(fraction, "0"), ".")
	}
	for _, sent := range v {
		if sent == read || sent == unpadded {
			return true
		}
	}
	return false
}

// StoredIn returns the fields that read as the object was sent them. Prose has no fields, and may have
// a number by chance, so there it returns the arguments whose text is the object's own and is shown.
func (o *Object) StoredIn(v View) Values {
	text, isProse := v.prose()
	if isProse {
		stored := maps.Clone(o.Sent)
		maps.DeleteFunc(stored, func(_, value string) bool { return !o.isMarked(value) || !strings.Contains(text, value) })
		return stored
	}
	return o.FieldsAsSent(v)
}

// FieldsAsSent is StoredIn without the texts in prose.
func (o *Object) FieldsAsSent(v View) Values {
	fields := maps.Clone(v.Fields)
	maps.DeleteFunc(fields, func(_, value string) bool { return !o.Sent.Has(value) })
	return fields
}
