package match

import (
	"math"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match/assign"
)

const (
	many    = math.MaxInt32
	forever = time.Duration(math.MaxInt64)
)

// A role is the ground on which a writer claims rows.
type role uint8

const (
	owed    role = iota // it has to leave them
	allowed             // it is known to leave that many
	begun               // it was refused, but not from its first request on
	prompt              // they came before the run went on
	spare               // nothing says that it cannot
	accused             // it failed, and none of its rows says so
	excused             // the claim of all set-up together
)

// A rowSort narrows a claim by what rows say of the outcome.
type rowSort uint8

const (
	anyRow rowSort = iota
	noSuccess
	failure
)

type claim struct {
	*Writer
	role role
	sort rowSort
}

// A solution is one way of sharing the rows out.
type solution struct {
	*Matching
	*assign.Assignment
	// wary is set if set-up and other people wrote every row that they may have.
	wary   bool
	claims []claim
	// items are the rows as the assignment numbers them. One may be there twice.
	items    []*Row
	unmarked []*group
	// fitting remembers the unmarked groups that claims of one kind accept.
	fitting map[fit][]*group
	pending []assign.Claim
	// exact has the windows of the calls that twin looks for.
	exact map[likeness]*timeline[*Writer]
	// done has the actions and resources of calls' rows, by which a copy as the person's own is known.
	done map[[2]string]bool
}

type fit struct {
	kind *callKind
	role role
	sort rowSort
}

// solve serves the claims in the order of their strength.
func (m *Matching) solve(wary bool) *solution {
	s := &solution{Matching: m, wary: wary, fitting: map[fit][]*group{}, claims: make([]claim, 0, len(m.Calls)+len(m.SetUp)+64)}
	s.pending = make([]assign.Claim, 0, len(m.Calls))
	s.unmarked, s.items = m.gather(m.Rows, 0)
	s.Assignment = assign.New(ranks(s.items))
	if wary {
		s.claimQuotas()
	}
	// A call that had not settled is not accused, and so must not take the row of one that is.
	logged := make([]int, len(m.Calls))
	for _, settled := range []bool{true, false} {
		for i, w := range m.Calls {
			if w.Settled == settled && s.owes(w) > 0 {
				logged[i] = s.claimOwed(w)
			}
		}
		s.serve()
	}
	// A failed call that may leave any number of rows would lose its one, if that says it succeeded, to a neighbour.
	mislogged := map[int]int{}
	for i, w := range m.Calls {
		if w.Failed() && s.owes(w) == 0 {
			logged[i] = s.claimFor(claim{w, allowed, noSuccess}, 1)
		} else if w.Failed() && w.Call.Rows.Open && s.Count[logged[i]] == 0 {
			mislogged[logged[i]] = s.claimFor(claim{w, accused, anyRow}, 1)
		}
	}
	s.claimRevocations()
	for first, instead := range mislogged {
		if s.Count[instead] > 0 {
			s.claims[first].role = accused
		}
	}
	hasRow := func(i int) bool { return !m.Calls[i].Failed() || s.Count[logged[i]] > 0 }
	// Rows that came before the next call began are that call's before they are an earlier one's.
	s.each(func(i int, w *Writer) {
		if w.Call.Situation != "" && !m.byMarker && hasRow(i) {
			s.claimFor(claim{w, prompt, anyRow}, many)
		}
	})
	s.each(func(i int, w *Writer) {
		if hasRow(i) || s.claims[logged[i]].role != accused {
			s.claimAllowed(w, hasRow(i))
		}
		s.claimBegun(w, Dying)
	})
	if !wary {
		s.claimQuotas()
	}
	s.claimExcused(func(e excuse) bool { return e >= likely })
	s.each(func(_ int, w *Writer) { s.claimBegun(w, Refusing) })
	s.each(func(i int, w *Writer) {
		if hasRow(i) && w.Call.Outcome != history.OutcomeOK && (m.byMarker || w.Call.Outcome != history.OutcomeRefused) {
			s.claimFor(claim{w, spare, anyRow}, many)
		}
	})
	s.claimExcused(func(e excuse) bool { return e == possible })
	s.each(func(i int, w *Writer) {
		if !hasRow(i) {
			s.claimFor(claim{w, accused, anyRow}, max(1, w.Call.Usual.Min))
		}
	})
	return s
}

func ranks(items []*Row) []int {
	rank := make([]int, len(items))
	for i, r := range items {
		rank[i] = r.index
	}
	return rank
}

// each serves the claims that the calls make which may leave more rows than they must.
func (s *solution) each(claim func(int, *Writer)) {
	for i, w := range s.Calls {
		if w.kind.open {
			claim(i, w)
		}
	}
	s.serve()
}

func (s *solution) add(c claim, most int, ranges []assign.Range) int {
	s.claims, s.pending = append(s.claims, c), append(s.pending, assign.Claim{Most: most, Ranges: ranges})
	return len(s.claims) - 1
}

func (s *solution) serve() {
	s.Serve(s.pending)
	s.pending = s.pending[:0]
}

// owes returns how many rows a writer has to leave.
func (m *Matching) owes(w *Writer) int {
	switch {
	case m.audit.Refusals && (w.Call == nil && !w.Revocation.Disabled || w.Denied() && w.Call.Rows.Min == 0):
		return 1
	case w.Call == nil:
		return 0
	}
	return w.Call.Rows.Min
}

// claimOwed returns the claim to the row that has to say that the call failed, if it did.
func (s *solution) claimOwed(w *Writer) (first int) {
	most := s.owes(w)
	if w.Failed() {
		first, most = s.claimFor(claim{w, owed, noSuccess}, 1), most-1
	}
	if most > 0 {
		s.claimFor(claim{w, owed, anyRow}, most)
	}
	return first
}

func (s *solution) claimAllowed(w *Writer, hasRow bool) {
	call := w.Call
	count := call.Usual
	switch call.Outcome {
	case history.OutcomeOK:
		count = call.Rows
	case history.OutcomeRefused:
		count = call.Allowed
	}
	most := max(1, count.Min) - s.owes(w)
	if call.Outcome != history.OutcomeOK {
		s.claimFor(claim{w, allowed, failure}, many)
	}
	if count.Open {
		most = many
	} else if w.Failed() {
		most = min(most, count.Min-1)
	}
	if hasRow && most > 0 {
		s.claimFor(claim{w, allowed, anyRow}, most)
	}
}

// claimBegun gives a call that was cut short all the rows of a success but one.
func (s *solution) claimBegun(w *Writer, standing Standing) {
	switch usual := w.Call.Usual; {
	case w.Standing != standing || !w.CutShort():
	case usual.Open:
		s.claimFor(claim{w, begun, anyRow}, many)
	default:
		s.claimFor(claim{w, begun, anyRow}, usual.Min-1)
	}
}

func (s *solution) claimFor(c claim, most int) int {
	window := c.window
	// What a call owes is due in its window. Only what it may leave besides can come at any time.
	if c.role != owed && (c.Call.Outcome == history.OutcomeUnknown && c.Call.Due.IsZero() || s.byMarker && (c.role != accused || s.owes(c.Writer) == 0)) {
		window.to = forever
	} else if !c.Call.Due.IsZero() && (c.role == owed || c.role == prompt) {
		window.to = s.since(c.Call.Due)
	}
	return s.add(c, most, s.ranges(c, window, s.accepts))
}

// accepts reports whether the claim's call could rightly have written rows of the shape.
func (s *solution) accepts(c claim, r *shape) bool {
	k := c.kind
	if c.role == begun {
		k = &callKind{traits: traits{key: k.key, tool: k.tool, outcome: history.OutcomeOK}, actions: k.actions}
	}
	switch {
	case c.role == begun && r.outcome == history.RowFailure:
	case c.sort == noSuccess && r.outcome == history.RowSuccess, c.sort == failure && r.outcome != history.RowFailure:
	case k.outcome == history.OutcomeOK && r.nearFailure:
	case k.outcome == history.OutcomeRefused && !s.byMarker && !k.tolerant && r.outcome != history.RowFailure:
	case r.unsure && s.wary && (r.keys == nil || r.outcome != history.RowFailure):
	case !r.ours && c.role != owed && c.sort != noSuccess && (!k.tolerant || r.unsure):
	default:
		return s.points(k, r) && s.broken(k, r) == nil
	}
	return false
}

// ranges returns the rows of the latest groups that came in the window and that a call accepts.
func (s *solution) ranges(c claim, window span, accepts func(claim, *shape) bool) (ranges []assign.Range) {
	take := func(g *group) {
		if r := g.within(window); r.From < r.To {
			ranges = append(ranges, r)
		}
	}
	if s.byMarker {
		for g := c.marked.groups; g != nil; g = g.next {
			if accepts(c, g.shape) {
				take(g)
			}
		}
		return ranges
	}
	id := fit{c.kind, c.role, c.sort}
	groups, known := s.fitting[id]
	if !known {
		groups = slices.DeleteFunc(slices.Clone(s.unmarked), func(g *group) bool { return !accepts(c, g.shape) })
		s.fitting[id] = groups
	}
	for _, g := range groups {
		take(g)
	}
	return ranges
}

// claimQuotas gives set-up that went as usual the rows that it was seen to write.
func (s *solution) claimQuotas() {
	for _, series := range s.series {
		groups := slices.DeleteFunc(slices.Clone(s.unmarked), func(g *group) bool {
			return series.quota[g.style] == 0 || !slices.Contains(g.keys, series.key)
		})
		for i, g := range groups {
			if slices.ContainsFunc(groups[:i], func(earlier *group) bool { return earlier.style == g.style }) {
				continue
			}
			for _, at := range series.windows {
				if !s.working(series, at.value) {
					continue
				}
				var ranges []assign.Range
				for _, alike := range groups[i:] {
					if alike.style == g.style {
						ranges = append(ranges, alike.within(at.span))
					}
				}
				s.add(claim{at.value, allowed, anyRow}, series.quota[g.style], ranges)
			}
		}
	}
	s.serve()
}

func (s *solution) claimExcused(enough func(excuse) bool) {
	var ranges []assign.Range
	for _, g := range s.unmarked {
		if enough(g.excuse) {
			ranges = append(ranges, assign.Range{From: g.first, To: g.first + len(g.rows)})
		}
	}
	s.add(claim{role: excused}, many, ranges)
	s.serve()
}

func (s *solution) claimRevocations() {
	for _, w := range s.Revocations {
		var ranges []assign.Range
		for _, g := range s.unmarked {
			during := g.within(w.window)
			for item := during.From; item < during.To; item++ {
				if may, sure := s.records(w, s.items[item]); may && (sure || !s.wary && s.audit.Refusals) {
					ranges = append(ranges, assign.Range{From: item, To: item + 1})
				}
			}
		}
		s.add(claim{w, map[int]role{0: allowed, 1: owed}[s.owes(w)], anyRow}, 1, ranges)
	}
	s.serve()
}

// lacking returns the claims of settled writers that have less than they owe.
func (s *solution) lacking() (claims []int) {
	for i, c := range s.claims {
		if c.role == owed && c.Settled && s.Lacks(i) > 0 {
			claims = append(claims, i)
		}
	}
	return claims
}

func (s *solution) debt() (rows int) {
	for _, c := range s.lacking() {
		rows += s.Lacks(c)
	}
	return rows
}
