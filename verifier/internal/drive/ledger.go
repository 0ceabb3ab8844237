package drive

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/check"
)

// A ledger follows the audit table and paces the run, so that no call can
// borrow a row that other work left. A nil ledger does nothing.
type ledger struct {
	rec      *recorder
	run      *history.Run
	table    *audit.Table
	byWindow bool

	mu       sync.Mutex
	follower *audit.Follower
	// broken is set once the table cannot be read any more.
	broken bool
	readAt time.Time
	// acted is set from an action until the next complete read.
	acted bool
	// rows are those read so far, not masked, and marked counts them by call id.
	rows   []*history.Row
	marked map[string]int
	// latest holds the newest version of rows that changed.
	latest    map[int]*history.Row
	unsettled []activity
	// quiet says, for each kind of set-up that has been watched, whether it left no rows.
	quiet map[string]bool
}

// An activity is work whose rows may still be on their way.
type activity struct {
	// key is nil if the work may have used any key.
	key *history.Key
	end time.Time
	// open is set if there is no telling how many rows are to come.
	open bool
	// lesson names the kind of set-up; it is empty for a call.
	lesson   string
	keyed    bool
	firstRow int
}

func (l *ledger) settle() time.Duration { return l.run.Audit.Settle }

// read records what is new in the table, and reports whether it could be read.
func (l *ledger) read(ctx context.Context, complete bool, since time.Time) (history.Interval, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken {
		return history.Interval{}, false
	}
	batch, err := l.follower.Read(ctx, complete, since)
	if err != nil {
		if l.broken = ctx.Err() == nil; l.broken {
			l.rec.trouble(sentence(err.Error()))
		}
		return batch.Interval, false
	}
	for _, row := range batch.Rows {
		l.rows = append(l.rows, row)
		for _, id := range check.CallIDs(l.run, row.Marker) {
			l.marked[id]++
		}
		l.rec.add(history.Event{Row: l.rec.row(l.run, row)})
	}
	for _, change := range batch.Changes {
		if change.Now != nil {
			l.latest[change.Ref], change.Now = change.Now, l.rec.row(l.run, change.Now)
		}
		l.rec.add(history.Event{Change: &change})
	}
	l.readAt, l.acted = batch.End, l.acted && !complete
	l.learn(batch.Start)
	return batch.Interval, true
}

// learn drops the activities that had settled by a read's start, and notes
// whether each set-up among them left rows.
func (l *ledger) learn(read time.Time) {
	// They end in order, so the first is the oldest.
	for len(l.unsettled) > 0 && read.After(l.unsettled[0].end.Add(l.settle())) {
		a := l.unsettled[0]
		l.unsettled = l.unsettled[1:]
		if a.lesson != "" && a.key != nil {
			wasQuiet, known := l.quiet[a.lesson]
			l.quiet[a.lesson] = (wasQuiet || !known) && l.named(a.key, a.firstRow) == 0
		}
	}
}

func (l *ledger) named(key *history.Key, firstRow int) (n int) {
	for _, row := range l.rows[firstRow:] {
		if check.Names(l.run.Audit, key, row) && (l.byWindow || check.CallIDs(l.run, row.Marker) == nil) {
			n++
		}
	}
	return n
}

// position is the number of rows read so far.
func (l *ledger) position() int {
	if l == nil {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.rows)
}

// poll reads until done holds, or until a read has started after the deadline.
// It returns the last read, and whether that worked.
func (l *ledger) poll(ctx context.Context, since, deadline time.Time, done func() bool) (history.Interval, bool) {
	for pause := time.Millisecond; ; pause = min(pause*3/2, 100*time.Millisecond) {
		// Before a row is given up or work counts as settled, one read looks everywhere.
		last := l.rec.now().After(deadline)
		if read, ok := l.read(ctx, last, since); !ok || last || done != nil && l.holds(done) {
			return read, ok
		}
		if done == nil {
			pause = 100 * time.Millisecond
		}
		sleep(ctx, min(pause, deadline.Sub(l.rec.now())))
	}
}

func (l *ledger) holds(condition func() bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return condition()
}

// quiesce waits until those activities have settled that might leave rows like the key's.
func (l *ledger) quiesce(ctx context.Context, key *history.Key, matters func(activity) bool) {
	if l != nil && l.byWindow {
		l.waitOut(ctx, key, matters)
	}
}

// waitOut is quiesce, whichever way rows are matched.
func (l *ledger) waitOut(ctx context.Context, key *history.Key, matters func(activity) bool) {
	var latest time.Time
	l.mu.Lock()
	for _, a := range slices.Backward(l.unsettled) {
		if matters(a) && (key == nil || a.key == nil || check.Alike(l.run.Audit, a.key, key)) {
			latest = a.end
			break
		}
	}
	l.mu.Unlock()
	if !latest.IsZero() {
		l.poll(ctx, latest, latest.Add(l.settle()), nil)
	}
}

// beforeCall waits for work that may still leave any number of rows.
func (l *ledger) beforeCall(ctx context.Context, key *history.Key) {
	l.quiesce(ctx, key, func(a activity) bool { return a.open })
}

// beforeOpenCall waits for the key's earlier calls: a call that may leave any
// number of rows would take their late duplicates for its own.
func (l *ledger) beforeOpenCall(ctx context.Context, key *history.Key) {
	l.quiesce(ctx, key, func(a activity) bool { return !a.open })
}

// catchUp reads the table unless that was the last thing that happened, so that
// a row from before a call is not taken for one of its own. After an action it
// reads everything: the table may have been emptied, and its ids be free again.
func (l *ledger) catchUp(ctx context.Context) {
	if l == nil {
		return
	}
	if acted := l.holds(func() bool { return l.acted }); acted || l.byWindow && l.holds(func() bool { return l.rec.now().Sub(l.readAt) > time.Millisecond }) {
		l.read(ctx, acted, l.rec.now())
	}
}

func (l *ledger) note(a activity) {
	if l.byWindow || a.lesson != "" {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.unsettled = append(l.unsettled, a)
	}
}

// afterCall goes on as soon as the call's rows are there, or are overdue.
func (l *ledger) afterCall(ctx context.Context, call *history.Call, key *history.Key, firstRow int, wait bool) {
	if l == nil {
		return
	}
	open := call.Rows.Open || call.Outcome != history.OutcomeOK || !wait
	l.note(activity{key: key, end: call.End, open: open})
	l.poll(ctx, call.Start, call.End.Add(l.settle()), func() bool {
		if l.byWindow {
			return !wait || l.named(key, firstRow) >= call.Rows.Min
		}
		return !wait || l.marked[call.ID] >= call.Rows.Min
	})
}

// afterLoad waits until as many rows have come as a load needs, or they are overdue.
func (l *ledger) afterLoad(ctx context.Context, load history.Interval, firstRow, needed int) {
	if l == nil {
		return
	}
	l.note(activity{end: load.End, open: true})
	l.poll(ctx, load.Start, load.End.Add(l.settle()), func() bool { return len(l.rows)-firstRow >= needed })
}

// A setUp describes set-up work to the ledger.
type setUp struct {
	kind history.PhaseKind
	step int
	// key is nil for work that may use any key.
	key *history.Key
	// subject tells apart work of one kind that may behave differently.
	subject string
	// hurried work starts at once, though earlier calls have not settled.
	hurried bool
	// keyed is set for an action that is carried out as an identity.
	keyed bool
}

// phase runs set-up work. The first time, it keeps the work apart from calls on
// both sides; if the work then left no rows, it is not waited for again.
func (l *ledger) phase(ctx context.Context, s setUp, work func()) {
	if l == nil {
		work()
		return
	}
	lesson := string(s.kind) + " " + s.subject
	quiet := func() bool { return l.quiet[lesson] }
	if !s.hurried && !l.holds(quiet) {
		l.quiesce(ctx, s.key, func(a activity) bool { return a.lesson == "" })
	}
	opening := s.kind == history.PhaseOpen && !s.hurried
	// By marker, a row that names an issued key and no call is extra, unless the
	// server writes such rows as it starts. One start apart from all else shows whether it does.
	watched := opening && !l.byWindow && s.key.Issued && l.run.Audit.Has(history.FieldKeyID) &&
		l.holds(func() bool { _, known := l.quiet[lesson]; return !known })
	// A session's own rows must not be mistaken for an action's, or for old ones whose ids they reuse.
	if watched || opening && l.byWindow && !l.holds(quiet) {
		l.waitOut(ctx, s.key, func(a activity) bool { return a.keyed })
		l.catchUp(ctx)
	}
	p := &history.Phase{Kind: s.kind, Step: s.step, Quiet: l.holds(quiet), Keyed: s.keyed}
	firstRow := l.position()
	p.Start = l.rec.now()
	work()
	if p.End = l.rec.now(); s.key != nil {
		p.Key = s.key.Ref
	}
	l.rec.add(history.Event{Phase: p})
	if !p.Quiet {
		l.note(activity{key: s.key, end: p.End, open: true, lesson: lesson, keyed: s.keyed, firstRow: firstRow})
	}
	if watched {
		l.poll(ctx, p.Start, p.End.Add(l.settle()), nil)
	}
	if s.kind == history.PhaseAction {
		l.mu.Lock()
		l.acted = true
		l.mu.Unlock()
	}
}

// without keeps the table from being read during work. A new key must be known
// before a row that leaks it is written to the history.
func (l *ledger) without(work func()) {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
	}
	work()
}

// watch reads the table in the background until stop is called.
func (l *ledger) watch(ctx context.Context) (stop func()) {
	if l == nil {
		return func() {}
	}
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(50 * time.Millisecond):
				l.read(ctx, false, l.rec.now())
			}
		}
	})
	return func() {
		close(done)
		watching.Wait()
	}
}

// finalRead waits until the last call has settled and reads everything again,
// which shows late duplicates and changed rows.
func (l *ledger) finalRead(ctx context.Context, last time.Time) bool {
	if l == nil {
		return false
	}
	read, ok := l.poll(ctx, last, last.Add(l.settle()), nil)
	if ok {
		l.rec.add(history.Event{FinalRead: &read})
	}
	return ok
}

// sleep waits, unless the context ends first.
func sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	}
}
