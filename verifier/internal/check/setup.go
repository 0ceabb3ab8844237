package check

import (
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A habit is an action that a kind of set-up has been seen to log.
type habit struct {
	kind   history.PhaseKind
	action string
}

// explainedByPhase reports whether set-up work may have written the row. It
// must be asked about rows in the order in which they came.
//
// Set-up cannot always be kept apart from calls: around a revocation a wait
// would let a short-lived cache forget the key, and neither a load nor a real
// client waits. So it explains what may be a call's duplicate only with reason.
func (j *judge) explainedByPhase(row *history.Row) bool {
	var phases []*history.Phase
	for _, p := range j.h.Phases {
		if !p.Quiet && j.inTime(row, p.Interval) && (p.Key == 0 || Names(j.audit, j.key(p.Key), row)) {
			phases = append(phases, p)
		}
	}
	if phases == nil {
		return false
	}
	original := j.original(row)
	if original == nil && !j.owedByPool(row) {
		for _, p := range phases {
			j.habits[habit{p.Kind, row.Action}], j.logs[p.Kind] = true, true
		}
		return true
	}
	// A pool takes a set-up row for one of its own, and another is left over.
	pooled := original == nil || len(original.calls) > 1
	return !j.h.Run.Recorded && slices.ContainsFunc(phases, func(p *history.Phase) bool {
		switch p.Kind {
		case history.PhaseAction:
			return p.Keyed // it may well do just what a call did
		case history.PhaseOpen, history.PhaseList, history.PhaseClose:
			return j.habits[habit{p.Kind, row.Action}] || pooled && j.logs[p.Kind]
		default:
			return false
		}
	})
}

// original returns the slot with a row of which this one looks like a copy.
func (j *judge) original(row *history.Row) *slot {
	for _, s := range slices.Backward(j.slots) {
		if !s.refused && j.inTime(row, s.Interval) && slices.ContainsFunc(s.rows, func(r *history.Row) bool {
			return r.ActorType == row.ActorType && r.UserID == row.UserID && r.KeyID == row.KeyID &&
				r.Action == row.Action && r.Resource == row.Resource && r.Outcome == row.Outcome
		}) {
			return s
		}
	}
	return nil
}
