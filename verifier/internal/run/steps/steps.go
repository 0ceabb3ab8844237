// Package steps carries out each kind of step. A new kind is one file, and one line in kinds.
package steps

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/internal/run/explore"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

type kind struct {
	run func(context.Context, *play.Kit)
	// shared is set for a step that may touch what other scenarios use.
	shared bool
}

// kinds is filled by init, because a load takes steps in its turn.
var kinds map[string]kind

func init() {
	kinds = map[string]kind{
		"call":    {run: callTool},
		"request": {run: callTool},
		"tools":   {run: listTools},
		"start":   {run: startServer},
		"revoke":  {run: endKey},
		"rotate":  {endKey, true},
		"expire":  {endKey, true},
		"disable": {endKey, true},
		"explore": {explore.Run, true},
		"issue":   {run: issue},
		"scan":    {run: scan},
		"ask":     {run: ask},
		"load":    {runLoad, true},
		"restart": {restart, true},
		"sweep":   {sweep, true},
		"http":    {act, true},
		"exec":    {act, true},
		"shell":   {act, true},
		"sql":     {act, true},
		"manual":  {act, true},
		"browser": {act, true},
		"goto":    {makeGesture, true},
		"see":     {makeGesture, true},
		"click":   {makeGesture, true},
		"fill":    {makeGesture, true},
		"read":    {makeGesture, true},
	}
}

// Take carries out the kit's step.
func Take(ctx context.Context, kit *play.Kit) {
	k := kinds[kit.Step.Verb]
	if k.shared {
		kit.Pacer.AwaitRows(ctx) // it may crash the backend, or read the trail itself
	}
	k.run(ctx, kit)
}

// Independent reports whether a scenario touches only its own sessions and keys.
func Independent(s *suite.Suite, scenario *suite.Scenario) bool {
	return (scenario.Server == nil || !scenario.Server.Page.IsSet()) && !slices.ContainsFunc(slices.Concat(scenario.Steps, scenario.Finally), func(step *suite.Step) bool {
		// An issuer may end all of a person's tokens with one.
		return kinds[step.Verb].shared || step.Outage || step.Verb == "revoke" && s.Identities[step.As].OAuth != nil || (step.Verb == "revoke" || step.Verb == "issue") && !s.Issues(step.As)
	})
}
