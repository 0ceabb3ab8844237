package play

import (
	"context"
	"strconv"
	"strings"

	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/auditrow"
	"github.com/mcpverify/mcpverify/verifier/internal/drive/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
)

// ConnectAudit reaches the audit table and takes the watermark.
func (r *Run) ConnectAudit(ctx context.Context) error {
	a := r.Suite.Audit
	if a == nil {
		return nil
	}
	if r.Table != nil {
		r.Pacer = pace.New(r.Journal, r.Plan, r.Table)
		return nil
	}
	text, err := a.DSN.Render(r.Scope)
	if err != nil {
		return err
	}
	dsn, err := sqldsn.Parse(text, r.Suite.Dir)
	if err != nil {
		return err
	}
	r.Secrets.Add(dsn.Password)
	table, err := audit.Connect(ctx, audit.Config{
		DSN: dsn, From: a.From, Where: a.Where, Columns: a.Mapping, Zone: a.Zone, Settle: a.Settle, Skew: a.Skew, Now: r.Now,
	})
	if err != nil {
		return err
	}
	r.OnExit(func() { _ = table.Close() }) // it only read
	store := table.Store()
	r.Add(history.Event{Store: &store})
	follower, err := table.Follow(ctx)
	if err != nil {
		return err
	}
	r.Database, r.Pacer = table, pace.New(r.Journal, r.Plan, follower)
	return nil
}

// A deferred condition reads rows, which are known only after the final read.
type deferred struct {
	step      int
	call      string
	condition *expr.Expr
	scope     *expr.Scope
}

func (r *Run) judgeDeferred() {
	if len(r.deferred) == 0 {
		return
	}
	var matched map[string][]*history.Row
	r.View(func(h *history.History) { matched = r.RowsByCall(h) })
	for _, d := range r.deferred {
		rows := []any{}
		for _, row := range matched[d.call] {
			rows = append(rows, rowValue(r.Pacer.Unmasked(row)))
		}
		scope := d.scope.With("rows", rows)
		o := history.Observation{Step: d.step, Rule: history.Expectation, Verdict: history.Pass, Call: d.call}
		switch {
		case !d.condition.Holds(scope):
			o.Verdict, o.Detail = history.Fail, failed(d.condition, scope)
		case len(rows) == 0 && d.condition.Vacuous(scope):
			o.Verdict, o.Detail = history.Inconclusive, []string{"The call has no rows, so this shows nothing: " + d.condition.Source}
		}
		r.Observe(o)
	}
}

// rowValue is a row as expressions see it.
func rowValue(row *history.Row) map[string]any {
	value := map[string]any{}
	for _, field := range auditrow.Fields {
		text := *auditrow.Of(row, field)
		value[string(field)] = text
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(n, 10) == text && strings.HasSuffix(string(field), "id") {
			value[string(field)] = n
		}
	}
	value["time"], value["metadata"], value["outcome"] = row.Time, expr.JSONOrText(row.Metadata), nil
	if row.Outcome != "" {
		value["outcome"] = row.Outcome == history.RowSuccess
	}
	return value
}
