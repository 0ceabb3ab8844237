package play

import (
	"context"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/keyring"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A Scenario is the state that one scenario's steps share.
type Scenario struct {
	Spec *suite.Scenario
	// Revoked has the keys that its steps have revoked, and Wrote the writing calls of theirs that succeeded, with their arguments fixed.
	Revoked []*Revoked
	Wrote   []*suite.Step

	run    *Run
	scopes *credential.Scopes
	held   *keyring.Held
	links  map[string]*dial.Link
	// last is the latest step that was begun. What the scenario does at its end counts as that step's.
	last *suite.Step
}

// Revoked is a key that should be dead, with the means to see that it is.
type Revoked struct {
	Key  *credential.Key
	Step *suite.Step
	// Probes are the calls to make, on sessions that open as Openings say.
	Probes   []*suite.Step
	Openings []dial.Opening
	// Replicas is how many connections it takes to have met every replica.
	Replicas int
}

// NewScenario starts a scenario's state.
func (r *Run) NewScenario(spec *suite.Scenario) *Scenario {
	return &Scenario{Spec: spec, run: r, scopes: &credential.Scopes{Env: r.Env, Vars: map[string]any{}}, held: keyring.NewHeld(), links: map[string]*dial.Link{}}
}

// Begin starts the scenario's next step.
func (sc *Scenario) Begin(step *suite.Step) *Kit {
	sc.last, sc.scopes.Item = step, step.Item
	return sc.Kit(step)
}

// Play runs the steps until one does not go as it should: the rest may depend on it.
func (sc *Scenario) Play(ctx context.Context, take func(context.Context, *Kit)) {
	goesOn := true
	for _, step := range sc.Spec.Steps {
		if goesOn = goesOn && ctx.Err() == nil && !sc.run.Trail.Pacer.IsBroken(); goesOn {
			goesOn = sc.play(ctx, step, take)
		} else {
			sc.forgetUnsaved(step, nil)
		}
	}
	if sc.last == nil {
		return
	}
	sc.Kit(sc.last).Keys.Enable(ctx)
	lasting, stop := sc.run.Env.Lasting(ctx)
	defer stop()
	for _, step := range sc.Spec.Finally {
		if lasting.Err() == nil {
			sc.play(lasting, step, take)
		}
	}
	sc.Kit(sc.last).Sessions.LastLook(ctx)
	_ = sc.run.Journal.Flush() // the error stays, and the run's end reports it
}

// play runs one step, and reports whether it went as it should.
func (sc *Scenario) play(ctx context.Context, step *suite.Step, take func(context.Context, *Kit)) bool {
	kit := sc.Begin(step)
	kit.Report(history.Progress{})
	take(ctx, kit)
	sc.forgetUnsaved(step, kit.saved)
	kit.Sessions.Capture(ctx)
	for _, l := range sc.links {
		kit.Sessions.Attend(ctx, l)
	}
	log := kit.Log
	if ctx.Err() != nil {
		log.Doubt(message.Errorf("the step was interrupted"))
	}
	if log.Record.End, log.Record.Stopped = log.Now(), log.Stopped(); !log.Stopped() {
		log.Record.Reply = ""
	}
	log.Add(history.Event{Step: log.Record})
	sc.run.stepsDone.Add(1)
	kit.Report(history.Progress{Status: log.Status, Took: log.Record.Duration()})
	return !log.Stopped()
}

// forgetUnsaved drops the names that a step should have saved, and has not. Say that one step saves the id of a real
// note, and a later one fails to create a note and save its id under that name. Finally must not delete the first.
func (sc *Scenario) forgetUnsaved(step *suite.Step, saved []string) {
	for name := range step.Save {
		if !slices.Contains(saved, name) {
			sc.scopes.Vars = maps.Clone(sc.scopes.Vars) // others hold the old ones
			delete(sc.scopes.Vars, name)
		}
	}
}

// Close ends the scenario's sessions.
func (sc *Scenario) Close(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(sc.links)) {
		sessions := sc.Kit(sc.last).Sessions
		sessions.Attend(ctx, sc.links[name])
		sessions.HangUp(ctx, sc.links[name])
		delete(sc.links, name)
	}
}

// CloseUnlessThatWaits is Close, and reports true, unless that would have to wait for rows and the sessions are
// in nobody's way: they are with a server that is not our child, and no other scenario has their keys.
func (sc *Scenario) CloseUnlessThatWaits(ctx context.Context) bool {
	waits := false
	for _, l := range sc.links {
		kit := sc.Kit(sc.last)
		if !sc.Spec.Server.Remote() || l.Page != nil || !kit.Keys.IsScenariosOwn(l.Key) {
			waits = false
			break
		}
		waits = waits || kit.Sessions.WouldWaitToHangUp(l)
	}
	if !waits {
		sc.Close(ctx)
	}
	return !waits
}

// RevokeKeys revokes the keys that were issued for the scenario, since a backend may allow a person only a few.
func (sc *Scenario) RevokeKeys(ctx context.Context) {
	if sc.last == nil {
		return
	}
	kit := sc.Kit(sc.last)
	kit.Sessions.Hurried = true
	for _, k := range kit.Keys.ToRevoke() {
		if ctx.Err() != nil {
			return
		}
		kit.Keys.Discard(ctx, k, kit.Sessions.SetUpFor(history.PhaseRevoke, k))
	}
}
