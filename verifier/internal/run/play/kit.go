package play

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/keyring"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/run/send"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Kit is what one step works with. It belongs to one goroutine.
type Kit struct {
	Step     *suite.Step
	Log      *journal.Step
	Keys     *keyring.Keys
	Sessions *dial.Dialer
	Sender   *send.Sender
	Scopes   *credential.Scopes
	Pacer    *pace.Pacer
	// These it shares with other steps.
	Suite    *suite.Suite
	Scenario *Scenario
	Run      *Run

	// saved has the names that the step has saved.
	saved []string
}

// Kit returns one for a step, or for a part of one that has a status of its own, such as a worker of a load.
func (sc *Scenario) Kit(step *suite.Step) *Kit {
	r := sc.run
	log, pacer := r.Journal.Begin(step.ID), r.Trail.Pacer
	sessions := &dial.Dialer{Servers: r.Servers, Scenario: sc.Spec, Step: step, Links: sc.links, Scopes: sc.scopes, Log: log, Pacer: pacer}
	return &Kit{
		Step: step, Log: log, Sessions: sessions, Scopes: sc.scopes, Pacer: pacer, Suite: r.Suite, Scenario: sc, Run: r,
		Keys:   &keyring.Keys{Ring: r.Keys, Held: sc.held, Server: sc.Spec.Server, Scopes: sc.scopes, Log: log, Pacer: pacer},
		Sender: &send.Sender{Suite: r.Suite, Plan: r.Plan, Env: r.Env, Duties: r.Duties, Sessions: sessions, Scopes: sc.scopes, Log: log, Pacer: pacer, Results: &r.Trail.Results},
	}
}

// Report tells the user how far the step has come.
func (k *Kit) Report(p history.Progress) {
	p.Scenario, p.Step = k.Log.Secrets.Mask(k.Scenario.Spec.Name), k.Log.Secrets.Mask(k.Step.Title())
	p.StepsDone, p.Steps = int(k.Run.stepsDone.Load()), k.Run.steps
	k.Run.Progress(p)
}

// Regularly calls look five times a second, until stop is called.
func Regularly(look func()) (stop func()) {
	stopped := make(chan struct{})
	var looking sync.WaitGroup
	looking.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-stopped:
				return
			case <-tick:
				look()
			}
		}
	})
	return func() {
		close(stopped)
		looking.Wait()
	}
}

// Assess evaluates a step's expect, and then its save.
func (k *Kit) Assess(ctx context.Context, step *suite.Step, scope *expr.Scope, call string) {
	for _, condition := range step.Expect {
		if condition.Uses("rows") {
			k.Run.Trail.Defer(step.ID, call, condition, scope)
			continue
		}
		switch holds, err := condition.Decide(ctx, scope, k.Sessions.Timeout()); {
		case err != nil:
			k.Log.Doubt(err)
		case !holds:
			k.Log.Observe(history.Observation{Rule: history.Expectation, Verdict: history.Fail, Call: call, Aspect: k.Log.Text(condition.Source), Detail: condition.Failure(scope)})
			k.Log.Stop(history.StatusFailed)
		case condition.Vacuous(scope):
			if source := k.Log.Text(condition.Source); !slices.Contains(k.Log.Record.Vacuous, source) {
				k.Log.Record.Vacuous = append(k.Log.Record.Vacuous, source)
			}
		default:
			k.Log.Record.Asserted++
		}
	}
	if len(step.Save) == 0 || k.Log.Status != history.StatusPassed {
		return
	}
	vars := maps.Clone(k.Scopes.Vars)
	for name, e := range step.Save {
		value, err := e.Eval(scope)
		if err != nil {
			k.Log.Fail(history.Expectation, call, message.New("There is nothing to save as %s.", name), message.Of(err))
			continue
		}
		vars[name], k.saved = value, append(k.saved, name)
		if text, ok := value.(string); ok {
			k.Log.MaskVariable(name, text)
		}
	}
	k.Scopes.Vars = vars
}

// Session returns the identity's session, which it opens at first use. If no key can be had, it records why, and both results are nil.
func (k *Kit) Session(ctx context.Context, identity string) (*dial.Link, *dial.Failure) {
	key, err := k.Keys.Of(ctx, identity)
	if err != nil {
		k.Log.Doubt(err)
		return nil, nil
	}
	return k.Sessions.LinkOf(ctx, key)
}
