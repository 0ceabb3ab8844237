package dial_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestAnIdentityKeepsItsSessionUntilTheServerForgetsIt(t *testing.T) {
	var sessions []int
	system := &runtest.System{Answer: func(c runtest.Call) *session.Reply {
		if sessions = append(sessions, c.Session); len(sessions) == 3 {
			return &session.Reply{Answered: true, HTTPStatus: http.StatusNotFound, Expired: true}
		}
		return nil
	}}
	h := system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [call: get, call: get, call: get]}]", play.Options{}, nil)
	if verdict := judge.Findings(h).Verdict; !slices.Equal(sessions[:4], []int{1, 1, 1, 2}) || verdict != history.Pass {
		t.Errorf("got %s, on the sessions %v", verdict, sessions)
	}
}

// A server need not announce that its tools have changed.
func TestTheToolsAreListedOnceMoreIfARuleRestsOnThem(t *testing.T) {
	for policy, want := range map[string]history.Verdict{"policy: {deny: [wipe]}\n": history.Fail, "policy: {deny: [other]}\n": history.Pass, "": history.Pass} {
		system := &runtest.System{}
		system.Answer = func(runtest.Call) *session.Reply {
			system.Offered = []history.Tool{{Name: "get", Definition: []byte(`{}`)}, {Name: "wipe", Definition: []byte(`{"name":"wipe"}`)}}
			return nil
		}
		h := system.Run(t, runtest.Head+policy+"scenarios: [{name: s, steps: [call: get]}]", play.Options{}, nil)
		if verdict := judge.Findings(h).Verdict; verdict != want || (len(h.Listings) > 1) != (policy != "") {
			t.Errorf("with %q: %s, after %d listings", policy, verdict, len(h.Listings))
		}
	}
}
