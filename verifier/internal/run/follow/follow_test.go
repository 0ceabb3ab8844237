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

func TestEachTenantsChainMayBeginWithTheSameHash(t *testing.T) {
	for c, want := range map[[2]string][]history.Rule{{"b", "GENESIS"}: nil, {"b", "000000"}: nil, {"a", "GENESIS"}: {history.BrokenChain}, {"b", "hash-0"}: {history.BrokenChain}} {
		tenant, beginning := c[0], c[1]
		got := rulesBroken(t, "", func(n int, row *history.Row) {
			if row.Tenant = "a"; n != 2 {
				row.PreviousHash = beginning
			}
			if n == 3 {
				row.Tenant = tenant
			}
		})
		if !slices.Equal(got, want) {
			t.Errorf("with a second %s for the tenant %s, got %v", beginning, tenant, got)
		}
	}
}

// Every row takes 3 s, no marker says whose it is, and the suite states no settling time.
func TestALogThatIsAlwaysLate(t *testing.T) {
	const aroundAFailure = "{call: get, as: alice}, {call: fail, as: alice, outcome: error}, {call: export, as: alice}"
	for name, c := range map[string]struct {
		unlogged, steps string
		logsSessions    bool
		verdict         history.Verdict
	}{
		"a failure's row is its own":          {"", aroundAFailure, false, history.Pass},
		"it stands in for no other":           {"export", aroundAFailure, false, history.Fail},
		"a session's row may be taken for it": {"", "{call: get, as: alice}, {call: get, as: bob}", true, history.Inconclusive},
	} {
		rows := &table{}
		system := &runtest.System{}
		log := func(key, action string, at time.Time) {
			rows.pending = append(rows.pending, &history.Row{Time: at.Add(3 * time.Second), UserID: key[:1], KeyID: key[:1], Action: action})
		}
		seen := map[string]bool{}
		system.Answer = func(call runtest.Call) *session.Reply {
			if c.logsSessions && !seen[call.Key] {
				log(call.Key, "session", time.Now().Add(-2*time.Second)) // it was opened one settling time ago
			}
			if seen[call.Key] = true; call.Tool != c.unlogged {
				log(call.Key, call.Tool, time.Now())
			}
			return &session.Reply{Answered: true, OK: call.Tool != "fail", IsError: call.Tool == "fail"}
		}
		system.Offered = []history.Tool{{Name: "get"}, {Name: "fail"}, {Name: "export"}}
		text := `version: 1
server: {url: "http://server.example.test", headers: {Key: "${identity.key}"}}
identities: {alice: {key: a-0123456789, key_id: a, owner: {id: a}}, bob: {key: b-0123456789, key_id: b, owner: {id: b}}}
audit: {file: log, columns: {user_id: record.user, key_id: record.key, action: record.action}}
scenarios: [{name: s, steps: [` + c.steps + "]}]"
		if result := judge.Findings(system.Run(t, text, play.Options{Rows: follow.Options{Table: rows}}, nil)); result.Verdict != c.verdict {
			t.Errorf("%s: got %s, %+v", name, result.Verdict, result.Findings)
		}
	}
}
