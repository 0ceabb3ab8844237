package match

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/auditrow"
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

// findCutShort marks the refused calls that were under way as their key stopped working: within
// the grace period, and before the first of the refusals that lasted had ended.
func (m *Matching) findCutShort() {
	for _, r := range m.Revocations {
		if m.calls[r.Key] == nil {
			continue
		}
		graceEnd := r.Revocation.End.Add(m.h.Run.Grace)
		var refused []*Writer
		until := graceEnd
		for _, at := range *m.calls[r.Key] {
			switch call := at.value.Call; {
			case call.Outcome == history.OutcomeOK:
				until = graceEnd
			case call.Outcome == history.OutcomeRefused && call.End.After(r.Revocation.Start):
				if refused = append(refused, at.value); call.End.Before(until) {
					until = call.End
				}
			}
		}
		for _, w := range refused {
			several := w.Call.Usual.Open || w.Call.Usual.Min > 1
			w.CutShort = w.CutShort || several && !w.Call.Handshake && w.Call.Start.Before(until)
		}
	}
}
