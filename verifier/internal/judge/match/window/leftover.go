package window

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// placeLeftovers decides on the rows that no claim got, and on those that a call got without needing them.
func (m *matcher) placeLeftovers() {
	twins, bystanders := m.findTwins(), m.findBystanders()
	for _, r := range m.Rows {
		switch w := r.Work; {
		case w == nil && m.shapes[r.Index].ours:
			m.placeOurs(r, twins)
		case w == nil && r.Excuse != match.NoExcuse, w != nil && w.Revocation != nil:
			if w == nil {
				m.GiveToSetUp(r)
			}
			if twins.isLikeACalls(r) {
				m.doubt(match.MayBeCopy, r.During, r) // as the person's own
			}
		case w == nil:
			m.doubtStranger(r, twins, bystanders)
		case r.Begun && !w.Call.Concurrent:
			m.doubt(match.MayBeCopy, twins.of(r), r)
		case w.Unanswered() && r.Arrival.From > w.Window.To:
			m.placeAfterSilence(r, twins)
		}
	}
}

// placeAfterSilence decides on a row that went to a call without an answer, long after that was sent. Such a call may write at any
// time, but so may the work of this time. If that is set-up, or a call that may leave any number of rows, as the deletion
// of a parent may, the row is not one too many.
func (m *matcher) placeAfterSilence(r *match.Row, twins *twins) {
	silent := r.Work
	takeBack := func() {
		silent.Rows, r.Work = slices.DeleteFunc(silent.Rows, func(other *match.Row) bool { return other == r }), nil
	}
	if r.Spare && r.Excuse == match.LikelySetUp && m.shapes[r.Index].ours {
		takeBack()
		r.Spare = false
		m.placeOurs(r, twins)
		return
	}
	for w := range m.CallsAround(silent.Key, r) {
		if r.Spare && w.Ending == outcome.Succeeded && w.Should.Open && !w.Call.Concurrent && m.fits(m.kinds[w], &m.shapes[r.Index]) {
			takeBack()
			w.Give(r)
			return
		}
	}
	m.doubt(match.MayBeCopy, r.During, r)
}

func (m *matcher) doubt(reason match.Reason, w *match.Work, r *match.Row) {
	if w != nil {
		m.Doubts = append(m.Doubts, match.Doubt{Reason: reason, Work: w, Row: r})
	}
}

// placeOurs decides on a row with our key that no call can hold within its known bounds.
func (m *matcher) placeOurs(r *match.Row, twins *twins) {
	twin, failed, open := twins.of(r), (*match.Work)(nil), (*match.Work)(nil)
	for _, key := range r.Keys {
		if key.Bogus && cmp.Or(open, failed) != nil {
			continue // any row may be that of a made-up key, but one under a good key is more likely a late one of that key's call
		}
		for w := range m.CallsAround(key, r) {
			if (w.Should.Open || m.mayHoldARefusal(w)) && w.Ending != outcome.Succeeded && !w.Call.Handshake && m.fits(m.kinds[w], &m.shapes[r.Index]) {
				failed = w
			} else if open != nil && open.Call.MixedUp && m.hasAction(m.kinds[open], &m.shapes[r.Index]) {
				continue
			} else if w.Should.Open && !w.Nameless && !w.Call.Handshake || w.Ending == outcome.Refused && r.Outcome != "" && len(w.Rows) == 0 {
				open = w
			}
		}
	}
	switch contested := m.shapes[r.Index].contested; {
	case r.Excuse == match.LikelySetUp && (twin == nil || contested):
		m.GiveToSetUp(r)
		if twin != nil || m.mayBeDisplaced(r) || !r.Look.OfSetUp && !r.Look.Failure && twins.isLikeACalls(r) {
			m.doubt(match.MayBeCopy, cmp.Or(twin, r.During), r)
		}
	case failed != nil:
		// Nothing says how many rows a failure leaves.
		failed.Give(r)
		r.Spare = true
		m.doubt(match.MayBeCopy, twin, r)
	case r.Excuse == match.MayBeSetUp:
		m.GiveToSetUp(r)
		m.doubt(match.MayBeCopy, cmp.Or(twin, r.During), r)
	case open != nil && twin == nil:
		// Such a call is never short of rows, so its faulty row has not been paired with it yet.
		open.Give(r)
		r.Spare = true
	default:
		m.Extras = append(m.Extras, match.Extra{Row: r, Key: m.OwnKey(r), Twin: twin})
	}
}

// mayHoldARefusal reports whether a failed call of a load may have got the row of a refused one, and so left its own over.
func (m *matcher) mayHoldARefusal(w *match.Work) bool {
	return w.Call.Concurrent && w.Ending != outcome.Refused && slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return r.Look.Failure && m.nameless.Covers(r.Arrival) })
}

// mayBeDisplaced reports whether the row may be that of a call of a load, with a duplicate of another call's in its place.
func (m *matcher) mayBeDisplaced(r *match.Row) bool {
	w := r.During
	return w != nil && w.Call.Concurrent && !m.History.Run.Recorded && r.Look.Agent && !r.Look.OfSetUp && !r.Look.Failure && !m.DuringUnusualSetUp(r) &&
		(len(m.Audit.Actions) == 0 || m.shapes[r.Index].action != "")
}

// doubtStranger looks at a row that does not name our key. It may still be ours: a copy that is logged as the
// owner's own, or the faulty row of a call that may leave any number and so is never short of one.
func (m *matcher) doubtStranger(r *match.Row, twins *twins, bystanders *bystanders) {
	if w := twins.copiedAsPerson(r); w != nil {
		m.doubt(match.MayBeCopy, w, r)
		return
	}
	if slices.ContainsFunc(m.History.Keys, func(key *history.Key) bool { return key.Issued && auditrow.Mentions(m.Audit, r.Row, key) }) && !r.Look.OfCalls {
		return // it records that we issued or ended that key
	}
	if auditrow.Anonymous(r.Row) && m.nameless.Covers(r.Arrival) {
		return
	}
	if w := bystanders.follows[signatureOf(r)]; w != nil && !auditrow.HasKeyID(m.Audit, w.Key) && w.Should.Least > 0 {
		m.doubt(match.Follows, w, r)
		return
	}
	for _, key := range m.History.Keys {
		if m.open[key] == nil {
			continue
		}
		w := m.open[key].At(r.Arrival)
		if w == nil {
			continue
		}
		lacksKey := r.KeyID == "" && !auditrow.Anonymous(r.Row) && auditrow.MarkedAsAgent(m.Audit, r.Row) &&
			auditrow.FitsTool(m.Audit, w.Call.Tool, r.Row) && (!r.Look.Failure || w.Ending != outcome.Succeeded)
		if byKey := auditrow.HasKeyID(m.Audit, key); byKey && lacksKey || !byKey && w.Should.Least > 0 && (!w.Call.Concurrent || m.History.Run.Recorded) && !bystanders.wrote(r, w) {
			m.doubt(match.MayBeOurs, w, r)
			return
		}
	}
}

// twins finds the calls that a row may be a duplicate of: those with an exact number of rows, one of them like it.
type twins struct {
	*matcher
	calls map[likeness]*match.Timeline[*match.Work]
	// work has the actions and resources of calls' rows, and moments those rows by what they say and when.
	work    map[[2]string]bool
	moments map[moment]*match.Row
	// copies counts the people's rows that have such a moment.
	copies int
}

type likeness struct {
	who     *history.Row
	action  string
	outcome history.RowOutcome
}

type moment struct {
	userID, email, action, resource, metadata string
	time                                      int64
}

func momentOf(r *match.Row) moment {
	return moment{r.UserID, r.Email, r.Action, r.Resource, r.Metadata, r.Time.UnixMilli()}
}

func (m *matcher) findTwins() *twins {
	t := &twins{m, map[likeness]*match.Timeline[*match.Work]{}, map[[2]string]bool{}, map[moment]*match.Row{}, 0}
	if !slices.ContainsFunc(m.Rows, func(r *match.Row) bool { return r.Work == nil || r.Spare || r.Work.Call == nil }) {
		return t
	}
	for _, w := range m.Calls {
		for _, r := range w.Rows {
			if r.Spare {
				continue
			}
			if t.work[[2]string{r.Action, r.Resource}] = true; !auditrow.HasKeyID(m.Audit, w.Key) {
				t.moments[momentOf(r)] = r
			}
			if like := (likeness{m.shapes[r.Index].who, r.Action, r.Outcome}); !w.Should.Open && w.Ending != outcome.Refused {
				t.calls[like] = cmp.Or(t.calls[like], &match.Timeline[*match.Work]{})
				t.calls[like].Add(w.Window, w)
			}
		}
	}
	for _, r := range m.Rows {
		t.copies += truth.Count(r.Work == nil && t.originalOf(r) != nil)
	}
	return t
}

// of returns a call that has such a row, and in whose window this one came.
func (t *twins) of(r *match.Row) *match.Work {
	if calls := t.calls[likeness{t.shapes[r.Index].who, r.Action, r.Outcome}]; calls != nil {
		return calls.At(r.Arrival)
	}
	return nil
}

// isLikeACalls reports whether the row says that something was done which calls do.
func (t *twins) isLikeACalls(r *match.Row) bool {
	return r.Action != "" && t.work[[2]string{r.Action, r.Resource}]
}

// copiedAsPerson returns the call whose row this person's row is a copy of, or nil. Among many calls, one may
// share a millisecond with a person by chance. So the times must be the very same, or it must have happened twice.
func (t *twins) copiedAsPerson(r *match.Row) *match.Work {
	if original := t.originalOf(r); original != nil && (t.copies > 1 || original.Time.Equal(r.Time)) {
		return original.Work
	}
	return nil
}

// originalOf returns a call's row that differs from this person's row only in the actor type, down to the millisecond and to an agent's metadata.
func (t *twins) originalOf(r *match.Row) *match.Row {
	if r.Look.Agent || r.Metadata == "" || len(t.Audit.Metadata) == 0 {
		return nil
	}
	return t.moments[momentOf(r)]
}
