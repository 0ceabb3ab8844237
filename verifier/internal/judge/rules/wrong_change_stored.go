package rules

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A creation's row may leave any field out, or have it in a form of its own. It must not have another value in place of one that was stored as it was sent.

// A storedValue is one such field of a new object.
type storedValue struct {
	*match.Work
	name, value string
}

// A loggedField is a new value in a row.
type loggedField struct {
	row   *match.Row
	value string
}

func checkStoredValues(p *Pass) {
	var all []storedValue
	for _, s := range p.History.Stored {
		for _, name := range slices.Sorted(maps.Keys(s.Values)) {
			if w, value := p.Call(s.Call), s.Values[name]; w != nil && p.HasItsOwn(w) && !strings.ContainsRune(value, 0) && !strings.Contains(value, secret.Mask) {
				all = append(all, storedValue{w, name, value})
			}
		}
	}
	// A field that one creation's row has as it was read has no code. Zero is zero in any unit.
	hasNoCode := map[[2]string]bool{}
	for _, s := range all {
		if !isEmptyValue(s.value) && slices.ContainsFunc(s.meant(p), s.isIn) {
			hasNoCode[[2]string{s.Call.Tool, s.name}] = true
		}
	}
	for _, s := range all {
		if meant := s.meant(p); meant != nil && !slices.ContainsFunc(meant, s.isIn) && (s.isRunsText() || hasNoCode[[2]string{s.Call.Tool, s.name}]) {
			reportValues(p, s.Work, []*match.Row{meant[0].row}, "new",
				message.New("%s created %s %s, which then had %s as %s.", s.Call.Tool, s.Call.Kind, p.MadeBy(s.Call), auditrow.Quote(s.value), s.name),
				message.New("%s gives the new value as %s.", auditrow.Name(p.Audit, meant[0].row.Row), auditrow.Quote(meant[0].value)))
		}
	}
}

func (s storedValue) isRunsText() bool {
	return s.Call.Mark != "" && strings.Contains(s.value, s.Call.Mark)
}

func (s storedValue) isIn(f loggedField) bool {
	return isSameValue(f.value, s.value) || isEmptyValue(f.value) && isEmptyValue(s.value) || s.isRunsText() && strings.Contains(f.value, s.value)
}

// meant returns the new values in the creation's rows that are meant to be this one. For a text of the run's, those
// have its start, up to the space after its mark, which a slug lacks. For any other, they have the field's name.
func (s storedValue) meant(p *Pass) (fields []loggedField) {
	start := s.value[:min(len(s.value), strings.Index(s.value, s.Call.Mark)+len(s.Call.Mark)+1)]
	for _, r := range p.OwnRows(s.Work) {
		logged := changesIn(r.Row)
		for _, name := range slices.Sorted(maps.Keys(logged)) {
			v := logged[name]
			if s.isRunsText() && strings.Contains(v.after, start) || !s.isRunsText() && v.hasAfter && lastPart(name) == lastPart(s.name) && isAbout(p, r, p.MadeBy(s.Call)) {
				fields = append(fields, loggedField{r, v.after})
			}
		}
	}
	return fields
}
