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
// row is missing: by window, the next follows once rows have stopped coming.

// BeforeAttempt waits for the key's earlier work of any other kind.
func (l *Pacer) BeforeAttempt(ctx context.Context, key *history.Key) {
	l.quiesce(ctx, key, func(a activity) bool {
		isNobodys := key != nil && (key.Bogus || a.key != nil && a.key.Bogus)
		return !a.attempt && !isNobodys
	})
	l.CatchUp(ctx)
}

// AfterAttempt waits for the call's rows and notes when the run went on. It reports
// false if they were waited for in vain.
func (l *Pacer) AfterAttempt(ctx context.Context, call *history.Call, key *history.Key, firstRow int) bool {
	if l == nil {
		return true
	}
	if !l.byWindow {
		if should := l.Should(call); should.Least > 0 {
			unlock := l.lock()
			l.owing = append(l.owing, call)
			unlock()
		}
		if l.holds(func() bool { return l.rec.Now().Sub(l.readAt) > 20*time.Millisecond }) {
			l.Read(ctx, false, call.Start)
		}
		return true
	}
	should := l.Should(call)
	l.note(activity{key: key, end: should.Due.Add(-l.settle()), open: true, attempt: true})
	if key.Bogus {
		return true // its rows name nobody, and so cannot pass for another call's
	}
	// A tool that has twice left just one row is not waited on for a second, unless its arguments may ask for more.
	isUsual := call.Outcome == history.OutcomeOK && call.Situation != history.Optional && call.Situation != history.Choice
	seen, reads, lastRow, arrived := 0, 0, call.End, false
	read, _ := l.poll(ctx, forRows, call.Start, should.Due, func() bool {
		reads++
		if n := l.named(key, firstRow); n > seen {
			if seen, lastRow = n, l.readAt; reads > 1 && call.Outcome != history.OutcomeUnknown {
				l.slowest = max(l.slowest, lastRow.Sub(call.End))
			}
		}
		arrived = seen >= awaited(should) && (awaited(should) == 0 || slices.ContainsFunc(l.rows[firstRow:], func(row *history.Row) bool {
			return auditrow.Names(l.run.Audit, key, row) && agrees(call, row)
		}))
		return arrived && (l.readAt.Sub(lastRow) >= 2*l.slowest || seen == 1 && isUsual && l.single[call.Tool] >= 2)
	})
	defer l.lock()()
	if isUsual && seen != 1 {
		l.single[call.Tool] = math.MinInt
	} else if isUsual {
		l.single[call.Tool]++
	}
	if arrived && !call.Cancelled && !should.ForRefusal {
		call.WentOn = read.End
	}
	return arrived
}

func agrees(call *history.Call, row *history.Row) bool {
	return call.Outcome == history.OutcomeUnknown || row.Outcome == "" || (row.Outcome == history.RowSuccess) == (call.Outcome == history.OutcomeOK)
}

// AwaitAttempts waits until each attempt so far has a row, or is overdue. By window each has been waited for already.
func (l *Pacer) AwaitAttempts(ctx context.Context) {
	last, owed := l.lastOwing()
	if !owed {
		return
	}
	l.poll(ctx, forRows, last, last.Add(l.settle()), func() bool {
		l.owing = slices.DeleteFunc(l.owing, func(call *history.Call) bool {
			return l.marked[call.ID] > 0 || l.readAt.After(call.End.Add(l.settle()))
		})
		return len(l.owing) == 0
	})
}

// lastOwing returns when the latest attempt ended whose row has not been waited for.
func (l *Pacer) lastOwing() (end time.Time, found bool) {
	if l == nil {
		return time.Time{}, false
	}
	defer l.lock()()
	if len(l.owing) == 0 {
		return time.Time{}, false
	}
	return l.owing[len(l.owing)-1].End, true
}

// AfterOutage waits for the rows of the calls that were made during one.
func (l *Pacer) AfterOutage(ctx context.Context, end time.Time) {
	if l != nil {
		l.note(activity{end: end, open: true})
		l.poll(ctx, forEarlier, end, end.Add(l.settle()), nil)
	}
}
