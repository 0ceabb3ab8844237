package match

import (
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A Standing says how far a refused call's key had got in being revoked.
type Standing uint8

// The standings, of which the zero value is that of any other call.
const (
	// Dying: the call began within the grace period, before any refusal had ended.
	Dying Standing = iota + 1
	// Refusing: it began within the grace period, after a refusal.
	Refusing
	// Dead: it began after the grace period.
	Dead
)

// CutShort reports whether the writer is a refused call whose first requests may have been let in.
func (w *Writer) CutShort() bool {
	return (w.Standing == Dying || w.Standing == Refusing) && !w.Call.Handshake && (w.Call.Usual.Open || w.Call.Usual.Min > 1)
}

// Worked reports whether the row shows that a refused call did work with its key.
func (w *Writer) Worked(r *Row) bool {
	return w.Call.Allowed == history.Count{} && r.outcome == history.RowSuccess && !r.anonymous
}

// A withdrawal is a revoked key's refused calls, in the order in which they began.
type withdrawal struct {
	key      *history.Key
	graceEnd time.Duration
	refused  []*Writer
}

// addWithdrawals gives its standing to each refusal that a key's first revocation may have caused.
func (m *Matching) addWithdrawals() {
	m.refusedAt = map[*history.Key]time.Duration{}
	for _, r := range m.Revocations {
		if m.calls[r.Key] == nil || slices.ContainsFunc(m.withdrawals, func(d withdrawal) bool { return d.key == r.Key }) {
			continue
		}
		d, firstEnd := withdrawal{key: r.Key, graceEnd: m.since(r.Revocation.End) + m.h.Run.Grace}, forever
		for _, at := range *m.calls[r.Key] {
			w := at.value
			if w.Call.Outcome != history.OutcomeRefused || !w.Call.End.After(r.Revocation.Start) {
				continue
			}
			switch {
			case at.from >= d.graceEnd:
				w.Standing = Dead
			case at.from >= firstEnd:
				w.Standing = Refusing
			default:
				w.Standing = Dying
			}
			if _, seen := m.refusedAt[r.Key]; !seen && at.from > r.window.from {
				m.refusedAt[r.Key] = at.from
			}
			d.refused, firstEnd = append(d.refused, w), min(firstEnd, m.since(w.Call.End))
		}
		if d.refused != nil {
			m.withdrawals = append(m.withdrawals, d)
		}
	}
}

// mayBeWork reports whether a row that w holds on that ground may be of work
// which a refused call did, and the time by which that call had begun.
func (m *Matching) mayBeWork(d withdrawal, w *Writer, r *Row, ground role) (by time.Duration, may bool) {
	switch {
	case w.Standing == Dead:
		return 0, false // that is no matter of doubt
	case m.byMarker:
		return w.window.from, w.Standing != 0 && w.Worked(r) && ground != accused
	}
	unowed := ground != owed && (w.Call.Outcome == history.OutcomeOK || w.Call.Excused && w.Call.Probe != "" && r.outcome != history.RowFailure)
	return r.arrival.to, r.Begun || unowed && r.arrival.to >= d.refused[0].window.from
}

// lastWork returns the last such row, and the time from which a refusal shows that the work has stopped.
func (m *Matching) lastWork(d withdrawal, roles []role) (last *Row, until time.Duration) {
	for _, at := range *m.calls[d.key] {
		w := at.value
		for _, r := range w.Rows {
			by, may := m.mayBeWork(d, w, r, roles[r.index])
			// A key that works again after a refusal may do so until the grace period ends.
			if w.Standing == Refusing {
				by = max(by, d.graceEnd)
			}
			if may && (last == nil || by > until) {
				last, until = r, by
			}
		}
	}
	return last, until
}

// doubtRefusals notes the tools that were not refused again after the last work with their key.
func (m *Matching) doubtRefusals(roles []role) {
	for _, d := range m.withdrawals {
		row, until := m.lastWork(d, roles)
		if row == nil {
			continue
		}
		seen := map[string]bool{}
		for _, w := range slices.Backward(d.refused) {
			if w.Call.Handshake || seen[w.Call.Tool] {
				continue
			}
			if seen[w.Call.Tool] = true; w.window.from <= until {
				m.Doubts = append(m.Doubts, Doubt{StillWorking, w, row})
			}
		}
	}
}
