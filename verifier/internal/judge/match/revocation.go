package match

import (
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Grace says where a refused call stands in its key's grace period.
type Grace uint8

// The zero value is that of any other call.
const (
	// FirstRefusal began within the grace period, before any refusal had ended.
	FirstRefusal Grace = iota + 1
	// WithinGrace began within it, after a refusal.
	WithinGrace
	AfterGrace
)

// MayHaveBegun is how many rows of work a refused call may have left before its key stopped working.
// A tool that makes three requests may have the first two let in.
func (w *Work) MayHaveBegun() int {
	switch {
	case w.Grace != FirstRefusal && w.Grace != WithinGrace || w.Call.Handshake:
		return 0
	case w.Should.Usual.Open:
		return math.MaxInt32
	}
	return max(0, w.Should.Usual.Min-1)
}

// addRevocations lists them, and places each refusal that a key's first revocation may have caused.
func (m *Result) addRevocations() {
	m.refusedAt = map[*history.Key]time.Duration{}
	for _, r := range m.History.Revocations {
		w := new(m.newWork(r.Step, r.Key, r.Start, r.End.Add(m.Audit.Settle)))
		if w.Revocation = r; m.Audit.Refusals && !r.Disabled && r.Way == "" {
			w.Should = outcome.Rows{Least: 1, ForRefusal: true}
		}
		if !slices.ContainsFunc(m.Revocations, func(earlier *Work) bool { return earlier.Key == w.Key }) {
			m.placeRefusals(w)
		}
		m.Revocations = append(m.Revocations, w)
	}
}

func (m *Result) placeRefusals(revocation *Work) {
	graceEnd, firstEnd := m.Since(revocation.Revocation.End)+m.History.Run.Grace, time.Duration(math.MaxInt64)
	for _, at := range *timelineOf(m.callsOf, revocation.Key) {
		w := at.value
		if w.Ending != outcome.Refused || !w.Call.End.After(revocation.Revocation.Start) {
			continue
		}
		switch {
		case at.From >= graceEnd:
			w.Grace = AfterGrace
		case at.From >= firstEnd:
			w.Grace = WithinGrace
		default:
			w.Grace = FirstRefusal
		}
		if _, seen := m.refusedAt[w.Key]; !seen && at.From > revocation.Window.From {
			m.refusedAt[w.Key] = at.From
		}
		firstEnd = min(firstEnd, m.Since(w.Call.End))
	}
}

// recordsRevocation reports whether the row may be the record of the revocation, and whether it surely is.
// It is sure if the suite names its action, or if one request revoked the key and this row speaks of the key or of that request.
func (m *Result) recordsRevocation(w *Work, r *Row) (may, sure bool) {
	declared, mentions := slices.Contains(m.Audit.Revoked, r.Action), auditrow.Mentions(m.Audit, r.Row, w.Key)
	mentionsAnother := !mentions && slices.ContainsFunc(m.History.Keys, func(k *history.Key) bool { return auditrow.Mentions(m.Audit, r.Row, k) })
	switch {
	case r.Look.Failure || mentionsAnother || len(m.Audit.Revoked) > 0 && !declared && (r.Action != "" || !mentions):
		return false, false
	case declared:
		return true, true
	case strings.Contains(r.Marker, w.Revocation.ID):
		return true, !w.Revocation.Roundabout || !m.Audit.Refusals
	case mentions:
		// The row of the key's issue mentions it too, and may come this late.
		mayBeOfIssue := slices.ContainsFunc(m.SetUps, func(s *Work) bool {
			return s.Phase.Kind == history.PhaseIssue && s.Key == w.Key && s.Window.Overlaps(r.Arrival)
		}) && !slices.ContainsFunc(m.Rows[:r.Index], func(o *Row) bool { return o.Look != r.Look && auditrow.Mentions(m.Audit, o.Row, w.Key) })
		return !r.Look.OfCalls || r.Action == "", !r.Look.OfCalls && !mayBeOfIssue && (!w.Revocation.Roundabout || !m.Audit.Refusals)
	}
	// A row that does not say which key it is about may be the one, unless its like comes at other times too.
	return len(r.Keys) == 0 && r.CallIDs == nil && !r.Look.OfOthers && !r.Look.OfCalls && !m.comesWithOtherSetUp(r), false
}

// comesWithOtherSetUp reports whether a row of the same look came outside the window of every revocation.
func (m *Result) comesWithOtherSetUp(r *Row) bool {
	return slices.ContainsFunc(m.Rows, func(o *Row) bool {
		return o.Look == r.Look && !slices.ContainsFunc(m.Revocations, func(w *Work) bool { return o.Arrival.Overlaps(w.Window) })
	})
}

// MatchRevocations gives each revocation the row that records it, from those that no call has.
func (m *Result) MatchRevocations() {
	for _, w := range m.Revocations {
		var found, possible *Row
		for _, r := range m.Rows[sort.Search(len(m.Rows), func(i int) bool { return m.Rows[i].Arrival.To >= w.Window.From }):] {
			if r.Work != nil || !r.Arrival.Overlaps(w.Window) || w.Should.Least == 0 && !strings.Contains(r.Marker, w.Revocation.ID) && !auditrow.Mentions(m.Audit, r.Row, w.Key) {
				continue
			}
			if may, sure := m.recordsRevocation(w, r); may && sure {
				found = r
				break
			} else if may {
				possible = r
			}
		}
		switch {
		case found != nil:
			w.Give(found)
		case w.Should.Least == 0 || !w.Settled:
		case possible != nil:
			w.Give(possible)
			m.Doubts = append(m.Doubts, Doubt{Borrowed, w, possible})
		default:
			w.Lacks = 1
		}
	}
}
