package audit

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// MaxRows is the most rows that one run follows, other people's included.
const MaxRows = 2_000_000

// pageSize keeps each query of a long read short.
const pageSize = 20_000

// A Follower finds the rows that are written to a table after it started, and
// notices when one of them changes. It is not safe for concurrent use.
//
// Rows commit out of id order, so a cursor at the highest id seen would lose
// some. The cursor moves past an id only when that row has been seen or has
// had ample time to appear, and a complete read ignores the cursor altogether.
type Follower struct {
	*Table
	// fields are those that are selected, and then those that are derived from the metadata.
	fields []history.Field
	// watermark is the condition that leaves out rows from before the run.
	watermark string
	// paged is set when the ids are integers above the watermark floor.
	paged bool
	floor int64
	// holes is the condition for the unused ids below the floor, or "".
	holes        string
	cursorUsable bool
	cursor       int64
	highest      int64
	checkpoints  []checkpoint

	// begun is set once the rows from before the run have been read.
	begun bool
	// usual is how long the last read took that was not held up, by whether it was complete.
	usual map[bool]time.Duration

	seed     maphash.Seed
	byDigest map[uint64]*entry
	byID     map[string]*entry
	entries  []*entry
	reads    int
	// starts holds when each read began, by its number less one.
	starts []time.Time
	// lastRead is when the previous read started, and lastComplete the previous complete one.
	lastRead, lastComplete time.Time
}

type checkpoint struct {
	at      time.Time
	highest int64
}

// An entry is a row that has been read. Identical rows are chained, which
// makes a table without ids a multiset.
type entry struct {
	// parts has a digest of each field, and then of each column that is not mapped. It is nil
	// for a row from before the run, and for one that was omitted as somebody else's.
	parts []uint32
	// row is held only until the read that found it hands it on.
	row    *history.Row
	id     string
	digest uint64
	twin   *entry
	// first and read are the numbers of the first and the latest read that found it.
	first, read   int
	ref, leaks    int32
	omitted, gone bool
}

func (e *entry) isFollowed() bool { return e.parts != nil }

// Follow takes the watermark.
func (t *Table) Follow(ctx context.Context) (*Follower, error) {
	f := &Follower{Table: t, seed: maphash.MakeSeed(), byDigest: map[uint64]*entry{}, byID: map[string]*entry{}, usual: map[bool]time.Duration{}}
	f.fields, f.lastRead = slices.Concat(t.selected, t.derived), t.Now()
	s, err := t.sample(ctx)
	if err != nil {
		return nil, message.Errorf("cannot read %s: %w", t.From, err)
	}
	switch {
	case s.ordered():
		// Writers that take ids in blocks go on filling gaps below the highest.
		lowest := s.ids[len(s.ids)-1]
		f.paged, f.cursorUsable = true, true
		f.floor, f.cursor, f.highest = lowest, lowest, lowest
		if f.holes, err = t.holesBelow(ctx, lowest); err != nil {
			return nil, message.Errorf("cannot read %s: %w", t.From, err)
		}
	case len(s.rows) == sampleSize:
		f.watermark = t.since(t.Now().Add(-timeMargin - t.Skew))
	case s.ids != nil:
		// Too few rows to tell whether the ids are ordered, and so few that all can be read.
		f.cursorUsable, f.cursor, f.highest = true, math.MinInt64, math.MinInt64
	}
	_, err = f.Read(ctx, true, t.Now())
	if f.begun = true; len(f.entries) > 0 {
		f.cursor = f.highest
	}
	return f, err
}

// Read returns the rows that are new. A complete read also finds rows that the
// cursor has passed, and those that are gone. Work that began before since is over.
func (f *Follower) Read(ctx context.Context, complete bool, since time.Time) (Batch, error) {
	complete = complete || !f.cursorUsable
	var fresh []*entry
	batch, began, reads := Batch{}, f.Now(), f.reads
	err := whileConnectionFails(ctx, func() error {
		f.reads++
		fresh, batch.Start = nil, f.Now()
		f.starts = append(f.starts, batch.Start)
		return f.scan(ctx, complete, func(values []sql.RawBytes) error {
			if e := f.recognise(values); e != nil {
				fresh = append(fresh, e)
			}
			if len(f.entries)+len(fresh) > MaxRows {
				return fmt.Errorf("more than %d rows have come since the watermark; narrow them with audit.where", MaxRows)
			}
			return nil
		})
	})
	if err != nil {
		return batch, message.Errorf("cannot read %s any more: %w", f.From, err)
	}
	batch.End = f.Now()
	if took := batch.End.Sub(began); f.begun && (f.reads > reads+1 || took > time.Second+10*max(f.usual[complete], f.usual[true])+time.Duration(len(fresh))*time.Millisecond) {
		batch.Gaps = []history.Gap{{Interval: history.Interval{Start: f.lastRead, End: batch.End}, Why: message.New("the audit database did not answer for %s", printable.About(took))}}
	} else {
		f.usual[complete] = took
	}
	f.absorb(fresh, complete, &batch)
	if f.lastRead = batch.Start; complete {
		f.lastComplete = batch.Start
	}
	f.advance(batch.End, since.Add(-f.Settle-time.Second))
	return batch, nil
}

// Silent is "", since a table that is not there fails to be read.
func (*Follower) Silent() string { return "" }

func (f *Follower) scan(ctx context.Context, complete bool, visit func([]sql.RawBytes) error) error {
	t, id, above := f.Table, f.Columns[history.FieldID], f.cursor
	if complete && !f.paged || above == math.MinInt64 {
		_, err := t.query(ctx, t.selectRows(f.watermark), visit)
		return err
	}
	if complete {
		above = f.floor
	}
	if f.holes != "" {
		if _, err := t.query(ctx, t.selectRows(f.holes), visit); err != nil {
			return err
		}
	}
	// A page is a range of ids rather than a LIMIT, which could split the rows
	// of one id. Beyond the highest id seen, the one query takes all there is.
	for {
		condition, next := fmt.Sprintf("%s > %d", id, above), f.pageEnd(above)
		if next > above {
			condition += fmt.Sprintf(" AND %s <= %d", id, next)
		}
		if _, err := t.query(ctx, t.selectRows(condition), visit); err != nil || next <= above {
			return err
		}
		above = next
	}
}

// pageEnd returns the id at which the page after above ends, or above for the last page.
func (f *Follower) pageEnd(above int64) int64 {
	pages := int64(len(f.entries) / pageSize)
	if !f.paged || pages == 0 {
		return above
	}
	if width := (f.highest-f.floor)/pages + 1; f.highest-above > width {
		return above + width
	}
	return above
}

// recognise marks a known row as read, or returns an entry for a new one.
func (f *Follower) recognise(values []sql.RawBytes) *entry {
	var hash maphash.Hash
	hash.SetSeed(f.seed)
	for _, value := range values {
		maphash.WriteComparable(&hash, len(value))
		_, _ = hash.Write(value) // never fails
	}
	digest := hash.Sum64()
	for e := f.byDigest[digest]; e != nil; e = e.twin {
		if e.read != f.reads && !e.gone {
			e.read = f.reads
			return nil
		}
	}
	e := &entry{row: &history.Row{}, digest: digest, first: f.reads, read: f.reads}
	f.decode(values, e.row)
	if e.id = strings.Clone(e.row.ID); !f.begun || slices.ContainsFunc(values, isOurQuery) || f.Triage != nil && !f.Triage(e.row) {
		e.row, e.omitted = nil, f.begun
		return e
	}
	e.parts, e.leaks = make([]uint32, 0, len(f.fields)+len(f.unmapped)), int32(len(e.row.Leaks))
	for _, field := range f.fields {
		e.parts = append(e.parts, f.digestOf(e.row, field))
	}
	for _, value := range values[len(f.selected):] {
		e.parts = append(e.parts, uint32(maphash.Bytes(f.seed, value)))
	}
	return e
}

// digestOf is 0 for a text that is empty.
func (f *Follower) digestOf(row *history.Row, field history.Field) uint32 {
	text := string(row.Outcome)
	if field == history.FieldTime {
		text = strconv.FormatInt(row.Time.UnixNano(), 10) + row.BadTime
	} else if field != history.FieldOutcome {
		text = *auditrow.Of(row, field)
	}
	if text == "" {
		return 0
	}
	return max(1, uint32(maphash.String(f.seed, text)))
}

// absorb sorts what a read did not recognise into new rows and changed ones.
func (f *Follower) absorb(fresh []*entry, complete bool, batch *Batch) {
	var missing []*entry
	if complete {
		for _, e := range f.entries {
			if e.read != f.reads && !e.gone {
				missing = append(missing, e)
			}
		}
	}
	for _, e := range fresh {
		if e.row != nil {
			e.row.Seen = batch.End
		}
		e.twin, f.byDigest[e.digest] = f.byDigest[e.digest], e
		f.entries = append(f.entries, e)
		switch old := f.predecessor(e, missing); {
		case old == nil:
			f.admit(e, batch)
		case old.omitted:
			old.gone = true
			f.admit(e, batch)
		case !old.isFollowed():
			old.gone, e.parts, e.omitted = true, nil, false // an update does not make a row from before the run a new one
		case e.row == nil:
			old.gone = true // it has been made somebody else's
			batch.Changes = append(batch.Changes, history.Change{Ref: int(old.ref)})
		default:
			f.replace(old, e, batch)
		}
		if e.row = nil; e.id != "" {
			f.byID[e.id] = e
		}
	}
	for _, e := range missing {
		if !e.gone && e.isFollowed() {
			batch.Changes = append(batch.Changes, history.Change{Ref: int(e.ref)})
		}
		e.gone = true
	}
}

// predecessor finds the row that e is a new version of: one with its id or,
// without ids, its time, that this read did not find as it was. An id is free
// for a new row only once a complete read has found it gone.
func (f *Follower) predecessor(e *entry, missing []*entry) *entry {
	if e.id != "" || e.row == nil {
		if old := f.byID[e.id]; old != nil && old.read != f.reads && !old.gone {
			return old
		}
		return nil
	}
	at := slices.Index(f.fields, history.FieldTime)
	for _, old := range missing {
		if !old.gone && old.isFollowed() && (at < 0 || old.parts[at] == e.parts[at]) {
			return old
		}
	}
	return nil
}

func (f *Follower) replace(old, e *entry, batch *Batch) {
	old.gone = true
	e.ref, e.row.Ref, e.row.Absent = old.ref, int(old.ref), f.starts[old.read-1]
	change := history.Change{Ref: e.row.Ref, Now: e.row, Found: f.starts[old.first-1]}
	for i, field := range f.fields {
		// A field that comes with the metadata, when that is filled in, is no change of its own.
		isFilledIn := old.parts[i] == 0 && i >= len(f.selected) && field != history.FieldOutcome
		if old.parts[i] != e.parts[i] && !isFilledIn {
			change.Fields = append(change.Fields, field)
		}
	}
	// Any column can hide a row, as deleted_at does. Where a field changed too, that change decides, since updated_at goes with it.
	for i, c := range f.unmapped {
		if change.Fields == nil && old.parts[len(f.fields)+i] != e.parts[len(f.fields)+i] {
			change.Columns = append(change.Columns, c.name)
		}
	}
	if change.Fields != nil || change.Columns != nil || e.leaks > old.leaks {
		batch.Changes = append(batch.Changes, change)
	}
}

func (f *Follower) admit(e *entry, batch *Batch) {
	row := cmp.Or(e.row, &history.Row{})
	e.ref = int32(len(f.entries))
	if row.Ref, row.Absent = len(f.entries), f.lastRead; e.row != nil {
		batch.Rows = append(batch.Rows, row)
	}
	if !f.cursorUsable {
		row.Absent = f.lastComplete
		return
	}
	id, err := strconv.ParseInt(e.id, 10, 64)
	if err != nil || id <= f.cursor {
		// The cursor had passed this row, so only complete reads could find it.
		// Where the ids were never shown to be ordered, they evidently are not.
		row.Absent, f.cursorUsable = f.lastComplete, f.paged
	}
	f.highest = max(f.highest, id)
}

// advance moves the cursor over rows that have been seen, and over gaps that
// were already there at the given time.
func (f *Follower) advance(now, old time.Time) {
	if !f.cursorUsable {
		return
	}
	if n := len(f.checkpoints); n == 0 || f.checkpoints[n-1].highest != f.highest {
		f.checkpoints = append(f.checkpoints, checkpoint{now, f.highest})
	}
	for len(f.checkpoints) > 0 && f.checkpoints[0].at.Before(old) {
		f.cursor, f.checkpoints = max(f.cursor, f.checkpoints[0].highest), f.checkpoints[1:]
	}
	if f.cursor == math.MinInt64 && f.byID["1"] != nil {
		f.cursor = 0
	}
	for f.cursor < f.highest && f.byID[strconv.FormatInt(f.cursor+1, 10)] != nil {
		f.cursor++
	}
}
