package match

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/auditrow"
)

var ending = regexp.MustCompile(`(?i)revo[kc]|delet|remov|disabl|destroy`)

// mentions reports whether the row is about the key. An agent's row that names it is a use of it.
func (m *Matching) mentions(r *Row, key *history.Key) bool {
	return key.ID != "" && !auditrow.MarkedAsAgent(m.audit, r.Row) && (r.KeyID == key.ID || r.Resource == key.ID ||
		slices.ContainsFunc(gjson.Get(r.Metadata, "@values").Array(), func(v gjson.Result) bool { return v.String() == key.ID }))
}

// records reports whether the row may be the record of the revocation, and whether it surely is.
func (m *Matching) records(w *Writer, r *Row) (may, sure bool) {
	switch {
	case r.markers != nil || r.outcome == history.RowFailure || !w.window.overlaps(r.arrival):
		return false, false
	case strings.Contains(r.Marker, w.Revocation.ID):
		return true, true
	case m.mentions(r, w.Key):
		// The record of its issue mentions the key too.
		issued := slices.ContainsFunc(m.h.Phases, func(p *history.Phase) bool {
			return p.Kind == history.PhaseIssue && p.Key == w.Key.Ref && r.arrival.from <= m.since(p.End)+m.audit.Settle
		})
		earlier := func(o *Row) bool { return o.habit != r.habit && m.mentions(o, w.Key) }
		return !r.habit.ofCalls || r.Action == "", !r.habit.ofCalls && (ending.MatchString(r.Action) || !issued || slices.ContainsFunc(m.Rows[:r.index], earlier))
	}
	may = strings.Contains(strings.ToLower(r.Action), "revok") && !slices.ContainsFunc(m.h.Keys, func(k *history.Key) bool { return m.mentions(r, k) })
	return may, may && m.audit.Refusals && !r.habit.ofOthers
}
