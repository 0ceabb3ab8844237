package judge

import (
	"cmp"
	"net/http"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// A suite may allow a call to fail, and then nobody knows whether the backend did its work. But a call that was
// turned away for its key did none, whatever the suite allows, so its row must not say that it succeeded.
func TestWhichAllowedFailuresMustBeLoggedAsFailures(t *testing.T) {
	ends := func(c *history.Call, outcome history.Outcome, code int) { c.Outcome, c.Code = outcome, code }
	for name, c := range map[string]struct {
		edit  func(*builder, *history.Call)
		known bool
	}{
		"a handshake with no key gets 401": {func(b *builder, c *history.Call) {
			ends(c, refused, http.StatusUnauthorized)
			b.Keys[bob-1].Bogus, c.BadKey, c.Handshake = true, true, true
		}, true},
		"a handshake with a made-up key gets an error": {func(b *builder, c *history.Call) {
			b.Keys[bob-1].Bogus, c.BadKey, c.Handshake = true, true, true
		}, true},
		"a call on another's session gets 403": {func(_ *builder, c *history.Call) { c.Code, c.Borrowed = http.StatusForbidden, true }, true},
		"a load allows errors, and gets 403": {func(_ *builder, c *history.Call) {
			c.Code, c.Asks.Allow = http.StatusForbidden, []history.Outcome{history.OutcomeError}
		}, true},
		"a call gets 401 beside a restart": {func(_ *builder, c *history.Call) {
			ends(c, refused, http.StatusUnauthorized)
			c.Disturbed = true
		}, true},
		"a load allows errors, and gets one": {func(_ *builder, c *history.Call) { c.Asks.Allow = []history.Outcome{history.OutcomeError} }, false},
		"a call fails beside a restart":      {func(_ *builder, c *history.Call) { c.Disturbed = true }, false},
		"a call is cancelled":                {func(_ *builder, c *history.Call) { c.Cancelled = true }, false},
		"a handshake with no key gets a proxy's 502": {func(b *builder, c *history.Call) {
			c.Code, c.Foreign = http.StatusBadGateway, true
			b.Keys[bob-1].Bogus, c.BadKey, c.Handshake = true, true, true
		}, false},
	} {
		for _, logged := range [][]history.RowOutcome{{history.RowFailure}, {history.RowSuccess}, {history.RowFailure, history.RowSuccess}} {
			b := newBuilder(history.ByMarker)
			b.Logged(alice, nil)
			call := b.Call(bob, "read", history.OutcomeError, 0)
			c.edit(b, call)
			for _, outcome := range logged {
				row := b.RowOf(call)
				row.Outcome = outcome
				b.Read(row)
			}
			found := false
			for _, f := range Judge(b.Finish()).Findings {
				found = found || f.Rule == history.WrongOutcome
			}
			if want := c.known && logged[len(logged)-1] == history.RowSuccess; found != want {
				t.Errorf("%s, and is logged as %v: wrong-outcome is %t, want %t", name, logged, found, want)
			}
		}
	}
}

// The call gets an HTTP status in place of a reply, and leaves no row.
func TestACallThatCrashesItsHandlerOwesARow(t *testing.T) {
	for name, c := range map[string]struct {
		code     int
		repeats  []history.Outcome
		unlogged []string
		want     string
	}{
		"a crash each time":         {500, []history.Outcome{failed, failed, failed}, nil, "fail missing-row"},
		"not found each time":       {404, []history.Outcome{failed, failed, failed}, nil, "fail missing-row"},
		"a crash that is not tried": {500, nil, nil, "inconclusive missing-row"},
		"a bad moment":              {500, []history.Outcome{ok, ok, ok}, nil, "pass"},
		"failures go unlogged":      {500, nil, []string{"failed"}, "pass"},
		"a proxy's limit of size":   {413, nil, nil, "pass"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Run.Audit.Unlogged = c.unlogged
			b.Read(b.RowOf(b.explored(alice, "read", history.Plain, ok, "")))
			first := ""
			for _, outcome := range append([]history.Outcome{failed}, c.repeats...) {
				call := b.explored(alice, "read", "awkward", outcome, `{"q":"x"}`)
				if call.RepeatOf, first = first, cmp.Or(first, call.ID); outcome == ok {
					b.Read(b.RowOf(call))
				} else {
					call.Code, call.Foreign = c.code, true
				}
			}
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestAnErrorsRowDoesNotTakeBackAWholeSuccess(t *testing.T) {
	for name, c := range map[string]struct {
		success, failure []string
		want             string
	}{
		"the tool's only row":                             {[]string{"get"}, []string{"get"}, "fail wrong-outcome"},
		"both of its rows":                                {[]string{"find", "get"}, []string{"find", "get"}, "fail wrong-outcome"},
		"the first of its two":                            {[]string{"find", "get"}, []string{"find"}, "pass"},
		"the start, and not the end that all tools share": {[]string{"get", "done"}, []string{"get"}, "pass"},
		"other work":                                      {[]string{"get"}, []string{"find"}, "pass"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Run.Audit.Actions = nil
			log := func(call *history.Call, outcome history.RowOutcome, actions ...string) {
				for _, action := range actions {
					row := b.RowOf(call)
					row.Action, row.Outcome = action, outcome
					b.Read(row)
				}
			}
			log(b.explored(alice, "get", history.Plain, ok, ""), history.RowSuccess, c.success...)
			log(b.explored(alice, "list", history.Plain, ok, ""), history.RowSuccess, "list", "done")
			call := b.explored(alice, "get", "unknown-id", failed, `{"id":9}`)
			log(call, history.RowSuccess, c.failure...)
			log(call, history.RowFailure, "tool.error")
			wantSummary(t, b.Finish(), c.want)
		})
	}
}
