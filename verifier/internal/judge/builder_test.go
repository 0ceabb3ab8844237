package judge

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

const (
	alice, bob = 1, 2
	settle     = time.Second
	ms         = time.Millisecond
)

// A builder writes a history as a careful driver and a healthy backend would.
type builder struct {
	*history.History
	now, lastRead time.Time
}

func newBuilder(mode history.Matching) *builder {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	audit := &history.Audit{
		Table: "audit_logs", ActorType: "agent", Metadata: []string{"agent_name"}, Settle: settle, Skew: time.Second, Rows: map[string]history.Count{},
		Actions: map[string][]string{"read": {"asset.read"}, "list": {"asset.list"}},
		Mapped: []history.Field{
			history.FieldID, history.FieldTime, history.FieldActorType, history.FieldUserID, history.FieldEmail,
			history.FieldAction, history.FieldMetadata, history.FieldOutcome,
		},
	}
	if mode != history.ByOwner {
		audit.Mapped = append(audit.Mapped, history.FieldKeyID)
	}
	if mode == history.ByMarker {
		audit.Mapped = append(audit.Mapped, history.FieldMarker)
	}
	return &builder{now: start, lastRead: start, History: &history.History{
		Run: history.Run{
			About: history.About{Started: start}, CallPrefix: "mv", CallIDLength: 12, Audit: audit,
			Scenarios: []history.PlannedScenario{{Name: "s", Steps: []history.PlannedStep{{ID: 1, Name: "step"}}}},
		},
		Keys: []*history.Key{
			{Ref: alice, Identity: "alice", ID: "k1", UserID: "1", Email: "alice@example.test", Issued: true},
			{Ref: bob, Identity: "bob", ID: "k2", UserID: "2", Email: "bob@example.test", Issued: true},
		},
		Steps: []*history.Step{{ID: 1, Interval: history.Interval{Start: start}}},
	}}
}

func (b *builder) pass(d time.Duration) history.Interval {
	start := b.now.Add(time.Microsecond)
	b.now = start.Add(d)
	return history.Interval{Start: start, End: b.now}
}

// wait lets time pass with the table being read.
func (b *builder) wait(d time.Duration) { b.lastRead = b.pass(d).End }

func (b *builder) call(key int, tool string, outcome history.Outcome, rows int) *history.Call {
	call := &history.Call{
		ID: fmt.Sprintf("mv%010d", len(b.Calls)), Step: 1, Key: key, Tool: tool, Interval: b.pass(ms), Outcome: outcome,
		Asks: &history.Asks{},
	}
	if outcome == history.OutcomeOK || rows > 0 {
		call.Asks = &history.Asks{Rows: &history.Count{Min: rows, Open: outcome != history.OutcomeOK}, RowsFor: outcome}
	}
	b.Calls = append(b.Calls, call)
	return call
}

// rowOf is the row that a healthy backend writes for the call.
func (b *builder) rowOf(call *history.Call) *history.Row {
	key := b.Keys[call.Key-1]
	row := &history.Row{
		Time: call.End, ActorType: "agent", UserID: key.UserID, Email: key.Email, Action: "asset." + call.Tool, KeyID: key.ID,
		Metadata: `{"agent_id":"` + key.ID + `","agent_name":"nightly","auth_method":"api_key"}`, Marker: "curl/8 " + call.ID, Outcome: history.RowSuccess,
	}
	if call.Outcome != history.OutcomeOK {
		row.Outcome = history.RowFailure
	}
	return row
}

func bystander(at time.Time) *history.Row {
	return &history.Row{Time: at, ActorType: "user", UserID: "3", Email: "carol@example.test", Action: "login", Outcome: history.RowSuccess}
}

// read makes the rows appear in one read.
func (b *builder) read(rows ...*history.Row) {
	read := b.pass(ms)
	for _, row := range rows {
		row.Ref, row.Absent, row.Seen = len(b.Rows)+1, b.lastRead, read.End
		row.ID = fmt.Sprint(row.Ref)
		if !b.Run.Audit.Has(history.FieldKeyID) {
			row.KeyID = ""
		}
		b.Rows = append(b.Rows, row)
	}
	b.lastRead = read.Start
}

// logged makes a successful call whose one row is altered by edit.
func (b *builder) logged(key int, edit func(*history.Row)) *history.Call {
	call := b.call(key, "read", history.OutcomeOK, 1)
	row := b.rowOf(call)
	if edit != nil {
		edit(row)
	}
	b.read(row)
	return call
}

func (b *builder) revoke(key int) {
	revocation := &history.Revocation{ID: "mvrevocation", Step: 1, Key: key, Interval: b.pass(ms)}
	b.Revocations = append(b.Revocations, revocation)
	b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseRevoke, Key: key, Interval: revocation.Interval})
}

func (b *builder) open() {
	b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseOpen, Key: alice, Interval: b.pass(ms)})
}

// reconnect opens a session, which logs rows as the tools do.
func (b *builder) reconnect(tools ...string) {
	b.open()
	for _, tool := range tools {
		b.read(b.unmarked(tool))
	}
}

// greet shows that a session writes a row as it opens.
func (b *builder) greet() {
	b.reconnect("open")
	b.wait(settle)
}

// hangUp closes a session, and returns the row that this leaves.
func (b *builder) hangUp() *history.Row {
	b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseClose, Key: alice, Interval: b.pass(ms)})
	return b.unmarked("logout")
}

// unmarked is a row of alice's key that carries no call's id.
func (b *builder) unmarked(tool string) *history.Row {
	return b.rowOf(&history.Call{Key: alice, Tool: tool, Interval: history.Interval{End: b.now}, Outcome: history.OutcomeOK})
}

// twoAtOnce makes concurrent calls of two tools, and returns the first, whose row count may be open.
func (b *builder) twoAtOnce(open bool) *history.Call {
	read, list := b.call(alice, "read", history.OutcomeOK, 1), b.call(alice, "list", history.OutcomeOK, 1)
	read.Concurrent, list.Concurrent, read.Asks.Rows.Open = true, true, open
	return read
}

// waver has a revoked key work again after a refusal, within the grace period.
func (b *builder) waver() {
	b.Run.Grace = time.Minute
	b.revoke(alice)
	b.call(alice, "read", refused, 0)
	b.logged(alice, nil)
}

func (b *builder) finish() *history.History {
	b.wait(settle)
	b.FinalRead = new(b.pass(ms))
	b.End = b.now
	return b.History
}

// summary reads "pass", or "fail missing-row".
func summary(r *history.Result) string {
	var rules []string
	for _, f := range r.Findings {
		rules = append(rules, string(f.Rule))
	}
	slices.Sort(rules)
	return strings.Join(append([]string{r.Verdict.String()}, slices.Compact(rules)...), " ")
}

func wantSummary(t testing.TB, h *history.History, want string) *history.Result {
	t.Helper()
	result := Judge(h)
	if got := summary(result); got != want {
		t.Errorf("got %q, want %q: %+v", got, want, result.Findings)
	}
	return result
}
