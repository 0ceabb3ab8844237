package pace

import (
	"context"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// quiesce waits until those activities have settled that might leave rows like the key's.
func (l *Pacer) quiesce(ctx context.Context, key *history.Key, matters func(activity) bool) {
	if l != nil && l.byWindow {
		l.waitOut(ctx, key, matters)
	}
}

// waitOut is quiesce, whichever way rows are matched.
func (l *Pacer) waitOut(ctx context.Context, key *history.Key, matters func(activity) bool) {
	var latest time.Time
	unlock := l.lock()
	for _, a := range slices.Backward(l.unsettled) {
		if matters(a) && (key == nil || a.key == nil || auditrow.Alike(l.run.Audit, a.key, key)) {
			latest = a.end
			break
		}
	}
	unlock()
	if !latest.IsZero() {
		l.poll(ctx, forEarlier, latest, latest.Add(l.settle()), nil)
	}
}

// BeforeCall waits for work that may still leave any number of rows.
func (l *Pacer) BeforeCall(ctx context.Context, key *history.Key) {
	l.quiesce(ctx, key, func(a activity) bool { return a.open })
}

// BeforeOpenCall waits for the key's earlier calls: a call that may leave any
// number of rows would take their late duplicates for its own.
func (l *Pacer) BeforeOpenCall(ctx context.Context, key *history.Key) {
	l.quiesce(ctx, key, func(a activity) bool { return !a.open })
}

// CatchUp reads the table unless that was the last thing that happened, so that
// a row from before a call is not taken for one of its own. After an action it
// reads everything: the table may have been emptied, and its ids be free again.
func (l *Pacer) CatchUp(ctx context.Context) {
	if l == nil {
		return
	}
	if acted := l.holds(func() bool { return l.acted }); acted || l.byWindow && l.holds(func() bool { return l.rec.Now().Sub(l.readAt) > time.Millisecond }) {
		l.Read(ctx, acted, l.rec.Now())
	}
}

func (l *Pacer) note(a activity) {
	defer l.lock()()
	l.unsettled = append(l.unsettled, a)
}

// AfterCall notes a call. By window, and if wait is set, it goes on only once the call's rows are there or overdue.
func (l *Pacer) AfterCall(ctx context.Context, call *history.Call, key *history.Key, firstRow int, wait bool) {
	if l == nil {
		return
	}
	// Rows have come late, so a call that the run cannot wait out by counting needs a longer window. Or its row would pass for the next call's.
	if longer := l.longerWindow(); longer > 0 && (l.Should(call).Open || call.Outcome != history.OutcomeOK) {
		call.AwaitedUntil = call.End.Add(longer)
	}
	should := l.Should(call)
	l.note(activity{key: key, end: should.Due.Add(-l.settle()), open: should.Open || call.Outcome != history.OutcomeOK || !wait})
	if l.byWindow && wait {
		if until := l.await(ctx, call.Start, should.Due, func() bool { return l.named(key, firstRow) >= awaited(should) }); !until.IsZero() {
			defer l.lock()()
			call.AwaitedUntil, l.overdue = until, max(l.overdue, until.Sub(call.End))
		}
		return
	}
	if wait {
		l.owe(call)
	}
	l.Read(ctx, false, call.Start) // a later call may change the rows of this one
}

// longerWindow returns half as much again as the latest rows have taken, or 0 if all have come within the settling time.
func (l *Pacer) longerWindow() time.Duration {
	defer l.lock()()
	return min(l.overdue*3/2, l.run.Audit.Patience)
}

// RowsOfEach waits for the rows of some like calls, the only ones with the key since a position, and says how many
// each has left. That is not known unless they can have left the same, and nobody else's rows can be among them.
func (l *Pacer) RowsOfEach(ctx context.Context, key *history.Key, firstRow, calls int) (each history.Count, known bool) {
	l.BeforeCall(ctx, key)
	defer l.lock()()
	audit := l.run.Audit
	rows := slices.DeleteFunc(slices.Clone(l.rows[firstRow:]), func(row *history.Row) bool {
		return !auditrow.Names(audit, key, row) || !auditrow.IsAgent(audit, row)
	})
	for _, n := range byAction(rows) {
		if n%calls != 0 {
			return each, false
		}
	}
	// Where the suite states no settling time, more may yet come.
	return history.Count{Min: len(rows) / calls, Open: audit.Patience > 0}, auditrow.HasKeyID(audit, key) || audit.Has(history.FieldActorType)
}
