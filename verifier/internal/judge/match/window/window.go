// Package window matches rows to calls where rows carry no id of their request. All that ties a row to
// a call then is that it names the call's key, and came in the call's window: from the call's start
// until the settling time after its end.
//
// Windows overlap, so rows cannot be handed out one by one. Say that alice calls search and then list,
// and both rows come after that. If search took the row that only list may have, list would lack one.
// So each call makes claims, "so many of these rows", and a maximum matching serves them.
//
//  1. Claims are served in order (claims.go). First come the rows that work must leave: what set-up
//     has been seen to write, and each call's least number. Then come the rows that calls may leave.
//  2. If a call lacks a row, all that is done again, supposing that set-up and other people wrote
//     none of the rows that are in question. If the call then has its rows, we cannot tell, and say so.
//  3. A call that still lacks a row has failed. To name the fault it gets a row that is left over, if
//     there is evidence that this is its own row gone wrong (faulty.go). That changes no verdict.
//  4. A row with our key that is still left over is set-up's or is one too many. If it could be
//     either, we cannot tell, and say so (leftover.go).
package window

import (
	"cmp"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
)

// A matcher holds what steps 1 to 4 share.
type matcher struct {
	*match.Result
	kinds  map[*match.Work]*kind
	shapes []shape
	// failing has the windows of each key's calls that did not succeed.
	failing map[*history.Key]*match.Timeline[*match.Work]
	// open has those of the calls that may leave any number of rows, and whose rows must name the key.
	open map[*history.Key]*match.Timeline[*match.Work]
	// nameless has those of the work whose rows may name nobody: ending a key, and any request with a key that is no good.
	nameless match.Timeline[*match.Work]
}

// Match fills in which rows are whose.
func Match(result *match.Result) {
	m := &matcher{Result: result}
	m.describeCalls()
	m.describeRows()
	s := m.share(strict)
	if s.debt() > 0 {
		if other := m.share(lenient); other.debt() < s.debt() {
			m.doubtBorrowed(s, other)
			s = other
		}
	}
	s.nameFaults()
	s.conclude()
	m.MatchRevocations()
	m.placeLeftovers()
}

// doubtBorrowed notes the calls that have their rows only on the lenient reading.
func (m *matcher) doubtBorrowed(strictly, leniently *sharing) {
	short := map[*match.Work]int{}
	for _, i := range leniently.lacking() {
		short[leniently.claims[i].Work] += leniently.Lacks(i)
	}
	var borrowed *match.Row
	for item, r := range leniently.items {
		if leniently.isNeeded(item) && !strictly.isNeeded(item) {
			borrowed = cmp.Or(borrowed, r)
		}
	}
	for _, i := range strictly.lacking() {
		if w := strictly.claims[i].Work; strictly.Lacks(i) > short[w] {
			m.Doubts = append(m.Doubts, match.Doubt{Reason: match.Borrowed, Work: w, Row: borrowed})
		}
	}
}
