package pace

import (
	"context"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Refusals are calls with a revoked key that must have done no work.
type Refusals struct {
	Calls []*history.Call
	// FirstRow is how many rows had been read before the first.
	FirstRow int
}

// Overlap is how long after a call its rows could be taken for a later one's.
func (l *Pacer) Overlap() time.Duration {
	if l == nil || !l.byWindow {
		return 0
	}
	return l.settle()
}

// MayHaveWorked waits for the rows of the refusals, and reports whether any may be of work.
// By marker the first does not count: it may well have been cut short.
func (l *Pacer) MayHaveWorked(ctx context.Context, key *history.Key, r Refusals) bool {
	if l == nil || r.Calls == nil {
		return false
	}
	end := r.Calls[len(r.Calls)-1].End
	l.poll(ctx, forEarlier, end, end.Add(l.settle()), nil)
	defer l.lock()()
	return slices.ContainsFunc(l.rows[r.FirstRow:], func(row *history.Row) bool {
		if l.byWindow {
			return row.Outcome != history.RowFailure && auditrow.IsAgent(l.run.Audit, row) && auditrow.Names(l.run.Audit, key, row)
		}
		ids := auditrow.CallIDs(l.run, row.Marker)
		return row.Outcome == history.RowSuccess && slices.ContainsFunc(r.Calls[1:], func(c *history.Call) bool { return slices.Contains(ids, c.ID) })
	})
}
