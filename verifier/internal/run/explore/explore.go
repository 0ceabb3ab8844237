// Package explore makes the calls that nobody scripts: everything that a server
// offers, as every identity, and then in each situation in which audit code is
// known to be skipped. Every call is a step that a suite could hold.
package explore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Bounds on the work.
const (
	// mostTries is how many sets of arguments an identity tries on a target, and mostCalls ends it all.
	mostTries = 6
	mostCalls = 5000
	// mostMisses is how often a situation may wait for a row in vain before the rest of it is left out.
	mostMisses = 3
)

type explorer struct {
	*play.Turn
	spec    *suite.Explore
	random  *rand.Rand
	callers []*caller
	targets []*target
	// ledger has the objects that the step has created.
	ledger invent.Ledger
	// numbers has the number of each in the history.
	numbers map[*invent.Object]int

	// mu guards what follows, and the turn, while several identities call at once.
	mu                sync.Mutex
	calls, unanswered int
	misses            map[history.Situation]int
}

// A caller is an identity whose key works.
type caller struct {
	key *play.Key
	// pool has what its tenant's results have shown.
	pool *invent.Pool
	// admitted is set once a call of its has not been refused.
	admitted atomic.Bool
}

// Run carries out the turn's explore step.
func Run(ctx context.Context, t *play.Turn) {
	spec := t.Step.Explore
	e := &explorer{Turn: t, spec: spec, random: rand.New(rand.NewPCG(uint64(spec.Seed), 0)), misses: map[history.Situation]int{}, numbers: map[*invent.Object]int{}}
	t.Record.Survey = &history.Survey{}
	if e.meet(ctx); t.Status == history.StatusPassed {
		e.survey(ctx)
	}
	switch {
	case t.Status != history.StatusPassed:
		return
	case len(e.callers) == 0:
		t.Doubt(message.Errorf("the server refuses every identity"))
		return
	case len(e.targets) == 0:
		t.Doubt(message.Errorf("there is nothing that explore may call: no tool is marked read-only; name tools under reads or writes"))
		return
	case spec.Dry:
		e.plan()
		return
	}
	t.ExploredAt = t.Step.ID
	e.announceWrites()
	batches, shared := e.openSpecialSessions(ctx)
	phases := []func(context.Context){
		func(ctx context.Context) { e.plain(ctx, reads) }, func(ctx context.Context) { e.plain(ctx, writes) },
		e.oddArguments, e.impersonate, e.otherTenants, e.atOnce, e.cancel,
		func(ctx context.Context) { e.batch(ctx, batches) }, func(ctx context.Context) { e.otherSession(ctx, shared) },
		e.foreignTokens, e.outage, e.destroy,
	}
	for i, phase := range phases {
		t.Progress(history.Progress{Note: fmt.Sprintf("exploring, part %d of %d: %s so far", i+1, len(phases), printable.Count(e.calls, "call"))})
		phase(ctx)
	}
	e.removeOwn(ctx)
	e.noteUncovered()
	for _, l := range []*play.Link{batches, shared} {
		if l != nil {
			t.HangUp(ctx, l)
		}
	}
	for _, c := range e.callers {
		if !c.admitted.Load() && c.key.UserID+c.key.Email != "" && e.calls > 0 && len(e.misses) == 0 {
			t.Doubt(message.Errorf("every call with the key of %s was refused", c.key.Identity))
		}
	}
	switch {
	case e.calls >= mostCalls:
		t.Doubt(message.Errorf("explore stopped at the limit of %d calls; split it with skip or as", mostCalls))
	case e.unanswered >= mostMisses:
		t.Doubt(message.Errorf("explore stopped, since its calls got no answer"))
	case !slices.ContainsFunc(e.targets, func(g *target) bool { return len(g.successes) > 0 }):
		t.Doubt(message.Errorf("none of explore's calls succeeded; give a tool args"))
	}
}

// meet opens each identity's session. One that the server refuses is left to scripted steps.
func (e *explorer) meet(ctx context.Context) {
	pools := map[string]*invent.Pool{}
	for _, name := range e.spec.As {
		k, err := e.KeyOf(ctx, name)
		if err != nil {
			e.Doubt(err)
			return
		}
		if _, failure := e.LinkOf(ctx, k); failure != nil {
			if k.UserID+k.Email != "" || !e.Refused(failure.Reply, e.ScopeFor(k, failure.ID)) {
				e.Doubt(message.Errorf("%s cannot be explored as: %w", name, failure))
			}
			continue
		}
		pools[k.Tenant] = cmp.Or(pools[k.Tenant], &invent.Pool{})
		e.callers = append(e.callers, &caller{key: k, pool: pools[k.Tenant]})
	}
}

// openSpecialSessions opens the sessions that two situations need, where the server has them.
// That is done first, so that no later call has to wait for their rows.
func (e *explorer) openSpecialSessions(ctx context.Context) (batches, shared *play.Link) {
	first := e.callers[0].key
	open := func(revision string) *play.Link {
		own, pin := e.Links[first.Identity], e.Spec.Server.Protocol
		if own.Page != nil || pin != "" && (pin > revision || pin != revision && revision == play.WithBatches) {
			return nil
		}
		l, _ := e.Dial(ctx, first, play.Opening{For: play.ForLoad, Revision: revision}) // a server need not speak it
		return l
	}
	batches = open(play.WithBatches)
	if len(e.callers) > 1 && e.Spec.Server.Remote() && (e.Suite.Identities[first.Identity].OAuth != nil ||
		slices.ContainsFunc(slices.Collect(maps.Values(e.Spec.Server.Headers)), func(h expr.Template) bool { return h.Uses("identity") })) {
		shared = open(play.WithSessions)
	}
	return batches, shared
}

func (e *explorer) over(ctx context.Context, s history.Situation) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return ctx.Err() != nil || e.Status != history.StatusPassed || e.Pacer.IsBroken() || e.calls >= mostCalls || e.unanswered >= mostMisses ||
		e.misses[s] >= mostMisses && e.Plan.Waivers == nil
}

// An attempt is a call to make.
type attempt struct {
	*caller
	target    *target
	situation history.Situation
	args      map[string]any
	// own are the run's objects that the arguments name.
	own []*invent.Object
	// adjust, if set, changes the step, and link replaces the caller's session.
	adjust func(*suite.Step)
	link   *play.Link
}

func (e *explorer) prepare(a attempt) *play.Exchange {
	if a.target.effect != reads {
		a.args = e.withNewMark(a.args)
	}
	step := a.target.step(a.args)
	step.ID, step.As, step.Timeout = e.Step.ID, a.key.Identity, e.Step.Timeout
	if a.adjust != nil {
		a.adjust(step)
	}
	x, _ := e.Prepare(step, a.key) // its values are fixed, and the server's headers have worked before
	x.Call.Situation = a.situation
	return x
}

// try makes and records a call. It returns nil if exploring is over.
func (e *explorer) try(ctx context.Context, a attempt) *play.Exchange {
	if e.over(ctx, a.situation) {
		return nil
	}
	return e.call(ctx, a)
}

// call is try, also when exploring is over.
func (e *explorer) call(ctx context.Context, a attempt) *play.Exchange {
	x, l := e.prepare(a), a.link
	for renewed := false; ; renewed = true {
		if a.link == nil {
			var failure *play.FailedOpen
			if l, failure = e.LinkOf(ctx, a.key); failure != nil {
				e.Doubt(failure)
				return nil
			}
		}
		e.Pacer.BeforeAttempt(ctx, &a.key.Key)
		x.FirstRow = e.Pacer.Position()
		if e.Send(ctx, l, x); renewed || a.link != nil || e.Renew(ctx, l, x) == nil {
			break
		}
		delete(e.Links, a.key.Identity)
		x = e.prepare(a)
	}
	if x.Call.Outcome != history.OutcomeRefused {
		a.admitted.Store(true)
	}
	x.Call.Repeat = e.Text(e.describe(x.Step, x.Args, x.Call))
	e.noteEdit(a, x)
	arrived := e.Pacer.AfterAttempt(ctx, x.Call, &a.key.Key, x.FirstRow)
	e.Add(history.Event{Call: x.Call})
	if x.Reply.HTTPStatus == http.StatusTooManyRequests {
		retry.Sleep(ctx, time.Second)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.calls++; !arrived {
		e.misses[a.situation]++
	}
	if x.Call.Outcome == history.OutcomeUnknown && !outcome.Excused(x.Call) {
		if e.unanswered++; a.link == nil {
			e.HangUp(ctx, l)
			delete(e.Links, a.key.Identity)
		}
	}
	return x
}

// describe writes a step as a suite would hold it. The call may be nil.
func (e *explorer) describe(step *suite.Step, args map[string]any, call *history.Call) string {
	var parts []string
	add := func(applies bool, key string, value any) {
		if applies {
			parts = append(parts, key+": "+strings.NewReplacer("${", "$${", e.Secret, "${run.secret}", longText, longTextSource).Replace(expr.JSON(value)))
		}
	}
	headers, _ := expr.RenderMap(step.Headers, nil) // they are literal
	meta, _ := step.Meta.Fill(nil)
	add(true, "as", step.As)
	add(step.Call != "", "call", step.Call)
	add(step.Request != "", "request", step.Request)
	add(len(args) > 0, "args", args)
	add(len(headers) > 0, "headers", headers)
	add(meta != nil, "meta", meta)
	add(step.Cancel > 0, "cancel", step.Cancel.String())
	add(step.Session != "", "session", step.Session)
	add(step.Batch, "batch", true)
	add(step.Outage, "outage", true)
	if call != nil {
		add(call.Outcome != history.OutcomeOK && step.Cancel == 0 && !step.Outage, "outcome", call.Outcome)
		should := e.Pacer.Should(call)
		add(should.Least > 0 && should.Open, "rows", fmt.Sprint(should.Least, "+"))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// plan lists each target's first call.
func (e *explorer) plan() {
	for _, g := range e.targets {
		for _, c := range e.callers {
			draft := e.draft(g, c, invent.Draw{})
			if draft.Unsafe {
				continue
			}
			step := g.step(draft.Args)
			step.As = c.key.Identity
			e.Record.Survey.Plan = append(e.Record.Survey.Plan, e.Text(e.describe(step, step.Args.JSON(), nil)))
		}
	}
	e.announceWrites()
	e.Doubt(message.Errorf("this was a dry run: explore called nothing"))
}
