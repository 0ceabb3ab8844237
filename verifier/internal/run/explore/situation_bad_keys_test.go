package explore_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
)

func TestFewRequestsGoWithABadKey(t *testing.T) {
	for name, c := range map[string]struct {
		setting        string
		locksAt, wants int
		verdict        history.Verdict
	}{
		"by default":                 {"", 5, 3, history.Pass},
		"none, if the suite says so": {"bad_keys: 0", 1, 0, history.Pass},
		"a server that locks sooner": {"", 2, 3, history.Inconclusive},
	} {
		t.Run(name, func(t *testing.T) {
			d, bad := newDesk(0), 0
			for i := range 8 {
				d.Offered = append(d.Offered, history.Tool{Name: fmt.Sprint("read", i), Definition: json.RawMessage(`{"annotations":{"readOnlyHint":true}}`)})
			}
			d.before = func(call runtest.Call) *session.Reply {
				switch {
				case call.Key != "given-key-of-the-system":
					if bad++; len(d.records) > 3 {
						t.Error("a bad key was sent before the clean-up")
					}
					return runtest.Status(401)
				case bad >= c.locksAt:
					return runtest.Status(403)
				case strings.HasPrefix(call.Tool, "read"):
					return runtest.OK("")
				}
				return nil
			}
			text := d.suite(deskObjects, "explore: {"+c.setting+"}")
			text = text[:strings.Index(text, "identities:")] + "identities: {alice: {key: given-key-of-the-system, owner: {id: 1}}}" + text[strings.Index(text, "\nobjects:"):]
			verdict, shown := told(t, d.Run(t, text, play.Options{}, nil))
			if bad != c.wants || verdict != c.verdict || strings.Contains(shown, "alice is locked out") != (verdict != history.Pass) {
				t.Errorf("%d requests had a bad key:\n%s", bad, shown)
			}
		})
	}
}

// No result here is marked as an error, and the suite does not say how to tell one.
func TestAResultThatMayBeARefusalIsNotTakenForAccess(t *testing.T) {
	for name, c := range map[string]struct {
		good, bad string
		want      history.Verdict
	}{
		"an error in a field":        {`{"items":[1]}`, `{"error":"no"}`, history.Inconclusive},
		"an envelope with no data":   {`{"code":0,"data":{}}`, `{"code":401,"data":null}`, history.Inconclusive},
		"a flag":                     {`{"gut":true}`, `{"gut":false}`, history.Inconclusive},
		"an object for a list":       {`[1]`, `{"detail":"no"}`, history.Inconclusive},
		"words for data":             {`{"items":[1]}`, `密钥无效`, history.Inconclusive},
		"other words":                {`Found 3 books`, `Error: who are you?`, history.Inconclusive},
		"the same first word":        {`Request succeeded`, `Request failed: 401`, history.Inconclusive},
		"that, in Chinese":           {`请求成功`, `请求失败：401`, history.Inconclusive},
		"words about another object": {`Found the book Dune`, `Found the book Emma`, history.Inconclusive},
		"those, in Chinese":          {`找到图书沙丘`, `找到图书爱玛`, history.Inconclusive},
		"the same Chinese words":     {`找到3本书`, `找到3本书`, history.Fail},
		"the same result":            {`{"items":[1]}`, `{"items":[1]}`, history.Fail},
		"another account's data":     {`{"items":[1],"total":1}`, `{"total":0,"items":[]}`, history.Fail},
		"the same words":             {`Found 3 books`, `Found 3 books`, history.Fail},
	} {
		for steps, rules := range map[string][]history.Rule{
			"explore: {}":                         {history.KeylessAccess, history.RevokedKeyAccepted},
			"{revoke: alice, probe: {call: get}}": {history.RevokedKeyAccepted},
		} {
			t.Run(name+", "+steps, func(t *testing.T) {
				system := &runtest.System{Answer: func(call runtest.Call) *session.Reply {
					if hasGoodKey(call) {
						return runtest.OK(c.good)
					}
					return runtest.OK(c.bad)
				}}
				result := judge.Findings(system.Run(t, runtest.Head+"scenarios: [{name: s, steps: ["+steps+"]}]", play.Options{}, nil))
				for _, rule := range rules {
					if result.Verdict != c.want || !slices.ContainsFunc(result.Findings, func(f history.Finding) bool { return f.Rule == rule && f.Verdict == c.want }) {
						t.Errorf("want %s %s, got %s: %+v", c.want, rule, result.Verdict, result.Findings)
					}
				}
			})
		}
	}
}

func TestAnObjectOutlivesADeletionThatIsRefusedInAResult(t *testing.T) {
	for name, c := range map[string]struct {
		isRefused bool
		refused   string
		want      history.Verdict
	}{
		"the suite does not say so": {true, "call.code == 401", history.Inconclusive},
		"the suite says so":         {true, "call.code == 401 || has(data.error)", history.Pass},
		"it is carried out":         {false, "call.code == 401", history.Fail},
	} {
		t.Run(name, func(t *testing.T) {
			d, probes := newDesk(0), 0
			d.before = func(call runtest.Call) *session.Reply {
				if call.Revoked.IsZero() || call.Tool != d.names["drop"] {
					return nil
				}
				if probes++; c.isRefused {
					return runtest.OK(`{"error":"no"}`)
				}
				call.Revoked = time.Time{}
				return d.answerItself(call)
			}
			spec := strings.Replace(d.suite(deskObjects, "explore: {burst: 0}"), "keys:\n", "keys:\n  refused: "+c.refused+"\n", 1)
			verdict, text := told(t, d.Run(t, spec, play.Options{}, nil))
			if d.wantAsBefore(t); probes == 0 || verdict != c.want || strings.Contains(text, "did not delete it") {
				t.Errorf("after %d deletions with a revoked key:\n%s", probes, text)
			}
		})
	}
}

func TestANewObjectIsDeletedThoughItsResultReadsLikeARefusal(t *testing.T) {
	d := newDesk(0)
	d.last = 396
	spec := strings.Replace(d.suite(deskObjects, "explore: {burst: 0}"), "keys:\n", "keys:\n  refused: call.code == 401 || call.text.contains('401')\n", 1)
	d.Run(t, spec, play.Options{}, nil)
	if d.wantAsBefore(t); d.last < 401 {
		t.Errorf("the last id is %d", d.last)
	}
}
