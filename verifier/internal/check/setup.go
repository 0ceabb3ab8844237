package check

import (
	"fmt"
	"slices"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// A habit is an action that a session has been seen to log as it opens, lists or closes.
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
		return !j.h.Run.Recorded && (keyed || slices.ContainsFunc(phases, func(p *history.Phase) bool { return j.habits[habit{p.Kind, row.Action}] }))
	}
	for _, p := range phases {
		if !keyed && (p.Kind == history.PhaseOpen || p.Kind == history.PhaseList || p.Kind == history.PhaseClose) {
			j.habits[habit{p.Kind, row.Action}] = true
		}
	}
	return true
}

// during reports whether the row came at a time, and under a name, that fit the phase.
func (j *judge) during(p *history.Phase, row *history.Row) bool {
	return !p.Quiet && j.inTime(row, p.Interval) && (p.Key == 0 || Names(j.audit, j.key(p.Key), row))
}

// returnSetUpRows undoes a pool's mistakes. A pool takes any row of its key, so
// set-up in the middle of a load fills it early and leaves good rows over. Each
// row that it gives back makes room for one of those, and for no more.
func (j *judge) returnSetUpRows(s *slot) {
	if !s.calls[0].Concurrent || s.refused || j.h.Run.Recorded {
		return
	}
	var foreign, alike []*history.Row
	for _, row := range s.rows {
		switch {
		case !j.likeSetUp(row):
		case j.fits(s, row):
			alike = append(alike, row)
		default:
			foreign = append(foreign, row)
		}
	}
	if foreign == nil && alike == nil {
		return
	}
	var spare []*history.Row
	j.strays = slices.DeleteFunc(j.strays, func(x stray) bool {
		taken := len(spare) < len(foreign)+len(alike) && j.inTime(x.row, s.Interval) && Names(j.audit, s.key, x.row)
		if taken {
			spare = append(spare, x.row)
		}
		return taken
	})
	swapped := max(0, len(spare)-len(foreign))
	for _, row := range slices.Concat(foreign, alike[:swapped]) {
		delete(j.owner, row.Ref)
		j.setUp[row.Ref] = true
	}
	rows := slices.Concat(s.rows, spare)
	s.rows, s.counted, s.borrowed = nil, 0, alike[swapped:]
	for _, row := range rows {
		if !j.setUp[row.Ref] {
			s.take(row)
			j.owner[row.Ref] = s
		}
	}
}

// likeSetUp reports whether the row is what some set-up of its time would write:
// a session's habit, or a person's row about issuing or revoking the key.
func (j *judge) likeSetUp(row *history.Row) bool {
	person := !isAgent(j.audit, row)
	return (person || len(j.habits) > 0) && slices.ContainsFunc(j.h.Phases, func(p *history.Phase) bool {
		return j.during(p, row) && (j.habits[habit{p.Kind, row.Action}] || person && (p.Kind == history.PhaseIssue || p.Kind == history.PhaseRevoke))
	})
}

// countWithoutBorrowed doubts a pool that has enough rows only with those that
// set-up may have written, unless the suite says that its tools write such rows.
func (j *judge) countWithoutBorrowed(s *slot) {
	if s.faulty || s.counted-len(s.borrowed) >= s.need.Min ||
		!slices.ContainsFunc(s.calls, func(call *history.Call) bool { _, known := j.actionsOf(call.Tool); return !known }) {
		return
	}
	s.faulty = true
	j.doubt(history.MissingRow, s.step(), func() history.Witness {
		return witness(s.call(), s.borrowed,
			fmt.Sprintf("%s left enough rows only if %s that came as a session opened or closed can be counted.", s.subject(), printable.Count(len(s.borrowed), "row")),
			j.says(s.borrowed[0]), "Sessions were seen to write such rows. Name the tools' actions in audit.actions, or map marker.")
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
