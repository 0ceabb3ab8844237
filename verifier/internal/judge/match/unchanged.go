package match

import (
	"slices"
	"strconv"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// ChangedNothing reports whether a change or a deletion succeeded, and its objects read as before. That is apart from a
// time or a version which the system moves with any write. A time that is set for the first time, or only by this tool, is a change.
func (m *Result) ChangedNothing(call *history.Call) bool {
	if call.Intent != history.Changed && call.Intent != history.Deleted || call.Outcome != history.OutcomeOK {
		return false
	}
	// The read may not show what the call sets, as with a password.
	wasRead, mayBeHidden := false, call.Mark != "" || call.Secret || !m.HasShownAChange(call.Tool)
	for _, e := range m.History.Effects {
		if e.Call == call.ID && (e.Gone || slices.ContainsFunc(e.Fields, func(f history.FieldChange) bool {
			return f.Sent || mayBeHidden || !IsClock(f) || f.Old == "" || f.Old == "null" || !m.MovesByItself(e.Kind, f.Name)
		})) {
			return false
		}
		wasRead = wasRead || e.Call == call.ID
	}
	return wasRead
}

// HasShownAChange reports whether some call of the tool has changed more than a time or a version.
func (m *Result) HasShownAChange(tool string) bool {
	if m.changers == nil {
		m.changers = map[string]bool{}
		changed := map[string]bool{}
		for _, e := range m.History.Effects {
			changed[e.Call] = changed[e.Call] || e.Gone || slices.ContainsFunc(e.Fields, func(f history.FieldChange) bool { return f.Sent || !IsClock(f) })
		}
		for _, c := range m.History.Calls {
			m.changers[c.Tool] = m.changers[c.Tool] || changed[c.ID]
		}
	}
	return m.changers[tool]
}

// MovesByItself reports whether a field of a kind of object has changed, unasked, beside a value that a call sent.
func (m *Result) MovesByItself(kind, field string) bool {
	if m.byItself == nil {
		m.byItself = map[[2]string]bool{}
		for _, e := range m.History.Effects {
			for _, f := range e.Fields {
				if !f.Sent && slices.ContainsFunc(e.Fields, func(f history.FieldChange) bool { return f.Sent }) {
					m.byItself[[2]string{e.Kind, f.Name}] = true
				}
			}
		}
	}
	return m.byItself[[2]string{kind, field}]
}

// IsClock reports whether a field holds a time, or a number that only counts up, as a version does.
func IsClock(f history.FieldChange) bool {
	before, errBefore := strconv.ParseFloat(f.Old, 64)
	after, errAfter := strconv.ParseFloat(f.New, 64)
	return auditrow.IsTime(f.New) || errAfter == nil && after > 1e9 || errBefore == nil && errAfter == nil && after == before+1 && before > 0
}
