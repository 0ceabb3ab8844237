package pace

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// An attempt is a call that must leave a row however it ends, and may leave more.
// There are hundreds of them, so none waits out the settling time unless its
// row is missing: by window, the next follows after twice the longest lag seen.

// BeforeAttempt waits for the key's earlier work of any other kind. The slot may be nil.
func (l *Pacer) BeforeAttempt(ctx context.Context, key *history.Key, slot *Slot) {
	l.quiesce(ctx, key, func(a activity) bool {
		isNobodys := key != nil && (key.Bogus || a.key != nil && a.key.Bogus)
		return !a.attempt && !isNobodys
	})
	if l.CatchUp(ctx); slot != nil {
		defer l.lock()()
		slot.sent = l.rec.Now()
	}
}

// AfterAttempt waits for the call's rows and notes when the run went on. It reports whether it waited in vain. The slot may be nil.
func (l *Pacer) AfterAttempt(ctx context.Context, call *history.Call, key *history.Key, firstRow int, slot *Slot) (missed bool) {
	if l.IsByWindow() {
		return l.awaitRows(ctx, call, key, firstRow, slot)
	}
	if l != nil {
		l.owe(call)
		if l.holds(func() bool { return l.rec.Now().Sub(l.readAt) > 20*time.Millisecond }) {
			l.Read(ctx, false, call.Start)
		}
	}
	return false
}

// awaitRows is AfterAttempt by window.
func (l *Pacer) awaitRows(ctx context.Context, call *history.Call, key *history.Key, firstRow int, slot *Slot) (missed bool) {
	should := l.Should(call)
	l.note(activity{key: key, end: should.Due.Add(-l.settle()), open: true, attempt: true})
	if call.Lost {
		// Its row may yet come, and would stand in for that of the call which is made in its place.
		call.MixedUp = l.holds(func() bool { return l.mixUp(key) })
		l.poll(ctx, forEarlier, call.Start, should.Due, nil)
		return false
	}
	if key.Bogus {
		return false // its rows name nobody, and so cannot pass for another call's
	}
	if slot == nil { // among lanes, this is a throttled attempt, whose rows nobody expects
		slot = &Slot{}
		call.MixedUp = l.holds(func() bool { return l.mixUp(key) })
	}
	// A tool that has twice left just one row is not waited on for a second, unless its arguments may ask for more.
	isUsual := call.Outcome == history.OutcomeOK && !call.Varied
	// The first success waits out its whole window. If it went on at its first row, the run would never see how late a second one comes.
	isFirst := isUsual && l.holds(func() bool { return len(l.single) == 0 })
	var rows []*history.Row
	looks, lastRow, arrived := 0, call.End, false
	look := func() bool {
		before := len(rows)
		if looks, rows = looks+1, slot.rows; !slot.shared {
			rows = slices.DeleteFunc(slices.Clone(l.rows[firstRow:]), func(row *history.Row) bool { return !auditrow.Names(l.run.Audit, key, row) })
		}
		if len(rows) > before {
			if lastRow = l.readAt; looks > 1 && call.Outcome != history.OutcomeUnknown && lastRow.Before(should.Due) {
				l.slowest = max(l.slowest, lastRow.Sub(call.End))
			}
		}
		arrived = len(rows) >= awaited(should) && (awaited(should) == 0 || slices.ContainsFunc(rows, func(row *history.Row) bool { return l.agrees(call, row) }))
		return arrived && !slot.mixed && !isFirst && (l.readAt.Sub(call.End) >= 2*l.slowest || len(rows) == 1 && isUsual && l.single[call.Tool] >= 2)
	}
	l.poll(ctx, forRows, call.Start, should.Due, look)
	if l.holds(func() bool { return len(rows) == 0 && !arrived && !slot.mixed }) {
		call.AwaitedUntil = l.await(ctx, call.Start, should.Due, func() bool { return look() || len(rows) > 0 })
	}
	defer l.lock()()
	if slot.shared {
		slot.conclude(call)
	} else if !call.MixedUp {
		l.learnFrom(call, rows, !arrived)
	}
	if call.MixedUp {
		return !arrived
	}
	if isUsual && len(rows) != 1 {
		l.single[call.Tool], l.hasSeveral = math.MinInt, l.hasSeveral || len(rows) > 1
	} else if isUsual {
		l.single[call.Tool]++
	}
	if arrived && !call.Cancelled && !should.ForRefusal {
		call.WentOn = l.readAt
	}
	return !arrived
}

// AwaitFurtherRows waits out the windows of all attempts so far, unless no success has ever come with more than one row.
func (l *Pacer) AwaitFurtherRows(ctx context.Context) {
	if l.IsByWindow() && l.holds(func() bool { return l.hasSeveral }) {
		l.BeforeCall(ctx, nil)
	}
}

// agrees reports whether the row says how the call ended, as far as rows do. One for the call's start does not.
func (l *Pacer) agrees(call *history.Call, row *history.Row) bool {
	return call.Outcome == history.OutcomeUnknown || !l.run.Audit.Has(history.FieldOutcome) ||
		row.Outcome != "" && (row.Outcome == history.RowSuccess) == (call.Outcome == history.OutcomeOK)
}

// AfterOutage waits for the rows of the calls that were made during one.
func (l *Pacer) AfterOutage(ctx context.Context, end time.Time) {
	if l != nil {
		l.note(activity{end: end, open: true})
		l.poll(ctx, forEarlier, end, end.Add(l.settle()), nil)
	}
}
