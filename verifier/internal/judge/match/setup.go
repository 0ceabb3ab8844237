package match

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// An excuse says how well set-up explains a row that no call holds.
type excuse uint8

const (
	none     excuse = iota
	possible        // it looks like a call's, but nobody has seen what this set-up writes
	likely          // it looks like no call's, or came when no call could have written it
	marked          // it carries an id that set-up sent
)

// A look is what kinds of row are known by. A person's row is a call's copy only with the same resource.
type look struct {
	action, resource string
	failure          bool
}

// A habit is what is known about the rows of one look.
type habit struct{ ofCalls, ofSetUp, ofOthers bool }

// A routine is set-up that does the same each time: one identity's opening of sessions, say.
type routine struct {
	// asAgent is set for work that is done with an identity's key, and keyed if that is an action.
	asAgent, keyed bool
	// watched is set once it has been seen apart from other work. It then wrote the quota.
	watched bool
	quota   map[*habit]int
}

// A series is the times that a routine was carried out with one key.
type series struct {
	*routine
	key     *history.Key
	windows timeline[*Writer]
	phases  map[*Writer]*history.Phase
	// own are the rows that no other work may have written, and contested the arrivals of the rest.
	own       []*Row
	contested timeline[bool]
}

func (m *Matching) addSetUp() {
	type routineID struct {
		kind              history.PhaseKind
		identity, variant string
		keyed             bool
	}
	routines := map[routineID]*routine{}
	for _, p := range m.h.Phases {
		w := m.writer(p.Step, p.Key, p.Interval, time.Time{})
		m.SetUp = append(m.SetUp, &w)
		m.setUp.add(w.window, &w)
		id := routineID{p.Kind, w.Key.Identity, p.Variant, p.Keyed}
		r := cmp.Or(routines[id], &routine{asAgent: p.Keyed || ofSession(p), keyed: p.Keyed, quota: map[*habit]int{}})
		if routines[id] = r; p.Quiet {
			r.watched = true
			continue
		}
		i := slices.IndexFunc(m.series, func(s *series) bool { return s.routine == r && s.key == w.Key })
		if i < 0 {
			i, m.series = len(m.series), append(m.series, &series{routine: r, key: w.Key, phases: map[*Writer]*history.Phase{}})
		}
		m.series[i].windows.add(w.window, &w)
		m.series[i].phases[&w] = p
	}
}

func ofSession(p *history.Phase) bool {
	return p.Kind == history.PhaseOpen || p.Kind == history.PhaseList || p.Kind == history.PhaseClose
}

// during returns a call with a key that the row names, in whose time it came.
func (m *Matching) during(r *Row) *Writer {
	for _, key := range slices.Backward(r.keys) {
		if calls := m.calls[key]; calls != nil {
			if w := calls.at(r.arrival); w != nil {
				return w
			}
		}
	}
	return nil
}

// classify finds out what calls, set-up and other people write, from the rows
// that only one of them can have written, and then what that says of each row.
func (m *Matching) classify() {
	habits := map[look]*habit{}
	for _, r := range m.Rows {
		l := look{action: r.Action, failure: r.outcome == history.RowFailure}
		if !r.agent && r.keys != nil && r.markers == nil {
			l.resource = "\x00" + r.Resource
		}
		if r.habit = habits[l]; r.habit == nil {
			r.habit = &habit{ofCalls: r.listed && l.resource == ""}
			habits[l] = r.habit
		}
	}
	people := slices.ContainsFunc(slices.Collect(maps.Keys(habits)), func(l look) bool { return l.resource != "" })
	during := make([]*Writer, len(m.Rows))
	for i, r := range m.Rows {
		if r.markers == nil && r.excuse != marked {
			during[i] = m.during(r)
			m.observe(r, during[i])
		}
		if r.markers != nil || r.agent && during[i] != nil && (r.setUp == nil || r.listed) && !m.byMarker {
			r.habit.ofCalls = true
			if people && r.Action+r.Resource != "" {
				cmp.Or(habits[look{r.Action, "\x00" + r.Resource, r.outcome == history.RowFailure}], r.habit).ofCalls = true
			}
		}
	}
	for _, s := range m.series {
		m.learn(s)
	}
	for i, r := range m.Rows {
		if r.excuse == marked {
			r.setUp = m.setUp.at(r.arrival)
		} else if r.markers == nil {
			m.place(r, during[i])
		}
	}
}

// observe notes which work was under way when a row without a marker came.
func (m *Matching) observe(r *Row, call *Writer) {
	var rivals []*series
	for _, s := range r.series {
		if w := s.windows.at(r.arrival); w != nil {
			if r.setUp = w; s.asAgent {
				rivals = append(rivals, s)
			}
		}
	}
	for _, s := range rivals {
		if call == nil && !slices.ContainsFunc(rivals, func(o *series) bool { return o.routine != s.routine }) {
			s.own = append(s.own, r)
		} else {
			s.contested.add(span{r.arrival.from, r.arrival.to}, true)
		}
	}
	if r.keys == nil && !slices.ContainsFunc(m.kinds, func(k *callKind) bool { return k.nameless && k.windows.covers(r.arrival) }) &&
		!m.setUp.covers(r.arrival) {
		r.habit.ofOthers = true
	}
}

func (s span) overlaps(o span) bool { return s.from <= o.to && o.from <= s.to }

// working reports whether set-up got to its end, with a key that was still accepted.
func (m *Matching) working(s *series, w *Writer) bool {
	at, refused := m.refusedAt[w.Key]
	return !s.phases[w].Failed && (!refused || w.window.from < at)
}

// refusedSetUp reports whether the row may be that of a session that was turned down.
func (m *Matching) refusedSetUp(r *Row) bool {
	return slices.ContainsFunc(r.series, func(s *series) bool {
		return slices.ContainsFunc(s.windows.around(r.arrival), func(at mark[*Writer]) bool { return at.overlaps(r.arrival) && !m.working(s, at.value) })
	})
}

func (m *Matching) learn(s *series) {
	rows, writers := map[*habit]map[*Row]bool{}, map[*habit]map[*Writer]bool{}
	for w, p := range s.phases {
		revoked := slices.ContainsFunc(m.Revocations, func(r *Writer) bool { return r.Key == w.Key && r.window.from < w.window.to-m.audit.Settle })
		if !ofSession(p) || !w.Settled || revoked || !m.working(s, w) || s.contested.covers(w.window) {
			continue
		}
		s.watched = true
		for _, r := range s.own {
			if !w.window.overlaps(r.arrival) {
				continue
			}
			if rows[r.habit] == nil {
				rows[r.habit], writers[r.habit] = map[*Row]bool{}, map[*Writer]bool{}
			}
			rows[r.habit][r], writers[r.habit][w] = true, true
		}
	}
	for h := range rows {
		h.ofSetUp, s.quota[h] = true, max(s.quota[h], (len(rows[h])+len(writers[h])-1)/len(writers[h]))
	}
}

// place completes the shape of a row without a marker.
func (m *Matching) place(r *Row, call *Writer) {
	key := m.Named(r)
	failure := r.outcome == history.RowFailure
	// A person's row may name our key because it is about the key.
	asCaller := r.agent || r.habit.ofCalls || call != nil && auditrow.NamesOwner(m.audit, call.Key, r.Row)
	r.ours = key != nil && asCaller && (!m.byMarker || !failure)
	r.nearFailure = failure && slices.ContainsFunc(m.kinds, func(k *callKind) bool {
		return k.outcome != history.OutcomeOK && m.points(k, &r.shape) && k.windows.covers(r.arrival)
	})
	// A client's own requests cannot be watched apart from its calls.
	unwatched := !m.h.Run.Recorded && slices.ContainsFunc(r.series, func(s *series) bool {
		return s.asAgent && !s.watched && slices.ContainsFunc(s.windows.around(r.arrival), func(at mark[*Writer]) bool {
			// A session that a restart may have ended is closed in vain, or as usual.
			p := s.phases[at.value]
			return at.overlaps(r.arrival) && (failure || m.working(s, at.value) || p.Failed && p.Kind == history.PhaseClose)
		})
	})
	if r.habit.ofSetUp {
		r.style = r.habit
	}
	switch {
	case r.keys == nil:
		r.unsure = r.habit.ofOthers || r.anonymous && !failure && !auditrow.MarkedAsAgent(m.audit, r.Row)
	case r.setUp == nil || key == nil:
	case m.byMarker && slices.ContainsFunc(r.series, func(s *series) bool { return s.keyed && s.windows.covers(r.arrival) }):
		r.excuse = marked // an action as the identity need not send a marker, and may do just what a call did
	case call == nil || !r.habit.ofCalls:
		r.excuse, r.unsure = likely, unwatched || r.habit.ofSetUp
	case unwatched || r.habit.ofSetUp && m.refusedSetUp(r):
		r.excuse = possible
	}
}

// Named returns the latest key of the run that the row names and that nobody else has.
func (m *Matching) Named(r *Row) *history.Key {
	for _, key := range slices.Backward(r.keys) {
		// An identity that was only ever refused must not be charged with everybody's rows.
		if auditrow.Exclusive(m.audit, key) && (auditrow.HasKeyID(m.audit, key) || m.worked[key.Ref]) {
			return key
		}
	}
	return nil
}

func (m *Matching) brokenBySetUp(r *Row) (rules []history.Rule) {
	if key := m.Named(r); key != nil && auditrow.MarkedAsAgent(m.audit, r.Row) && auditrow.NamesAnother(m.audit, key, r.Row) {
		rules = append(rules, history.WrongOwner)
	}
	if !r.duringRun {
		rules = append(rules, history.WrongTime)
	}
	return rules
}
