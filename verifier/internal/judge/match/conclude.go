package match

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match/assign"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// conclude writes the solution into the writers and rows.
func (s *solution) conclude() {
	s.exact, s.done = nil, map[[2]string]bool{}
	holders := make([]int32, len(s.Rows))
	roles := make([]role, len(s.Rows))
	for item, i := range s.Holder {
		if i == assign.Nobody || s.claims[i].role == excused {
			continue
		}
		r, c := s.items[item], s.claims[i]
		r.Writer, c.Rows, roles[r.index] = c.Writer, append(c.Rows, r), c.role
		r.Begun = c.role == begun
		r.Late = c.role == owed && r.arrival.from > c.window.to && c.Call.Outcome != history.OutcomeUnknown
		if holders[r.index]++; c.role == owed && c.Call != nil && !s.byMarker && len(s.done) < 1000 {
			s.done[[2]string{r.Action, r.Resource}] = true
		}
	}
	for _, i := range s.lacking() {
		s.claims[i].Lacks += s.Lacks(i)
	}
	for _, w := range s.Calls {
		slices.SortFunc(w.Rows, func(a, b *Row) int { return a.index - b.index })
	}
	for _, r := range s.Rows {
		switch {
		case r.Writer == nil && r.excuse != none:
			s.excuse(r)
		case r.Writer == nil && r.ours, int(holders[r.index]) < len(r.markers):
			s.extra(r)
		case r.Writer == nil:
			s.doubtOthers(r)
		case r.Writer.Revocation != nil && s.saysWhatCallsDid(r):
			s.doubtCopy(r, s.during(r))
		case !s.byMarker && (roles[r.index] == spare && r.Writer.Call.Situation == "" || r.Begun && !r.Writer.Call.Concurrent):
			s.doubtCopy(r, s.twin(r))
		case !s.byMarker && r.Writer.Call != nil && r.Writer.Call.Outcome == history.OutcomeUnknown && r.arrival.from > r.Writer.window.to:
			// A call without an answer may write at any time, but the call of this time may have written too.
			s.doubtCopy(r, s.during(r))
		}
	}
	s.doubtRefusals(roles)
}

// excuse gives a row to set-up, unless a call has one like it.
func (s *solution) excuse(r *Row) {
	if r.excuse != marked && s.brokenBySetUp(r) == nil {
		switch twin := s.twin(r); {
		case r.excuse == possible:
			s.doubtCopy(r, cmp.Or(twin, s.during(r)))
		case twin != nil && r.unsure:
			s.doubtCopy(r, twin)
		case twin != nil:
			s.extra(r)
			return
		case s.mayBeDisplaced(r), !r.agent && s.saysWhatCallsDid(r):
			s.doubtCopy(r, s.during(r))
		}
	}
	if r.setUp == nil {
		r.setUp = &Writer{Key: s.key(0), Settled: true}
		s.SetUp = append(s.SetUp, r.setUp)
	}
	r.Writer, r.setUp.Rows = r.setUp, append(r.setUp.Rows, r)
}

func (s *solution) saysWhatCallsDid(r *Row) bool {
	return r.Action != "" && s.done[[2]string{r.Action, r.Resource}]
}

// mayBeDisplaced reports whether the row may be a call's own, with a duplicate of another call's in its place.
func (s *solution) mayBeDisplaced(r *Row) bool {
	w := s.during(r)
	return w != nil && w.Call.Concurrent && !s.byMarker && !s.h.Run.Recorded && !r.habit.ofSetUp && r.outcome != history.RowFailure && !s.refusedSetUp(r) &&
		slices.ContainsFunc(s.kinds, func(k *callKind) bool {
			return k.outcome == history.OutcomeOK && s.points(k, &r.shape) && s.broken(k, &r.shape) == nil
		})
}

func (s *solution) extra(r *Row) {
	x := Extra{Row: r, Key: s.Named(r), Twin: s.twin(r), During: s.during(r)}
	if r.markers != nil {
		x.During = r.markers[0].writer
		x.Key, x.Twin = x.During.Key, x.During
	}
	s.Extras = append(s.Extras, x)
}

func (s *solution) doubtCopy(r *Row, of *Writer) {
	if of != nil {
		s.Doubts = append(s.Doubts, Doubt{Copy, of, r})
	}
}

// doubtOthers looks at somebody else's row in the time of a call that is never
// short of rows, since nothing else would show that it is the call's own.
func (s *solution) doubtOthers(r *Row) {
	for _, k := range s.kinds {
		if s.byMarker || !k.open || k.nameless {
			continue
		}
		w := k.windows.at(r.arrival)
		if w == nil {
			continue
		}
		keyless := r.KeyID == "" && !r.anonymous && auditrow.MarkedAsAgent(s.audit, r.Row) && k.does(&r.shape) &&
			(r.outcome != history.RowFailure || k.outcome != history.OutcomeOK)
		if byKey := auditrow.HasKeyID(s.audit, k.key); byKey && keyless || !byKey && w.Call.Rows.Min > 0 && (!w.Call.Concurrent || s.h.Run.Recorded) {
			s.Doubts = append(s.Doubts, Doubt{Misnamed, w, r})
			return
		}
	}
}

// doubtStandIns notes the writers that have their rows only on trust.
func (m *Matching) doubtStandIns(wary, trusting *solution) {
	short := map[*Writer]int{}
	for _, i := range trusting.lacking() {
		short[trusting.claims[i].Writer] += trusting.Lacks(i)
	}
	var standIn *Row
	for item, i := range trusting.Holder {
		if was := wary.Holder[item]; i != assign.Nobody && trusting.claims[i].role == owed && (was == assign.Nobody || wary.claims[was].role != owed) {
			standIn = cmp.Or(standIn, trusting.items[item])
		}
	}
	for _, i := range wary.lacking() {
		if w := wary.claims[i].Writer; wary.Lacks(i) > short[w] {
			m.Doubts = append(m.Doubts, Doubt{StandIn, w, standIn})
		}
	}
}
