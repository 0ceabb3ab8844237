package follow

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
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/source"
)

// Open reaches the audit source, and passes over the rows that are there.
func (t *Trail) Open(ctx context.Context) (err error) {
	switch a := t.Suite.Audit; {
	case a == nil:
		return nil
	case t.Table != nil:
		t.Pacer = pace.New(t.Journal, t.Plan, triaged{t.Table, t.Journal})
		return nil
	case t.Env.Spool != nil:
		t.Env.Spool.Begin()
		t.Source = t.Env.Spool
	case a.Kind == "dsn":
		err = t.openTable(ctx)
	default:
		err = t.openRecords(ctx)
	}
	if err == nil {
		t.noteStore()
		t.Pacer = pace.New(t.Journal, t.Plan, t.Source)
	}
	return err
}

// fetcher returns the way to ask the audit API or command. It logs in first where the suite says how, and again when it is refused.
func (t *Trail) fetcher() func(context.Context, *suite.Action, *expr.Scope) (action.Result, error) {
	var vars any
	return func(ctx context.Context, request *suite.Action, scope *expr.Scope) (action.Result, error) {
		feed := t.Suite.Audit.HTTP
		if feed == nil || feed.Login == nil || vars != nil {
			result, err := t.Runner.Run(ctx, request, scope.With("vars", vars), t.Suite.Timeout, action.Ordinary)
			if vars == nil || result.Status != http.StatusUnauthorized {
				return result, err
			}
		}
		reader := &credential.Key{Scope: map[string]any{"vars": map[string]any{}}}
		if _, err := t.Actions.Perform(ctx, feed.Login, reader, t.Journal.NewID(), action.Issuing); err != nil {
			return action.Result{Status: http.StatusUnauthorized}, message.Errorf("audit.http.login failed: %w", err)
		}
		vars = reader.Scope["vars"]
		return t.Runner.Run(ctx, request, scope.With("vars", vars), t.Suite.Timeout, action.Ordinary)
	}
}

// triaged gives a stand-in for the table what the real sources do as they read.
type triaged struct {
	pace.Table
	journal *journal.Journal
}

func (table triaged) Read(ctx context.Context, complete bool, since time.Time) (audit.Batch, error) {
	batch, err := table.Table.Read(ctx, complete, since)
	batch.Rows = slices.DeleteFunc(batch.Rows, func(row *history.Row) bool { return !table.journal.Triage(row) })
	return batch, err
}

func (t *Trail) noteStore() {
	store := t.Source.Store()
	store.Address, store.Omitted = t.Journal.Text(store.Address), t.Journal.Omitted()
	t.Journal.Add(history.Event{Store: &store})
}

// Records says how the records of a stream are read.
func (t *Trail) Records() source.Config {
	var reported sync.Map
	return source.Config{Audit: t.Suite.Audit, Now: t.Journal.Now, Inspect: t.inspect, Triage: t.Journal.Triage, Other: func(line string, broken bool) {
		if broken && auditrow.CallIDs(t.Plan, line) != nil {
			if _, again := reported.LoadOrStore("broken", true); !again {
				t.Journal.Trouble(message.New("A record with the id of a call could not be read: %s", t.Journal.Text(line)))
			}
		}
		_, keys := t.Journal.Secrets.Scan(line)
		for _, ref := range keys {
			if _, again := reported.LoadOrStore(ref, true); !again && t.Suite.Audit.Kind != "output" { // a program's output is watched anyway
				t.Journal.LeakedAt(0, []int{ref}, "", message.New("A line between the audit records"))
			}
		}
	}}
}

func (t *Trail) openRecords(ctx context.Context) error {
	opened, err := source.Open(ctx, t.Records(), source.Surroundings{Scope: t.Env.Scope, Path: t.Suite.Path, Act: t.fetcher()})
	if err != nil {
		return err
	}
	if closer, isOpen := opened.(io.Closer); isOpen {
		t.Env.OnExit(func() { _ = closer.Close() }) // it was only read
	}
	t.Source = opened
	return nil
}

// Connect reaches a database. Without columns, it is good only for queries.
func (t *Trail) Connect(ctx context.Context, address expr.Template, config audit.Config) (*audit.Table, error) {
	text, err := address.Render(t.Env.Scope)
	if err != nil {
		return nil, err
	}
	if config.DSN, err = sqldsn.Parse(text, t.Suite.Dir); err != nil {
		return nil, err
	}
	t.Journal.Secrets.Add(config.DSN.Password)
	a := t.Suite.Audit
	config.Zone, config.Settle, config.Skew, config.Now = a.Zone, a.Settle, a.Skew, t.Journal.Now
	table, err := audit.Connect(ctx, config)
	if err == nil {
		t.Env.OnExit(func() { _ = table.Close() }) // it only read
	}
	return table, err
}

func (t *Trail) openTable(ctx context.Context) (err error) {
	a := t.Suite.Audit
	if t.Database, err = t.Connect(ctx, a.DSN, audit.Config{From: a.From, Where: a.Where, Columns: a.Mapping, IsStated: t.Journal.IsStated, Inspect: t.inspect, Triage: t.Journal.Triage}); err != nil {
		return err
	}
	t.Source, err = t.Database.Follow(ctx)
	explores := t.Suite.Explores() && !t.Plan.Recorded
	// A script's own action may be meant to empty the table.
	if err == nil && (explores || !t.Suite.HasActions()) {
		t.earlier, err = t.Database.Snapshot(ctx)
	}
	if err == nil && a.Where != "" && (explores || t.Plan.Audit.Has(history.FieldHash)) {
		err = t.followWholeTable(ctx)
	}
	return err
}

// sumUpSource notes how much was skipped. A source that gave nothing at all shows nothing of the system.
func (t *Trail) sumUpSource() {
	if t.Source == nil {
		return
	}
	t.noteStore()
	if why := t.Journal.Text(t.Source.Silent()); why != "" {
		t.Journal.Add(history.Event{Gap: &history.Gap{Interval: history.Interval{Start: t.Plan.Started, End: t.Journal.Now()}, Why: message.Of(why)}})
		t.Journal.Trouble(message.Sentence(why))
	}
}

func (t *Trail) inspect(row *history.Row, column, value string) {
	if t.AlsoLeaks != nil && t.AlsoLeaks(value) {
		row.LeakedIn = append(row.LeakedIn, t.Journal.Text(column))
	} else {
		t.Journal.Inspect(row, column, value)
	}
}

// checkEarlierRows finds what the run has done to the newest rows from before it.
func (t *Trail) checkEarlierRows(ctx context.Context) {
	step := t.ExploredAt
	if t.earlier == nil {
		return
	}
	lost, examined, err := t.earlier.Lost(ctx, t.Plan.Audit.Mutable)
	if err != nil {
		t.Journal.Trouble(message.Sentence(err))
		return
	}
	if examined > 0 {
		t.Journal.Observe(history.Observation{Step: step, Rule: history.RowChanged, Verdict: history.Pass, Count: examined})
	}
	// Only explore makes calls enough to blame the run for that, as where a log is capped.
	if len(lost) > 0 && (step != 0 || !t.earlier.MayHaveAged(lost)) {
		row := t.Journal.Row(t.Plan, lost[0])
		t.Journal.Observe(history.Observation{Step: step, Rule: history.RowChanged, Verdict: history.Fail, Count: len(lost), Row: row, Detail: []message.Text{
			message.New("%s was there before the run, and is gone or has changed now.", auditrow.Name(t.Plan.Audit, row)),
		}})
	}
}
