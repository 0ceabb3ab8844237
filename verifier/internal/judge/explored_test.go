package judge

import (
	"slices"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// Nobody tells explore how many rows a tool leaves, so these rules go by comparing calls.
func TestRowsOfExploredCalls(t *testing.T) {
	// leaves logs a call of the tool "get" with these actions.
	leaves := func(b *builder, situation history.Situation, actions ...string) {
		call := b.explored(alice, "get", situation, ok, `{"q":"a"}`)
		for _, action := range actions {
			row := b.RowOf(call)
			row.Action = action
			b.Read(row)
		}
	}
	ending := func(code int, unlogged ...string) func(*builder) {
		return func(b *builder) {
			b.Run.Audit.Unlogged = unlogged
			leaves(b, history.Plain, "a")
			b.explored(bob, "get", history.Plain, failed, `{"q":"b"}`).Code = code
		}
	}
	for name, c := range map[string]struct {
		build func(*builder)
		want  string
	}{
		"several unlike rows": {func(b *builder) { leaves(b, history.Plain, "a", "b") }, "pass"},
		"the same row twice":  {func(b *builder) { leaves(b, history.Plain, "a", "a") }, "fail extra-row"},
		"twice, as the suite says": {func(b *builder) {
			b.Run.Audit.Rows["get"] = history.Count{Min: 2}
			leaves(b, history.Plain, "a", "a")
		}, "pass"},
		"one row of the usual two is lost": {func(b *builder) {
			leaves(b, history.Plain, "a", "b")
			leaves(b, history.Plain, "a", "b")
			leaves(b, "impersonation", "a")
		}, "fail missing-row"},
		"one of the two rows that the suite gives is lost": {func(b *builder) {
			leaves(b, "impersonation", "a")
			b.Run.Audit.Rows["*"] = history.Count{Min: 2}
			b.Calls[0].AsPlain = true
		}, "fail missing-row"},
		"other arguments may leave fewer": {func(b *builder) {
			leaves(b, "choice", "a")
			b.Run.Audit.Rows["*"] = history.Count{Min: 2}
		}, "pass"},
		"plain calls that vary": {func(b *builder) {
			leaves(b, history.Plain, "a", "b")
			leaves(b, history.Plain, "a")
			leaves(b, "impersonation", "a")
		}, "pass"},
		"an unlogged denial":             {ending(403), "fail missing-row"},
		"one that the suite allows":      {ending(403, "denied"), "pass"},
		"a denial is no mere failure":    {ending(403, "failed", "invalid"), "fail missing-row"},
		"an unlogged invalid call":       {ending(400), "fail missing-row"},
		"an invalid one that is allowed": {ending(400, "invalid"), "pass"},
		"an unlogged throttled call":     {ending(429), "fail missing-row"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			c.build(b)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestWhichCallsNeedARowOfTheirOwn(t *testing.T) {
	for name, c := range map[string]struct {
		outcome history.Outcome
		code    int
		garbled bool
		want    string
	}{
		"a success":               {ok, 0, true, "fail missing-row"},
		"a denial":                {failed, 403, true, "fail missing-row"},
		"a failure":               {failed, 404, false, "fail missing-row"},
		"a failure, when garbled": {failed, 404, true, "pass"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			shared := func(call *history.Call) *history.Row {
				row := b.RowOf(call)
				row.Action, row.Outcome = "discovery", history.RowSuccess
				return row
			}
			for _, tool := range []string{"a", "b", "c", "d", "a", "b", "c", "d"} {
				call := b.explored(alice, tool, history.Plain, ok, "{}")
				b.Read(shared(call), b.RowOf(call))
			}
			call := b.explored(alice, "a", "awkward", c.outcome, `{"kind":"x"}`)
			call.Code, call.Garbled = c.code, c.garbled
			b.Read(shared(call))
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestAMadeUpKeyThatAnOpenToolLetInIsNotChargedWithStrangersRows(t *testing.T) {
	b := newBuilder(history.ByOwner)
	b.Keys, b.Run.Public = append(b.Keys, &history.Key{Ref: 3, Identity: "(made-up-key)", Bogus: true}), []string{"health"}
	b.Logged(alice, nil)
	b.Wait(2 * settle)
	b.Read(&history.Row{Time: b.Elapse(ms).End, ActorType: "agent", UserID: "77", Action: "asset.search", Outcome: history.RowSuccess})
	b.Wait(2 * settle)
	b.explored(3, "health", "made-up-key", ok, "{}").BadKey = true
	if r := Judge(b.Finish()); slices.ContainsFunc(r.Findings, func(f history.Finding) bool { return f.Rule == history.ExtraRow }) {
		t.Errorf("%+v", r.Findings)
	}
}

func TestWhatABadKeysSuccessShows(t *testing.T) {
	for name, c := range map[string]struct {
		digest string
		prose  bool
		want   string
	}{
		"the words that a good key got": {"same", true, "fail keyless-access"},
		"other data":                    {"other", false, "fail keyless-access"},
		"other words":                   {"other", true, "inconclusive keyless-access"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Keys = append(b.Keys, &history.Key{Ref: 3, Identity: "(made-up-key)", Bogus: true})
			b.Logged(alice, nil).Digest = "same"
			call := b.explored(3, "search", "made-up-key", ok, "{}")
			call.BadKey, call.Digest, call.Prose = true, c.digest, c.prose
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestARowOfWorkShowsThatAnOddResultWasNoRefusal(t *testing.T) {
	for isLogged, want := range map[bool]string{true: "fail revoked-key-accepted", false: "inconclusive revoked-key-accepted"} {
		b := newBuilder(history.ByMarker)
		before := b.Logged(alice, nil)
		b.Revoke(alice)
		after := b.Call(alice, before.Tool, ok, 1)
		if before.Form, after.Form, after.Args = "usual", "odd", before.Args; isLogged {
			row := b.RowOf(after)
			row.Outcome = history.RowSuccess
			b.Read(row)
		}
		wantSummary(t, b.Finish(), want)
	}
}

func TestASuccessThatIsLoggedAsAFailure(t *testing.T) {
	for name, c := range map[string]struct {
		// plain and awkward say how those calls are logged. The call with a made-up argument is logged as a failure.
		plain, awkward history.RowOutcome
		prose          bool
		want           string
	}{
		"the server words its failures as results":  {history.RowSuccess, history.RowFailure, true, "pass"},
		"no other call shows that it does":          {history.RowSuccess, history.RowSuccess, true, "fail wrong-outcome"},
		"its results are data":                      {history.RowSuccess, history.RowFailure, false, "fail wrong-outcome"},
		"the log says failure, whatever the result": {history.RowFailure, history.RowFailure, true, "fail wrong-outcome"},
	} {
		b := newBuilder(history.ByMarker)
		for situation, logged := range map[history.Situation]history.RowOutcome{history.Plain: c.plain, "awkward": c.awkward, "optional": history.RowFailure} {
			call := b.explored(alice, "get", situation, ok, `{"q":"`+string(situation)+`"}`)
			call.Garbled, call.Prose, call.Digest = situation == "awkward", c.prose, string(situation)
			row := b.RowOf(call)
			row.Outcome = logged
			b.Read(row)
		}
		if got := summary(Findings(b.Finish())); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// By owner, an administrator's row comes in the window of alice's call, twice.
func TestARowThatComesOnlyWithRevocationsIsNoCalls(t *testing.T) {
	for revokes, want := range map[bool]string{true: "pass", false: "inconclusive missing-row"} {
		b := newBuilder(history.ByOwner)
		for _, tool := range []string{"read", "list"} {
			b.Read(b.RowOf(b.explored(alice, tool, history.Plain, ok, "")))
			if revokes {
				b.Phases = append(b.Phases, &history.Phase{Kind: history.PhaseRevoke, Key: bob, Interval: b.Elapse(time.Millisecond)})
			}
			b.Read(&history.Row{Time: b.Now, ActorType: "agent", UserID: "9", Email: "root@example.test", Action: "asset." + tool})
			b.Wait(2 * settle)
			b.Read(b.RowOf(b.explored(alice, tool, history.Plain, ok, "")))
			b.Wait(2 * settle)
		}
		for _, row := range b.Rows {
			row.Action = "request"
		}
		b.Run.Audit.Actions = nil
		wantSummary(t, b.Finish(), want)
	}
}
