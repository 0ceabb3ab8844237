package follow

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A deferred condition reads rows, which are known only after the final read.
type deferred struct {
	step      int
	call      string
	condition *expr.Expr
	scope     *expr.Scope
}

// Defer keeps a condition that reads the rows of a call until those are known.
func (t *Trail) Defer(step int, call string, condition *expr.Expr, scope *expr.Scope) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.deferred = append(t.deferred, deferred{step, call, condition, scope})
}

// judgeRows judges the conditions on rows: those of steps, and audit.expect.
func (t *Trail) judgeRows(ctx context.Context, matched judge.Interim) {
	objects := t.ExploredAt != 0 && t.Plan.Audit.Has(history.FieldResourceID)
	if len(t.deferred)+len(t.Suite.Audit.Expect) == 0 && !objects {
		return
	}
	shares := matched.Shares()
	t.judgeValues(ctx, shares)
	t.noteSightings(shares)
	ofCall := map[string][]*history.Row{}
	for _, share := range shares {
		if share.Exact && len(t.deferred) > 0 {
			ofCall[share.Call.ID] = share.Rows
		}
	}
	for _, d := range t.deferred {
		rows := []any{}
		for _, row := range ofCall[d.call] {
			rows = append(rows, rowValue(t.Pacer.Unmasked(row)))
		}
		scope := d.scope.With("rows", rows)
		o := history.Observation{Step: d.step, Rule: history.Expectation, Verdict: history.Pass, Call: d.call, Aspect: t.Journal.Text(d.condition.Source)}
		switch holds, err := d.condition.Decide(ctx, scope, t.Suite.Timeout); {
		case err != nil:
			o.Verdict, o.Detail = history.Inconclusive, []message.Text{message.Sentence(err)}
		case !holds:
			o.Verdict, o.Detail = history.Fail, d.condition.Failure(scope)
		case len(rows) == 0 && d.condition.Vacuous(scope):
			o.Verdict, o.Detail = history.Inconclusive, []message.Text{message.New("The call has no rows, so this shows nothing: %s", d.condition.Source)}
		}
		t.Journal.Observe(o)
	}
}

func (t *Trail) judgeValues(ctx context.Context, shares []judge.Share) {
	held, broken, keys := map[int]int{}, map[*expr.Expr]int{}, t.Keys.All()
	for _, share := range shares {
		call := share.Call
		if !share.Named || len(t.Suite.Audit.Expect) == 0 {
			continue
		}
		outer := t.Env.Scope.With("identity", keys[call.Key-1].Scope).With("call", func() any {
			return map[string]any{"id": call.ID, "traceparent": auditrow.Traceparent(call.ID), "tool": call.Tool, "ok": call.Outcome == history.OutcomeOK, "code": int64(call.Code)}
		})
		for _, row := range share.Rows {
			scope := outer.With("row", rowValue(t.Pacer.Unmasked(row)))
			for _, condition := range t.Suite.Audit.Expect {
				if !share.Exact && condition.Uses("call") {
					continue
				}
				if holds, err := condition.Decide(ctx, scope, t.Suite.Timeout); err != nil {
					t.Journal.Trouble(message.Sentence(err))
					return
				} else if holds {
					held[call.Step]++
				} else if broken[condition]++; broken[condition] <= mostRecorded || t.Plan.Waivers != nil {
					t.Journal.Observe(history.Observation{
						Step: call.Step, Rule: history.WrongValue, Verdict: history.Fail, Call: call.ID, Row: row, Aspect: t.Journal.Text(condition.Source), Detail: condition.Failure(scope),
					})
				}
			}
		}
	}
	for _, step := range slices.Sorted(maps.Keys(held)) {
		t.Journal.Observe(history.Observation{Step: step, Rule: history.WrongValue, Verdict: history.Pass, Count: held[step]})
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

// noteSightings records which rows name an object that their call's result showed, since the judge will not have that result.
func (t *Trail) noteSightings(shares []judge.Share) {
	for _, share := range shares {
		result, held := t.Results.Load(share.Call.ID)
		for _, row := range share.Rows {
			if held && row.ResourceID != "" && strings.Contains(result.(string), row.ResourceID) {
				t.Journal.Add(history.Event{Sighting: &history.Sighting{Call: share.Call.ID, Text: row.ResourceID}})
			}
		}
	}
}

// mostRecorded is how many rows that break one condition are recorded. The patterns of an explore step take them all.
const mostRecorded = 5000

// mostShown is how many faults of one kind are recorded in full.
const mostShown = 20
