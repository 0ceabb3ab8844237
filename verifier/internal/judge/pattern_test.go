package judge

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// night is a run in which two people call four tools, each twice with success and once in vain. Lost says which calls leave no row.
func night(lost func(c *history.Call) bool) *history.Result {
	b := newBuilder(history.ByMarker)
	b.Run.Scenarios[0].Steps[0].Verb = "explore"
	for _, tool := range []string{"a", "b", "c", "d"} {
		for _, key := range []int{alice, bob} {
			for n, code := range []int{0, 0, 403} {
				call := b.explored(key, tool, history.Plain, either(code == 0, ok, failed), fmt.Sprintf(`{"n":%d}`, n))
				if call.Code = code; !lost(call) {
					b.Read(b.RowOf(call))
				}
			}
		}
	}
	return Judge(b.Finish())
}

func denied(c *history.Call) bool { return c.Code == 403 }

func numbered(ids ...int) func(*history.Call) bool {
	return func(c *history.Call) bool {
		return slices.ContainsFunc(ids, func(id int) bool { return c.ID == fmt.Sprintf("mv%010d", id) })
	}
}

func TestAFindingNamesItsPattern(t *testing.T) {
	const rest = " All other calls were logged."
	for want, lost := range map[string]func(*history.Call) bool{
		"Denied calls lack a row: 8 of 8, on 4 tools (a, b, c, d)." + rest: denied,
		"The calls of b, d lack a row: 12 of 12." + rest:                   func(c *history.Call) bool { return c.Tool == "b" || c.Tool == "d" },
		"The calls of c by bob lack a row: 3 of 3." + rest:                 func(c *history.Call) bool { return c.Tool == "c" && c.Key == bob },
		"2 of 24 calls are at fault, in no pattern, on 2 tools (a, c).":    numbered(0, 15),
		"Denied calls lack a row: 8 of 8, on 4 tools (a, b, c, d). Further calls at fault: 1, on a.": func(c *history.Call) bool {
			return denied(c) || numbered(0)(c)
		},
	} {
		if got := strings.Join(message.Strings(night(lost).Findings[0].Summary), " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestADoubtAccusesNoCall(t *testing.T) {
	for digest, want := range map[string]string{"same": "The calls of search break this rule: 2 of 2.", "other": "The calls of search are in doubt: 2 of 2."} {
		b := newBuilder(history.ByMarker)
		b.Run.Scenarios[0].Steps[0].Verb = "explore"
		b.Keys = append(b.Keys, &history.Key{Ref: 3, Identity: "(made-up-key)", Bogus: true})
		b.Logged(alice, nil).Digest = "same"
		for range 2 {
			call := b.explored(3, "search", "made-up-key", ok, "{}")
			call.BadKey, call.Digest, call.Prose = true, digest, true
		}
		if got := strings.Join(message.Strings(Judge(b.Finish()).Findings[0].Summary), " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAFindingIsNewIfTheOldPatternDoesNotCoverIt(t *testing.T) {
	ofAlice := func(c *history.Call) bool { return c.Key == alice }
	for name, c := range map[string]struct {
		before, after func(*history.Call) bool
		isNew         bool
	}{
		"the same":                              {denied, denied, false},
		"fewer":                                 {denied, numbered(2), false},
		"one person, and now everybody":         {ofAlice, func(*history.Call) bool { return true }, true},
		"denials, and now a tool too":           {denied, func(c *history.Call) bool { return denied(c) || c.Tool == "a" }, true},
		"at random, and again at random":        {numbered(0, 15), numbered(7, 21), false},
		"at random, and now with a pattern":     {numbered(0, 15), denied, true},
		"with a pattern, and now at random too": {denied, func(c *history.Call) bool { return denied(c) || numbered(0)(c) }, true},
	} {
		if got := history.Compare(night(c.before), night(c.after)); (got.New != nil) != c.isNew {
			t.Errorf("%s: %d are new", name, len(got.New))
		}
	}
}

func TestAKnownFaultHidesNoWorseOneOfItsRule(t *testing.T) {
	misnamed := func(id, email string) func(*builder) {
		return func(b *builder) {
			for range 3 {
				b.Logged(alice, func(r *history.Row) { r.UserID, r.Email = id, email })
			}
		}
	}
	accepted := func(on ...history.Probe) func(*builder) {
		return func(b *builder) {
			b.Logged(alice, nil)
			b.Revoke(alice)
			for _, probe := range []history.Probe{history.ProbeOpen, history.ProbeNew, history.ProbeOpen, history.ProbeNew} {
				if slices.Contains(on, probe) {
					b.Logged(alice, nil).Probe = probe
				} else {
					b.Call(alice, "read", refused, 0).Probe = probe
				}
			}
		}
	}
	scanned := func(files ...string) func(*builder) {
		return func(b *builder) {
			b.Run.Scenarios[0].Steps[0].Verb = "scan"
			for _, file := range files {
				found := message.New("%s contains text that matches %s.", message.New("The file %s", file), "sk_.*")
				b.Observations = append(b.Observations, &history.Observation{Step: 1, Rule: history.SecretLeak, Verdict: history.Fail, Count: 1, Detail: []message.Text{found}})
			}
		}
	}
	judged := func(fill func(*builder)) *history.Result {
		b := newBuilder(history.ByMarker)
		fill(b)
		return Judge(b.Finish())
	}
	for name, c := range map[string]struct{ known, worse func(*builder) }{
		"another person, after an email in capitals": {misnamed("1", "ALICE@example.test"), misnamed("2", "bob@example.test")},
		"new sessions, after open ones":              {accepted(history.ProbeOpen), accepted(history.ProbeOpen, history.ProbeNew)},
		"a key in another file":                      {scanned("old.env"), scanned("old.env", "prod.env")},
	} {
		known := judged(c.known)
		if same, worse := history.Compare(known, judged(c.known)), history.Compare(known, judged(c.worse)); same.New != nil || same.Still == nil || worse.New == nil {
			t.Errorf("%s: %d are new in a like run, and %d in the worse one", name, len(same.New), len(worse.New))
		}
	}
}

func TestAPatternThatOthersExplainIsLeftOut(t *testing.T) {
	var faulty tally
	for _, identity := range []string{"(no-key)", "(made-up-key)"} {
		faulty.add(history.Case{Tool: "get", Identity: identity, Reads: true}, 5)
		faulty.add(history.Case{Tool: "put", Identity: identity}, 2)
	}
	patterns, left := cover(faulty, map[history.Case]int{{Tool: "get", Identity: "alice"}: 1, {Tool: "put", Identity: "alice"}: 1})
	if len(patterns) != 2 || len(left) > 0 || slices.ContainsFunc(patterns, func(p history.Pattern) bool { return p.Traits.Identity == "" || p.Calls != 7 }) {
		t.Errorf("the patterns are %+v, and %+v are in none", patterns, left)
	}
}
