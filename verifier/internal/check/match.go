package check

import (
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A slot is what rows are matched to: one call or, where concurrent calls with
// one key cannot be told apart, all of them together.
type slot struct {
	calls []*history.Call
	key   *history.Key
	history.Interval
	// need and allowed sum up the calls' own counts.
	need, allowed history.Count
	refused       bool
	// failing is set if some call did not succeed.
	failing bool
	// mixed is set if the calls are of more than one tool.
	mixed bool

	rows []*history.Row
	// counted is how many of the rows count towards need.
	counted int
	// late are rows of the slot that came after settle.
	late []*history.Row
	// borrowed are rows of a pool that set-up may have written.
	borrowed []*history.Row
	faulty   bool
}

func (s *slot) step() int   { return s.calls[0].Step }
func (s *slot) short() bool { return s.counted < s.need.Min }

// call returns the slot's call, or nil if it has many.
func (s *slot) call() *history.Call {
	if len(s.calls) > 1 {
		return nil
	}
	return s.calls[0]
}

func (s *slot) include(call *history.Call) {
	if call.End.After(s.End) {
		s.End = call.End
	}
	s.need = history.Count{Min: s.need.Min + call.Rows.Min, Open: s.need.Open || call.Rows.Open}
	s.allowed = history.Count{Min: s.allowed.Min + call.Allowed.Min, Open: s.allowed.Open || call.Allowed.Open}
	s.refused = call.Outcome == history.OutcomeRefused
	s.mixed = s.mixed || call.Tool != s.calls[0].Tool
	s.failing = s.failing || call.Outcome != history.OutcomeOK
}

func (s *slot) take(row *history.Row) {
	if s.rows = append(s.rows, row); s.counts(row) {
		s.counted++
	}
}

// counts keeps a failed call's row in a pool from standing in for a successful call's.
func (s *slot) counts(row *history.Row) bool {
	return len(s.calls) == 1 || s.refused || !s.failing || row.Outcome != history.RowFailure
}

// A matching is the assignment of rows to calls.
type matching struct {
	// rows are the history's, in the version to be judged.
	rows  []*history.Row
	slots []*slot
	// owner maps a row's ref to its slot; setUp marks the rows that phases explain.
	owner  map[int]*slot
	setUp  map[int]bool
	habits map[habit]*sightings
	// strays name one of the run's keys, and belong to nothing.
	strays []stray
	// changes holds, by row ref, the changes that the suite does not allow.
	changes map[int][]*history.Change
}

type stray struct {
	row *history.Row
	key *history.Key
}

// Mode returns the way in which the key's rows are recognised.
func Mode(audit *history.Audit, key *history.Key) history.Matching {
	switch {
	case audit.Has(history.FieldMarker):
		return history.ByMarker
	case audit.Has(history.FieldKeyID) && key.ID != "":
		return history.ByKey
	}
	return history.ByOwner
}

func (j *judge) match() *matching {
	j.matching = &matching{
		owner: make(map[int]*slot, len(j.h.Rows)), setUp: map[int]bool{}, changes: map[int][]*history.Change{},
		habits: map[habit]*sightings{},
	}
	if j.audit == nil {
		return j.matching
	}
	j.applyChanges()
	byMarker := j.audit.Has(history.FieldMarker)
	j.makeSlots(!byMarker)
	if byMarker {
		j.matchByMarker()
	} else {
		j.matchByWindow()
		for _, s := range j.slots {
			if j.isLoad(s) {
				j.accuseDisplaced(s)
				j.returnSetUpRows(s)
			}
		}
	}
	return j.matching
}

// applyChanges brings rows up to date where only mutable fields changed.
func (j *judge) applyChanges() {
	updated := map[int]*history.Row{}
	for _, c := range j.h.Changes {
		if c.Now != nil && !slices.ContainsFunc(c.Fields, func(f history.Field) bool { return !slices.Contains(j.audit.Mutable, f) }) {
			updated[c.Ref] = c.Now
		} else {
			j.changes[c.Ref] = append(j.changes[c.Ref], c)
		}
	}
	j.rows = slices.Clone(j.h.Rows)
	for i, row := range j.rows {
		if now := updated[row.Ref]; now != nil {
			j.rows[i] = asUpdated(row, now)
		}
	}
}

func asUpdated(row, now *history.Row) *history.Row {
	updated := *now
	updated.Absent, updated.Seen = row.Absent, row.Seen
	return &updated
}

func (j *judge) makeSlots(pooling bool) {
	type poolKey struct {
		key     int
		refused bool
	}
	calls := slices.Clone(j.h.Calls)
	slices.SortStableFunc(calls, func(a, b *history.Call) int { return a.Start.Compare(b.Start) })
	pools := map[poolKey]*slot{}
	for i, call := range calls {
		id := poolKey{call.Key, call.Outcome == history.OutcomeRefused}
		s := pools[id]
		if s != nil && j.joins(s, call) {
			s.calls = append(s.calls, call)
		} else {
			s = &slot{calls: calls[i : i+1 : i+1], key: j.key(call.Key), Interval: call.Interval}
			j.slots = append(j.slots, s)
			if pooling && call.Concurrent {
				pools[id] = s
			}
		}
		s.include(call)
	}
}

// joins reports whether the call's rows cannot be told from the pool's. A real
// client's calls mostly come one by one, and their rows then come in turn.
func (j *judge) joins(s *slot, call *history.Call) bool {
	if j.h.Run.Recorded && !s.need.Open && !s.refused && call.Start.After(s.End) {
		return false
	}
	return call.Concurrent && call.Step == s.step() && call.Start.Before(s.End.Add(j.audit.Settle))
}

// inTime reports whether the row may have arrived within settle of the
// interval. A slow reader thus never makes a row late.
func (j *judge) inTime(row *history.Row, i history.Interval) bool {
	return !row.Seen.Before(i.Start) && !row.Absent.After(i.End.Add(j.audit.Settle))
}

// within reports whether the row came in the slot's window and names its key.
func (j *judge) within(s *slot, row *history.Row) bool {
	return j.inTime(row, s.Interval) && Names(j.audit, s.key, row)
}

// stepOfRow is the step at which to report something about a row.
func (j *judge) stepOfRow(row *history.Row) int {
	if s := j.owner[row.Ref]; s != nil {
		return s.step()
	}
	return j.stepAt(row.Seen)
}
