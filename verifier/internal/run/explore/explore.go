// Package explore makes the calls that nobody scripts. Each is one choice on every axis, and is a step that a suite could hold.
//
//	the request    every tool, resource, template and prompt           catalog.go
//	the arguments  for a read, drawn from its schema and from results  plain.go
//	               for a write, only as the suite spells them out      catalog_tools.go, writes.go
//	the situation  what is special about the call                      situation_….go
//
// How a call ends is the last axis, and cannot be chosen. So explore keeps a sample of each kind of call that
// it has met (an invalid one, a denied one, a prompt), and some situations are crossed with those samples.
package explore

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/keyring"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/send"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Bounds on the work.
const (
	// mostTries is how many sets of arguments an identity tries on a target.
	mostTries = 8
	// mostDenials is after how many of those a denial is taken to be for the tool, and not for one object.
	mostDenials = 3
	// mostUnanswered is how many calls may get no answer before explore gives up.
	mostUnanswered = 3
)

type explorer struct {
	step     *suite.Step
	suite    *suite.Suite
	server   *suite.Server
	log      *journal.Step
	keys     *keyring.Keys
	sessions *dial.Dialer
	sender   *send.Sender
	pacer    *pace.Pacer
	scenario *play.Scenario
	run      *play.Run
	report   func(history.Progress)

	spec    *suite.Explore
	random  *rand.Rand
	callers []*caller
	targets []*target
	catalog *catalog
	args    composer
	// batches is a session that takes them, and shared one with a session id. Each is nil if the server has none.
	batches, shared *dial.Link
	// further are other sessions that stay open until the step ends.
	further []*dial.Link
	own     ownObjects
	// badKeys are made as they are needed, and madeUpReach is how far the made-up one gets. Closing waits for their sessions to end.
	badKeys     map[*situation]*badKey
	closing     sync.WaitGroup
	madeUpReach *reach

	calls atomic.Int64
	// baton is held by the lane that is running. It is nil outside of lanes.
	baton chan struct{}
	// mu guards what follows, and the log, while several identities call at once.
	mu         sync.Mutex
	unanswered int
	// throttled is set once a call has met a rate limit.
	throttled bool
	// samples has one call of each kind, and made all of them by id.
	samples []sample
	made    map[string]attempt
	// beside has the calls that got their usual rows while others were waiting, and have not been made again.
	beside []*history.Call
	texts  texts
}

// A caller is an identity whose key works.
type caller struct {
	key *credential.Key
	// pool has what its tenant's results have shown.
	pool *invent.Pool
	// admitted is set once a call of its has not been refused.
	admitted atomic.Bool
}

// begin opens the sessions, and finds out what there is to call. It returns nil if there is nobody to call as.
func begin(ctx context.Context, kit *play.Kit) *explorer {
	spec := kit.Step.Explore
	e := &explorer{
		step: kit.Step, suite: kit.Suite, server: kit.Scenario.Spec.Server, log: kit.Log, keys: kit.Keys, sessions: kit.Sessions, sender: kit.Sender, pacer: kit.Pacer,
		scenario: kit.Scenario, run: kit.Run, report: kit.Report,
		spec: spec, random: rand.New(rand.NewPCG(uint64(spec.Seed), 0)), made: map[string]attempt{},
		badKeys: map[*situation]*badKey{}, own: newOwnObjects(), texts: newTexts(),
	}
	e.catalog = &catalog{
		spec: spec, suite: e.suite, log: e.log, sessions: e.sessions, pacer: e.pacer, run: e.run, random: e.random,
		surveyed: map[string]int{}, kinds: map[string]*ownKind{},
	}
	e.args = composer{log: e.log, scenario: e.scenario, run: e.run, views: e.own.views}
	e.log.Record.Survey = &history.Survey{Situations: meanings()}
	if e.meet(ctx); !e.log.Stopped() {
		e.catalog.survey(ctx, e.callers)
		e.targets = e.catalog.targets
	}
	if len(e.callers) == 0 {
		e.log.Doubt(message.Errorf("the server refuses every identity"))
	}
	if e.log.Stopped() {
		return nil
	}
	return e
}

// Run carries out the kit's explore step.
func Run(ctx context.Context, kit *play.Kit) {
	e := begin(ctx, kit)
	if e == nil {
		return
	}
	if e.spec.Dry {
		e.dryRun()
		return
	}
	if e.catalog.reportUnspelled(); len(e.targets) == 0 {
		e.log.Doubt(message.Errorf("there is nothing that explore may call: no tool is marked read-only; name tools under reads, or add objects"))
		return
	}
	e.run.Trail.ExploredAt = e.step.ID
	e.announceWrites()
	e.openSpecialSessions(ctx)
	e.rehearseSessions(ctx)
	defer e.closing.Wait()
	defer e.startWithBadKeys(ctx)()
	e.goThrough(ctx)
	e.explainOmissions()
	for _, l := range append(e.further, e.batches, e.shared) {
		if l != nil {
			e.sessions.HangUp(ctx, l)
		}
	}
	e.conclude()
}

// goThrough makes all the calls, and reports how far it has come.
func (e *explorer) goThrough(ctx context.Context) {
	// How many calls there will be depends on the answers, so the total is only a guess.
	guess := 30 + len(e.targets)*(10+len(e.callers)*(1+3*len(e.waysToEnd())))
	began, explainWaits := time.Now(), sync.OnceFunc(func() {
		e.report(history.Progress{Note: "this is slow because each call waits for its rows; with a request id in the log, mapped as audit.columns.marker, none has to", Stays: true})
	})
	defer play.Regularly(func() {
		if time.Since(began) > 2*time.Minute && e.suite.Audit != nil && !e.run.Plan.Audit.Has(history.FieldMarker) {
			explainWaits()
		}
		done := e.callsMade()
		e.report(history.Progress{Done: done, Total: max(guess, done+done/10+1)})
	})()
	e.plainReads(ctx)
	e.plainWrites(ctx)
	e.leaveClosedObjects(ctx)
	e.plainReads(ctx) // some have only now been shown an id
	e.eachWorking(func(s success) {
		for _, one := range situations {
			if one.each != nil {
				one.each(ctx, e, s)
			}
		}
	})
	e.inEachSituation(ctx, func(s *situation) calls { return s.once })
	e.changeDistinctObjects(ctx)
	if e.suite.FewSessions {
		defer e.endKeys(ctx) // it then ends the callers' own
	} else {
		e.endKeys(ctx)
	}
	e.readAgain(ctx)
	e.beforeDeleting(ctx)
	e.deletions(ctx) // the late situations have to know who may delete
	e.inEachSituation(ctx, func(s *situation) calls { return s.late })
	e.repeatFindings(ctx)
	e.readAfterFailedCreations(ctx)
	e.removeOwn(ctx)
	e.inEachSituation(ctx, func(s *situation) calls { return s.last })
	e.endAccess(ctx)
}

// conclude keeps a step that has shown too little from passing.
func (e *explorer) conclude() {
	for _, c := range e.callers {
		if !c.admitted.Load() && c.key.UserID+c.key.Email != "" && e.callsMade() > 0 && !slices.ContainsFunc(e.targets, func(g *target) bool { return g.misses > 0 }) {
			e.log.Doubt(message.Errorf("every call with the key of %s was refused", c.key.Identity))
		}
	}
	switch {
	case e.callsMade() >= e.budget():
		e.log.Doubt(message.Errorf("explore stopped at the limit of %d calls; split it with skip or as", e.budget()))
	case e.unanswered >= mostUnanswered:
		e.log.Doubt(message.Errorf("explore stopped, since its calls got no answer"))
	case !slices.ContainsFunc(e.targets, func(g *target) bool { return len(g.successes) > 0 }):
		e.log.Doubt(message.Errorf("none of explore's calls succeeded; give a tool args"))
	}
}

// meet opens each identity's session. One that the server refuses is left to scripted steps.
func (e *explorer) meet(ctx context.Context) {
	pools := map[string]*invent.Pool{}
	for _, name := range e.spec.As {
		k, err := e.keys.Of(ctx, name)
		if err != nil {
			e.log.Doubt(err)
			return
		}
		if _, failure := e.sessions.LinkOf(ctx, k); failure != nil {
			if k.UserID+k.Email != "" || !e.sessions.Refuses(failure.Reply, k) {
				e.log.Doubt(message.Errorf("%s cannot be explored as: %w", name, failure))
			}
			continue
		}
		pools[k.Tenant] = cmp.Or(pools[k.Tenant], &invent.Pool{})
		e.callers = append(e.callers, &caller{key: k, pool: pools[k.Tenant]})
	}
}

// openSpecialSessions opens the sessions that two situations need, where the server has them.
// That is done first, so that no later call has to wait for their rows.
func (e *explorer) openSpecialSessions(ctx context.Context) {
	first := e.callers[0].key
	open := func(revision string) *dial.Link {
		own, pin := e.sessions.Links[first.Identity], e.server.Protocol
		if own.Page != nil || pin != "" && (pin > revision || pin != revision && revision == dial.WithBatches) {
			return nil
		}
		l, _ := e.sessions.Dial(ctx, first, dial.Opening{For: dial.ForLoad, Revision: revision}) // a server need not speak it
		return l
	}
	if !e.suite.FewSessions {
		e.batches = open(dial.WithBatches)
	} else {
		e.catalog.omitCase(message.New("The server is slow to start, so this first run left out the cases that need further sessions: a batch, and an older revision. mcpverify run makes them."))
	}
	if e.keyIsAHeader() {
		e.shared = open(dial.WithSessions)
	}
}

func (e *explorer) callsMade() int { return int(e.calls.Load()) }

// budget is how many calls the step may make.
func (e *explorer) budget() int { return 2000 + 200*len(e.targets) + 20*len(e.targets)*len(e.callers) }

func (e *explorer) over(ctx context.Context) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return ctx.Err() != nil || e.log.Stopped() || e.pacer.IsBroken() || e.callsMade() >= e.budget() || e.unanswered >= mostUnanswered
}

// keyIsAHeader reports whether each request carries its key, so that one can go on another key's session.
func (e *explorer) keyIsAHeader() bool {
	return e.server.Remote() && (e.suite.Identities[e.callers[0].key.Identity].OAuth != nil ||
		slices.ContainsFunc(slices.Collect(maps.Values(e.server.Headers)), func(h expr.Template) bool { return h.Uses("identity") }))
}
