package pace

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

const settle = time.Second

// A table gives a row once its time has come.
type table struct{ rows []*history.Row }

func (t *table) Read(context.Context, bool, time.Time) (batch audit.Batch, _ error) {
	time.Sleep(time.Microsecond)
	batch.Start, batch.End = time.Now(), time.Now()
	for len(t.rows) > 0 && t.rows[0].Time.Before(batch.Start) {
		batch.Rows, t.rows = append(batch.Rows, t.rows[0]), t.rows[1:]
	}
	return batch, nil
}

func TestHowLongWorkWaits(t *testing.T) {
	alice, bob := &history.Key{Ref: 1, Identity: "alice", ID: "k1"}, &history.Key{Ref: 2, Identity: "bob", ID: "k2"}
	type rig struct {
		call func(key *history.Key, outcome history.Outcome, lag time.Duration)
		open func(rows int)
	}
	const ok, lost = history.OutcomeOK, time.Hour
	for name, c := range map[string]struct {
		work    func(rig)
		settles int
	}{
		"prompt rows":                 {func(r rig) { r.call(alice, ok, 0); r.call(alice, ok, 0) }, 0},
		"a lost row":                  {func(r rig) { r.call(alice, ok, lost) }, 1},
		"a call after a failed one":   {func(r rig) { r.call(alice, history.OutcomeError, 0); r.call(alice, ok, 0) }, 1},
		"another key's after one":     {func(r rig) { r.call(alice, history.OutcomeError, 0); r.call(bob, ok, 0) }, 0},
		"sessions that write nothing": {func(r rig) { r.open(0); r.call(alice, ok, 0); r.open(0); r.call(alice, ok, 0) }, 1},
		"sessions that write a row":   {func(r rig) { r.open(1); r.call(alice, ok, 0); r.open(1); r.call(alice, ok, 0) }, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			j, log, began := journal.New(io.Discard, "."), &table{}, time.Now()
			l := New(j, &history.Run{Audit: &history.Audit{Settle: settle, Mapped: []history.Field{history.FieldKeyID}}}, log)
			c.work(rig{func(key *history.Key, outcome history.Outcome, lag time.Duration) {
				l.BeforeCall(t.Context(), key)
				call := &history.Call{Interval: history.Interval{Start: j.Now(), End: j.Now()}, Outcome: outcome, Asks: &history.Asks{Rows: &history.Count{Min: 1}, RowsFor: outcome}}
				log.rows = append(log.rows, &history.Row{KeyID: key.ID, Time: time.Now().Add(lag)})
				l.AfterCall(t.Context(), call, key, l.Position(), true)
			}, func(rows int) {
				l.Phase(t.Context(), SetUp{Kind: history.PhaseOpen, Key: alice}, func() bool {
					for range rows {
						log.rows = append(log.rows, &history.Row{KeyID: alice.ID, Time: time.Now()})
					}
					return true
				})
			}})
			if took := time.Since(began).Round(settle / 10); took != time.Duration(c.settles)*settle {
				t.Errorf("%s took %s", name, took)
			}
		})
	}
}

// By owner, the row of a login could be taken for a second row of the call before it.
func TestIssuingAKeyWaitsForTheOwnersCallsUnlessRowsNameTheKey(t *testing.T) {
	for field, settles := range map[history.Field]time.Duration{history.FieldUserID: 1, history.FieldKeyID: 0} {
		synctest.Test(t, func(t *testing.T) {
			j, log, began := journal.New(io.Discard, "."), &table{}, time.Now()
			l := New(j, &history.Run{Audit: &history.Audit{Settle: settle, Mapped: []history.Field{history.FieldUserID, field}}}, log)
			call := &history.Call{Interval: history.Interval{Start: j.Now(), End: j.Now()}, Outcome: history.OutcomeOK}
			log.rows = append(log.rows, &history.Row{UserID: "1", KeyID: "k1", Time: time.Now()})
			l.AfterCall(t.Context(), call, &history.Key{Ref: 1, Identity: "alice", UserID: "1", ID: "k1"}, l.Position(), true)
			l.Phase(t.Context(), SetUp{Kind: history.PhaseIssue, Key: &history.Key{Identity: "alice", UserID: "1"}}, func() bool { return true })
			if took := time.Since(began).Round(settle / 10); took != settles*settle {
				t.Errorf("with %s it took %s", field, took)
			}
		})
	}
}

func TestAWaitEndsWithTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, began := journal.New(io.Discard, "."), time.Now()
		l := New(j, &history.Run{Audit: &history.Audit{Settle: settle}}, &table{})
		ctx, cancel := context.WithTimeout(t.Context(), settle/10)
		defer cancel()
		if read := l.FinalRead(ctx, j.Now()); read || l.IsBroken() || time.Since(began) > settle/5 {
			t.Errorf("read: %t, broken: %t, after %s", read, l.IsBroken(), time.Since(began))
		}
	})
}
