// Package match holds what both ways of matching start from and fill in: the work of a
// run, the rows that came, and which rows are whose. The packages marker and window do the matching.
package match

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Work is something that the run did and that may have written rows: a call, a revocation or set-up.
type Work struct {
	// One of these three is set.
	Call       *history.Call
	Revocation *history.Revocation
	Phase      *history.Phase
	Key        *history.Key
	Step       int
	// Index is a call's place among the calls.
	Index int
	// Window is when its rows may come. Settled is set if the trail was read after that.
	Window  Span
	Settled bool

	// Ending and Should are set for a call. Nameless is set if its rows may name nobody, since its key was no good.
	Ending   outcome.Ending
	Should   outcome.Rows
	Nameless bool
	// Grace is set for a refused call with a revoked key.
	Grace Grace
	// Routine is set for set-up.
	Routine *Routine

	// Rows are those that were matched to it, in the order of their coming. Lacks is how many it is short of.
	Rows  []*Row
	Lacks int
}

// A Row is an audit row, in the version that is to be judged.
type Row struct {
	*history.Row
	// Index is its place among the rows, and Arrival when it became visible.
	Index   int
	Arrival Span
	// Changes are those that the suite does not allow.
	Changes []*history.Change
	// CallIDs are the run's ids that its marker holds. Keys are the run's keys that it names.
	CallIDs []string
	Keys    []*history.Key
	Look    *Look
	// During is a call with one of those keys in whose window it came, and SetUp the same for set-up.
	// Where our key's row has both, only a call that may have written it counts.
	During, SetUp *Work
	Excuse        Excuse
	// AboutKey is set if it records that somebody else issued or ended the key that it names.
	AboutKey bool

	// Work is what it was matched to. That is nil for an extra row, and for somebody else's.
	Work *Work
	// Late is set if it came after its call's window. Spare is set if the call did not need it.
	Late, Spare bool
	// Begun is set if it is of work that a refused call did while its key still worked.
	Begun bool
}

// An Extra is a row of the run that no work can have written.
type Extra struct {
	*Row
	Key *history.Key
	// Twin is a call with a row like this one, if there is one.
	Twin *Work
}

// A Doubt is work whose rows may be right, but need not be.
type Doubt struct {
	Reason Reason
	*Work
	Row *Row
}

// A Reason says what else may have happened.
type Reason int

// The reasons for doubt.
const (
	// Borrowed means that the work has enough rows only if one counts that other work may have written.
	Borrowed Reason = iota
	// MayBeCopy means that the row is the call's duplicate, unless other work wrote it.
	MayBeCopy
	// MayBeOurs means that the row is somebody else's, unless it is the call's under a wrong name.
	MayBeOurs
	// Follows is MayBeOurs for a row whose like came after every success of the call's tool, and so is no coincidence.
	Follows
)

// A Result is a history's work and rows.
type Result struct {
	History *history.History
	Audit   *history.Audit
	// Calls are in the order in which they began.
	Calls, Revocations, SetUps []*Work
	Rows                       []*Row
	Extras                     []Extra
	Doubts                     []Doubt

	keys   map[int]*history.Key
	others *outcome.Others
	looks  map[lookID]*Look
	// byItself has, by kind and name, the fields that MovesByItself reports.
	byItself map[[2]string]bool
	// changers has the tools that HasShownAChange reports.
	changers map[string]bool
	// refusedAt says when each revoked key was first refused.
	refusedAt map[*history.Key]time.Duration
	// The windows of all work, and of each key's calls and set-up. Set-up that may use any key is under nil.
	work              Timeline[*Work]
	callsOf, setUpsOf map[*history.Key]*Timeline[*Work]
}

// Prepare lists the work and the rows of a history. No row is matched yet. Without an audit section there are only calls.
func Prepare(h *history.History) *Result {
	m := &Result{
		History: h, Audit: h.Run.Audit, keys: map[int]*history.Key{}, others: outcome.OthersIn(h),
		callsOf: map[*history.Key]*Timeline[*Work]{}, setUpsOf: map[*history.Key]*Timeline[*Work]{},
	}
	for _, key := range h.Keys {
		m.keys[key.Ref] = key
	}
	if m.addCalls(); m.Audit == nil {
		return m
	}
	m.addRevocations()
	m.addSetUps()
	all := slices.Concat(m.Calls, m.SetUps)
	slices.SortStableFunc(all, byStart)
	for _, w := range all {
		m.work.Add(w.Window, w)
	}
	m.addRows()
	m.learnFromRows()
	return m
}

// Since counts a time from the start of the run.
func (m *Result) Since(t time.Time) time.Duration { return t.Sub(m.History.Run.Started) }

// Key returns the key with a ref. One that the history lacks has no name.
func (m *Result) Key(ref int) *history.Key {
	return cmp.Or(m.keys[ref], &history.Key{Unwatched: true})
}

func byStart(a, b *Work) int { return cmp.Compare(a.Window.From, b.Window.From) }

func (m *Result) newWork(step, key int, start, due time.Time) Work {
	if m.keys[key] == nil {
		m.keys[key] = &history.Key{Unwatched: true}
	}
	last := m.History.FinalRead
	return Work{Step: step, Key: m.keys[key], Window: Span{m.Since(start), m.Since(due)}, Settled: m.Audit == nil || last != nil && !last.Start.Before(due)}
}

func (m *Result) addCalls() {
	all := make([]Work, len(m.History.Calls)) // one allocation, for there may be a million
	for i, call := range m.History.Calls {
		ending := outcome.Of(call, m.others)
		should := outcome.Rows{Due: call.End}
		if m.Audit != nil {
			should = outcome.RowsOf(m.Audit, call, ending, m.others)
		}
		if m.others.ShowsNothingOfItsTool(call, ending) || m.Audit != nil && (call.Empty || call.MixesIDs() || slices.Contains(m.Audit.Unlogged, "unchanged")) && m.ChangedNothing(call) {
			should.Least, should.Open = 0, true
		}
		w := &all[i]
		*w = m.newWork(call.Step, call.Key, call.Start, should.Due)
		w.Call, w.Ending, w.Should = call, ending, should
		turnedAway := call.Outcome == history.OutcomeError && (call.Probe == history.ProbeOpen || call.Probe == history.ProbeNew) // with a key that has ended
		w.Nameless = ending == outcome.Refused || call.Lost && m.others.HadEnded(call) ||
			w.Key.Bogus || turnedAway || ending != outcome.Succeeded && w.Key.UserID+w.Key.Email == "" && !m.others.Worked(call.Key)
		m.Calls = append(m.Calls, w)
	}
	slices.SortStableFunc(m.Calls, byStart)
	for i, w := range m.Calls {
		w.Index = i
		timelineOf(m.callsOf, w.Key).Add(w.Window, w)
	}
}

func timelineOf(byKey map[*history.Key]*Timeline[*Work], key *history.Key) *Timeline[*Work] {
	if byKey[key] == nil {
		byKey[key] = &Timeline[*Work]{}
	}
	return byKey[key]
}

// Failed reports whether the work is a call that is known to have failed, so that a row of its has to say so.
func (w *Work) Failed() bool { return outcome.SurelyFailed(w.Call, w.Ending) }

// Unanswered reports whether the work is a call that may still be going on. One whose connection was reset is over.
func (w *Work) Unanswered() bool {
	return w.Call != nil && w.Call.Outcome == history.OutcomeUnknown && !w.Call.Lost
}

// ForgiveDelays widens the windows of calls whose rows came late, if the suite has not said how late is too late.
func (m *Result) ForgiveDelays() {
	for i := 0; i < len(m.Calls) && m.Audit.Patience > 0; i++ {
		w := m.Calls[i]
		for _, r := range w.Rows {
			if r.Arrival.From > w.Window.To && r.Arrival.From <= m.Since(w.Call.End)+m.Audit.Patience {
				r.Late, w.Window.To = false, r.Arrival.To
			}
		}
	}
}

// Waited is the part of a call's window in which the run waited for its rows.
func (m *Result) Waited(w *Work) Span {
	if w.Call.WentOn.IsZero() {
		return w.Window
	}
	return Span{w.Window.From, m.Since(w.Call.WentOn)}
}

// Give matches a row to the work.
func (w *Work) Give(r *Row) { r.Work, w.Rows = w, append(w.Rows, r) }

// CallsAround yields the key's calls in whose windows the row came.
func (m *Result) CallsAround(key *history.Key, r *Row) iter.Seq[*Work] {
	return timelineOf(m.callsOf, key).All(r.Arrival)
}

// WorkAround returns the time from the start of the first work that was under way when the row came
// to the end of the last one's window. It is false if there was none.
func (m *Result) WorkAround(r *Row) (Span, bool) {
	work := m.work.around(r.Arrival)
	if len(work) == 0 {
		return Span{}, false
	}
	return Span{work[0].From, work[len(work)-1].reach}, true
}

// OwnKey returns the latest key that the row names and that only the run can have used, or nil.
func (m *Result) OwnKey(r *Row) *history.Key {
	for _, key := range slices.Backward(r.Keys) {
		// A key that is made up, or was given to us and never worked, must not be charged with everybody's rows.
		if !key.Bogus && auditrow.Exclusive(m.Audit, key) && (key.Issued || auditrow.HasKeyID(m.Audit, key) || m.others.Worked(key.Ref)) {
			return key
		}
	}
	return nil
}

// IsOurs reports whether a row without a marker says that the run's key did something. A person's row
// may name the key only because it is about the key, as when an administrator looks at it.
func (m *Result) IsOurs(r *Row) bool {
	return m.OwnKey(r) != nil && (r.Look.Agent || r.Look.OfCalls || r.During != nil && auditrow.NamesOwner(m.Audit, r.During.Key, r.Row))
}
