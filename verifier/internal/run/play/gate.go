package play

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// A Gate says which tools a run may call, by its policy and its lock file.
type Gate struct {
	Plan     *history.Run
	Journal  *journal.Journal
	Operator action.Operator
	// Approved names the destructive tools that may be called.
	Approved []string
	// Asking lets one question at a time reach the operator.
	Asking sync.Mutex
}

// Veto says why the policy keeps a tool from being called, and whether that is
// a violation rather than an approval that is lacking.
func (g *Gate) Veto(ctx context.Context, tool string) (why message.Text, violation bool) {
	p := g.Plan.Policy
	if p == nil || tool == "" {
		return message.Text{}, false
	}
	if why := policy.Forbids(p, tool); !why.IsZero() {
		return message.New("%s was not called: %s", tool, why), true
	}
	g.Asking.Lock()
	defer g.Asking.Unlock()
	if !policy.Matches(p.Destructive, tool) || slices.Contains(g.Approved, tool) {
		return message.Text{}, false
	}
	if yes, _ := g.Operator.Confirm(ctx, fmt.Sprintf("The policy calls %s destructive. May this run call it?", tool)); yes {
		g.Approved = append(slices.Clip(g.Approved), tool)
		return message.Text{}, false
	}
	return message.New("%s was not called: the policy calls it destructive, and it was not approved; run with --approve %s", tool, tool), false
}

// Approves reports whether the lock file, if there is one, has the tool just as it is offered.
func (g *Gate) Approves(offered []history.Tool, name string) bool {
	i := slices.IndexFunc(offered, func(tool history.Tool) bool { return tool.Name == name })
	if g.Plan.Lock == nil || i < 0 {
		return g.Plan.Lock == nil
	}
	masked, _ := g.Journal.MaskTool(offered[i])
	for _, approved := range g.Plan.Lock {
		if slices.ContainsFunc(approved, func(tool history.Tool) bool {
			return tool.Name == masked.Name && expr.JSON(expr.JSONOrText(string(tool.Definition))) == expr.JSON(expr.JSONOrText(string(masked.Definition)))
		}) {
			return true
		}
	}
	return false
}
