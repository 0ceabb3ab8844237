// Package match says which work of a run wrote which audit row.
//
// Every call, revocation and piece of set-up is a writer, with a least and a
// most number of rows, and may hold only rows that it could rightly have
// written. The log is right if the run's rows can be shared out within those
// bounds. Only where they cannot are rows paired with writers whose rules they
// break, to give the fault a name.
package match

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A Writer is work of the run: a call, a revocation or, with neither, set-up.
type Writer struct {
	Call       *history.Call
	Revocation *history.Revocation
	Key        *history.Key
	Step       int
	Rows       []*Row
	// Lacks is how many rows it owes and has not got.
	Lacks int
	// Settled is set if the table was read after its time was up.
	Settled bool
	// Standing is set for a refused call with a revoked key.
	Standing Standing

	window span
	kind   *callKind
	// marked leads to the groups of rows that carry its id.
	marked *marker
}

// A Row is an audit row, in the version to be judged.
type Row struct {
	*history.Row
	// Writer is nil for an extra row, and for somebody else's.
	Writer *Writer
	// Changes are those that the suite does not allow.
	Changes []*history.Change
	// Late is set if the row came after its writer's time was up.
	Late bool
	// Begun is set if it is of work that a refused call did while its key still worked.
	Begun bool

	shape
	index int
	// arrival is when the row became visible.
	arrival span
	markers []*marker
	// setUp is set-up that was under way at the time.
	setUp *Writer
	habit *habit
}

// An Extra is a row of the run that no writer can hold.
type Extra struct {
	*Row
	Key *history.Key
	// Twin is a call with a row like this one, and During the call in whose time it came.
	Twin, During *Writer
}

// A Doubt is a writer whose rows may be right, but need not be.
type Doubt struct {
	Reason
	*Writer
	Row *Row
}

// A Reason says what else may have happened.
type Reason int

// The reasons for doubt.
const (
	// StandIn: the writer has its rows only if some count that may be other work's.
	StandIn Reason = iota
	// Copy: the row is the writer's duplicate, unless other work wrote it.
	Copy
	// Misnamed: the row is somebody else's, unless it is the writer's under a wrong name.
	Misnamed
	// StillWorking: the writer is a tool's last refusal, and the row is of work that may have gone on until then.
	StillWorking
)

// A Matching is the rows of a history, shared out.
type Matching struct {
	// Calls are in the order in which they began.
	Calls, Revocations, SetUp []*Writer
	Rows                      []*Row
	Extras                    []Extra
	Doubts                    []Doubt

	h            *history.History
	audit        *history.Audit
	byMarker     bool
	keys         map[int]*history.Key
	worked       map[int]bool
	kinds        []*callKind
	markers      map[string]*marker
	spareMarkers []marker
	series       []*series
	withdrawals  []withdrawal
	// refusedAt says when each revoked key was first refused.
	refusedAt map[*history.Key]time.Duration
	// work has every window, and calls those of each key's calls.
	work, setUp timeline[*Writer]
	calls       map[*history.Key]*timeline[*Writer]
}

// Of matches the rows of a history that has an audit section.
func Of(h *history.History) *Matching {
	m := &Matching{
		h: h, audit: h.Run.Audit, byMarker: h.Run.Audit.Has(history.FieldMarker),
		keys: map[int]*history.Key{}, worked: map[int]bool{}, calls: map[*history.Key]*timeline[*Writer]{},
	}
	m.addWriters()
	m.addRows()
	m.classify()
	// A pass must hold even if set-up and other people wrote every row that they may
	// have. A failure must hold even if they wrote none.
	s := m.solve(true)
	if wary := s; wary.debt() > 0 {
		if trusting := m.solve(false); trusting.debt() < wary.debt() {
			s = trusting
			m.doubtStandIns(wary, trusting)
		}
	}
	s.name()
	s.conclude()
	return m
}

func (m *Matching) since(t time.Time) time.Duration { return t.Sub(m.h.Run.Started) }

func (m *Matching) key(ref int) *history.Key {
	if m.keys[ref] == nil {
		m.keys[ref] = &history.Key{Unwatched: true}
	}
	return m.keys[ref]
}

func (m *Matching) writer(step, key int, i history.Interval, due time.Time) Writer {
	w := Writer{Step: step, Key: m.key(key), window: span{m.since(i.Start), m.since(i.End) + m.audit.Settle}}
	if !due.IsZero() {
		w.window.to = max(w.window.to, m.since(due))
	}
	w.Settled = m.h.FinalRead != nil && m.since(m.h.FinalRead.Start) >= w.window.to
	return w
}

func (m *Matching) addWriters() {
	for _, key := range m.h.Keys {
		m.keys[key.Ref] = key
	}
	writers := make([]Writer, len(m.h.Calls))
	m.Calls = make([]*Writer, len(writers))
	for i, call := range m.h.Calls {
		writers[i], m.Calls[i] = m.writer(call.Step, call.Key, call.Interval, call.Due), &writers[i]
		if writers[i].Call = call; call.Outcome == history.OutcomeOK {
			m.worked[call.Key] = true
		}
	}
	slices.SortStableFunc(m.Calls, byStart)
	if m.byMarker {
		m.markers, m.spareMarkers = make(map[string]*marker, len(m.Calls)), make([]marker, len(m.Calls))
	}
	kinds := map[traits]*callKind{}
	for _, w := range m.Calls {
		m.addCall(w, kinds)
	}
	for _, r := range m.h.Revocations {
		w := m.writer(r.Step, r.Key, r.Interval, time.Time{})
		w.Revocation, m.Revocations = r, append(m.Revocations, &w)
	}
	m.addWithdrawals()
	m.addSetUp()
	all := slices.Concat(m.Calls, m.SetUp)
	slices.SortStableFunc(all, byStart)
	m.work = make(timeline[*Writer], 0, len(all))
	for _, w := range all {
		m.work.add(w.window, w)
	}
}

func byStart(a, b *Writer) int { return cmp.Compare(a.window.from, b.window.from) }
