package pace

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A SetUp describes work other than a call.
type SetUp struct {
	Kind history.PhaseKind
	Step int
	// Key is nil for work that may use any key.
	Key *history.Key
	// Variant tells apart work of one kind and identity that may write different rows.
	Variant string
	// Purpose tells apart work that does more or less of the same.
	Purpose int
	// Hurried work starts at once, though earlier calls have not settled.
	Hurried bool
	// Keyed is set for an action that is carried out as an identity.
	Keyed bool
	// Revoked is set if the key is, so that the work does not go as it usually does.
	Revoked bool
}

// A routine is set-up that does the same each time.
type routine struct {
	kind              history.PhaseKind
	identity, variant string
	purpose           int
}

func (s SetUp) routine() routine {
	r := routine{kind: s.Kind, variant: s.Variant, purpose: s.Purpose}
	if s.Key != nil {
		r.identity = s.Key.Identity
	}
	return r
}

// WouldWait reports whether set-up with a key might have to wait for earlier work now.
func (l *Pacer) WouldWait(s SetUp) bool {
	return l != nil && l.byWindow && l.holds(func() bool {
		return !l.quiet[s.routine()] && slices.ContainsFunc(l.unsettled, func(a activity) bool { return a.key == nil || auditrow.Alike(l.run.Audit, a.key, s.Key) })
	})
}

func (r routine) ofSession() bool {
	return r.kind == history.PhaseOpen || r.kind == history.PhaseList || r.kind == history.PhaseClose
}

// Phase runs set-up, which reports whether it got to its end. The first time, it
// is kept apart from calls on both sides; if it then left no rows, it is not waited for again.
func (l *Pacer) Phase(ctx context.Context, s SetUp, work func() bool) {
	if l == nil {
		work()
		return
	}
	p := &history.Phase{Kind: s.Kind, Variant: s.Variant, Step: s.Step, Keyed: s.Keyed}
	r := s.routine()
	quiet, known := l.knows(r)
	// By marker, a row that names an issued key and no call is extra, unless the
	// server writes such rows as it starts. One start apart from all else shows whether it does.
	watched := !s.Hurried && !known && s.Kind == history.PhaseOpen && !l.byWindow && auditrow.Exclusive(l.run.Audit, s.Key) && !l.opensQuietly(r.identity)
	if watched || !s.Hurried && !quiet && l.byWindow {
		l.makeWayFor(ctx, s, r)
	}
	p.Quiet, known = l.knows(r)
	p.Quiet = p.Quiet && !s.Revoked
	firstRow := l.Position()
	p.Start = l.rec.Now()
	p.Failed = !work()
	if p.End = l.rec.Now(); s.Key != nil {
		p.Key = s.Key.Ref
	}
	p.Quiet = p.Quiet && (!p.Failed || !r.ofSession())
	l.rec.Add(history.Event{Phase: p})
	if !p.Quiet {
		watchable := s.Key != nil && !p.Failed && !s.Revoked && (!s.Hurried || !r.ofSession())
		l.note(activity{key: s.Key, end: p.End, open: true, routine: r, keyed: s.Keyed, watchable: watchable, firstRow: firstRow})
	}
	if watched {
		l.poll(ctx, forEarlier, p.Start, p.End.Add(l.settle()), nil)
	}
	defer l.lock()()
	l.acted = l.acted || s.Kind == history.PhaseAction
	// How a good key's session closes says nothing about one whose key is revoked or made up.
	if s.Kind == history.PhaseClose && !s.Revoked && !s.Key.Bogus && !known {
		l.unwatched = l.unwatched || s.Hurried || !l.byWindow
		l.closed = append(l.closed, s.Key)
	}
}

// opensQuietly reports whether a session of the identity has been seen to open without a row.
func (l *Pacer) opensQuietly(identity string) bool {
	defer l.lock()()
	for r, quiet := range l.quiet {
		if quiet && r.kind == history.PhaseOpen && r.identity == identity {
			return true
		}
	}
	return false
}

func (l *Pacer) knows(r routine) (quiet, known bool) {
	defer l.lock()()
	quiet, known = l.quiet[r]
	return quiet, known
}

// makeWayFor waits for the work whose rows could be taken for the routine's: calls,
// actions before a session opens, and other routines where one of the two writes rows.
func (l *Pacer) makeWayFor(ctx context.Context, s SetUp, r routine) {
	if s.Kind == history.PhaseIssue && l.run.Audit.Has(history.FieldKeyID) {
		return // no earlier call has used the new key. By owner, though, a login's row looks like a call's
	}
	l.waitOut(ctx, s.Key, func(a activity) bool {
		_, noisy := l.quiet[r]
		_, otherNoisy := l.quiet[a.routine]
		return a.kind == "" || a.keyed && s.Kind == history.PhaseOpen ||
			r.ofSession() && a.ofSession() && a.kind != r.kind && (noisy || otherNoisy || s.Kind == history.PhaseOpen && l.named(s.Key, a.firstRow) > 0)
	})
	if s.Kind == history.PhaseOpen {
		l.CatchUp(ctx) // the session's rows may reuse the ids of old ones
	}
}

// WatchLastClose reads the table once the last sessions have closed, if that is
// the only way to learn what others wrote that closed among calls.
func (l *Pacer) WatchLastClose(ctx context.Context) {
	// By marker that matters only if a row without one names an issued key.
	unmarked := func(key *history.Key) bool {
		return auditrow.Exclusive(l.run.Audit, key) && slices.ContainsFunc(l.rows, func(row *history.Row) bool {
			return auditrow.Names(l.run.Audit, key, row) && auditrow.IsAgent(l.run.Audit, row) && auditrow.CallIDs(l.run, row.Marker) == nil
		})
	}
	if l != nil && l.holds(func() bool {
		return l.unwatched && (l.byWindow || slices.ContainsFunc(slices.Compact(l.closed), unmarked))
	}) {
		l.FinalRead(ctx, l.rec.Now())
	}
}
