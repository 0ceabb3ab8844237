package follow

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A row that audit.where leaves out counts for no call, but a key in it has leaked all the same. A stream's
// lines are searched as they are read. A table's never reach us, so explore reads it once more without the condition.

// followWholeTable takes the watermark for that read.
func (t *Trail) followWholeTable(ctx context.Context) error {
	a := t.Suite.Audit
	holdsKey := func(row *history.Row) bool {
		for _, field := range auditrow.Fields {
			_, keys := t.Journal.Secrets.Scan(*auditrow.Of(row, field))
			row.Leaks = append(row.Leaks, keys...)
		}
		return row.Leaks != nil || t.Plan.Audit.Has(history.FieldHash) // a chain runs through them all
	}
	table, err := t.Connect(ctx, a.DSN, audit.Config{From: a.From, Columns: a.Mapping, Inspect: t.inspect, Triage: holdsKey})
	if err == nil {
		t.wholeTable, err = table.Follow(ctx)
	}
	return err
}

// checkWholeTrail makes the checks that need the rows which audit.where leaves out.
func (t *Trail) checkWholeTrail(ctx context.Context) {
	if t.wholeTable == nil {
		t.checkChain(nil, t.Plan.Audit.Where == "")
		return
	}
	batch, err := t.wholeTable.Read(ctx, true, t.Journal.Now())
	if err != nil {
		t.Journal.Trouble(message.Sentence(err))
		return
	}
	t.checkChain(batch.Rows, true)
	t.searchLeftOutRows(batch.Rows)
}

// searchLeftOutRows reports the keys that the whole table holds, and the run's own rows do not.
func (t *Trail) searchLeftOutRows(rows []*history.Row) {
	var known []int
	t.Journal.View(func(h *history.History) {
		for _, row := range h.Rows {
			known = append(known, row.Leaks...)
		}
	})
	for _, row := range rows {
		for _, ref := range row.Leaks {
			if slices.Contains(known, ref) {
				continue
			}
			known = append(known, ref)
			where := message.New("%s, which audit.where leaves out,", auditrow.Name(t.Plan.Audit, row))
			if t.Journal.LeakedAt(t.ExploredAt, []int{ref}, "", where); ref == history.MadeUpSecret {
				t.Journal.Observe(history.Observation{Step: t.ExploredAt, Rule: history.SecretLeak, Verdict: history.Fail, Detail: []message.Text{
					message.New("%s contains %s, plain or encoded.", where, "${run.secret}"),
				}})
			}
		}
	}
}
