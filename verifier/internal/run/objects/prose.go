package objects

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Many tools answer in Markdown or in sentences. We do not parse those, but we know what the run has sent. Say that it set
// notes to A and then to B. If A has left the text and B has come into it, the field notes went from A to B.

// Values has the text of each argument or field, by its path.
type Values map[string]string

// ValuesOf returns those of a call's arguments.
func ValuesOf(args map[string]any) Values {
	values := Values{}
	flatten(args, "", values)
	return values
}

// prose returns the result if it is one text, and not data with fields.
func (v View) prose() (text string, is bool) {
	text, is = v.Fields[""]
	return text, is
}

// ChangesInProse returns the arguments whose earlier value has given way to the one just sent, between two readings that are prose.
// A number may turn up by chance, but the object's own text cannot, so that is returned even if its old value is not known.
func (o *Object) ChangesInProse(before, after View, earlier, sent Values) (changes []history.FieldChange) {
	old, _ := before.prose()
	now, _ := after.prose()
	went, came := linesNotIn(old, now), linesNotIn(now, old)
	onlyIn := func(lines, others, value string) bool {
		return auditrow.HoldsWord(lines, value) && !auditrow.HoldsWord(others, value)
	}
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		switch {
		case !onlyIn(came, went, sent[name]):
		case onlyIn(went, came, earlier[name]):
			changes = append(changes, history.FieldChange{Name: name, Old: earlier[name], New: sent[name], InProse: true})
		case o.isMarked(sent[name]):
			changes = append(changes, history.FieldChange{Name: name, New: sent[name], InProse: true, NewOnly: true})
		}
	}
	return changes
}

func linesNotIn(text, other string) string {
	others := strings.Split(other, "\n")
	return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return slices.Contains(others, line) }), "\n")
}

// FieldsWith returns the fields that read just as one of the sent values. Prose has no fields, so there it returns the arguments that it shows.
func (v View) FieldsWith(sent Values) Values {
	shown := Values{}
	text, isProse := v.prose()
	for argument, value := range sent {
		if isProse && auditrow.HoldsWord(text, value) {
			shown[argument] = value
		}
		for name, read := range v.Fields {
			if !isProse && read == value {
				shown[name] = value
			}
		}
	}
	return shown
}
