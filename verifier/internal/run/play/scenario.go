package play

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A Scenario is the state that one scenario's steps share.
type Scenario struct {
	*Run
	Spec *suite.Scenario
	// vars is replaced, never modified, so that a scope keeps the values it was made with.
	vars map[string]any
	// held has the keys that were issued for this scenario, by identity.
	held map[string]*Key
	// issued has those, and the ones that they replaced.
	issued []*Key
	// Links has each identity's open session.
	Links map[string]*Link
	// Revoked has the keys that its steps have revoked, and Wrote the writing calls of theirs that succeeded, with their arguments fixed.
	Revoked  []*Revoked
	Wrote    []*suite.Step
	disabled []*duty
	// Last is the latest step that was begun.
	Last *suite.Step
}

// Revoked is a key that should be dead, with the means to see that it is.
type Revoked struct {
	Key  *Key
	Step *suite.Step
	// Probes are the calls to make, on sessions that open as Openings say.
	Probes   []*suite.Step
	Openings []Opening
	// Replicas is how many connections it takes to have met every replica.
	Replicas int
}

// NewScenario starts a scenario's state.
func (r *Run) NewScenario(spec *suite.Scenario) *Scenario {
	return &Scenario{Run: r, Spec: spec, vars: map[string]any{}, held: map[string]*Key{}, Links: map[string]*Link{}}
}

// Play runs the steps until one does not go as it should: the rest may depend on it.
func (sc *Scenario) Play(ctx context.Context, take func(context.Context, *Turn)) {
	for _, step := range sc.Spec.Steps {
		if ctx.Err() != nil || sc.Pacer.IsBroken() || !sc.play(ctx, step, take) {
			break
		}
	}
	if sc.Last == nil {
		return
	}
	sc.enable(ctx)
	lasting, stop := sc.Lasting(ctx)
	defer stop()
	for _, step := range sc.Spec.Finally {
		if lasting.Err() == nil {
			sc.play(lasting, step, take)
		}
	}
	sc.NewTurn(sc.Last).lastLook(ctx)
	_ = sc.Flush() // the error stays, and the run's end reports it
}

// play runs one step, and reports whether it went as it should.
func (sc *Scenario) play(ctx context.Context, step *suite.Step, take func(context.Context, *Turn)) bool {
	sc.Last = step
	t := sc.NewTurn(step)
	t.Report(history.Progress{})
	take(ctx, t)
	t.capture(ctx)
	for _, l := range sc.Links {
		t.Attend(ctx, l)
	}
	if ctx.Err() != nil {
		t.Doubt(message.Errorf("the step was interrupted"))
	}
	if t.Record.End, t.Record.Stopped = sc.Now(), t.Status != history.StatusPassed; !t.Record.Stopped {
		t.Record.Reply = ""
	}
	sc.Add(history.Event{Step: t.Record})
	sc.stepsDone.Add(1)
	t.Report(history.Progress{Status: t.Status, Took: t.Record.Duration()})
	return !t.Record.Stopped
}

// Close ends the scenario's sessions.
func (sc *Scenario) Close(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(sc.Links)) {
		t := sc.NewTurn(sc.Last)
		t.Attend(ctx, sc.Links[name])
		t.HangUp(ctx, sc.Links[name])
		delete(sc.Links, name)
	}
}

// CloseUnlessThatWaits is Close, and reports true, unless that would have to wait for rows and the sessions are
// in nobody's way: they are with a server that is not our child, and no other scenario has their keys.
func (sc *Scenario) CloseUnlessThatWaits(ctx context.Context) bool {
	waits := false
	for name, l := range sc.Links {
		if !sc.Spec.Server.Remote() || l.Page != nil || sc.held[name] != l.Key {
			waits = false
			break
		}
		waits = waits || sc.Pacer.WouldWait(sc.NewTurn(sc.Last).closing(l))
	}
	if !waits {
		sc.Close(ctx)
	}
	return !waits
}

// A Turn is one step being carried out. It belongs to one goroutine.
type Turn struct {
	*Scenario
	Step   *suite.Step
	Record *history.Step
	Status history.Status
	// Hurried is set where timing matters more than keeping set-up apart from calls.
	Hurried bool
	// Disturbed, if set, reports whether the suite is keeping the server from answering, so that it is no use trying again.
	Disturbed func() bool
}

func (sc *Scenario) NewTurn(step *suite.Step) *Turn {
	t := &Turn{Scenario: sc, Step: step, Record: &history.Step{ID: step.ID}, Status: history.StatusPassed}
	t.Record.Start = sc.Now()
	return t
}

func (t *Turn) Report(p history.Progress) {
	p.Scenario, p.Step = t.Secrets.Mask(t.Spec.Name), t.Secrets.Mask(t.Step.Title())
	p.StepsDone, p.Steps = int(t.stepsDone.Load()), t.steps
	t.Progress(p)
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

func (t *Turn) Timeout() time.Duration { return cmp.Or(t.Step.Timeout, t.Suite.Timeout) }

// ScopeFor returns what an expression of this scenario can read; k may be nil.
func (sc *Scenario) ScopeFor(k *Key, id string) *expr.Scope {
	scope := sc.Scope.With("vars", sc.vars).With("call", callScope(id))
	if sc.Last != nil && sc.Last.Item != nil {
		scope = scope.With("item", sc.Last.Item)
	}
	if k != nil {
		scope = scope.With("identity", k.identity())
	}
	return scope
}

// callScope is what ${call} gives before the call is made.
func callScope(id string) func() any {
	return func() any { return map[string]any{"id": id, "traceparent": auditrow.Traceparent(id)} }
}

// Stop ends the scenario after this step.
func (t *Turn) Stop(status history.Status) {
	if t.Status != history.StatusFailed {
		t.Status = status
	}
}

// Fail records a broken rule, and ends the scenario.
func (t *Turn) Fail(rule history.Rule, call string, detail ...message.Text) {
	t.Observe(history.Observation{Step: t.Step.ID, Rule: rule, Verdict: history.Fail, Call: call, Detail: detail})
	t.Stop(history.StatusFailed)
}

// Doubt records why the step could not be carried out, and ends the scenario.
func (t *Turn) Doubt(err error) {
	if t.Status == history.StatusPassed {
		t.Observe(history.Observation{Step: t.Step.ID, Rule: history.Incomplete, Detail: []message.Text{message.Sentence(err)}})
	}
	t.Stop(history.StatusInconclusive)
}

func failed(condition *expr.Expr, scope *expr.Scope) []message.Text {
	return append([]message.Text{message.New("This does not hold: %s", condition.Source)}, condition.Explain(scope)...)
}

// Assess evaluates a step's expect, and then its save.
func (t *Turn) Assess(step *suite.Step, scope *expr.Scope, call string) {
	for _, condition := range step.Expect {
		if condition.Uses("rows") {
			t.state.Lock()
			t.deferred = append(t.deferred, deferred{step.ID, call, condition, scope})
			t.state.Unlock()
			continue
		}
		switch holds, err := condition.Decide(t.life, scope, t.Timeout()); {
		case err != nil:
			t.Doubt(err)
		case !holds:
			t.Observe(history.Observation{Step: t.Step.ID, Rule: history.Expectation, Verdict: history.Fail, Call: call, Aspect: t.Text(condition.Source), Detail: failed(condition, scope)})
			t.Stop(history.StatusFailed)
		case condition.Vacuous(scope):
			if source := t.Text(condition.Source); !slices.Contains(t.Record.Vacuous, source) {
				t.Record.Vacuous = append(t.Record.Vacuous, source)
			}
		default:
			t.Record.Asserted++
		}
	}
	if len(step.Save) == 0 || t.Status != history.StatusPassed {
		return
	}
	vars := maps.Clone(t.vars)
	for name, e := range step.Save {
		value, err := e.Eval(scope)
		if err != nil {
			t.Fail(history.Expectation, call, message.New("There is nothing to save as %s.", name), message.Of(err))
		}
		vars[name] = value
		if text, ok := value.(string); ok {
			t.MaskVariable(name, text)
		}
	}
	t.vars = vars
}
