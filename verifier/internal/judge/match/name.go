package match

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match/assign"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A round offers rows that no call holds to writers that could not rightly have written them.
type round struct {
	// open is set if the rows go to calls that may leave more, and not to those that lack some.
	open bool
	// late is set if the rows may come at any time after the call.
	late    bool
	offered func(*Row) bool
	accepts func(claim, *shape) bool
}

func (r round) serves(c claim) bool {
	return c.Writer != nil && c.Call != nil && (c.role == owed && !r.open || r.open && (c.role == allowed || c.role == accused))
}

// name pairs what is lacking with what is left over, the nearest misses first.
// That changes no verdict: each pair breaks a rule in place of the two halves.
func (s *solution) name() {
	// Set-up's excuse is no better than a call's that lacks just such a row.
	ours := func(r *Row) bool {
		return r.ours && (r.excuse <= possible || r.excuse == likely && (r.agent || r.listed) && !r.unsure)
	}
	unexcused := func(r *Row) bool { return r.ours && r.excuse == none }
	misnamed := func(r *Row) bool { return !s.byMarker && (unexcused(r) || !r.ours && r.setUp == nil) }
	pointing := func(c claim, r *shape) bool {
		return s.points(c.kind, r) && (c.kind.outcome != history.OutcomeOK || !r.nearFailure) &&
			(c.kind.outcome != history.OutcomeRefused || s.byMarker || c.kind.tolerant || r.outcome != "")
	}
	resembling := func(c claim, r *shape) bool { return !s.points(c.kind, r) && s.resembles(c.kind, r) }
	for _, r := range []round{
		{offered: ours, accepts: func(c claim, r *shape) bool { return pointing(c, r) && c.kind.does(r) }},
		{offered: ours, accepts: pointing},
		{offered: misnamed, accepts: func(c claim, r *shape) bool {
			return resembling(c, r) && r.agent && auditrow.NamesOwner(s.audit, c.Key, &r.who) || !r.ours && pointing(c, r) && s.broken(c.kind, r) != nil && c.kind.does(r) && (!r.anonymous || c.kind.nameless && r.outcome == history.RowFailure)
		}},
		{offered: misnamed, accepts: resembling},
		{late: true, offered: unexcused, accepts: func(c claim, r *shape) bool { return pointing(c, r) && c.kind.does(r) }},
		{open: true, offered: func(r *Row) bool { return unexcused(r) && (r.markers != nil || s.twin(r) == nil) }, accepts: func(c claim, r *shape) bool {
			return pointing(c, r) && (s.broken(c.kind, r) != nil || c.role == accused && r.outcome == history.RowSuccess) || resembling(c, r) && !c.kind.nameless
		}},
	} {
		s.offer(r)
	}
}

func (s *solution) offer(r round) {
	wanting := s.lacking()
	if r.open {
		wanting = nil
		for i, c := range s.claims {
			if r.serves(c) && s.Lacks(i) > 0 {
				wanting = append(wanting, i)
			}
		}
	}
	if wanting == nil {
		return
	}
	held := s.held()
	rows := slices.DeleteFunc(slices.Clone(s.Rows), func(row *Row) bool { return held[row.index] || !r.offered(row) })
	if len(rows) == 0 {
		return
	}
	var items []*Row
	s.unmarked, items = s.gather(rows, len(s.items))
	s.items, s.fitting = append(s.items, items...), map[fit][]*group{}
	s.Offer(ranks(items), func(i int) []assign.Range {
		c := s.claims[i]
		if !r.serves(c) || r.late && s.Lacks(i) == 0 {
			return nil
		}
		window := c.window
		if r.late || r.open && s.byMarker {
			window.to = forever
		} else if !c.Call.Due.IsZero() && !r.open {
			window.to = s.since(c.Call.Due)
		}
		return s.ranges(c, window, r.accepts)
	}, wanting)
}

// held marks the rows that a writer holds by a claim of its own.
func (s *solution) held() []bool {
	held := make([]bool, len(s.Rows))
	for item, c := range s.Holder {
		if c != assign.Nobody && s.claims[c].role != excused {
			held[s.items[item].index] = true
		}
	}
	return held
}

type likeness struct {
	*name
	action  string
	outcome history.RowOutcome
}

// twin returns a call that came to its exact number of rows with one like this, at about this time.
func (s *solution) twin(r *Row) *Writer {
	if s.exact == nil {
		s.exact = map[likeness]*timeline[*Writer]{}
		var items []int
		for item, c := range s.Holder {
			if c != assign.Nobody && s.claims[c].role == owed && s.claims[c].Call != nil && !s.claims[c].kind.open {
				items = append(items, item)
			}
		}
		slices.SortFunc(items, func(a, b int) int { return byStart(s.claims[s.Holder[a]].Writer, s.claims[s.Holder[b]].Writer) })
		for _, item := range items {
			row, w := s.items[item], s.claims[s.Holder[item]].Writer
			like := likeness{row.name, row.Action, row.outcome}
			s.exact[like] = cmp.Or(s.exact[like], &timeline[*Writer]{})
			s.exact[like].add(w.window, w)
		}
	}
	if calls := s.exact[likeness{r.name, r.Action, r.outcome}]; calls != nil {
		return calls.at(r.arrival)
	}
	return nil
}
