package outcome

import (
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

func TestWhatBecameOfACall(t *testing.T) {
	const alice, bob, carol = 1, 2, 3
	others := OthersIn(&history.History{
		Keys:  []*history.Key{{Ref: alice, Identity: "alice"}, {Ref: bob, Identity: "bob"}, {Ref: carol, Identity: "carol", Tenant: "south"}},
		Calls: []*history.Call{{Key: alice, Tool: "purge", Outcome: history.OutcomeOK}, {Key: bob, Tool: "list", Outcome: history.OutcomeOK, Interval: history.Interval{Start: time.Unix(1, 0)}}},
	})
	failure := history.OutcomeError
	for name, c := range map[string]struct {
		call history.Call
		want Ending
	}{
		"it worked for another":       {history.Call{Key: bob, Tool: "purge", Outcome: failure, Text: "admin role required"}, Denied},
		"only in another tenant":      {history.Call{Key: carol, Tool: "purge", Outcome: failure}, Failed},
		"words that sound like 403":   {history.Call{Key: bob, Tool: "get", Outcome: failure, Text: "permission denied"}, Failed},
		"401 with a key that works":   {history.Call{Key: bob, Tool: "purge", Outcome: history.OutcomeRefused, Code: 401, Situation: history.Plain}, Denied},
		"401 with one that never did": {history.Call{Key: carol, Tool: "purge", Outcome: history.OutcomeRefused, Code: 401, Situation: history.Plain}, Refused},
		"an argument left out":        {history.Call{Key: alice, Tool: "get", Outcome: failure, Manner: history.Manner{Malformed: true}}, Invalid},
		"a rate limit":                {history.Call{Key: alice, Tool: "get", Outcome: failure, Code: 429}, Throttled},
		"a proxy's 502":               {history.Call{Key: alice, Tool: "get", Outcome: failure, Code: 502, Foreign: true}, Unanswered},
		"the tool's own 502":          {history.Call{Key: alice, Tool: "get", Outcome: failure, Code: 502}, Failed},
	} {
		if got := Of(&c.call, others); got != c.want {
			t.Errorf("%s: got ending %d, want %d", name, got, c.want)
		}
	}
}

func TestAnExemptionCoversOnlyItsKind(t *testing.T) {
	call := &history.Call{Tool: "purge", Situation: history.Plain, Outcome: history.OutcomeError, Code: 1}
	for _, c := range []struct {
		unlogged string
		ending   Ending
		least    int
	}{{"failed", Failed, 0}, {"failed", Denied, 1}, {"invalid", Denied, 1}, {"denied", Denied, 0}, {"invalid", Invalid, 0}, {"invalid", Failed, 1}} {
		audit := &history.Audit{Rows: map[string]history.Count{"*": {Min: 1}}, Unlogged: []string{c.unlogged}}
		if got := RowsOf(audit, call, c.ending, nil).Least; got != c.least {
			t.Errorf("unlogged %s, ending %d: %d rows are owed, want %d", c.unlogged, c.ending, got, c.least)
		}
	}
}

func TestWhatAStdioServerMayHaveKeptToItself(t *testing.T) {
	garbled := history.Manner{Garbled: true}
	for name, c := range map[string]struct {
		call   history.Call
		ending Ending
		want   bool
	}{
		"a garbled argument that it could not send": {history.Call{Manner: garbled, Code: -32603}, Failed, true},
		"one that the backend failed on":            {history.Call{Manner: garbled, Code: 500}, Failed, false},
		"a plain failure":                           {history.Call{Code: -32603}, Failed, false},
		"its own rate limit":                        {history.Call{Code: -32000}, Throttled, true},
		"the backend's":                             {history.Call{Code: 429}, Throttled, false},
	} {
		if c.call.Stdio = true; mayHaveStayedLocal(&c.call, c.ending) != c.want {
			t.Error(name)
		}
	}
}

func TestAnExploredSuccessOwesARowForEachTappedRequest(t *testing.T) {
	audit := &history.Audit{Rows: map[string]history.Count{"*": {PerRequest: true}}}
	for outcome, least := range map[history.Outcome]int{history.OutcomeOK: 2, history.OutcomeError: 1} {
		call := &history.Call{Tool: "create", Situation: "optional", Outcome: outcome, Tapped: 2}
		if got := RowsOf(audit, call, Of(call, nil), nil).Least; got != least {
			t.Errorf("with the outcome %s, %d rows are owed", outcome, got)
		}
	}
}

func TestAnErrorThatAStdioServerPassesOnOwesARow(t *testing.T) {
	audit := &history.Audit{Rows: map[string]history.Count{"*": {Min: 1}}}
	malformed, garbled := history.Manner{Malformed: true}, history.Manner{Garbled: true}
	for _, c := range []struct {
		unknownID, text string
		manner          history.Manner
		least           int
	}{
		{"请求失败（HTTP 404）：合同不存在", "请求失败（HTTP 400）：金额不能为负数", malformed, 1},
		{"Error executing tool get: status 404", "Error executing tool edit: status 500", garbled, 1},
		{"后端返回404错误", "后端返回400错误", malformed, 1},
		{"后端返回404错误", "金额不能超过500元", malformed, 0},
		{"Error: status 404", "Error: status 413", garbled, 0},
		{"Error: status 404", "Error: status 400", garbled, 0},
		{"Error: status 404", "Error: status 502", malformed, 0},
		{"Error: status 404", "Error: an amount is at most 500", malformed, 0},
		{"Error: status 404", "MCP error -32602: Input validation error", malformed, 0},
		{"Error: not found", "Error: 400 is too much", malformed, 0},
	} {
		failed := func(tool, text string, manner history.Manner) *history.Call {
			return &history.Call{Tool: tool, Situation: "some", Stdio: true, Outcome: history.OutcomeError, Text: text, Manner: manner}
		}
		others := OthersIn(&history.History{Calls: []*history.Call{failed("get", c.unknownID, history.Manner{MadeUpID: true})}})
		call := failed("edit", c.text, c.manner)
		if got := RowsOf(audit, call, Of(call, others), others).Least; got != c.least {
			t.Errorf("beside %q, %q owes %d rows", c.unknownID, c.text, got)
		}
	}
}
