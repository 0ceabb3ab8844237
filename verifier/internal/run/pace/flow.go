package pace

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A Flow paces the calls of a load.
//
// By window, each call of a load could take the row of a later one, so that a
// late row would never be missed. The flow therefore holds new calls back now
// and then, until the rows that are owed have come or are overdue.
type Flow struct {
	l     *Pacer
	rate  int
	began time.Time
	stop  func()

	mu   sync.Mutex
	keys []*history.Key
	// owed is how many rows the calls have to leave, less those counted up to position.
	owed, position int
	lastEnd        time.Time
	// open is closed while calls may start. Held is how long they could not.
	open chan struct{}
	held time.Duration
}

// BeginLoad waits for earlier work with the keys, and follows the table until
// the load's end. Rate is the most calls in a second, or 0.
func (l *Pacer) BeginLoad(ctx context.Context, keys []*history.Key, rate int) *Flow {
	for _, key := range keys {
		l.BeforeCall(ctx, key)
	}
	l.CatchUp(ctx)
	f := &Flow{l: l, rate: rate, began: time.Now(), position: l.Position(), open: make(chan struct{}), stop: func() {}}
	close(f.open)
	if l != nil {
		done := make(chan struct{})
		var following sync.WaitGroup
		following.Go(func() { f.follow(ctx, done) })
		f.stop = func() {
			close(done)
			following.Wait()
		}
	}
	return f
}

func (f *Flow) follow(ctx context.Context, done <-chan struct{}) {
	period := max(2*f.l.settle(), 100*time.Millisecond)
	for due := time.Now().Add(period); ; {
		select {
		case <-done:
			return
		case <-time.After(min(50*time.Millisecond, period/4)):
		}
		if f.l.Read(ctx, false, f.l.rec.Now()); f.l.byWindow && time.Now().After(due) {
			f.drain(ctx)
			due = time.Now().Add(period)
		}
	}
}

func (f *Flow) drain(ctx context.Context) {
	open, began := make(chan struct{}), time.Now()
	f.mu.Lock()
	f.open = open
	f.mu.Unlock()
	// Calls in flight end meanwhile, and their rows get their time too.
	for waited := (time.Time{}); ctx.Err() == nil; {
		f.mu.Lock()
		last := f.lastEnd
		f.mu.Unlock()
		if last.Equal(waited) {
			break
		}
		waited = last
		f.l.await(ctx, last, last.Add(f.l.settle()), f.paid)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.owed, f.held = 0, f.held+time.Since(began)
	close(open)
}

// paid counts the new rows, and reports whether all that are owed have come.
func (f *Flow) paid() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, row := range f.l.rows[f.position:] {
		ours := slices.ContainsFunc(f.keys, func(key *history.Key) bool { return auditrow.Names(f.l.run.Audit, key, row) })
		if ours && row.Outcome != history.RowFailure || !f.l.byWindow {
			f.owed--
		}
	}
	f.position = len(f.l.rows)
	return f.owed <= 0
}

// Admit returns when the call with that number may start.
func (f *Flow) Admit(ctx context.Context, n int64) {
	for ctx.Err() == nil {
		f.mu.Lock()
		open, early := f.open, time.Duration(0)
		if f.rate > 0 {
			early = time.Until(f.began.Add(f.held + time.Duration(n)*time.Second/time.Duration(f.rate)))
		}
		f.mu.Unlock()
		select {
		case <-open:
			if early <= 0 {
				return
			}
			retry.Sleep(ctx, early)
		default:
			select {
			case <-open:
			case <-ctx.Done():
			}
		}
	}
}

// Made notes a call that has ended.
func (f *Flow) Made(call *history.Call, key *history.Key) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.owed += awaited(f.l.Should(call)); call.End.After(f.lastEnd) {
		f.lastEnd = call.End
	}
	if !slices.Contains(f.keys, key) {
		f.keys = append(f.keys, key)
	}
}

// End waits until the load's rows have come, or are overdue.
func (f *Flow) End(ctx context.Context) {
	if f.stop(); f.l != nil {
		now := f.l.rec.Now()
		f.l.note(activity{end: now, open: true})
		if f.l.byWindow {
			f.l.await(ctx, now, now.Add(f.l.settle()), f.paid)
		} else {
			f.l.poll(ctx, forRows, now, now.Add(f.l.settle()), f.paid)
		}
	}
}
