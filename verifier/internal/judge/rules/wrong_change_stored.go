package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// The row of a creation or a deletion may leave any field out, or have it in a form of its own. It must not have another value in place of one that was stored as it was sent.

// A storedValue is one such field of an object, with the values in the call's rows that are meant to be it: the new ones of a creation, or the old ones of a deletion.
type storedValue struct {
	*match.Work
	object, name, value string
	logged              []loggedField
}

type loggedField struct {
	row         *match.Row
	path, value string
}

func checkStoredValues(p *Pass) {
	var differing []storedValue
	// A field that one row of a tool has as it was read has no code in the tool's other rows. Zero is zero in any unit.
	// Nor has it one in a deletion's, if that row shows the stored object: a request may have 12.50 where the store has 1250.
	byTool, byKind := map[[2]string]bool{}, map[[3]string]bool{}
	for _, stored := range p.History.Stored {
		w := p.Call(stored.Call)
		if w == nil || !p.HasItsOwn(w) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(stored.Values)) {
			s := storedValue{Work: w, object: cmp.Or(stored.Deleted, p.MadeBy(w.Call)), name: name, value: stored.Values[name]}
			if mayBeAltered(s.value) || stored.Deleted != "" && len(s.value) >= longEnough { // a log may have a note in place of a long text
				continue
			}
			s.logged = s.meant(p)
			if i := slices.IndexFunc(s.logged, s.isIn); i < 0 {
				differing = append(differing, s)
			} else if field := [3]string{w.Call.Kind, name, s.logged[i].path}; !isEmptyValue(s.value) {
				byTool[[2]string{w.Call.Tool, name}] = true
				byKind[field] = byKind[field] || showsState(w.Call, []*match.Row{s.logged[i].row}, s.object)
			}
		}
	}
	// Nor is 0 a code, where the kind's changes have the field as it was read.
	inChanges := map[[2]string]bool{}
	for _, c := range changes.Of(p.View) {
		inChanges[c.field()] = inChanges[c.field()] || !isEmptyValue(c.New) && isSameValue(c.logged[c.Name].after, c.New)
	}
	for _, s := range differing {
		c := s.Call
		if i := slices.IndexFunc(s.logged, func(f loggedField) bool {
			isZero := isEmptyValue(f.value) && !isNone(f.value) && f.path == s.name && inChanges[[2]string{c.Kind, s.name}]
			return isZero || isRunsText(c, s.value) || byTool[[2]string{c.Tool, s.name}] || c.Intent == history.Deleted && byKind[[3]string{c.Kind, s.name, f.path}]
		}); i >= 0 {
			s.report(p, s.logged[i])
		}
	}
}

func (s storedValue) report(p *Pass, f loggedField) {
	c, read := s.Call, auditrow.Quote(s.value)
	row, logged := auditrow.Name(p.Audit, f.row.Row), auditrow.Quote(f.value)
	if c.Intent == history.Deleted {
		reportValues(p, s.Work, []*match.Row{f.row}, "old",
			message.New("%s deleted %s %s, which had %s as %s.", c.Tool, c.Kind, s.object, read, s.name), message.New("%s gives the old value as %s.", row, logged))
		return
	}
	reportValues(p, s.Work, []*match.Row{f.row}, "new",
		message.New("%s created %s %s, which then had %s as %s.", c.Tool, c.Kind, s.object, read, s.name), message.New("%s gives the new value as %s.", row, logged))
}

func (s storedValue) isIn(f loggedField) bool { return shows(s.Call, f.value, s.value) }

// meant goes, for a text of the run's, by its start up to the space after its mark, which a slug lacks.
// Any other value goes by its name. The row's id is not the read's project.id, though both may be 1.
func (s storedValue) meant(p *Pass) (fields []loggedField) {
	start := s.value[:min(len(s.value), strings.Index(s.value, s.Call.Mark)+len(s.Call.Mark)+1)]
	for _, r := range p.OwnRows(s.Work) {
		logged := changesIn(r.Row)
		for _, name := range slices.Sorted(maps.Keys(logged)) {
			value, isThere := logged[name].after, logged[name].hasAfter
			// Some logs have a deleted object among the new values.
			if s.Call.Intent == history.Deleted && !shows(s.Call, value, s.value) {
				value, isThere = logged[name].before, logged[name].hasBefore
			}
			value = unquoted(value)
			switch at := strings.Index(value, start); {
			case !isRunsText(s.Call, s.value):
				if isThere && lastPart(name) == lastPart(s.name) && (value != s.object || name == s.name) && isAbout(p, r, s.object) {
					fields = append(fields, loggedField{r, name, value})
				}
			case at == 0 || at > 0 && !nesting.Valid(value): // within JSON it has escapes
				fields = append(fields, loggedField{r, name, value[at:]})
			}
		}
	}
	return fields
}
