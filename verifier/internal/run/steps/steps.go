// Package steps carries out each kind of step. A new kind is one file, and one line in kinds.
package steps

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// An actor is a turn with the steps as its methods.
type actor struct{ *play.Turn }

type kind struct {
	run func(actor, context.Context)
	// shared is set for a step that may touch what other scenarios use.
	shared bool
}

// kinds is filled by init, because a load takes steps in its turn.
var kinds map[string]kind

func init() {
	kinds = map[string]kind{
		"call":    {run: actor.call},
		"request": {run: actor.call},
		"tools":   {run: actor.tools},
		"start":   {run: actor.start},
		"revoke":  {run: actor.end},
		"rotate":  {actor.end, true},
		"expire":  {actor.end, true},
		"disable": {actor.end, true},
		"explore": {actor.explore, true},
		"issue":   {run: actor.issue},
		"scan":    {run: actor.scan},
		"ask":     {run: actor.ask},
		"load":    {actor.load, true},
		"restart": {actor.restart, true},
		"sweep":   {actor.sweep, true},
		"http":    {actor.act, true},
		"exec":    {actor.act, true},
		"shell":   {actor.act, true},
		"sql":     {actor.act, true},
		"manual":  {actor.act, true},
		"browser": {actor.act, true},
		"goto":    {actor.gesture, true},
		"see":     {actor.gesture, true},
		"click":   {actor.gesture, true},
		"fill":    {actor.gesture, true},
		"read":    {actor.gesture, true},
	}
}

// Take carries out the turn's step.
func Take(ctx context.Context, t *play.Turn) {
	k := kinds[t.Step.Verb]
	if k.shared {
		t.Pacer.AwaitRows(ctx) // it may crash the backend, or read the trail itself
	}
	k.run(actor{t}, ctx)
}

// Independent reports whether a scenario touches only its own sessions and keys.
func Independent(s *suite.Suite, scenario *suite.Scenario) bool {
	return (scenario.Server == nil || !scenario.Server.Page.IsSet()) && !slices.ContainsFunc(slices.Concat(scenario.Steps, scenario.Finally), func(step *suite.Step) bool {
		// An issuer may end all of a person's tokens with one.
		return kinds[step.Verb].shared || step.Outage || step.Verb == "revoke" && s.Identities[step.As].OAuth != nil || (step.Verb == "revoke" || step.Verb == "issue") && !s.Issues(step.As)
	})
}
