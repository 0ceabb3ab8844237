package pace

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// By window, an attempt waits for its rows. Where rows come late, several attempts wait at once if their rows can be
// told apart: by their keys, or by their actions, as list_assets leaves asset.list and get_ticket leaves ticket.get.
//
// A tool's actions are learned from a plain call that had its key to itself. If a row then comes that none of a key's
// waiting attempts usually leaves, nobody can say whose it is. They are all marked as mixed up, and are made again alone.
//
// Sending any calls together and comparing only the totals would need less code. But a failure leaves an unknown number
// of rows, and a row's content is held against its own call. In the simulator that design passed three times as many
// duplicates, left one healthy run in sixteen without a pass, and saved a tenth of the time.

// A Request is an attempt that wants its turn.
type Request struct {
	Key       *history.Key
	Tool      string
	Situation history.Situation
	// Args tell whether two plain calls are the same. It does not matter which of those gets which row.
	Args string
	// Alone is set if no other attempt may wait beside it.
	Alone bool
}

// A Slot is an attempt's place among those that wait.
type Slot struct {
	Request
	// usual counts the rows of the tool's plain calls by action. It is nil if the attempt waits alone.
	usual map[string]int
	rows  []*history.Row
	sent  time.Time
	// shared is set once another attempt with a like key has waited beside it, and mixed once that has gone wrong.
	shared, mixed bool
}

// overlap is what the pacer knows about attempts that wait at once.
type overlap struct {
	slots []*Slot
	// freed is closed, and replaced, when a slot is given up.
	freed chan struct{}
	// queued counts, by key, the attempts that need it to themselves. They go first, or they might never get a turn.
	queued map[*history.Key]int
	// usual has each tool's rows by action, and unusual the situations in which a tool has left others.
	usual   map[string]map[string]int
	unusual map[history.Situation]bool
	// fewest has the fewest rows that a plain success of each tool has left.
	fewest map[string]int
	// hasSilentTool is set once a plain success has left none of the rows that it should. Each such call waits out the whole settling time.
	hasSilentTool bool
}

// MayOverlap reports whether letting attempts wait at once would save time.
func (l *Pacer) MayOverlap() bool {
	return l != nil && l.byWindow && l.holds(func() bool { return l.slowest > 0 || l.hasSilentTool })
}

// Admit waits until the attempt's rows can be told from those of all that are waiting. The slot must be freed.
func (l *Pacer) Admit(ctx context.Context, r Request) *Slot {
	for queued := false; ; {
		unlock := l.lock()
		if queued {
			l.queued[r.Key]--
		}
		s := &Slot{Request: r, usual: l.expects(r)}
		if ctx.Err() != nil || (s.usual == nil || l.queued[r.Key] == 0) && !slices.ContainsFunc(l.rivals(r.Key), func(other *Slot) bool { return !l.fitsBeside(s, other) }) {
			for _, other := range l.rivals(r.Key) {
				s.shared, other.shared = true, true
			}
			l.slots = append(l.slots, s)
			unlock()
			return s
		}
		if queued = s.usual == nil; queued {
			l.queued[r.Key]++
		}
		freed := l.freed
		unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
}

// Free gives a slot up.
func (l *Pacer) Free(s *Slot) {
	defer l.lock()()
	l.slots = slices.DeleteFunc(l.slots, func(other *Slot) bool { return other == s })
	close(l.freed)
	l.freed = make(chan struct{})
}

// rivals returns the waiting attempts whose rows could be taken for the key's. A made-up key has no owner, so any row may be its own.
func (l *Pacer) rivals(key *history.Key) []*Slot {
	return slices.DeleteFunc(slices.Clone(l.slots), func(s *Slot) bool { return !key.Bogus && !s.Key.Bogus && !auditrow.Alike(l.run.Audit, key, s.Key) })
}

func (l *Pacer) fitsBeside(s, other *Slot) bool {
	if s.usual == nil || other.usual == nil || other.mixed {
		return false
	}
	if s.Request == other.Request && s.Situation == history.Plain && l.single[s.Tool] >= 2 {
		return true
	}
	for action := range s.usual {
		if other.usual[action] > 0 {
			return false
		}
	}
	return true
}

// expects returns the rows that an attempt is going to leave, by action, or nil if that is not known.
func (l *Pacer) expects(r Request) map[string]int {
	if r.Alone || r.Key.Bogus || l.unusual[r.Situation] || !l.run.Audit.Has(history.FieldAction) {
		return nil
	}
	return l.usualOf(r.Tool)
}

// UsualRows returns how many rows a tool's plain calls were seen to leave, or 0 if that is not known.
func (l *Pacer) UsualRows(tool string) (rows int) {
	if l == nil {
		return 0
	}
	defer l.lock()()
	return l.fewest[tool]
}

// usualOf returns the rows of a tool's plain calls by action, as they were seen or as other tools' suggest.
func (o *overlap) usualOf(name string) map[string]int {
	if usual := o.usual[name]; usual != nil || strings.Contains(name, "/") {
		return usual
	}
	// If search leaves mcp.search and list leaves mcp.list, then get will leave mcp.get.
	var pattern [2]string
	examples := 0
	for tool, usual := range o.usual {
		if strings.Contains(tool, "/") {
			continue // a method, such as resources/read
		}
		for action, n := range usual {
			before, after, found := strings.Cut(action, tool)
			if !found || n > 1 || len(usual) > 1 || examples > 0 && pattern != [2]string{before, after} {
				return nil
			}
			pattern, examples = [2]string{before, after}, examples+1
		}
	}
	if examples < 2 {
		return nil
	}
	return map[string]int{pattern[0] + name + pattern[1]: 1}
}

// place gives a new row to the first waiting attempt that usually leaves it.
func (l *Pacer) place(row *history.Row) {
	var named *history.Key
	for _, s := range l.slots {
		if s.sent.IsZero() || s.Key.Bogus || !auditrow.Names(l.run.Audit, s.Key, row) {
			continue
		}
		if named = s.Key; byAction(s.rows)[row.Action] < s.usual[row.Action] {
			s.rows = append(s.rows, row)
			return
		}
	}
	if named != nil {
		l.mixUp(named)
	}
}

// mixUp notes that the rows of a key's waiting attempts are not as usual, and reports whether more than one was waiting.
func (l *Pacer) mixUp(key *history.Key) (mixed bool) {
	for _, s := range l.rivals(key) {
		if s.mixed, mixed = s.shared, mixed || s.shared; !s.shared {
			s.usual = nil // the rows are its own, as long as it stays alone
		}
	}
	return mixed
}

// learnFrom takes note of the rows of a call that waited alone.
func (o *overlap) learnFrom(call *history.Call, rows []*history.Row, missed bool) {
	usual, left := o.usualOf(call.Tool), byAction(rows)
	isPlain := call.Situation == history.Plain && call.Outcome == history.OutcomeOK
	if isPlain && missed && len(rows) == 0 && o.usual[call.Tool] == nil {
		o.usual[call.Tool], o.hasSilentTool = left, true
	} else if isPlain && len(rows) > 0 {
		for action, n := range o.usual[call.Tool] {
			left[action] = max(left[action], n)
		}
		o.usual[call.Tool], o.fewest[call.Tool] = left, min(len(rows), cmp.Or(o.fewest[call.Tool], len(rows)))
		return
	}
	for action, n := range left {
		if usual != nil && n > usual[action] {
			o.unusual[call.Situation] = true
		}
	}
}

// conclude writes into the call what the judge needs to know of its slot.
func (s *Slot) conclude(call *history.Call) {
	if call.MixedUp = s.mixed; len(s.rows) > 0 || !s.mixed {
		call.Actions = slices.Sorted(maps.Keys(s.usual))
	}
}

func byAction(rows []*history.Row) map[string]int {
	counts := map[string]int{}
	for _, row := range rows {
		counts[row.Action]++
	}
	return counts
}
