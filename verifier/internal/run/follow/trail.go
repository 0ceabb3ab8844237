// Package follow opens the audit trail for a run, and makes the checks on it that need what the history must not hold.
package follow

import (
	"context"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/environment"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/keyring"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// Options are what the caller of a run may say about its rows.
type Options struct {
	// Shelf, if set, takes the settled calls of loads. The history that the run returns then lacks those.
	Shelf *journal.Shelf
	// Table, if set, stands in for the audit source.
	Table pace.Table
}

// A Trail is the audit trail as one run follows it.
type Trail struct {
	Options
	Suite    *suite.Suite
	Plan     *history.Run
	Journal  *journal.Journal
	Env      *environment.Environment
	Runner   *action.Runner
	Actions  *credential.Actions
	Keys     *keyring.Ring
	Progress func(history.Progress)

	// Pacer is nil until the trail is open. Source is where rows come from, and Database the same if that is an SQL table.
	Pacer    *pace.Pacer
	Source   audit.Source
	Database *audit.Table
	// AlsoLeaks, during a sweep, finds keys that are not the run's. ExploredAt is the latest explore step.
	AlsoLeaks  func(string) bool
	ExploredAt int
	// Results has the start of each result that explore got, by call id.
	Results sync.Map

	mu       sync.Mutex
	deferred []deferred
	earlier  *audit.Snapshot
	// wholeTable follows the audit table without audit.where.
	wholeTable *audit.Follower
	shelving   shelving
}

// Conclude makes the final read, and judges the conditions that waited for it.
func (t *Trail) Conclude(ctx context.Context) {
	if t.Pacer == nil {
		return
	}
	t.Progress(history.Progress{Note: "reading the audit table once more"})
	var last time.Time
	t.Journal.View(func(h *history.History) {
		for _, call := range h.Calls {
			last = latest(last, outcome.RowsOf(t.Plan.Audit, call, outcome.Unanswered, nil).Due.Add(-t.Suite.Audit.Settle))
		}
		for _, revocation := range h.Revocations {
			last = latest(last, revocation.End)
		}
	})
	if t.Pacer.FinalRead(ctx, last) {
		t.shelveRest(ctx)
		matched := t.match()
		if matched.LacksRows() {
			t.awaitLateRows(ctx, last)
			matched = t.match()
		}
		t.judgeRows(ctx, matched)
		t.checkEarlierRows(ctx)
		t.checkWholeTrail(ctx)
	}
	t.Env.CheckTap()
	t.sumUpSource()
}

func (t *Trail) match() (matched judge.Interim) {
	t.Journal.View(func(h *history.History) { matched = judge.SoFar(h) })
	return matched
}

// awaitLateRows waits for rows that are missing. If the suite states a settling time, they get three more of those, so
// that a late row is reported as late and not as lost. If not, a row that comes is no fault.
func (t *Trail) awaitLateRows(ctx context.Context, lastCall time.Time) {
	t.Progress(history.Progress{Note: "rows are missing; waiting to see whether they are only late"})
	audit := t.Plan.Audit
	if audit.Patience == 0 || t.Pacer.IsByWindow() { // by window, each call has had its wait
		t.Pacer.FinalRead(ctx, t.Journal.Now().Add(2*audit.Settle))
		return
	}
	for rows := t.Pacer.Position(); t.Journal.Now().Before(lastCall.Add(audit.Patience)) && t.Pacer.FinalRead(ctx, t.Journal.Now()); {
		if now := t.Pacer.Position(); now > rows {
			if rows = now; !t.match().LacksRows() {
				return
			}
		}
	}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
