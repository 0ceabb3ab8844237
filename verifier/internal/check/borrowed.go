package check

import (
	"fmt"
	"slices"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// isLoad reports whether the slot is a load's pool, which takes any row of its key.
func (j *judge) isLoad(s *slot) bool {
	return s.calls[0].Concurrent && !s.refused && !j.h.Run.Recorded && !j.audit.Has(history.FieldMarker)
}

// returnSetUpRows undoes a pool's mistakes: set-up in the middle of a load fills
// it early and leaves good rows over. Each row that it gives back makes room
// for one of those, and for no more.
func (j *judge) returnSetUpRows(s *slot) {
	var foreign, alike []*history.Row
	for _, row := range j.likeSetUp(s) {
		if j.fits(s, row) {
			alike = append(alike, row)
		} else {
			foreign = append(foreign, row)
		}
	}
	if foreign == nil && alike == nil {
		return
	}
	spare := j.takeSpare(s, len(foreign)+len(alike))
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

// likeSetUp returns those of the pool's rows that set-up of their time would write:
// as many as a session does by habit, and a person's row about issuing or revoking the key.
func (j *judge) likeSetUp(s *slot) (rows []*history.Row) {
	type claim struct {
		phase  *history.Phase
		action string
	}
	claimed, byAgent := map[claim]int{}, map[string]bool{}
	for _, row := range s.rows {
		byAgent[row.Action] = byAgent[row.Action] || isAgent(j.audit, row)
	}
	quota := func(p *history.Phase, row *history.Row) int {
		if seen := j.habits[habit{p.Kind, row.Action}]; seen != nil {
			return seen.perPhase()
		}
		if (p.Kind == history.PhaseIssue || p.Kind == history.PhaseRevoke) && !byAgent[row.Action] {
			return 1
		}
		return 0
	}
	for _, row := range s.rows {
		for _, p := range j.h.Phases {
			if c := (claim{p, row.Action}); j.during(p, row) && claimed[c] < quota(p, row) {
				claimed[c]++
				rows = append(rows, row)
				break
			}
		}
	}
	return rows
}

// takeSpare returns up to n rows that the pool would have taken if it had not been full.
func (j *judge) takeSpare(s *slot, n int) (spare []*history.Row) {
	j.strays = slices.DeleteFunc(j.strays, func(x stray) bool {
		taken := len(spare) < n && j.within(s, x.row)
		if taken {
			spare = append(spare, x.row)
		}
		return taken
	})
	for _, row := range j.rows {
		if len(spare) < n && j.displaced(s, row) {
			delete(j.setUp, row.Ref)
			spare = append(spare, row)
		}
	}
	return spare
}

// displaced reports whether a row that passed for set-up's may be one of the pool's own.
func (j *judge) displaced(s *slot, row *history.Row) bool {
	return j.setUp[row.Ref] && j.within(s, row) && isAgent(j.audit, row) && j.fits(s, row) && !j.habitual(row)
}

// accuseDisplaced finds a duplicate that pushed the only row of some other tool
// out of the pool, where it passed for a session's, though none writes such rows.
func (j *judge) accuseDisplaced(s *slot) {
	if !s.mixed {
		return // the row would have had a twin
	}
	for _, row := range j.rows {
		if j.displaced(s, row) && row.Outcome != history.RowFailure && !slices.ContainsFunc(j.h.Phases, func(p *history.Phase) bool {
			// Once the key is revoked, a handshake may log its refusal.
			return j.during(p, row) && !slices.Contains(sessionKinds, p.Kind) || p.Kind == history.PhaseRevoke && p.Key == s.key.Ref && p.Start.Before(row.Seen)
		}) {
			delete(j.setUp, row.Ref)
			j.strays = append(j.strays, stray{row, s.key})
		}
	}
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
