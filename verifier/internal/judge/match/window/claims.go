package window

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match/window/assign"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

const (
	many    = math.MaxInt32
	forever = time.Duration(math.MaxInt64)
)

// A reading says who wrote the rows that are contested.
type reading bool

const (
	strict  reading = true  // set-up and other people did. A pass must hold on this reading.
	lenient reading = false // calls did. A failure must hold on this one.
)

// A preference narrows a claim. A failed call looks first for a row that is marked as a failure, and only then for any row.
type preference uint8

const (
	anyRow preference = iota
	// notSuccess is the row that says that the call failed, or might if outcomes were mapped.
	notSuccess
	failure
	// earlyWork is the rows of the first requests of a call that was refused half-way.
	earlyWork
	// mislogged is a row that says that the call succeeded, which it did not.
	mislogged
	// ownAction is a row with an action by which the run told the call's rows from those of the calls beside it.
	ownAction
)

// A claim is work's demand for some rows.
type claim struct {
	*match.Work
	preference preference
	// needed is set if the work must have them.
	needed bool
}

// A sharing is one way of sharing the rows out.
type sharing struct {
	*matcher
	*assign.Assignment
	reading reading
	claims  []claim
	pending []assign.Claim
	groups  []*group
	items   []*match.Row
	// fitting remembers the groups that like claims accept.
	fitting map[likeClaims][]*group
	// standIn leads from a claim to a mislogged row to the needed claim that it makes up for.
	standIn map[int]int
}

type likeClaims struct {
	*kind
	preference preference
	needed     bool
}

// share serves all claims. An earlier claim keeps its number of rows, though it may be handed other ones.
func (m *matcher) share(r reading) *sharing {
	s := &sharing{matcher: m, reading: r, fitting: map[likeClaims][]*group{}, standIn: map[int]int{}}
	s.groups, s.items = m.gather(m.Rows, 0)
	s.Assignment = assign.New(ranks(s.items))
	if r == strict {
		s.claimForSetUp()
	}
	failureClaims := s.claimNeeded()
	if r == lenient {
		s.claimForSetUp()
	}
	s.claimAllowed(failureClaims)
	return s
}

// claimNeeded serves each call's least number. It returns, for each failed call, its claim to the row that says so.
func (s *sharing) claimNeeded() (failureClaims map[*match.Work]int) {
	failureClaims = map[*match.Work]int{}
	// A call that had not settled is not blamed, and so must not take the row of one that is. Nor may
	// a call that can do with any row take that of one which is known by its action.
	turnOf := func(w *match.Work) int { return truth.Count(!w.Settled, !w.Settled || w.Call.Actions == nil) }
	for turn := range 3 {
		for _, w := range s.Calls {
			if least := w.Should.Least; turnOf(w) == turn && least > 0 && w.Failed() {
				failureClaims[w] = s.add(claim{w, notSuccess, true}, 1)
				s.add(claim{w, anyRow, true}, least-1)
			} else if turnOf(w) == turn {
				s.add(claim{w, anyRow, true}, least)
			}
		}
		s.serve()
	}
	for _, w := range s.Calls {
		if w.Should.Least == 0 && w.Failed() && (w.Should.Open || w.Ending == outcome.Refused) {
			failureClaims[w] = s.add(claim{w, notSuccess, false}, 1)
		}
	}
	s.serve()
	return failureClaims
}

// claimAllowed serves the rows that calls may leave besides. The latest call chooses
// first, since a row is more likely that of the call just before it than of an earlier one.
func (s *sharing) claimAllowed(failureClaims map[*match.Work]int) {
	lacksFailureRow := func(w *match.Work) bool { i, failed := failureClaims[w]; return failed && s.Count[i] == 0 }
	each := func(claims func(*match.Work)) {
		for _, w := range slices.Backward(s.Calls) {
			if w.Should.Open || w.Ending == outcome.Refused {
				claims(w)
			}
		}
		s.serve()
	}
	// Call A fails but is logged as a success, and call B then succeeds. If B chose first it would take both
	// rows, and we would report a row missing for A instead of a wrong outcome. So such calls choose first.
	for _, w := range slices.Backward(s.Calls) {
		if lacksFailureRow(w) && w.Should.Least > 0 && w.Ending != outcome.Refused {
			s.standIn[s.add(claim{w, mislogged, false}, 1)] = failureClaims[w]
		}
	}
	s.serve()
	each(func(w *match.Work) {
		if w.Call.Actions != nil && !lacksFailureRow(w) {
			s.add(claim{w, ownAction, false}, many)
		}
	})
	each(func(w *match.Work) {
		if w.Ending != outcome.Succeeded {
			s.add(claim{w, failure, false}, many)
		}
		if !lacksFailureRow(w) {
			s.add(claim{w, anyRow, false}, allowance(w))
		}
		if w.Grace == match.FirstRefusal {
			s.add(claim{w, earlyWork, false}, w.MayHaveBegun())
		}
	})
	each(func(w *match.Work) {
		if w.Grace == match.WithinGrace {
			s.add(claim{w, earlyWork, false}, w.MayHaveBegun())
		}
	})
	each(func(w *match.Work) {
		if lacksFailureRow(w) && w.Should.Least == 0 {
			s.add(claim{w, mislogged, false}, max(1, w.Should.Usual.Min))
		}
	})
}

// allowance is how many rows a call is known to be able to leave besides those that it needs.
func allowance(w *match.Work) int {
	count := w.Should.Usual
	if w.Ending == outcome.Refused {
		count = w.Should.Unmarked
	}
	switch {
	case w.Call.Handshake && w.Ending != outcome.Refused:
		return 0 // it was never sent
	case count.Open || w.Ending == outcome.Succeeded || w.Call.Situation != "" && w.Ending != outcome.Refused:
		return many
	case w.Failed():
		return count.Min - 1 // a tool may fail on its last request, after the others have worked
	}
	return max(1, count.Min) - w.Should.Least
}

// claimForSetUp gives set-up that went as usual the rows that it has been seen to write.
func (s *sharing) claimForSetUp() {
	for _, w := range s.SetUps {
		if w.Phase.Quiet || len(w.Routine.Usual) == 0 || !s.WentAsUsual(w) {
			continue
		}
		var looks []*match.Look
		ranges := map[*match.Look][]assign.Range{}
		for _, g := range s.groups {
			if w.Routine.Usual[g.look] > 0 && auditrow.Names(s.Audit, w.Key, g.who) {
				if ranges[g.look] == nil {
					looks = append(looks, g.look)
				}
				ranges[g.look] = append(ranges[g.look], g.within(w.Window))
			}
		}
		for _, look := range looks {
			s.claims, s.pending = append(s.claims, claim{Work: w}), append(s.pending, assign.Claim{Most: w.Routine.Usual[look], Ranges: ranges[look]})
		}
	}
	s.serve()
}

// add makes a call's claim for up to so many rows, and returns its number.
func (s *sharing) add(c claim, most int) int {
	if most <= 0 {
		return -1
	}
	like := likeClaims{s.kinds[c.Work], c.preference, c.needed}
	groups, known := s.fitting[like]
	if !known {
		groups = slices.DeleteFunc(slices.Clone(s.groups), func(g *group) bool { return !s.accepts(like, g.shape) })
		s.fitting[like] = groups
	}
	s.claims, s.pending = append(s.claims, c), append(s.pending, assign.Claim{Most: most, Ranges: s.rangesFor(c, groups)})
	return len(s.claims) - 1
}

func (s *sharing) serve() {
	s.Serve(s.pending)
	s.pending = s.pending[:0]
}

// rangesFor returns the rows of the groups that came in the time of a claim.
func (s *sharing) rangesFor(c claim, groups []*group) []assign.Range {
	switch window := c.Window; {
	case !c.Call.WentOn.IsZero() && !c.Unanswered():
		// The run had seen its rows by then, and those of the next read are the next call's.
		// One that comes later all the same is left over (leftover.go).
		return rangesOf(groups, s.Waited(c.Work), true)
	case !c.needed && c.Unanswered() && !c.Call.Cancelled && c.Call.Outage == nil:
		return rangesOf(groups, match.Span{From: window.From, To: forever}, false) // it may go on for any time
	default:
		return rangesOf(groups, window, false)
	}
}

func (s *sharing) accepts(c likeClaims, row *shape) bool {
	k := *c.kind
	switch {
	case c.preference == notSuccess && row.outcome == history.RowSuccess, c.preference == failure && !row.look.Failure:
		return false
	case k.actions != "" && (c.needed || c.preference != anyRow && c.preference != failure) && !slices.Contains(strings.Split(k.actions, "\x00"), row.awaited):
		return false
	case row.contested && s.reading == strict && (c.needed || !row.ours):
		return false
	case !row.ours && !c.needed && c.preference != notSuccess && (!k.unmarked || row.contested):
		return false
	case c.preference == earlyWork:
		k = kind{key: k.key, tool: k.tool, succeeded: true}
		return !row.look.Failure && row.excuse != match.LikelySetUp && s.fits(&k, row)
	case c.preference == mislogged:
		k.unmarked = true
		return row.outcome == history.RowSuccess && !row.contested && row.look.Agent && (row.excuse != match.LikelySetUp || !k.refused) && s.fits(&k, row)
	}
	return s.fits(&k, row)
}

// rangesOf returns the rows that may have come in the window. With seen, only those that had been read by its end.
func rangesOf(groups []*group, window match.Span, seen bool) (ranges []assign.Range) {
	for _, g := range groups {
		r := g.within(window)
		for seen && r.To > r.From && g.rows[r.To-1-g.first].Arrival.To > window.To {
			r.To--
		}
		if r.From < r.To {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

// ranks has a claim that has the choice take the earliest row.
func ranks(items []*match.Row) []int {
	rank := make([]int, len(items))
	for i, r := range items {
		rank[i] = r.Index
	}
	return rank
}

// lacking returns the claims of settled calls that have less than they need.
func (s *sharing) lacking() (claims []int) {
	replaced := map[int]bool{}
	for instead, of := range s.standIn {
		replaced[of] = s.Count[instead] > 0
	}
	for i, c := range s.claims {
		if c.needed && c.Settled && s.Lacks(i) > 0 && !replaced[i] {
			claims = append(claims, i)
		}
	}
	return claims
}

func (s *sharing) debt() (rows int) {
	for _, c := range s.lacking() {
		rows += s.Lacks(c)
	}
	return rows
}

func (s *sharing) isNeeded(item int) bool {
	return s.Holder[item] != assign.Nobody && s.claims[s.Holder[item]].needed
}

// conclude writes the sharing into the work and the rows.
func (s *sharing) conclude() {
	holders := make([]*claim, len(s.Rows))
	for item, i := range s.Holder {
		if i != assign.Nobody {
			holders[s.items[item].Index] = &s.claims[i]
		}
	}
	for i, c := range holders {
		if r := s.Rows[i]; c != nil {
			c.Give(r)
			r.Spare, r.Begun = !c.needed, c.preference == earlyWork
			r.Late = c.needed && r.Arrival.From > c.Window.To && !c.Unanswered()
		}
	}
	for _, i := range s.lacking() {
		s.claims[i].Lacks += s.Lacks(i)
	}
}
