package match

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var ending = regexp.MustCompile(`(?i)revo[kc]|delet|remov|disabl|destroy`)

// records reports whether the row may be the record of the revocation, and whether it surely is.
func (m *Matching) records(w *Writer, r *Row) (may, sure bool) {
	switch {
	case r.markers != nil || r.outcome == history.RowFailure || !w.window.overlaps(r.arrival):
		return false, false
	case strings.Contains(r.Marker, w.Revocation.ID):
		return true, true
	case auditrow.Mentions(m.audit, r.Row, w.Key):
		// The record of its issue mentions the key too.
		issued := slices.ContainsFunc(m.h.Phases, func(p *history.Phase) bool {
			return p.Kind == history.PhaseIssue && p.Key == w.Key.Ref && r.arrival.from <= m.since(p.End)+m.audit.Settle
		})
		earlier := func(o *Row) bool { return o.habit != r.habit && auditrow.Mentions(m.audit, o.Row, w.Key) }
		return !r.habit.ofCalls || r.Action == "", !r.habit.ofCalls && (ending.MatchString(r.Action) || !issued || slices.ContainsFunc(m.Rows[:r.index], earlier))
	}
	may = strings.Contains(strings.ToLower(r.Action), "revok") && !slices.ContainsFunc(m.h.Keys, func(k *history.Key) bool { return auditrow.Mentions(m.audit, r.Row, k) })
	return may, may && m.audit.Refusals && !r.habit.ofOthers
}
