// Package judgetest builds small histories for the tests of the judge and of its matchers.
package judgetest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
)

// Alice and Bob are the refs of the two keys.
const (
	Alice, Bob = 1, 2
	Settle     = time.Second
	ms         = time.Millisecond
)

// A Builder writes a history as a careful driver and a healthy backend would.
type Builder struct {
	*history.History
	// Now is the time in the history, and LastRead when the trail was last read.
	Now, LastRead time.Time
}

// New starts a history whose trail is matched in that way.
func New(mode history.Matching) *Builder {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	audit := &history.Audit{
		Table: "audit_logs", ActorType: "agent", Metadata: []string{"agent_name"}, Settle: Settle, Skew: time.Second, Rows: map[string]history.Count{},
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
	return &Builder{Now: start, LastRead: start, History: &history.History{
		Run: history.Run{
			About: history.About{Started: start}, CallPrefix: "mv", CallIDLength: 12, Audit: audit,
			Scenarios: []history.PlannedScenario{{Name: "s", Steps: []history.PlannedStep{{ID: 1, Name: "step"}}}},
		},
		Keys: []*history.Key{
			{Ref: Alice, Identity: "alice", ID: "k1", UserID: "1", Email: "alice@example.test", Issued: true},
			{Ref: Bob, Identity: "bob", ID: "k2", UserID: "2", Email: "bob@example.test", Issued: true},
		},
		Steps: []*history.Step{{ID: 1, Interval: history.Interval{Start: start}}},
	}}
}

// Elapse lets time pass without a read.
func (b *Builder) Elapse(d time.Duration) history.Interval {
	start := b.Now.Add(time.Microsecond)
	b.Now = start.Add(d)
	return history.Interval{Start: start, End: b.Now}
}

// Wait lets time pass with the table being read.
func (b *Builder) Wait(d time.Duration) { b.LastRead = b.Elapse(d).End }

// Call makes a call whose step asks for so many rows.
func (b *Builder) Call(key int, tool string, outcome history.Outcome, rows int) *history.Call {
	call := &history.Call{
		ID: fmt.Sprintf("mv%010d", len(b.Calls)), Step: 1, Key: key, Tool: tool, Interval: b.Elapse(ms), Outcome: outcome,
		Asks: &history.Asks{},
	}
	if outcome == history.OutcomeOK || rows > 0 {
		call.Asks = &history.Asks{Rows: &history.Count{Min: rows, Open: outcome != history.OutcomeOK}, RowsFor: outcome}
	}
	b.Calls = append(b.Calls, call)
	return call
}

// RowOf is the row that a healthy backend writes for the call.
func (b *Builder) RowOf(call *history.Call) *history.Row {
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

// Bystander is the row of a person who has nothing to do with the run.
func Bystander(at time.Time) *history.Row {
	return &history.Row{Time: at, ActorType: "user", UserID: "3", Email: "carol@example.test", Action: "login", Outcome: history.RowSuccess}
}

// Read makes the rows appear in one read.
func (b *Builder) Read(rows ...*history.Row) {
	read := b.Elapse(ms)
	for _, row := range rows {
		row.Ref, row.Absent, row.Seen = len(b.Rows)+1, b.LastRead, read.End
		row.ID = fmt.Sprint(row.Ref)
		if !b.Run.Audit.Has(history.FieldKeyID) {
			row.KeyID = ""
		}
		b.Rows = append(b.Rows, row)
	}
	b.LastRead = read.Start
}

// Logged makes a successful call whose one row is altered by edit.
func (b *Builder) Logged(key int, edit func(*history.Row)) *history.Call {
	call := b.Call(key, "read", history.OutcomeOK, 1)
	row := b.RowOf(call)
	if edit != nil {
		edit(row)
	}
	b.Read(row)
	return call
}

// Revoke revokes a key.
func (b *Builder) Revoke(key int) {
	revocation := &history.Revocation{ID: "mvrevocation", Step: 1, Key: key, Interval: b.Elapse(ms)}
	b.Revocations = append(b.Revocations, revocation)
	b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseRevoke, Key: key, Interval: revocation.Interval})
}

// OpenSession opens a session of alice's.
func (b *Builder) OpenSession() {
	b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseOpen, Key: Alice, Interval: b.Elapse(ms)})
}

// Reconnect opens a session, which logs rows as the tools do.
func (b *Builder) Reconnect(tools ...string) {
	b.OpenSession()
	for _, tool := range tools {
		b.Read(b.Unmarked(tool))
	}
}

// Greet shows that a session writes a row as it opens.
func (b *Builder) Greet() {
	b.Reconnect("open")
	b.Wait(Settle)
}

// HangUp closes a session, and returns the row that this leaves.
func (b *Builder) HangUp() *history.Row {
	b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseClose, Key: Alice, Interval: b.Elapse(ms)})
	return b.Unmarked("logout")
}

// Unmarked is a row of alice's key that carries no call's id.
func (b *Builder) Unmarked(tool string) *history.Row {
	return b.RowOf(&history.Call{Key: Alice, Tool: tool, Interval: history.Interval{End: b.Now}, Outcome: history.OutcomeOK})
}

// TwoAtOnce makes concurrent calls of two tools, and returns the first, whose row count may be open.
func (b *Builder) TwoAtOnce(open bool) *history.Call {
	read, list := b.Call(Alice, "read", history.OutcomeOK, 1), b.Call(Alice, "list", history.OutcomeOK, 1)
	read.Concurrent, list.Concurrent, read.Asks.Rows.Open = true, true, open
	return read
}

// Waver has a revoked key work again after a refusal, within the grace period.
func (b *Builder) Waver() {
	b.Run.Grace = time.Minute
	b.Revoke(Alice)
	b.Call(Alice, "read", history.OutcomeRefused, 0)
	b.Logged(Alice, nil)
}

// Finish makes the final read, and ends the history.
func (b *Builder) Finish() *history.History {
	b.Wait(Settle)
	b.FinalRead = new(b.Elapse(ms))
	b.End = b.Now
	return b.History
}

// Holders says of each row whose it is: a call's tool, "revocation", "set-up", "extra" or "nobody". A late row has "late" behind that.
func Holders(m *match.Result) string {
	var holders []string
	for _, r := range m.Rows {
		holder := "nobody"
		switch w := r.Work; {
		case slices.ContainsFunc(m.Extras, func(x match.Extra) bool { return x.Row == r }):
			holder = "extra"
		case w == nil:
		case w.Revocation != nil:
			holder = "revocation"
		case w.Call == nil:
			holder = "set-up"
		case r.Late:
			holder = w.Call.Tool + " late"
		default:
			holder = w.Call.Tool
		}
		holders = append(holders, holder)
	}
	return strings.Join(holders, ", ")
}
