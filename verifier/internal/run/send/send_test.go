package send_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestARateLimitIsWaitedOut(t *testing.T) {
	throttled := 0
	system := &runtest.System{Answer: func(runtest.Call) *session.Reply {
		if throttled++; throttled > 2 {
			return nil
		}
		return &session.Reply{Answered: true, HTTPStatus: 429, RetryAfter: 3 * time.Second}
	}}
	h := system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [call: get]}]", play.Options{}, nil)
	if len(h.Calls) != 3 || h.Calls[0].ID == h.Calls[1].ID || h.Calls[2].Start.Sub(h.Calls[0].End) < 6*time.Second || judge.Findings(h).Verdict != history.Pass {
		t.Errorf("%d calls: %+v", len(h.Calls), judge.Findings(h).Findings)
	}
}

func TestAKeyInAResultIsALeakAndIsMasked(t *testing.T) {
	var stored strings.Builder
	system := &runtest.System{Answer: func(c runtest.Call) *session.Reply { return runtest.OK("you are " + c.Key) }}
	findings := judge.Findings(system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [call: get]}]", play.Options{History: &stored}, nil)).Findings
	if len(findings) != 1 || findings[0].Rule != history.SecretLeak || strings.Contains(stored.String(), "key-1-of") {
		t.Errorf("got %+v, and the history:\n%s", findings, &stored)
	}
}

// A write whose answer is lost may have been carried out.
func TestOnlyAReadIsSentAgainWhenItsAnswerIsLost(t *testing.T) {
	for definition, calls := range map[string]int{`{"annotations":{"readOnlyHint":true}}`: 2, `{}`: 1} {
		lost := false
		system := &runtest.System{Offered: []history.Tool{{Name: "get", Definition: []byte(definition)}}, Answer: func(runtest.Call) *session.Reply {
			if lost {
				return nil
			}
			lost = true
			return &session.Reply{Answered: true, Foreign: true, HTTPStatus: http.StatusBadGateway}
		}}
		h := system.Run(t, runtest.Head+"scenarios: [{name: s, steps: [call: get]}]", play.Options{}, nil)
		if verdict := judge.Findings(h).Verdict; len(h.Calls) != calls || (verdict == history.Pass) != (calls == 2) || verdict == history.Fail {
			t.Errorf("%s was called %d times: %s", definition, len(h.Calls), verdict)
		}
	}
}

func TestAnErrorInAnEnvelopeIsOneIfTheSuiteSaysSo(t *testing.T) {
	system := &runtest.System{Answer: func(c runtest.Call) *session.Reply { return runtest.OK(c.Args) }}
	head := strings.Replace(runtest.Head, "server: {", "server: {failed: data.code != 0, ", 1)
	h := system.Run(t, head+"scenarios: [{name: s, steps: [{call: get, args: {code: 0}}, {call: get, args: {other: 1}}, {call: get, args: {code: 40301}, outcome: error}]}]", play.Options{}, nil)
	if result := judge.Findings(h); result.Verdict != history.Pass || len(h.Calls) != 3 {
		t.Errorf("got %+v", result.Findings)
	}
}
