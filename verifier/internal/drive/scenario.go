package drive

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/action"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A scenario is the state that one scenario's steps share.
type scenario struct {
	*run
	spec *suite.Scenario
	// vars is replaced, never modified, so that a scope keeps the values it was made with.
	vars map[string]any
	// held has the keys that were issued for this scenario, by identity.
	held map[string]*key
	// links has each identity's open session.
	links map[string]*link
	// probes has the revoke step that proved each key dead.
	probes map[*key]*suite.Step
	// last is the latest step that was begun.
	last *suite.Step
}

func (r *run) newScenario(spec *suite.Scenario) *scenario {
	return &scenario{run: r, spec: spec, vars: map[string]any{}, held: map[string]*key{}, links: map[string]*link{}, probes: map[*key]*suite.Step{}}
}

// independent reports whether the scenario touches only its own sessions and keys.
func (sc *scenario) independent() bool {
	return (sc.spec.Server == nil || !sc.spec.Server.Page.IsSet()) && !slices.ContainsFunc(sc.spec.Steps, func(s *suite.Step) bool {
		if s.Verb == "revoke" || s.Verb == "issue" {
			return !sc.suite.Issues(s.As)
		}
		return !slices.Contains([]string{"call", "request", "tools", "start", "ask", "scan"}, s.Verb)
	})
}

// play runs the steps until one does not go as it should: the rest may depend on it.
func (sc *scenario) play(ctx context.Context) {
	for _, step := range sc.spec.Steps {
		if ctx.Err() != nil || sc.ledger != nil && sc.ledger.holds(func() bool { return sc.ledger.broken }) {
			return
		}
		sc.last = step
		t := sc.newTurn(step)
		t.report(history.Progress{})
		t.take(ctx)
		t.capture(ctx)
		for _, l := range sc.links {
			t.attend(ctx, l)
		}
		if ctx.Err() != nil {
			t.doubt(errors.New("the step was interrupted"))
		}
		t.record.End, t.record.Stopped = sc.now(), t.status != history.StatusPassed
		sc.add(history.Event{Step: t.record})
		t.report(history.Progress{Status: t.status, Took: t.record.Duration()})
		if t.status != history.StatusPassed {
			break
		}
	}
	if sc.last != nil {
		sc.newTurn(sc.last).lastLook(ctx)
	}
	_ = sc.flush() // the error stays, and the run's end reports it
}

// close ends the scenario's sessions.
func (sc *scenario) close(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(sc.links)) {
		t := sc.newTurn(sc.last)
		t.attend(ctx, sc.links[name])
		t.hangUp(ctx, sc.links[name])
		delete(sc.links, name)
	}
}

// A turn is one step being carried out. It belongs to one goroutine.
type turn struct {
	*scenario
	step   *suite.Step
	record *history.Step
	status history.Status
	// hurried is set where timing matters more than keeping set-up apart from calls.
	hurried bool
}

func (sc *scenario) newTurn(step *suite.Step) *turn {
	t := &turn{scenario: sc, step: step, record: &history.Step{ID: step.ID}, status: history.StatusPassed}
	t.record.Start = sc.now()
	return t
}

func (t *turn) report(p history.Progress) {
	p.Scenario, p.Step = t.secrets.Mask(t.spec.Name), t.secrets.Mask(t.step.Title())
	t.Progress(p)
}

func (t *turn) take(ctx context.Context) {
	switch t.step.Verb {
	case "call", "request":
		t.call(ctx)
	case "tools":
		t.tools(ctx)
	case "start":
		t.start(ctx)
	case "revoke":
		t.revoke(ctx)
	case "issue":
		t.issue(ctx)
	case "load":
		t.load(ctx)
	case "restart":
		t.restart(ctx)
	case "sweep":
		t.sweep(ctx)
	case "scan":
		t.scan(ctx)
	case "ask":
		t.ask(ctx)
	case "goto", "see", "click", "fill", "read":
		t.gesture(ctx)
	default:
		t.act(ctx)
	}
}

func (t *turn) timeout() time.Duration { return cmp.Or(t.step.Timeout, t.suite.Timeout) }

// scopeFor returns what an expression of this scenario can read; k may be nil.
func (sc *scenario) scopeFor(k *key, id string) *expr.Scope {
	scope := sc.scope.With("vars", sc.vars).With("call", func() any { return map[string]any{"id": id} })
	if k != nil {
		scope = scope.With("identity", k.identity)
	}
	return scope
}

// stop ends the scenario after this step.
func (t *turn) stop(status history.Status) {
	if t.status != history.StatusFailed {
		t.status = status
	}
}

// fail records a broken rule, and ends the scenario.
func (t *turn) fail(rule history.Rule, call string, detail ...string) {
	t.observe(history.Observation{Step: t.step.ID, Rule: rule, Verdict: history.Fail, Call: call, Detail: detail})
	t.stop(history.StatusFailed)
}

// doubt records why the step could not be carried out, and ends the scenario.
func (t *turn) doubt(err error) {
	if t.status == history.StatusPassed {
		t.observe(history.Observation{Step: t.step.ID, Rule: history.Incomplete, Detail: []string{sentence(err.Error())}})
	}
	t.stop(history.StatusInconclusive)
}

func failed(condition *expr.Expr, scope *expr.Scope) []string {
	return append([]string{"This does not hold: " + condition.Source}, condition.Explain(scope)...)
}

// assess evaluates a step's expect, and then its save.
func (t *turn) assess(step *suite.Step, scope *expr.Scope, call string) {
	for _, condition := range step.Expect {
		switch {
		case condition.Uses("rows"):
			t.state.Lock()
			t.deferred = append(t.deferred, deferred{step.ID, call, condition, scope})
			t.state.Unlock()
		case !condition.Holds(scope):
			t.fail(history.Expectation, call, failed(condition, scope)...)
		case condition.Vacuous(scope):
			if source := t.text(condition.Source); !slices.Contains(t.record.Vacuous, source) {
				t.record.Vacuous = append(t.record.Vacuous, source)
			}
		default:
			t.record.Asserted++
		}
	}
	if len(step.Save) == 0 || t.status != history.StatusPassed {
		return
	}
	vars := maps.Clone(t.vars)
	for name, e := range step.Save {
		value, err := e.Eval(scope)
		if err != nil {
			t.fail(history.Expectation, call, "There is nothing to save as "+name+".", err.Error())
		}
		vars[name] = value
		if text, ok := value.(string); ok {
			t.maskVariable(name, text)
		}
	}
	t.vars = vars
}

// act runs an action as a step.
func (t *turn) act(ctx context.Context) {
	var k *key
	var err error
	if t.step.As != "" {
		if k, err = t.keyOf(ctx, t.step.As); err != nil {
			t.doubt(err)
			return
		}
	}
	scope := t.scopeFor(k, t.newID())
	var result action.Result
	t.ledger.phase(ctx, setUp{kind: history.PhaseAction, step: t.step.ID, hurried: t.hurried, keyed: k != nil}, func() {
		result, err = t.actions.Run(ctx, &t.step.Action, scope, t.timeout(), action.Ordinary)
	})
	t.keepEvidence(result.Evidence)
	switch {
	case err != nil:
		t.doubt(err)
	case result.Rejection != "":
		t.fail(history.Expectation, "", sentence(result.Rejection))
	default:
		if result.Statement != "" {
			t.attested(result.Statement)
		}
		t.assess(t.step, result.Bind(scope), "")
	}
}

func (t *turn) attested(statement string) {
	t.record.Attestation = &history.Attestation{By: t.text(t.Operator.Name), At: t.now(), Statement: t.text(statement)}
}
