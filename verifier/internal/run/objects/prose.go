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
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		switch from, to := earlier[name], sent[name]; {
		case !showsBeside(came, to, from) || showsBeside(went, to, from):
		case showsBeside(went, from, to) && !showsBeside(came, from, to):
			changes = append(changes, history.FieldChange{Name: name, Old: from, New: to, InProse: true})
		case o.isMarked(to):
			changes = append(changes, history.FieldChange{Name: name, New: to, InProse: true, NewOnly: true})
		}
	}
	return changes
}

// showsBeside reports whether the lines have a value other than as a part of the other one, as "done" is of "not done", and 完成 of 未完成.
func showsBeside(lines, value, other string) bool {
	if other != value && auditrow.HoldsWord(other, value) {
		lines = strings.ReplaceAll(lines, other, " ")
	}
	return auditrow.HoldsWord(lines, value)
}

func linesNotIn(text, other string) string {
	others := strings.Split(other, "\n")
	return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return slices.Contains(others, line) }), "\n")
}
