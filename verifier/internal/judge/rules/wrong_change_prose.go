package rules

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A read that is prose shows that a value has changed, but not in which field. So here a change goes by its values:
// some field of its rows must have the new one, and that field must have the old one too.

// withNewValue returns what the rows say of the fields that have the new value.
func (c change) withNewValue() (values []loggedValue) {
	for _, name := range slices.Sorted(maps.Keys(c.logged)) {
		if v := c.logged[name]; v.hasAfter && shows(c.Write.Call, v.after, c.New) {
			values = append(values, v)
		}
	}
	return values
}

// mayBeHidden reports whether a field that no value of the call explains may have the new one: as a code, or past the end of what the history keeps.
// A field that has the two values the wrong way round is no code.
func (c change) mayBeHidden() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.logged)), func(v loggedValue) bool {
		isExplained := slices.ContainsFunc(c.Fields, func(f history.FieldChange) bool {
			return f.InProse && (isSameValue(v.after, f.New) || isSameValue(v.after, f.Old) && isSameValue(v.before, f.New))
		})
		return v.before != v.after && !isExplained && (!c.isRunsText() && !auditrow.IsTime(v.after) || len(v.after) >= longEnough)
	})
}

func checkChangesInProse(p *Pass) {
	if !mapsSide(p.View, history.FieldAfter) {
		return
	}
	all := slices.DeleteFunc(slices.Clone(changes.Of(p.View)), func(c change) bool { return !c.InProse || len(c.rows) == 0 })
	// An argument whose value one call's rows have as it was sent has no code.
	hasNoCode := map[[2]string]bool{}
	for _, c := range all {
		at := [2]string{c.Write.Call.Tool, c.Name}
		hasNoCode[at] = hasNoCode[at] || !c.isRunsText() && !isEmptyValue(c.New) && c.withNewValue() != nil
	}
	for _, c := range all {
		row, values := auditrow.Name(p.Audit, c.rows[0].Row), c.withNewValue()
		switch {
		case values == nil && (hasNoCode[[2]string{c.Write.Call.Tool, c.Name}] || !c.mayBeHidden()):
			reportChange(p, c, "new", message.New("%s does not have that among its new values.", row))
		case values == nil, c.NewOnly:
		case mapsSide(p.View, history.FieldBefore) && !slices.ContainsFunc(values, func(v loggedValue) bool {
			return shows(c.Write.Call, v.before, c.Old) || c.isRunsText() && (strings.Contains(v.before, c.Old) || len(v.before) >= longEnough && v.before != v.after)
		}):
			reportChange(p, c, "old", message.New("%s gives the old value as %s.", auditrow.Name(p.Audit, values[0].row), auditrow.Quote(values[0].before)))
		default:
			p.Examined(c.Write)
		}
	}
}
