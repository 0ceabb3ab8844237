package play

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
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

// judgeRows judges the conditions on rows: those of steps, and audit.expect.
func (r *Run) judgeRows() {
	objects := r.ExploredAt != 0 && r.Plan.Audit.Has(history.FieldResourceID)
	if len(r.deferred)+len(r.Suite.Audit.Expect) == 0 && !objects {
		return
	}
	var shares []auditrow.Share
	r.View(func(h *history.History) { shares = r.Share(h) })
	r.judgeValues(shares)
	r.noteSightings(shares)
	matched := map[string][]*history.Row{}
	for _, share := range shares {
		if share.Exact && len(r.deferred) > 0 {
			matched[share.Call.ID] = share.Rows
		}
	}
	for _, d := range r.deferred {
		rows := []any{}
		for _, row := range matched[d.call] {
			rows = append(rows, rowValue(r.Pacer.Unmasked(row)))
		}
		scope := d.scope.With("rows", rows)
		o := history.Observation{Step: d.step, Rule: history.Expectation, Verdict: history.Pass, Call: d.call, Aspect: r.Text(d.condition.Source)}
		switch holds, err := d.condition.Decide(r.life, scope, r.Suite.Timeout); {
		case err != nil:
			o.Verdict, o.Detail = history.Inconclusive, []message.Text{message.Sentence(err)}
		case !holds:
			o.Verdict, o.Detail = history.Fail, failed(d.condition, scope)
		case len(rows) == 0 && d.condition.Vacuous(scope):
			o.Verdict, o.Detail = history.Inconclusive, []message.Text{message.New("The call has no rows, so this shows nothing: %s", d.condition.Source)}
		}
		r.Observe(o)
	}
}

func (r *Run) judgeValues(shares []auditrow.Share) {
	held, broken, keys := map[int]int{}, map[*expr.Expr]int{}, r.AllKeys()
	for _, share := range shares {
		call := share.Call
		if !share.Named || len(r.Suite.Audit.Expect) == 0 {
			continue
		}
		outer := r.Scope.With("identity", keys[call.Key-1].scope).With("call", func() any {
			return map[string]any{"id": call.ID, "traceparent": auditrow.Traceparent(call.ID), "tool": call.Tool, "ok": call.Outcome == history.OutcomeOK, "code": int64(call.Code)}
		})
		for _, row := range share.Rows {
			scope := outer.With("row", rowValue(r.Pacer.Unmasked(row)))
			for _, condition := range r.Suite.Audit.Expect {
				if !share.Exact && condition.Uses("call") {
					continue
				}
				if holds, err := condition.Decide(r.life, scope, r.Suite.Timeout); err != nil {
					r.Trouble(message.Sentence(err))
					return
				} else if holds {
					held[call.Step]++
				} else if broken[condition]++; broken[condition] <= mostRecorded || r.Plan.Waivers != nil {
					r.Observe(history.Observation{
						Step: call.Step, Rule: history.WrongValue, Verdict: history.Fail, Call: call.ID, Row: row, Aspect: r.Text(condition.Source), Detail: failed(condition, scope),
					})
				}
			}
		}
	}
	for _, step := range slices.Sorted(maps.Keys(held)) {
		r.Observe(history.Observation{Step: step, Rule: history.WrongValue, Verdict: history.Pass, Count: held[step]})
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
func (r *Run) noteSightings(shares []auditrow.Share) {
	for _, share := range shares {
		result, held := r.results.Load(share.Call.ID)
		for _, row := range share.Rows {
			if held && row.ResourceID != "" && strings.Contains(result.(string), row.ResourceID) {
				r.Add(history.Event{Sighting: &history.Sighting{Call: share.Call.ID, Text: row.ResourceID}})
			}
		}
	}
}

// mostRecorded is how many rows that break one condition are recorded. The patterns of an explore step take them all.
const mostRecorded = 5000

// mostShown is how many faults of one kind are recorded in full.
const mostShown = 20
