package explore_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/runtest"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// isPlanned reports whether a call is a planned one, or differs from it only in the ways that the manual names.
func (d *desk) isPlanned(c runtest.Call, w history.PlannedWrite) bool {
	planned := gjson.Parse(w.Args).Map()
	for name := range c.Args {
		if _, given := planned[name]; !given && !slices.Contains(w.Vary, name) {
			return false
		}
	}
	isOurs := func(id gjson.Result) bool { return slices.Contains(d.made, id.Int()) }
	for name, written := range planned {
		sent := gjson.Parse(expr.JSON(c.Args[name]))
		before, _, isFresh := strings.Cut(written.Str, "${new.")
		switch {
		case strings.Contains(written.Raw, "${object."):
			if len(sent.Array()) == 0 || slices.ContainsFunc(sent.Array(), func(id gjson.Result) bool { return !isOurs(id) }) {
				return false
			}
		case written.Str == "${new.text}":
			if c.Args[name] != nil && !strings.HasPrefix(sent.Str, "mcpverify-") {
				return false
			}
		case isFresh && !strings.HasPrefix(sent.Str, before), !isFresh && sent.Raw != written.Raw:
			return false
		}
	}
	return c.Tool == w.Tool
}

func TestNoWriteDiffersFromThePlan(t *testing.T) {
	for seed := range uint64(testkit.Size(8, 400)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			d := newDesk(seed)
			text := d.suite(deskObjects, fmt.Sprintf("explore: {writes: true, seed: %d}", seed))
			plan := d.Plan(t, text)
			if slices.ContainsFunc(d.Log, func(entry string) bool { return entry != "issue" && entry != "revoke" }) {
				t.Fatalf("the plan called a tool: %v", d.Log)
			}
			h := d.Run(t, text, play.Options{}, nil)
			for _, c := range d.calls {
				if !slices.ContainsFunc(plan.Writes, func(w history.PlannedWrite) bool { return d.isPlanned(c, w) }) {
					t.Fatalf("%s %.300s is not in the plan %+v", c.Tool, expr.JSON(c.Args), plan.Writes)
				}
			}
			times := map[string]int{}
			for _, w := range plan.Writes {
				times[w.Tool] += w.Times
			}
			for _, role := range []string{"new project", "new task", "edit", "drop", "drop many"} {
				if n, planned := d.timesCalled(role), times[d.names[role]]; n < (planned+2)/3 || n > 2*planned {
					t.Errorf("%s was called %d times, and the plan said about %d", role, n, planned)
				}
			}
			d.wantAsBefore(t)
			// The step asks for the other writing tools too.
			wantTold(t, h, history.Inconclusive, "writes asks for "+d.names[others[0]], "#   "+strings.Trim(d.names[others[1]], "修改设置"))
			if d.Live() != 0 {
				t.Error("a key is left")
			}
		})
	}
}

func TestAWriteThatArgsSpellsOutIsSentJustSo(t *testing.T) {
	d := newDesk(1)
	wantTold(t, d.Run(t, d.suite("", "explore: {writes: [<add credit>], args: {<add credit>: {<OWNER>: 77}}}"), play.Options{}, nil), history.Pass)
	if len(d.calls) == 0 || slices.ContainsFunc(d.calls, func(c runtest.Call) bool {
		return c.Tool != d.names["add credit"] || expr.JSON(c.Args) != expr.JSON(map[string]int{d.names["OWNER"]: 77})
	}) {
		t.Error(d.calls)
	}
}

func TestADryRunListsTheWritesAndMakesNone(t *testing.T) {
	d := newDesk(0)
	h := d.Run(t, d.suite(deskObjects, "explore: {dry: true}"), play.Options{}, nil)
	if wantTold(t, h, history.Inconclusive, d.names["new task"], d.names["drop many"], "varying "+d.names["STATE"]); len(h.Calls) > 0 {
		t.Error("a tool was called")
	}
}

func TestWithALockOnlyApprovedToolsAreCalled(t *testing.T) {
	for name, change := range map[string]func(locked []history.Tool, at int) []history.Tool{
		"a new tool": func(locked []history.Tool, at int) []history.Tool { return slices.Delete(locked, at, at+1) },
		"a changed one": func(locked []history.Tool, at int) []history.Tool {
			locked[at].Definition = json.RawMessage(`{}`)
			return locked
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(1)
			locked := change(slices.Clone(d.Offered), slices.IndexFunc(d.Offered, func(tool history.Tool) bool { return tool.Name == d.names[others[0]] }))
			h := d.Run(t, d.suite("", "explore: {writes: true, disposable: true}"), play.Options{Lock: map[string][]history.Tool{"alice": locked, "bob": locked}}, nil)
			if wantTold(t, h, history.Fail, "tool-drift"); d.timesCalled(others[0]) > 0 || d.timesCalled(others[1]) == 0 {
				t.Error(d.Log)
			}
		})
	}
}

func TestAnInterruptedRunDeletesItsObjects(t *testing.T) {
	for _, after := range []int{1, 2, 5, 12, 30, 60} {
		d := newDesk(uint64(after))
		var interrupt context.CancelFunc
		d.before = func(runtest.Call) *session.Reply {
			if len(d.calls) == after {
				interrupt()
			}
			return nil
		}
		wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, &interrupt), history.Inconclusive)
		d.wantAsBefore(t)
	}
}

func TestADeletionThatFailsIsTriedAgain(t *testing.T) {
	d := newDesk(0)
	failed := map[string]bool{}
	d.before = func(c runtest.Call) *session.Reply {
		if id := expr.JSON(c.Args); c.Tool == d.names["drop"] && c.Revoked.IsZero() && !failed[id] {
			failed[id] = true
			return &session.Reply{Answered: true, Text: "the record is locked"}
		}
		return nil
	}
	if _, text := told(t, d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil)); !strings.Contains(text, "nothing is left") {
		t.Error(text)
	}
	d.wantAsBefore(t)
}

func TestOnlyWhatIsStillThereIsSaidToBeLeft(t *testing.T) {
	// Tasks have no deletion of their own.
	objects := strings.Replace(deskObjects, `    delete: {call: <drop>, args: {<ID>: "${object.task}"}}`, "", 1)
	for _, cascades := range []bool{true, false} {
		d := newDesk(0)
		d.cascades = cascades
		text := d.suite(objects, "explore: {}")
		if plan := d.Plan(t, text); !slices.Equal(plan.PileUp, []string{"task"}) {
			t.Error(plan.PileUp)
		}
		open := 0
		for _, duty := range d.Run(t, text, play.Options{}, nil).Duties {
			if duty.Object != nil && !duty.Done {
				open++
			}
		}
		if open != len(d.records)-3 || (open == 0) != cascades {
			t.Errorf("%d objects are said to be left, and %d are", open, len(d.records)-3)
		}
	}
}

func TestAnIDThatDoesNotStandBesideOurTextIsNeverUsed(t *testing.T) {
	d := newDesk(0)
	// The result has the id of somebody's record, as that of an upsert may.
	d.before = func(c runtest.Call) *session.Reply {
		if c.Tool == d.names["new project"] {
			return runtest.OK(map[string]any{"id": 2})
		}
		return nil
	}
	wantTold(t, d.Run(t, d.suite(deskObjects, "explore: {}"), play.Options{}, nil), history.Inconclusive, "nothing showed that the id in its result is the new project's")
	if d.wantAsBefore(t); len(d.calls) != 1 {
		t.Error(d.calls)
	}
}

func TestAScriptedResultIsKeptWithoutItsSecrets(t *testing.T) {
	d := newDesk(0)
	d.before = func(runtest.Call) *session.Reply { return runtest.OK(map[string]any{"password": "hunter2-hunter2"}) }
	var stored strings.Builder
	_, text := told(t, d.Run(t, d.suite("", `{as: alice, call: <show>, expect: ["data.password == ''"]}`), play.Options{History: &stored}, nil))
	if all := text + stored.String(); strings.Contains(all, "hunter2") || !strings.Contains(all, "[masked]") {
		t.Error(all)
	}
}
