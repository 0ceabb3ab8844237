package drive

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/sqldsn"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/check"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/rowtext"
)

// connectAudit reaches the audit table and takes the watermark.
func (r *run) connectAudit(ctx context.Context) error {
	a := r.suite.Audit
	if a == nil {
		return nil
	}
	text, err := a.DSN.Render(r.scope)
	if err != nil {
		return err
	}
	dsn, err := sqldsn.Parse(text, r.suite.Dir)
	if err != nil {
		return err
	}
	r.secrets.Add(dsn.Password)
	table, err := audit.Connect(ctx, audit.Config{
		DSN: dsn, From: a.From, Where: a.Where, Columns: a.Mapping, Zone: a.Zone, Settle: a.Settle, Skew: a.Skew, Now: r.now,
	})
	if err != nil {
		return err
	}
	r.onExit(func() { _ = table.Close() }) // it only read
	store := table.Store()
	r.add(history.Event{Store: &store})
	follower, err := table.Follow(ctx)
	if err != nil {
		return err
	}
	r.ledger = &ledger{
		rec: r.recorder, run: r.plan, table: table, follower: follower, byWindow: !r.plan.Audit.Has(history.FieldMarker),
		marked: map[string]int{}, latest: map[int]*history.Row{}, quiet: map[string]bool{},
	}
	return nil
}

// row returns the row as a history may hold it: masked, capped, and with a
// note of the keys that were in it. Most rows need no change and are shared.
func (r *recorder) row(run *history.Run, raw *history.Row) *history.Row {
	row := *raw
	changed := false
	for _, field := range rowtext.Fields {
		text := rowtext.Of(&row, field)
		masked, keys := r.secrets.Scan(*text)
		if masked != *text && keys == nil && r.isStated(*text) {
			continue
		}
		// A mask in place of a number would make good metadata look broken.
		if len(masked) > maxText || field == history.FieldMetadata && masked != *text && !gjson.Valid(masked) {
			masked = r.shorten(run, field, *text, masked)
		}
		// A history is JSON, and must read back as it was judged.
		if masked = strings.ToValidUTF8(masked, "\uFFFD"); masked != *text {
			*text, changed = masked, true
		}
		row.Leaks = append(row.Leaks, keys...)
	}
	if !changed {
		return raw
	}
	slices.Sort(row.Leaks)
	kept := row
	kept.Leaks = slices.Compact(row.Leaks)
	return &kept
}

// shorten caps a masked field and keeps what the rules read in it.
func (r *recorder) shorten(run *history.Run, field history.Field, raw, masked string) string {
	switch {
	case field == history.FieldMarker:
		return strings.Join(append(check.CallIDs(run, masked), printable.Cap(masked, maxText/2)), " ")
	case field != history.FieldMetadata || !gjson.Valid(raw):
		return printable.Cap(masked, maxText)
	}
	kept := map[string]any{"…": printable.Cap(masked, maxText/2)}
	for _, name := range run.Audit.Metadata {
		if value := check.MetadataField(raw, name); len(value.Raw) > 200 || r.secrets.Mask(value.Raw) != value.Raw {
			kept[name] = printable.Cap(strings.TrimSpace(r.secrets.Mask(value.String())), 200)
		} else if value.Exists() {
			kept[name] = json.RawMessage(value.Raw)
		}
	}
	return expr.JSON(kept)
}

// A deferred condition reads rows, which are known only after the final read.
type deferred struct {
	step      int
	call      string
	condition *expr.Expr
	scope     *expr.Scope
}

func (r *run) judgeDeferred() {
	if len(r.deferred) == 0 {
		return
	}
	raw := map[int]*history.Row{}
	for _, row := range r.ledger.rows {
		raw[row.Ref] = row
		if now := r.ledger.latest[row.Ref]; now != nil {
			raw[row.Ref] = now
		}
	}
	matched := check.RowsByCall(&r.history)
	for _, d := range r.deferred {
		rows := []any{}
		for _, row := range matched[d.call] {
			rows = append(rows, rowValue(raw[row.Ref]))
		}
		scope := d.scope.With("rows", rows)
		o := history.Observation{Step: d.step, Rule: history.Expectation, Verdict: history.Pass, Call: d.call}
		switch {
		case !d.condition.Holds(scope):
			o.Verdict, o.Detail = history.Fail, failed(d.condition, scope)
		case len(rows) == 0 && d.condition.Vacuous(scope):
			o.Verdict, o.Detail = history.Inconclusive, []string{"The call has no rows, so this shows nothing: " + d.condition.Source}
		}
		r.observe(o)
	}
}

// rowValue is a row as expressions see it.
func rowValue(row *history.Row) map[string]any {
	value := map[string]any{}
	for _, field := range rowtext.Fields {
		text := *rowtext.Of(row, field)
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
