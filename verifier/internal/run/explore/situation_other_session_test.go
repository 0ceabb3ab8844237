package explore_test

import (
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

// A server may tie a session to the key of its first call, and may log nothing but writes.
func TestASessionIsLentAfterItsOwnerHasCalled(t *testing.T) {
	const get = "{call: <show>, args: {<ID>: 1}, "
	for step, tool := range map[string]string{"explore: {}": "new project", get + "as: alice}, " + get + "as: bob, session: alice}": "show"} {
		d, first := newDesk(0), map[int]string{}
		var lent []string
		d.before = func(c runtest.Call) *session.Reply {
			if first[c.Session] == "" {
				first[c.Session] = c.Key
			} else if isBobs(c) && first[c.Session] != c.Key {
				lent = append(lent, c.Tool)
			}
			return nil
		}
		wantTold(t, d.Run(t, d.suite(deskObjects, step), play.Options{}, nil), history.Pass)
		if !slices.Contains(lent, d.names[tool]) {
			t.Errorf("with %s, bob's calls on a session that alice had used were %v", step, lent)
		}
	}
}

func TestALentSessionThatHasIdledOutIsOpenedAgain(t *testing.T) {
	const shared = 4 // after alice's, bob's, and the one for batches
	d, lent := newDesk(0), false
	d.before = func(c runtest.Call) *session.Reply {
		if c.Session == shared {
			lent = lent || isBobs(c)
			return &session.Reply{Answered: true, Foreign: true, Expired: true, HTTPStatus: 404}
		}
		return nil
	}
	h := d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil)
	if lent || !slices.ContainsFunc(h.Phases, func(p *history.Phase) bool { return p.Variant == "expired" }) ||
		!slices.ContainsFunc(h.Calls, func(c *history.Call) bool { return c.Borrowed && c.Outcome == history.OutcomeOK }) {
		t.Errorf("the dead session was lent: %t", lent)
	}
}
