package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// threeTools has alice and bob call each of three tools twice. Edit is given each right row.
func threeTools(matching history.Matching, edit func(c *history.Call, r *history.Row)) *history.History {
	b, tools := newBuilder(matching), []string{"find", "show", "count"}
	listing := &history.Listing{Subject: "alice"}
	for _, tool := range tools {
		listing.Tools = append(listing.Tools, history.Tool{Name: tool})
	}
	b.Listings = append(b.Listings, listing)
	for _, key := range []int{alice, bob} {
		for _, tool := range slices.Concat(tools, tools) {
			call := b.explored(key, tool, history.Plain, ok, "")
			row := b.RowOf(call)
			row.Action, row.Metadata = "mcp."+tool, fmt.Sprintf(`{"agent_name":"agent %d","tool":%q}`, key, tool)
			edit(call, row)
			b.Read(row)
			b.Wait(2 * settle)
		}
	}
	return b.Finish()
}

func TestARequiredFieldThatNamesTheCallerMustNameNoOther(t *testing.T) {
	const wrong = "fail wrong-owner"
	alices := fmt.Sprint("agent ", alice)
	for name, c := range map[string]struct {
		// agent returns what the nth row has in place of its own agent's name, or "".
		agent func(n int, c *history.Call) string
		want  string
	}{
		"each has their own":          {func(int, *history.Call) string { return "" }, "pass"},
		"all have one":                {func(int, *history.Call) string { return "nightly" }, "pass"},
		"each tool has one":           {func(_ int, c *history.Call) string { return c.Tool }, "pass"},
		"each call has one":           {func(n int, _ *history.Call) string { return fmt.Sprint(n) }, "pass"},
		"it is that of a replica":     {func(n int, _ *history.Call) string { return map[int]string{11: alices}[n] }, "pass"},
		"one tool always has alice's": {func(_ int, c *history.Call) string { return map[string]string{"show": alices}[c.Tool] }, wrong},
		"one tool has a default":      {func(_ int, c *history.Call) string { return map[string]string{"show": "unknown"}[c.Tool] }, wrong},
		"one tool always has alice's, and one row a default": {func(n int, c *history.Call) string {
			return either(n == 2, "unknown", map[string]string{"show": alices}[c.Tool])
		}, wrong},
		"calls at once mix them up": {func(n int, c *history.Call) string {
			c.AtOnce = n == 11
			return map[int]string{11: alices}[n]
		}, wrong},
		"it goes with the session": {func(n int, c *history.Call) string {
			c.Borrowed = c.Key == bob && c.Tool == "show"
			return map[int]string{7: alices, 10: alices}[n]
		}, "pass"},
	} {
		for _, matching := range []history.Matching{history.ByMarker, history.ByKey} {
			t.Run(fmt.Sprint(name, " by ", matching), func(t *testing.T) {
				n := 0
				wantSummary(t, threeTools(matching, func(call *history.Call, r *history.Row) {
					if agent := c.agent(n, call); agent != "" {
						r.Metadata = fmt.Sprintf(`{"agent_name":%q}`, agent)
					}
					n++
				}), c.want)
			})
		}
	}
}

func TestACallMustNotBeLoggedUnderAnotherToolsName(t *testing.T) {
	const wrong = "fail wrong-action"
	for name, c := range map[string]struct{ replace, with, want string }{
		"as the work that it does": {"show", "find", "pass"},
		"in the metadata":          {`"tool":"show"`, `"tool":"find"`, wrong},
		"under an older name":      {"show", "display", "pass"},
		"as the next to call":      {`"tool":"show"`, `"tool":"show","next":"find"`, "pass"},
	} {
		for _, matching := range []history.Matching{history.ByMarker, history.ByKey} {
			t.Run(fmt.Sprint(name, " by ", matching), func(t *testing.T) {
				wantSummary(t, threeTools(matching, func(_ *history.Call, r *history.Row) {
					r.Action, r.Metadata = strings.ReplaceAll(r.Action, c.replace, c.with), strings.ReplaceAll(r.Metadata, c.replace, c.with)
				}), c.want)
			})
		}
	}
}

func TestACallMustNotBeLoggedAsTheOneBeforeIt(t *testing.T) {
	n := 0
	wantSummary(t, threeTools(history.ByMarker, func(_ *history.Call, r *history.Row) {
		if n++; n == 5 {
			r.Action = "mcp.find"
		}
	}), "fail wrong-action")
}

func TestAFailedWriteThatChangedItsObjectMustBeLoggedSo(t *testing.T) {
	state := history.FieldChange{Name: "state", Old: "open", New: "closed", Sent: true}
	attempts := history.FieldChange{Name: "failed_attempts", Old: "0", New: "1"}
	for name, c := range map[string]struct {
		effect history.Effect
		rows   []history.Row
		want   string
	}{
		"it changed nothing":           {history.Effect{}, []history.Row{{Outcome: history.RowFailure}}, "pass"},
		"the system counted it":        {history.Effect{Fields: []history.FieldChange{attempts}}, []history.Row{{Outcome: history.RowFailure}}, "pass"},
		"it changed a field":           {history.Effect{Fields: []history.FieldChange{state}}, []history.Row{{Outcome: history.RowFailure}}, "fail wrong-outcome"},
		"it deleted the object":        {history.Effect{Gone: true}, []history.Row{{Outcome: history.RowFailure}}, "fail wrong-outcome"},
		"its row has the change":       {history.Effect{Fields: []history.FieldChange{state}}, []history.Row{{Outcome: history.RowFailure, Before: `{"state":"open"}`}}, "pass"},
		"another row has its work":     {history.Effect{Gone: true}, []history.Row{{Outcome: history.RowSuccess, Action: "stored"}, {Outcome: history.RowFailure}}, "pass"},
		"failures go unlogged":         {history.Effect{}, nil, "pass"},
		"and this one changed a field": {history.Effect{Fields: []history.FieldChange{state}}, nil, "fail missing-row"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByMarker)
			b.Run.Audit.Unlogged = []string{"failed"}
			worked, call := b.explored(alice, "update", history.Plain, ok, `{"n":1}`), b.explored(alice, "update", "choice", failed, `{"n":2}`)
			worked.Intent, call.Intent, c.effect.Call, c.effect.Kind, c.effect.Object = history.Changed, history.Changed, call.ID, "car", "7"
			b.Effects = append(b.Effects, &c.effect)
			b.Read(b.RowOf(worked))
			for _, says := range c.rows {
				row := b.RowOf(call)
				row.Outcome, row.Before, row.Action = says.Outcome, says.Before, cmp.Or(says.Action, row.Action)
				b.Read(row)
			}
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestARowMustNotHaveTheNameOfAnotherPersonsKey(t *testing.T) {
	for name, want := range map[string]string{"agent-mv-of-bob": "pass", "nightly": "pass", "agent-mv-of-alice": "fail wrong-owner"} {
		b := newBuilder(history.ByMarker)
		b.Keys[0].IssuedBy, b.Keys[1].IssuedBy = "mv-of-alice", "mv-of-bob"
		row := b.RowOf(b.explored(bob, "read", history.Plain, ok, `{}`))
		row.Metadata = `{"agent_name":"` + name + `"}`
		b.Read(row)
		wantSummary(t, b.Finish(), want)
	}
}

func TestTwoToolsAreEnoughToShowThatAFieldNamesTheCaller(t *testing.T) {
	// Each tool is called by the people whose initials follow it. In capitals, their rows have alice's agent.
	// As g and h, they have a value that is nobody's.
	for tools, want := range map[string]string{
		"one:ab two:ab three:AB four:AB five:AB": "fail wrong-owner",
		"one:ab two:b three:b four:AB":           "fail wrong-owner",
		"one:ab two:ab three:gh four:gh five:gh": "pass",
		"one:ab three:AB four:AB five:AB":        "pass",
		"one:b two:b three:AB four:AB five:AB":   "pass",
	} {
		b := newBuilder(history.ByMarker)
		for tool := range strings.FieldsSeq(tools) {
			name, people, _ := strings.Cut(tool, ":")
			for _, person := range people {
				key := either(strings.ContainsRune("aAg", person), alice, bob)
				agent := either(strings.ContainsRune("gh", person), "global", either(person == 'b', "bob's", "alice's"))
				row := b.RowOf(b.explored(key, name, history.Plain, ok, ""))
				row.Metadata = fmt.Sprintf(`{"agent_name":%q}`, agent)
				b.Read(row)
			}
		}
		wantSummary(t, b.Finish(), want)
	}
}
