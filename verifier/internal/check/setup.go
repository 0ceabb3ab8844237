package check

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
)

var sessionKinds = []history.PhaseKind{history.PhaseOpen, history.PhaseList, history.PhaseClose}

// A habit is an action that a session has been seen to log as it opens, lists or closes.
type habit struct {
	kind   history.PhaseKind
	action string
}

// sightings are the rows of a habit, and the phases that may have written them.
type sightings struct {
	rows   int
	phases map[*history.Phase]bool
}

func (s *sightings) perPhase() int { return (s.rows + len(s.phases) - 1) / len(s.phases) }

// explainedByPhase reports whether set-up work may have written the row. It
// must be asked about rows in the order in which they came.
//
// Set-up cannot always be kept apart from calls: around a revocation a wait
// would let a short-lived cache forget the key, and neither a load nor a real
// client waits. So it explains what may be a call's duplicate only with reason.
func (j *judge) explainedByPhase(row *history.Row) bool {
	var phases []*history.Phase
	for _, p := range j.h.Phases {
		if j.during(p, row) {
			phases = append(phases, p)
		}
	}
	if phases == nil {
		return false
	}
	// An action that runs as an identity may well do just what a call did.
	keyed := slices.ContainsFunc(phases, func(p *history.Phase) bool { return p.Keyed })
	if j.original(row) != nil || j.owedByPool(row) {
		return !j.h.Run.Recorded && (keyed || j.habitual(row))
	}
	// What a pool leaves over may be a call's own row, and teaches nothing.
	if !keyed && !slices.ContainsFunc(j.slots, func(s *slot) bool { return j.isLoad(s) && j.within(s, row) }) {
		j.learn(phases, row)
	}
	return true
}

func (j *judge) learn(phases []*history.Phase, row *history.Row) {
	for _, kind := range sessionKinds {
		h := habit{kind, row.Action}
		seen := cmp.Or(j.habits[h], &sightings{phases: map[*history.Phase]bool{}})
		overlaps := false
		for _, p := range phases {
			if p.Kind == kind {
				seen.phases[p], overlaps = true, true
			}
		}
		if overlaps {
			seen.rows++
			j.habits[h] = seen
		}
	}
}

// habitual reports whether a session of the row's time is known to write such rows.
func (j *judge) habitual(row *history.Row) bool {
	return slices.ContainsFunc(j.h.Phases, func(p *history.Phase) bool { return j.during(p, row) && j.habits[habit{p.Kind, row.Action}] != nil })
}

// during reports whether the row came at a time, and under a name, that fit the phase.
func (j *judge) during(p *history.Phase, row *history.Row) bool {
	return !p.Quiet && j.inTime(row, p.Interval) && (p.Key == 0 || Names(j.audit, j.key(p.Key), row))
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
