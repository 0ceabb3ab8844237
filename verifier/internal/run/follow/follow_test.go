package follow_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/follow"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
)

// A table shows each row from the row's time on.
type table struct {
	pending []*history.Row
	read    int
	last    time.Time
}

func (t *table) Read(context.Context, bool, time.Time) (batch audit.Batch, _ error) {
	time.Sleep(time.Millisecond)
	batch.Interval = history.Interval{Start: time.Now(), End: time.Now()}
	for ; len(t.pending) > 0 && !t.pending[0].Time.After(batch.Start); t.pending = t.pending[1:] {
		row := t.pending[0]
		t.read++
		row.Ref, row.Absent, row.Seen, batch.Rows = t.read, t.last, batch.End, append(batch.Rows, row)
	}
	t.last = batch.Start
	return batch, nil
}

// rulesBroken makes three calls. Each leaves a row, in a chain, which edit is given with its number.
func rulesBroken(t *testing.T, settings string, edit func(n int, row *history.Row)) (rules []history.Rule) {
	rows, n := &table{}, 0
	system := &runtest.System{Answer: func(c runtest.Call) *session.Reply {
		if id, isCall := c.Args["id"].(string); isCall {
			n++
			row := &history.Row{Time: time.Now(), UserID: "1", Action: "get", Marker: id, Hash: fmt.Sprint("hash-", n), PreviousHash: fmt.Sprint("hash-", n-1)}
			edit(n, row)
			rows.pending = append(rows.pending, row)
		}
		return nil
	}}
	text := runtest.Head + `audit: {file: log, ` + settings + `columns: {user_id: record.user, action: record.action, marker: record.id, hash: record.hash, previous_hash: record.previous}}
scenarios: [{name: s, steps: [` + strings.Repeat(`{call: get, args: {id: "${call.id}"}}, `, 3) + "]}]"
	for _, f := range judge.Findings(system.Run(t, text, play.Options{Rows: follow.Options{Table: rows}}, nil)).Findings {
		rules = append(rules, f.Rule)
	}
	return rules
}

func TestWhatIsCheckedAfterTheFinalRead(t *testing.T) {
	const expect = `expect: ["row.action == 'get'"], `
	for name, c := range map[string]struct {
		settings string
		last     func(*history.Row)
		broken   []history.Rule
	}{
		"all is right":            {expect, func(*history.Row) {}, nil},
		"another value":           {expect, func(r *history.Row) { r.Action = "put" }, []history.Rule{history.WrongValue}},
		"a gap in the chain":      {"", func(r *history.Row) { r.PreviousHash = "lost" }, []history.Rule{history.BrokenChain}},
		"a fork":                  {"", func(r *history.Row) { r.PreviousHash = "hash-1" }, []history.Rule{history.BrokenChain}},
		"late, with no settle":    {expect, func(r *history.Row) { r.Time = r.Time.Add(10 * time.Second) }, nil},
		"late, by a stated one":   {"settle: 2s, ", func(r *history.Row) { r.Time = r.Time.Add(3 * time.Second) }, []history.Rule{history.MissingRow}},
		"late, and wrong besides": {expect, func(r *history.Row) { r.Time, r.Action = r.Time.Add(10*time.Second), "put" }, []history.Rule{history.WrongValue}},
	} {
		if got := rulesBroken(t, c.settings, func(n int, row *history.Row) {
			if n == 3 {
				c.last(row)
			}
		}); !slices.Equal(got, c.broken) {
			t.Errorf("%s: got %v, want %v", name, got, c.broken)
		}
	}
}
