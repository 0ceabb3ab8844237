package play

import (
	"context"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/source"
)

// ConnectAudit reaches the audit source, and passes over the rows that are there.
func (r *Run) ConnectAudit(ctx context.Context) (err error) {
	switch a := r.Suite.Audit; {
	case a == nil:
		return nil
	case r.Table != nil:
		r.Pacer = pace.New(r.Journal, r.Plan, triaged{r.Table, r.Journal})
		return nil
	case r.Spool != nil:
		r.Spool.Begin()
		r.Source = r.Spool
	case a.Kind == "dsn":
		err = r.openTable(ctx)
	default:
		err = r.openRecords(ctx)
	}
	if err == nil {
		r.noteStore()
		r.Pacer = pace.New(r.Journal, r.Plan, r.Source)
	}
	return err
}

// fetcher returns the way to ask the audit API or command. It logs in first where the suite says how, and again when it is refused.
func (r *Run) fetcher() func(context.Context, *suite.Action, *expr.Scope) (action.Result, error) {
	var vars any
	return func(ctx context.Context, request *suite.Action, scope *expr.Scope) (action.Result, error) {
		feed := r.Suite.Audit.HTTP
		if feed == nil || feed.Login == nil || vars != nil {
			result, err := r.actions.Run(ctx, request, scope.With("vars", vars), r.Suite.Timeout, action.Ordinary)
			if vars == nil || result.Status != http.StatusUnauthorized {
				return result, err
			}
		}
		reader := &Key{scope: map[string]any{"vars": map[string]any{}}}
		if _, err := r.Perform(ctx, feed.Login, reader, r.NewID(), action.Issuing); err != nil {
			return action.Result{Status: http.StatusUnauthorized}, message.Errorf("audit.http.login failed: %w", err)
		}
		vars = reader.scope["vars"]
		return r.actions.Run(ctx, request, scope.With("vars", vars), r.Suite.Timeout, action.Ordinary)
	}
}

// triaged gives a stand-in for the table what the real sources do as they read.
type triaged struct {
	pace.Table
	journal *journal.Journal
}

func (t triaged) Read(ctx context.Context, complete bool, since time.Time) (audit.Batch, error) {
	batch, err := t.Table.Read(ctx, complete, since)
	batch.Rows = slices.DeleteFunc(batch.Rows, func(row *history.Row) bool { return !t.journal.Triage(row) })
	return batch, err
}

func (r *Run) noteStore() {
	store := r.Source.Store()
	store.Address, store.Omitted = r.Text(store.Address), r.Omitted()
	r.Add(history.Event{Store: &store})
}

func (r *Run) records() source.Config {
	var reported sync.Map
	return source.Config{Audit: r.Suite.Audit, Now: r.Now, Inspect: r.inspect, Triage: r.Triage, Other: func(line string, broken bool) {
		if broken && auditrow.CallIDs(r.Plan, line) != nil {
			if _, again := reported.LoadOrStore("broken", true); !again {
				r.Trouble(message.New("A record with the id of a call could not be read: %s", r.Text(line)))
			}
		}
		_, keys := r.Secrets.Scan(line)
		for _, ref := range keys {
			if _, again := reported.LoadOrStore(ref, true); !again && r.Suite.Audit.Kind != "output" { // a program's output is watched anyway
				r.LeakedAt(0, []int{ref}, "", message.New("A line between the audit records"))
			}
		}
	}}
}

func (r *Run) openRecords(ctx context.Context) error {
	opened, err := source.Open(ctx, r.records(), source.Surroundings{Scope: r.Scope, Path: r.Suite.Path, Act: r.fetcher()})
	if err != nil {
		return err
	}
	if closer, isOpen := opened.(io.Closer); isOpen {
		r.OnExit(func() { _ = closer.Close() }) // it was only read
	}
	r.Source = opened
	return nil
}

// Connect reaches a database. Without columns, it is good only for queries.
func (r *Run) Connect(ctx context.Context, address expr.Template, config audit.Config) (*audit.Table, error) {
	text, err := address.Render(r.Scope)
	if err != nil {
		return nil, err
	}
	if config.DSN, err = sqldsn.Parse(text, r.Suite.Dir); err != nil {
		return nil, err
	}
	r.Secrets.Add(config.DSN.Password)
	a := r.Suite.Audit
	config.Zone, config.Settle, config.Skew, config.Now = a.Zone, a.Settle, a.Skew, r.Now
	table, err := audit.Connect(ctx, config)
	if err == nil {
		r.OnExit(func() { _ = table.Close() }) // it only read
	}
	return table, err
}

func (r *Run) openTable(ctx context.Context) (err error) {
	a := r.Suite.Audit
	if r.Database, err = r.Connect(ctx, a.DSN, audit.Config{From: a.From, Where: a.Where, Columns: a.Mapping, IsStated: r.IsStated, Inspect: r.inspect, Triage: r.Triage}); err != nil {
		return err
	}
	if r.Source, err = r.Database.Follow(ctx); err == nil && r.Suite.Explores() && !r.Plan.Recorded {
		if r.earlier, err = r.Database.Snapshot(ctx); err == nil && a.Where != "" {
			err = r.followWholeTable(ctx)
		}
	}
	return err
}

// sumUpSource notes how much was skipped. A source that gave nothing at all shows nothing of the system.
func (r *Run) sumUpSource() {
	if r.Source == nil {
		return
	}
	r.noteStore()
	if s, ok := r.Source.(interface{ Silent() string }); ok && s.Silent() != "" {
		why := r.Text(s.Silent())
		r.Add(history.Event{Gap: &history.Gap{Interval: history.Interval{Start: r.Plan.Started, End: r.Now()}, Why: message.Of(why)}})
		r.Trouble(message.Sentence(why))
	}
}

func (r *Run) inspect(row *history.Row, column, value string) {
	if r.AlsoLeaks != nil && r.AlsoLeaks(value) {
		row.LeakedIn = append(row.LeakedIn, r.Text(column))
	} else {
		r.Inspect(row, column, value)
	}
}

// checkEarlierRows finds what the run has done to the newest rows from before it.
func (r *Run) checkEarlierRows(ctx context.Context) {
	step := r.ExploredAt
	if r.earlier == nil || step == 0 {
		return
	}
	lost, examined, err := r.earlier.Lost(ctx, r.Plan.Audit.Mutable)
	if err != nil {
		r.Trouble(message.Sentence(err))
		return
	}
	if examined > 0 {
		r.Observe(history.Observation{Step: step, Rule: history.RowChanged, Verdict: history.Pass, Count: examined})
	}
	if len(lost) > 0 {
		row := r.Row(r.Plan, lost[0])
		r.Observe(history.Observation{Step: step, Rule: history.RowChanged, Verdict: history.Fail, Count: len(lost), Row: row, Detail: []message.Text{
			message.New("%s was there before the run, and is gone or has changed now.", auditrow.Name(r.Plan.Audit, row)),
		}})
	}
}
