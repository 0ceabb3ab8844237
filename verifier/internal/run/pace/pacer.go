// Package pace follows the audit table and paces the run, so that the rows of
// one piece of work can be told from another's with as little waiting as may be.
package pace

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A Table gives the audit rows that are new. A complete read also finds those
// that have changed. Work that began before since is over.
type Table interface {
	Read(ctx context.Context, complete bool, since time.Time) (audit.Batch, error)
}

// A Pacer paces one run. A nil one only carries out the work.
type Pacer struct {
	rec      *journal.Journal
	run      *history.Run
	table    Table
	byWindow bool

	// turn is a lock, which is held during reads. It guards what follows.
	turn chan struct{}
	// broken is set once the table cannot be read any more.
	broken bool
	readAt time.Time
	// lastRead is the latest read, and lastComplete the latest that looked everywhere.
	lastRead, lastComplete history.Interval
	// rereadAt is when the next complete read is due.
	rereadAt time.Time
	// acted is set from an action until the next complete read.
	acted bool
	// rows are those read so far, not masked, and marked counts them by call id.
	rows   []*history.Row
	marked map[string]int
	debts  []debt
	// raw holds, by ref, the latest version of the rows that masking has changed.
	raw map[int]*history.Row
	// changed has, by ref, the latest version of the rows that the backend has changed, if the log is a chain.
	changed   map[int]*history.Row
	unsettled []activity
	// quiet says, for each routine that has been watched, whether it left no rows.
	quiet map[routine]bool
	waits map[string]float64
	// inVain is how long the run has waited, beyond the settling time, for rows that did not come.
	inVain time.Duration
	// overdue is the longest that a scripted call's rows have taken, if that was beyond the settling time.
	overdue time.Duration
	// slowest is the longest that an attempt's rows have taken.
	slowest time.Duration
	// single counts the successes of each tool that left one row. It is negative once one has not.
	single map[string]int
	// hasSeveral is set once such a success has come with more than one row.
	hasSeveral bool
	// unwatched is set once a session has closed in a hurry, before any was watched closing.
	unwatched bool
	closed    []*history.Key
	// waiting counts the polls that are under way, the first of which began at waitingSince.
	waiting      int
	waitingSince time.Time
	overlap
}

// An activity is work whose rows may still be on their way.
type activity struct {
	// key is nil if the work may have used any key.
	key *history.Key
	end time.Time
	// open is set if there is no telling how many rows are to come.
	open bool
	// routine is zero for a call. Watchable is set if the rows show what it writes.
	routine
	keyed, watchable bool
	// attempt is set for a call of explore.
	attempt  bool
	firstRow int
}

// New returns the pacer of a run that has an audit section.
func New(j *journal.Journal, run *history.Run, table Table) *Pacer {
	return &Pacer{
		rec: j, run: run, table: table, byWindow: !run.Audit.Has(history.FieldMarker), turn: make(chan struct{}, 1),
		marked: map[string]int{}, single: map[string]int{}, raw: map[int]*history.Row{}, changed: map[int]*history.Row{}, quiet: map[routine]bool{}, waits: map[string]float64{}, rereadAt: j.Now().Add(run.Audit.Settle),
		overlap: overlap{queued: map[*history.Key]int{}, freed: make(chan struct{}), usual: map[string]map[string]int{}, unusual: map[history.Situation]bool{}, fewest: map[string]int{}},
	}
}

func (l *Pacer) lock() (unlock func()) {
	l.turn <- struct{}{}
	return func() { <-l.turn }
}

func (l *Pacer) settle() time.Duration { return l.run.Audit.Settle }

// Should says which rows a call should leave, as the judge will. Without an audit section, none.
func (l *Pacer) Should(call *history.Call) outcome.Rows {
	if l == nil {
		return outcome.Rows{}
	}
	return l.rec.RowsOf(l.run.Audit, call)
}

// awaited is how many of those the run can wait for. The row of a refusal may name nobody.
func awaited(should outcome.Rows) int {
	if should.ForRefusal {
		return 0
	}
	return should.Least
}

// IsByWindow reports whether calls have to wait for their rows, since those carry no marker.
func (l *Pacer) IsByWindow() bool { return l != nil && l.byWindow }

// IsBroken reports whether the table cannot be read any more.
func (l *Pacer) IsBroken() bool { return l != nil && l.holds(func() bool { return l.broken }) }

// Unmasked returns a row of the history as the table has it.
func (l *Pacer) Unmasked(row *history.Row) *history.Row {
	defer l.lock()()
	return cmp.Or(l.raw[row.Ref], row)
}

// Read records what is new in the table, and reports whether it could be read.
// Now and then it reads everything, which bounds the time at which a row changed.
func (l *Pacer) Read(ctx context.Context, complete bool, since time.Time) (history.Interval, bool) {
	defer l.lock()()
	return l.read(ctx, complete, since)
}

// readAfter is Read, unless such a read has begun after a time. Attempts that wait at once thus share their reads.
func (l *Pacer) readAfter(ctx context.Context, after time.Time, complete bool, since time.Time) (history.Interval, bool) {
	defer l.lock()()
	latest := l.lastRead
	if complete {
		latest = l.lastComplete
	}
	if len(l.slots) > 1 && latest.Start.After(after) && !l.broken && ctx.Err() == nil {
		return l.lastRead, true
	}
	return l.read(ctx, complete, since)
}

func (l *Pacer) read(ctx context.Context, complete bool, since time.Time) (history.Interval, bool) {
	if l.broken || ctx.Err() != nil {
		return history.Interval{}, false
	}
	complete = complete || l.rec.Now().After(l.rereadAt)
	for _, s := range l.slots {
		if !s.sent.IsZero() && s.sent.Before(since) {
			since = s.sent
		}
	}
	batch, err := l.table.Read(ctx, complete, since)
	if err != nil {
		if l.broken = ctx.Err() == nil; l.broken {
			l.rec.Trouble(message.Sentence(err))
		}
		return batch.Interval, false
	}
	for _, row := range batch.Rows {
		l.rows = append(l.rows, row)
		l.place(row)
		for _, id := range auditrow.CallIDs(l.run, row.Marker) {
			l.marked[id]++
		}
		l.rec.Add(history.Event{Row: l.mask(row)})
	}
	for _, gap := range batch.Gaps {
		gap.Why = gap.Why.Map(l.rec.Text)
		l.rec.Add(history.Event{Gap: &gap})
	}
	for _, change := range batch.Changes {
		if change.Now != nil {
			if l.run.Audit.Has(history.FieldHash) {
				l.changed[change.Now.Ref] = change.Now
			}
			change.Now = l.mask(change.Now)
		}
		l.rec.Add(history.Event{Change: &change})
	}
	if l.readAt, l.lastRead = batch.End, batch.Interval; complete {
		l.lastComplete = batch.Interval
		l.acted, l.rereadAt = false, batch.End.Add(max(l.settle(), 20*batch.Duration()))
	}
	l.learn(batch.Start)
	l.forgetPaid()
	return batch.Interval, true
}

func (l *Pacer) mask(row *history.Row) *history.Row {
	masked := l.rec.Row(l.run, row)
	if delete(l.raw, row.Ref); masked != row {
		l.raw[row.Ref] = row
	}
	return masked
}

// learn drops the activities that had settled by a read's start, and notes
// whether each set-up among them left rows.
func (l *Pacer) learn(read time.Time) {
	// They end in order, so the first is the oldest.
	for len(l.unsettled) > 0 && read.After(l.unsettled[0].end.Add(l.settle())) {
		a := l.unsettled[0]
		l.unsettled = l.unsettled[1:]
		if a.watchable {
			wasQuiet, known := l.quiet[a.routine]
			l.quiet[a.routine] = (wasQuiet || !known) && l.named(a.key, a.firstRow) == 0
		}
	}
}

func (l *Pacer) named(key *history.Key, firstRow int) (n int) {
	for _, row := range l.rows[firstRow:] {
		if auditrow.Names(l.run.Audit, key, row) && (l.byWindow || auditrow.CallIDs(l.run, row.Marker) == nil) {
			n++
		}
	}
	return n
}

// Position is the number of rows read so far.
func (l *Pacer) Position() int {
	if l == nil {
		return 0
	}
	defer l.lock()()
	return len(l.rows)
}

// What a run waits for.
const (
	forRows     = "calls' rows"
	forEarlier  = "earlier work to settle"
	forLateRows = "late rows at the end"
)

// Waits returns the seconds that have been spent waiting, by what for.
func (l *Pacer) Waits() map[string]float64 {
	if l == nil {
		return nil
	}
	defer l.lock()()
	return maps.Clone(l.waits)
}

// poll reads until done holds, or until a read has started after the deadline.
// It returns the last read, and whether that worked.
func (l *Pacer) poll(ctx context.Context, why string, since, deadline time.Time, done func() bool) (history.Interval, bool) {
	defer l.timeWait(why)()
	for pause, looked := time.Millisecond, l.rec.Now(); ; pause = min(pause*3/2, 100*time.Millisecond) {
		// Before a row is given up or work counts as settled, one read looks everywhere.
		last := l.rec.Now().After(deadline)
		if last && deadline.After(looked) {
			looked = deadline
		}
		read, ok := l.readAfter(ctx, looked, last, since)
		if looked = read.End; !ok || done != nil && l.holds(done) || last {
			return read, ok
		}
		if done == nil {
			pause = 100 * time.Millisecond
		}
		retry.Sleep(ctx, min(pause, deadline.Sub(l.rec.Now())))
	}
}

// await is poll for the rows of calls that ended at a time. If the suite states no settling time, it goes on past the deadline.
// Once rows have stayed away for good the run has its finding, and waits no longer than usual. It returns a time if it went on with success.
func (l *Pacer) await(ctx context.Context, end, deadline time.Time, done func() bool) (until time.Time) {
	_, ok := l.poll(ctx, forRows, end, deadline, done)
	if patience := l.run.Audit.Patience; !ok || l.holds(func() bool { return done() || l.inVain >= patience }) {
		return until
	}
	read, ok := l.poll(ctx, forRows, end, end.Add(l.run.Audit.Patience), done)
	defer l.lock()()
	if ok && done() {
		return read.End
	}
	l.inVain += l.run.Audit.Patience
	return until
}

// timeWait adds a wait to the totals. Time in which several wait counts once.
func (l *Pacer) timeWait(why string) (stop func()) {
	defer l.lock()()
	if l.waiting++; l.waiting == 1 {
		l.waitingSince = time.Now()
	}
	return func() {
		defer l.lock()()
		l.waits[why] += time.Since(l.waitingSince).Seconds()
		l.waiting, l.waitingSince = l.waiting-1, time.Now()
	}
}

func (l *Pacer) holds(condition func() bool) bool {
	defer l.lock()()
	return condition()
}

// Without keeps the table from being read during work. A new key must be known
// before a row that leaks it is written to the history.
func (l *Pacer) Without(work func()) {
	if l != nil {
		defer l.lock()()
	}
	work()
}

// FinalRead waits until the last call has settled and reads everything again,
// which shows late duplicates and changed rows.
func (l *Pacer) FinalRead(ctx context.Context, last time.Time) bool {
	if l == nil {
		return false
	}
	read, ok := l.poll(ctx, forLateRows, last, last.Add(l.settle()), nil)
	if ok {
		l.rec.Add(history.Event{FinalRead: &read})
	}
	return ok
}

// LastRead returns the latest read, or the latest complete one. It is zero if there has been none.
func (l *Pacer) LastRead(complete bool) history.Interval {
	defer l.lock()()
	if complete {
		return l.lastComplete
	}
	return l.lastRead
}

// Forget lets go of rows of the history whose calls have settled. A chain is checked at the end, and needs them all.
func (l *Pacer) Forget(rows map[*history.Row]bool) {
	defer l.lock()()
	refs := map[int]bool{}
	for row := range rows {
		refs[row.Ref] = true
		delete(l.raw, row.Ref)
		for _, id := range auditrow.CallIDs(l.run, row.Marker) {
			delete(l.marked, id)
		}
	}
	if l.run.Audit.Has(history.FieldHash) {
		return
	}
	// Places in l.rows must stay as they are, so one blank row, which has a marker of the run, stands in for all.
	blank := &history.Row{Marker: l.rec.NewID()}
	for i, left := len(l.rows)-1, len(refs); i >= 0 && left > 0; i-- {
		if refs[l.rows[i].Ref] {
			l.rows[i], left = blank, left-1
		}
	}
}

// Rows returns all rows that have come during the run, as they are now. It is for a log that is a chain, whose hashes may be filled in later.
func (l *Pacer) Rows() (rows []*history.Row) {
	defer l.lock()()
	for _, row := range l.rows {
		rows = append(rows, cmp.Or(l.changed[row.Ref], row))
	}
	return rows
}

// Settle waits until the rows of all calls so far are due, and returns the read that followed.
func (l *Pacer) Settle(ctx context.Context) (history.Interval, bool) {
	now := l.rec.Now()
	return l.poll(ctx, forLateRows, now, now.Add(l.settle()), nil)
}

// LeastOfExplored returns 1 if a success of such a call of explore's must leave a row, and 0 if the suite promises none.
func (l *Pacer) LeastOfExplored(tool string, isTool bool, intent history.EditKind) int {
	return min(1, l.Should(&history.Call{Tool: tool, NoTool: !isTool, Intent: intent, Situation: history.Plain, Outcome: history.OutcomeOK}).Least)
}
