package match

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// traits are what decides which rows a call could have written.
type traits struct {
	key     *history.Key
	tool    string
	outcome history.Outcome
	// open is set if the call may leave more rows than it must.
	open bool
	// tolerant is set for a refused call whose rows need not be marked as failures.
	tolerant bool
}

// A callKind is the calls that have the same traits.
type callKind struct {
	traits
	actions []string
	// nameless calls were refused, or failed with a key that is nobody's and never worked.
	nameless bool
	// windows is kept for the kinds whose calls may leave any number of rows.
	windows timeline[*Writer]
}

// A marker is a call id.
type marker struct {
	writer *Writer
	groups *group
}

func (m *Matching) addCall(w *Writer, kinds map[traits]*callKind) {
	call := w.Call
	refused := call.Outcome == history.OutcomeRefused
	t := traits{w.Key, call.Tool, call.Outcome, call.Rows.Open || refused && (call.Rows.Min == 0 || !m.byMarker), call.Allowed != history.Count{}}
	if w.kind = kinds[t]; w.kind == nil {
		ownerless := call.Outcome != history.OutcomeOK && w.Key.UserID+w.Key.Email == "" && !m.worked[call.Key]
		w.kind = &callKind{traits: t, actions: auditrow.ActionsOf(m.audit, call.Tool), nameless: refused || ownerless}
		kinds[t], m.kinds = w.kind, append(m.kinds, w.kind)
		m.calls[w.Key] = cmp.Or(m.calls[w.Key], &timeline[*Writer]{})
	}
	if m.calls[w.Key].add(w.window, w); t.open || call.Outcome != history.OutcomeOK {
		w.kind.windows.add(w.window, w)
	}
	if m.byMarker {
		// The calls of a recorded batch share an id.
		if w.marked = m.markers[call.ID]; w.marked == nil {
			w.marked, m.spareMarkers = &m.spareMarkers[0], m.spareMarkers[1:]
			w.marked.writer = w
			m.markers[call.ID] = w.marked
		}
	}
}

// Nameless reports whether the call's rows may name nobody.
func (w *Writer) Nameless() bool { return w.kind.nameless }

// Failed reports whether the call is known to have failed, so that a row of its has to say so.
func (w *Writer) Failed() bool {
	return w.Call.Outcome != history.OutcomeOK && w.Call.Outcome != history.OutcomeUnknown && !w.Call.Excused
}

// Denied reports whether the writer is a call that was turned down for its key or for its caller's rights.
func (w *Writer) Denied() bool {
	return w.Call != nil && (w.Call.Outcome == history.OutcomeRefused || w.Failed() && w.Call.Code == http.StatusForbidden && w.Call.Situation == "")
}

// points reports whether a row points at calls of the kind, whatever else is wrong with it.
func (m *Matching) points(k *callKind, s *shape) bool {
	named := slices.Contains(s.keys, k.key)
	switch {
	case m.byMarker:
		return true // calls are only shown rows with their ids
	case k.outcome != history.OutcomeRefused:
		return named
	}
	// A backend need not know whose a bad key was.
	byID, byEmail := auditrow.OwnerFields(m.audit, k.key)
	known := byID || byEmail
	return s.anonymous || named && (known || k.key.ID != "") ||
		known && s.who.KeyID == "" && s.outcome == history.RowFailure && auditrow.NamesOwner(m.audit, k.key, &s.who)
}

// broken lists the rules that a row would break as that of a call of the kind.
func (m *Matching) broken(k *callKind, s *shape) (rules []history.Rule) {
	add := func(rule history.Rule, breaks bool) {
		if breaks {
			rules = append(rules, rule)
		}
	}
	byID, byEmail := auditrow.OwnerFields(m.audit, k.key)
	otherKey := auditrow.HasKeyID(m.audit, k.key) && s.who.KeyID != k.key.ID
	if k.nameless {
		add(history.WrongOwner, auditrow.NamesAnother(m.audit, k.key, &s.who))
		add(history.WrongKey, otherKey && !auditrow.Nobody(s.who.KeyID))
	} else {
		add(history.WrongOwner, byID && s.who.UserID != k.key.UserID || byEmail && s.who.Email != k.key.Email || auditrow.OtherTenant(m.audit, k.key, &s.who))
		add(history.WrongActorType, !s.agent)
		add(history.MissingMetadata, !s.complete)
		// An empty key id that comes from a missing field is that field's finding.
		add(history.WrongKey, otherKey && (s.who.KeyID != "" || s.complete))
		add(history.WrongAction, !k.does(s))
	}
	// A call without an answer may go on for any time.
	add(history.WrongTime, !s.timely && (k.outcome != history.OutcomeUnknown || !s.duringRun))
	return rules
}

func (k *callKind) does(s *shape) bool {
	return k.nameless || k.actions == nil || s.listed && slices.Contains(k.actions, s.action)
}

// resembles reports whether a row that does not point at the calls may be theirs under a wrong name.
func (m *Matching) resembles(k *callKind, s *shape) bool {
	if !k.does(s) || k.nameless && (s.outcome != history.RowFailure || !auditrow.NamesAnother(m.audit, k.key, &s.who)) {
		return false
	}
	return auditrow.NamesOwner(m.audit, k.key, &s.who) || s.agent && (!auditrow.HasKeyID(m.audit, k.key) || s.who.KeyID != stranger)
}

// Broken lists the rules that a row breaks as its writer's. Of a row that may
// as well be somebody else's, it gives the one that makes it look so.
func (m *Matching) Broken(w *Writer, r *Row) []history.Rule {
	if w.Call == nil {
		return m.brokenBySetUp(r)
	}
	rules := m.broken(w.kind, &r.shape)
	if !m.points(w.kind, &r.shape) {
		return rules[:min(1, len(rules))]
	}
	return rules
}

// Blurred reports whether spare rows of other tools could hide that the call left none.
func (m *Matching) Blurred(w *Writer) bool {
	return w.Call.Concurrent && !m.byMarker && slices.ContainsFunc(m.kinds, func(k *callKind) bool {
		return k.open && k.outcome == history.OutcomeOK && k.tool != w.Call.Tool && slices.ContainsFunc(w.Rows, func(r *Row) bool {
			return m.points(k, &r.shape) && k.does(&r.shape) && k.windows.covers(r.arrival)
		})
	})
}
