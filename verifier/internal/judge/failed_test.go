package judge

import (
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
