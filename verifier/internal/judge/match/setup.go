package match

import (
	"cmp"
	"iter"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Set-up writes rows too: a backend may log that a key was issued, or that a session opened. No suite
// says which, so this file learns it from the rows that only one kind of work can have written.

// A Look is a kind of row: what was done, whether it failed, and whether an agent did it.
type Look struct {
	Failure, Agent bool
	// OfCalls is set if calls write such rows, OfSetUp if sessions do as they open or close, and OfOthers if other people do.
	OfCalls, OfSetUp, OfOthers bool
}

// A Routine is set-up that does the same each time, such as one identity's opening of a session.
type Routine struct {
	// WithKey is set if it is done with an identity's key, and so may write rows just like a call's.
	WithKey bool
	// Watched is set once it has been seen with no other work near. Usual is what it wrote then.
	Watched bool
	Usual   map[*Look]int
}

// An Excuse says how well set-up explains a row that no call needs.
type Excuse uint8

// The excuses.
const (
	NoExcuse Excuse = iota
	// MayBeSetUp is for a row that looks like a call's, and came during set-up that nobody has watched.
	MayBeSetUp
	// LikelySetUp is for a row that came during set-up, and looks like no call's or came when no call could have written it.
	LikelySetUp
)

func (m *Result) addSetUps() {
	type sameness struct {
		kind              history.PhaseKind
		identity, variant string
		keyed             bool
	}
	routines := map[sameness]*Routine{}
	for _, p := range m.History.Phases {
		w := new(m.newWork(p.Step, p.Key, p.Start, p.End.Add(m.Audit.Settle)))
		same := sameness{p.Kind, w.Key.Identity, p.Variant, p.Keyed}
		routines[same] = cmp.Or(routines[same], &Routine{WithKey: p.Keyed || ofSession(p), Usual: map[*Look]int{}})
		w.Phase, w.Routine, m.SetUps = p, routines[same], append(m.SetUps, w)
		switch {
		case p.Quiet:
			w.Routine.Watched = true // it wrote nothing, and so explains nothing
		case p.Key == 0:
			timelineOf(m.setUpsOf, nil).Add(w.Window, w)
		default:
			timelineOf(m.setUpsOf, w.Key).Add(w.Window, w)
		}
	}
}

func ofSession(p *history.Phase) bool {
	return p.Kind == history.PhaseOpen || p.Kind == history.PhaseList || p.Kind == history.PhaseClose
}

// SetUpsAround yields the set-up in whose windows a row came, and whose key it names.
func (m *Result) SetUpsAround(r *Row) iter.Seq[*Work] {
	return func(yield func(*Work) bool) {
		if len(r.Keys) == 0 {
			return
		}
		for _, key := range append(slices.Clip(r.Keys), nil) {
			if key != nil && !m.mayHaveWritten(key, r) {
				continue
			}
			for w := range timelineOf(m.setUpsOf, key).All(r.Arrival) {
				if !yield(w) {
					return
				}
			}
		}
	}
}

// mayHaveWritten reports whether work with one of the keys that a row names may have written it.
// A made-up key has no owner, so that any row names it. But it does no work under a good key.
func (m *Result) mayHaveWritten(key *history.Key, r *Row) bool {
	isGood := func(key *history.Key) bool { return auditrow.HasKeyID(m.Audit, key) || key.UserID+key.Email != "" }
	return !key.Bogus || r.Look.Failure || !slices.ContainsFunc(r.Keys, isGood)
}

// rivalOfSetUp returns a call that may have written a row which came during set-up, or nil. Say that a login is logged as
// alice's "update" while her search is settling. If the suite says that a search is logged as "read", the row is the login's.
func (m *Result) rivalOfSetUp(r *Row) (rival *Work) {
	for _, key := range r.Keys {
		for w := range m.CallsAround(key, r) {
			if m.mayHaveWritten(key, r) && (auditrow.FitsTool(m.Audit, w.Call.Tool, r.Row) || w.Nameless && m.mayBeOfRefusal(w, r)) {
				rival = w
			}
		}
	}
	return rival
}

// mayBeOfRefusal reports whether a row may be that of a refused call, which can have an action of its own.
// One that is not marked as a failure may be a second row of it, if a failure with that action came too.
func (m *Result) mayBeOfRefusal(w *Work, r *Row) bool {
	return r.Look.Failure || !m.Audit.Has(history.FieldOutcome) ||
		slices.ContainsFunc(m.Rows, func(o *Row) bool { return o.Look.Failure && o.Action == r.Action && o.Arrival.Overlaps(w.Window) })
}

// WentAsUsual reports whether set-up got to its end, with a key that had not been revoked.
func (m *Result) WentAsUsual(w *Work) bool {
	at, refused := m.refusedAt[w.Key]
	return !w.Phase.Failed && (!refused || w.Window.From < at)
}

// learnFromRows gives each row its look, finds out who writes which look, and then how well set-up explains each row.
func (m *Result) learnFromRows() {
	m.addLooks()
	alone, overlapped := map[*Work][]*Row{}, map[*Work]bool{}
	for _, r := range m.Rows {
		if r.CallIDs == nil {
			m.placeInTime(r, alone, overlapped)
		}
	}
	m.learnCallsLooks()
	m.learnRoutines(alone, overlapped)
	for _, r := range m.Rows {
		if r.SetUp != nil && m.OwnKey(r) != nil {
			r.During = m.rivalOfSetUp(r)
			r.Excuse = m.excuseFor(r)
		}
	}
	m.findRowsAboutKeys()
}

// findRowsAboutKeys finds the rows that give a key's id because an administrator issued or revoked it. Many
// logs keep that id in the same column as the id of the key that a call used. Such a row names somebody other than
// the owner, comes during that action, and is like no call's. And there are no more of them than there were actions.
func (m *Result) findRowsAboutKeys() {
	suspects, actions := map[*history.Key][]*Row{}, map[*history.Key]int{}
	isAction := func(w *Work) bool { return !w.Routine.WithKey }
	for _, w := range m.SetUps {
		if isAction(w) {
			actions[w.Key]++
		}
	}
	for _, r := range m.Rows {
		if key := m.OwnKey(r); key != nil && r.CallIDs == nil && auditrow.HasKeyID(m.Audit, key) && auditrow.NamesAnother(m.Audit, key, r.Row) {
			suspects[key] = append(suspects[key], r)
		}
	}
	for key, rows := range suspects {
		for _, r := range rows {
			isLikeCalls := r.Look.OfCalls && m.Audit.Has(history.FieldAction) || auditrow.MarkedAsAgent(m.Audit, r.Row)
			if len(rows) <= actions[key] && !isLikeCalls && slices.ContainsFunc(slices.Collect(m.SetUpsAround(r)), isAction) {
				r.AboutKey, r.Excuse = true, LikelySetUp
			}
		}
	}
}

// A person's row is like a call's only if it has the same resource too, so the resource is part of its look.
type lookID struct {
	action, resource string
	failure, agent   bool
}

func (m *Result) addLooks() {
	m.looks = map[lookID]*Look{}
	for _, r := range m.Rows {
		id := lookID{r.Action, r.Resource, r.Outcome == history.RowFailure, auditrow.IsAgent(m.Audit, r.Row)}
		if id.agent {
			id.resource = ""
		}
		if r.Look = m.looks[id]; r.Look == nil {
			r.Look = &Look{Failure: id.failure, Agent: id.agent, OfCalls: id.agent && m.isListed(r.Action)}
			m.looks[id] = r.Look
		}
	}
}

func (m *Result) isListed(action string) bool {
	for _, actions := range m.Audit.Actions {
		if slices.Contains(actions, action) {
			return true
		}
	}
	return false
}

// placeInTime notes which work was under way when a row came. Alone collects the rows that only one
// routine can have written, and overlapped marks the set-up that had other work beside it when a row came.
func (m *Result) placeInTime(r *Row, alone map[*Work][]*Row, overlapped map[*Work]bool) {
	for _, key := range r.Keys {
		r.During = cmp.Or(timelineOf(m.callsOf, key).At(r.Arrival), r.During)
	}
	var rivals []*Work
	for w := range m.SetUpsAround(r) {
		if r.SetUp = w; w.Routine.WithKey {
			rivals = append(rivals, w)
		}
	}
	isAlone := r.During == nil && !slices.ContainsFunc(rivals, func(w *Work) bool { return w.Routine != rivals[0].Routine })
	for _, w := range rivals {
		if overlapped[w] = overlapped[w] || !isAlone; isAlone {
			alone[w] = append(alone[w], r)
		}
	}
	if len(r.Keys) == 0 && !r.Look.OfOthers {
		r.Look.OfOthers = true
		for w := range m.work.All(r.Arrival) {
			if w.Phase != nil || w.Nameless {
				r.Look.OfOthers = false // it may be that work's, which need not name us
				break
			}
		}
	}
}

func (m *Result) learnCallsLooks() {
	for _, r := range m.Rows {
		if r.CallIDs == nil && (m.Audit.Has(history.FieldMarker) || !r.Look.Agent || r.During == nil || r.SetUp != nil && !m.isListed(r.Action)) {
			continue
		}
		r.Look.OfCalls = true
		if asPerson := m.looks[lookID{r.Action, r.Resource, r.Look.Failure, false}]; asPerson != nil && r.Action+r.Resource != "" {
			asPerson.OfCalls = true
		}
	}
}

// learnRoutines counts what sessions write as they open, list their tools and close.
func (m *Result) learnRoutines(alone map[*Work][]*Row, overlapped map[*Work]bool) {
	type routineRow struct {
		*Routine
		*Look
	}
	rows, times := map[routineRow]map[*Row]bool{}, map[routineRow]map[*Work]bool{}
	for _, w := range m.SetUps {
		revoked := slices.ContainsFunc(m.Revocations, func(r *Work) bool { return r.Key == w.Key && r.Revocation.Start.Before(w.Phase.End) })
		if !ofSession(w.Phase) || !w.Settled || revoked || !m.WentAsUsual(w) || overlapped[w] {
			continue
		}
		w.Routine.Watched = true
		for _, r := range alone[w] {
			h := routineRow{w.Routine, r.Look}
			if rows[h] == nil {
				rows[h], times[h] = map[*Row]bool{}, map[*Work]bool{}
			}
			rows[h][r], times[h][w] = true, true
		}
	}
	// Sessions that open together cannot be told apart, so the count is their average, rounded up.
	for h := range rows {
		h.OfSetUp, h.Usual[h.Look] = true, (len(rows[h])+len(times[h])-1)/len(times[h])
	}
}

// Unwatched reports whether the row came during set-up that may write anything, for all that we have seen of it.
func (m *Result) Unwatched(r *Row) bool {
	if m.History.Run.Recorded {
		return false // a client's own requests can never be watched apart from its calls
	}
	for w := range m.SetUpsAround(r) {
		// A session that failed to open writes only failures. One that a restart may have ended is closed in vain, or as usual.
		if w.Routine.WithKey && !w.Routine.Watched && (r.Look.Failure || m.WentAsUsual(w) || w.Phase.Failed && w.Phase.Kind == history.PhaseClose) {
			return true
		}
	}
	return false
}

// DuringUnusualSetUp reports whether the row may be that of a session that was turned down.
func (m *Result) DuringUnusualSetUp(r *Row) bool {
	for w := range m.SetUpsAround(r) {
		if !m.WentAsUsual(w) {
			return true
		}
	}
	return false
}

func (m *Result) excuseFor(r *Row) Excuse {
	switch {
	case r.During == nil || !r.Look.OfCalls:
		return LikelySetUp
	case m.Unwatched(r) || r.Look.OfSetUp && m.DuringUnusualSetUp(r):
		return MayBeSetUp
	}
	return NoExcuse
}

// GiveToSetUp matches a row to the set-up that was under way when it came.
func (m *Result) GiveToSetUp(r *Row) {
	for w := range m.work.All(r.Arrival) {
		if r.SetUp == nil && w.Phase != nil {
			r.SetUp = w
		}
	}
	if r.SetUp != nil {
		r.SetUp.Give(r)
	}
}
