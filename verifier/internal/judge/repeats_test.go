package judge

import (
	"fmt"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// waited explores a tool by window. The rows come, each with an action, and the run goes on.
func (b *builder) waited(tool string, situation history.Situation, actions ...string) *history.Call {
	b.Run.Audit.Actions = nil
	call := b.explored(alice, tool, situation, ok, `{"q":"`+string(situation)+`"}`)
	for _, action := range actions {
		row := b.RowOf(call)
		row.Action = action
		b.Read(row)
	}
	if actions != nil {
		call.WentOn = b.Now
	}
	return call
}

// again makes a call once more, after a pause.
func (b *builder) again(call *history.Call, pause time.Duration, actions ...string) {
	b.Wait(pause)
	b.waited(call.Tool, call.Situation, actions...).RepeatOf = call.ID
}

// withActionsIn returns the history as a log would have it that says in another place what was done, and has one action for all.
func withActionsIn(place string, h *history.History) *history.History {
	moved := *h
	moved.Rows = nil
	for _, row := range h.Rows {
		r := *row
		switch place {
		case "resource":
			r.Action, r.Resource = "tool_call", row.Action
		case "metadata":
			r.Action, r.Metadata = "tool_call", fmt.Sprintf(`{"agent_name":"nightly","took":%d,"工具":%q}`, row.Ref, row.Action)
		}
		moved.Rows = append(moved.Rows, &r)
	}
	return &moved
}

// Each call of search leaves a row, and a second one for its details that may come while a later call waits.
func TestWhichCallsMayPassOnAnothersRow(t *testing.T) {
	for name, c := range map[string]struct {
		mode     history.Matching
		actions  []string
		borrower bool
	}{
		"it holds only search's details":    {history.ByKey, []string{"details"}, true},
		"it holds only a row of get's":      {history.ByKey, []string{"get"}, true},
		"it holds its own row too":          {history.ByKey, []string{"details", "list"}, false},
		"its arguments give another action": {history.ByKey, []string{"list.archived"}, false},
		"it holds its own row twice":        {history.ByKey, []string{"list", "list"}, true},
		"the row has its marker":            {history.ByMarker, []string{"details"}, false},
	} {
		b := newBuilder(c.mode)
		b.waited("list", history.Plain, "list")
		b.waited("list", history.Plain, "list")
		b.waited("list", "unknown-id", "list.empty")
		for range 2 {
			b.waited("get", history.Plain, "get")
			b.waited("search", history.Plain, "search")
		}
		b.waited("search", history.Plain, "search", "details")
		call := b.waited("list", "choice", c.actions...)
		h := b.Finish()
		for _, place := range []string{"action", "resource", "metadata"} {
			if got := SoFar(withActionsIn(place, h)).Unclear(1); len(got) > 1 || (len(got) == 1 && got[0] == call) != c.borrower {
				t.Errorf("%s, by the %s: got %v", name, place, got)
			}
		}
	}
}

func TestWhatARepeatClears(t *testing.T) {
	// twins has two calls each hold two like rows. The totals do not show that, since other calls of the tool hold none.
	twins := func(b *builder) *history.Call {
		for range 3 {
			b.waited("list", history.Plain, "list")
		}
		b.waited("list", "choice", "list", "details", "details")
		return b.waited("list", "choice", "list", "details", "details")
	}
	// misled has the run expect the wrong rows of list, whose own then goes to the call beside it.
	misled := func(b *builder, beside ...string) *history.Call {
		call := b.waited("list", history.Plain)
		call.Actions = []string{"details"}
		b.waited("search", history.Plain, beside...)
		return call
	}
	for name, c := range map[string]struct {
		build func(*builder)
		want  string
	}{
		"twins, twice": {func(b *builder) { twins(b) }, "fail extra-row"},
		"twins, with a failure between": {func(b *builder) {
			for range 3 {
				b.waited("list", history.Plain, "list")
			}
			b.waited("list", "choice", "list", "details", "details")
			b.waited("list", "choice", "list").Outcome = failed
			b.Rows[len(b.Rows)-1].Outcome = history.RowFailure
			b.waited("list", "choice", "list", "details", "details")
		}, "fail extra-row"},
		"twins, and none after a pause":        {func(b *builder) { b.again(twins(b), 2*settle, "list") }, "pass"},
		"twins, and after a pause too":         {func(b *builder) { b.again(twins(b), 2*settle, "list", "list") }, "fail extra-row"},
		"twins, and none without a pause":      {func(b *builder) { b.again(twins(b), 0, "list") }, "fail extra-row"},
		"its row went to the call beside it":   {func(b *builder) { b.again(misled(b, "search", "list"), 2*settle, "list") }, "pass"},
		"its row never came, though one does":  {func(b *builder) { b.again(misled(b, "search"), 2*settle, "list") }, "fail missing-row"},
		"a row came, and its repeat left none": {func(b *builder) { b.again(misled(b, "search", "list"), 2*settle) }, "fail missing-row"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByKey)
			c.build(b)
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

// Alice's call has gone on, and a row with her key comes while another key's call is under way.
func TestALateRowIsNotHeldAgainstAnotherKeysCall(t *testing.T) {
	badKey := func(b *builder) {
		b.Keys = append(b.Keys, &history.Key{Ref: 3, Identity: "(no-key)", Bogus: true})
		b.explored(3, "list", "no-key", refused, "").BadKey = true
	}
	unlogged := func(b *builder) { b.explored(bob, "list", "choice", ok, "") }
	for name, c := range map[string]struct {
		pause time.Duration
		call  func(*builder)
		// repeat, if set, says whether the call is logged when it is made again.
		repeat *bool
		want   string
	}{
		"a bad key is refused":                                {0, badKey, nil, "pass"},
		"a bad key is refused, long after":                    {2 * settle, badKey, nil, "fail wrong-outcome"},
		"bob's call has no other row, nor has its repeat":     {0, unlogged, new(false), "fail missing-row"},
		"bob's call has no other row, and its repeat has one": {2 * settle, unlogged, new(true), "fail wrong-owner"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuilder(history.ByKey)
			first := b.waited("list", history.Plain, "list")
			b.Wait(c.pause)
			c.call(b)
			late := b.RowOf(first)
			late.Action, late.Time = "details", b.Now
			b.Read(late)
			if call := b.Calls[1]; c.repeat != nil {
				b.Wait(2 * settle)
				again := b.explored(bob, "list", "choice", ok, "")
				if again.RepeatOf = call.ID; *c.repeat {
					b.Read(b.RowOf(again))
				}
			}
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestACancellationMayComeBeforeTheToolRuns(t *testing.T) {
	for name, c := range map[string]struct {
		repeatsLogged int
		changed       bool
		want          string
	}{
		"its repeats are logged":     {3, false, "pass"},
		"most are not":               {1, false, "fail missing-row"},
		"it was carried out, though": {3, true, "fail missing-row"},
	} {
		t.Run(name, func(t *testing.T) {
			b, first := newBuilder(history.ByMarker), ""
			b.Read(b.RowOf(b.explored(alice, "get", history.Plain, ok, "")))
			for n := range 4 {
				call := b.explored(alice, "get", "cancelled", history.OutcomeUnknown, "")
				if call.Cancelled, call.RepeatOf = true, first; n == 0 {
					first = call.ID
				} else if n <= c.repeatsLogged {
					b.Read(b.RowOf(call))
				}
			}
			b.Wait(settle)
			b.Effects = append(b.Effects, &history.Effect{Call: first, Kind: "car", Object: "7", Gone: c.changed})
			wantSummary(t, b.Finish(), c.want)
		})
	}
}

func TestAnUncoveredToolIsShownWithTheErrorOfWhoeverMayDoMost(t *testing.T) {
	b := newBuilder(history.ByMarker)
	b.Steps[0].Survey = &history.Survey{Targets: []history.Target{{Name: "create"}}}
	b.Read(b.RowOf(b.explored(alice, "get", history.Plain, ok, "")))
	b.explored(alice, "create", history.Plain, failed, "").Text = "that is no network"
	b.explored(bob, "create", history.Plain, failed, "").Text = "you may only read"
	if got := Judge(b.Finish()).Explored[0].LastError; got != "that is no network" {
		t.Errorf("the error is %q", got)
	}
}
