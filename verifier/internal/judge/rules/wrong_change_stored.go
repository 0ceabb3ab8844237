package rules

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A creation's row may leave any field out, or have it in a form of its own. It must not have another value in place of one that was stored as it was sent.

// A storedValue is one such field of a new object, with the new values in the creation's rows that are meant to be it.
type storedValue struct {
	*match.Work
	name, value string
	logged      []loggedField
}

type loggedField struct {
	row   *match.Row
	value string
}

func checkStoredValues(p *Pass) {
	var all []storedValue
	// A field that one creation's row has as it was read has no code. Zero is zero in any unit.
	hasNoCode := map[[2]string]bool{}
	for _, stored := range p.History.Stored {
		for _, name := range slices.Sorted(maps.Keys(stored.Values)) {
			s := storedValue{Work: p.Call(stored.Call), name: name, value: stored.Values[name]}
			if s.Work == nil || !p.HasItsOwn(s.Work) || mayBeAltered(s.value) {
				continue
			}
			if s.logged = s.meant(p); !slices.ContainsFunc(s.logged, s.isIn) {
				all = append(all, s)
			} else if !isEmptyValue(s.value) {
				hasNoCode[[2]string{s.Call.Tool, name}] = true
			}
		}
	}
	for _, s := range all {
		if s.logged != nil && (isRunsText(s.Call, s.value) || hasNoCode[[2]string{s.Call.Tool, s.name}]) {
			reportValues(p, s.Work, []*match.Row{s.logged[0].row}, "new",
				message.New("%s created %s %s, which then had %s as %s.", s.Call.Tool, s.Call.Kind, p.MadeBy(s.Call), auditrow.Quote(s.value), s.name),
				message.New("%s gives the new value as %s.", auditrow.Name(p.Audit, s.logged[0].row.Row), auditrow.Quote(s.logged[0].value)))
		}
	}
}

func (s storedValue) isIn(f loggedField) bool { return shows(s.Call, f.value, s.value) }

// meant goes, for a text of the run's, by its start up to the space after its mark, which a slug lacks.
// Any other value goes by its name. The row's id is not the read's project.id, though both may be 1.
func (s storedValue) meant(p *Pass) (fields []loggedField) {
	id := p.MadeBy(s.Call)
	start := s.value[:min(len(s.value), strings.Index(s.value, s.Call.Mark)+len(s.Call.Mark)+1)]
	for _, r := range p.OwnRows(s.Work) {
		logged := changesIn(r.Row)
		for _, name := range slices.Sorted(maps.Keys(logged)) {
			value := unquoted(logged[name].after)
			switch at := strings.Index(value, start); {
			case !isRunsText(s.Call, s.value):
				if logged[name].hasAfter && lastPart(name) == lastPart(s.name) && (value != id || name == s.name) && isAbout(p, r, id) {
					fields = append(fields, loggedField{r, value})
				}
			case at == 0 || at > 0 && !nesting.Valid(value): // within JSON it has escapes
				fields = append(fields, loggedField{r, value[at:]})
			}
		}
	}
	return fields
}
