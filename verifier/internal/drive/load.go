package drive

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A crowd is the workers of one load step.
type crowd struct {
	spec *suite.Load
	// draws holds, for each call, its step in the mix.
	draws      []*suite.Step
	began      time.Time
	next, done atomic.Int64
	// stages are the steps to run part-way through, in order.
	stages []*stage
	// disturbances counts the starts and ends of steps that may make calls fail: it is odd during one.
	disturbances atomic.Int64
	restarts     atomic.Int64
	// needed is how many rows the calls so far have to leave.
	needed atomic.Int64
	// aborted ends the load early. Calls in flight still finish: cutting them
	// off would make their outcomes unknown.
	aborted context.Context
	abort   context.CancelFunc
}

// A stage is a step that starts when the call numbered at is due. Calls from
// gate on wait for it, so that a fast load cannot finish before it has had its effect.
type stage struct {
	step      *suite.Step
	at, gate  int64
	due, over chan struct{}
}

func newCrowd(spec *suite.Load) *crowd {
	c := &crowd{spec: spec, draws: make([]*suite.Step, spec.Calls)}
	total := 0
	for _, step := range spec.Mix {
		total += step.Weight
	}
	random := rand.New(rand.NewPCG(uint64(spec.Seed), 0))
	for i := range c.draws {
		ticket := random.IntN(total)
		c.draws[i] = spec.Mix[slices.IndexFunc(spec.Mix, func(s *suite.Step) bool { ticket -= s.Weight; return ticket < 0 })]
	}
	during := slices.Clone(spec.During)
	slices.SortStableFunc(during, func(a, b *suite.Step) int { return int(a.At - b.At) })
	end := int64(spec.Calls)
	for _, step := range slices.Backward(during) {
		at := min(int64(spec.Calls)*int64(step.At)/100, int64(spec.Calls)-1)
		c.stages = slices.Insert(c.stages, 0, &stage{step, at, (at + end) / 2, make(chan struct{}), make(chan struct{})})
		end = at
	}
	return c
}

// load makes many calls at once.
func (t *turn) load(ctx context.Context) {
	c := newCrowd(t.step.Load)
	workers := t.hire(ctx, c)
	defer func() {
		for _, w := range workers {
			if w.link != nil {
				t.hangUp(ctx, w.link)
			}
		}
	}()
	if t.status != history.StatusPassed {
		return
	}
	for _, w := range workers {
		t.ledger.beforeCall(ctx, &w.link.key.Key)
	}
	t.ledger.catchUp(ctx)
	firstRow, stopWatching := t.ledger.position(), t.ledger.watch(ctx)
	c.aborted, c.abort = context.WithCancel(ctx)
	defer c.abort()
	c.began = t.now()
	var group sync.WaitGroup
	for i, w := range workers {
		group.Go(func() { w.work(ctx, c, int64(i)) })
	}
	group.Go(func() { t.direct(ctx, c) })
	t.showProgress(c, &group)
	stopWatching()
	succeeded := false
	for _, w := range workers {
		t.record.Asserted, succeeded = t.record.Asserted+w.record.Asserted, succeeded || w.answered
		if w.status != history.StatusPassed {
			t.stop(w.status)
		}
	}
	if !succeeded {
		t.doubt(errors.New("none of the load's calls ended as expected"))
	}
	t.ledger.afterLoad(ctx, history.Interval{Start: c.began, End: t.now()}, firstRow, int(c.needed.Load()))
}

// hire opens the sessions, in turn for each identity.
func (t *turn) hire(ctx context.Context, c *crowd) (workers []*worker) {
	for _, step := range c.spec.Mix {
		if !t.permitted(ctx, step.Call) {
			return nil
		}
	}
	for i := range min(c.spec.Sessions, max(c.spec.Calls, len(c.spec.As))) {
		k, err := t.keyOf(ctx, c.spec.As[i%len(c.spec.As)])
		if err != nil {
			t.doubt(err)
			break
		}
		l, failure := t.dial(ctx, k, forLoad)
		if failure != nil {
			t.doubt(failure)
			break
		}
		w := &worker{turn: t.newTurn(t.step), link: l, identity: k.Identity}
		w.hurried, workers = true, append(workers, w)
	}
	c.next.Store(int64(len(workers)))
	return workers
}

// direct runs the stages.
func (t *turn) direct(ctx context.Context, c *crowd) {
	for _, s := range c.stages {
		select {
		case <-c.aborted.Done():
			return
		case <-s.due:
		}
		inner := t.newTurn(s.step)
		inner.hurried = true
		if s.step.Verb == "revoke" || s.step.Verb == "issue" {
			inner.take(ctx)
			if s.step.Verb == "revoke" {
				sleep(ctx, t.suite.Keys.Grace)
			}
		} else {
			c.disturbances.Add(1)
			if inner.take(ctx); s.step.Verb == "restart" {
				c.restarts.Add(1)
			}
			c.disturbances.Add(1)
		}
		if t.record.Asserted += inner.record.Asserted; inner.status != history.StatusPassed {
			t.stop(inner.status)
			c.abort()
		}
		close(s.over)
	}
}

func (t *turn) showProgress(c *crowd, group *sync.WaitGroup) {
	finished := make(chan struct{})
	go func() {
		group.Wait()
		close(finished)
	}()
	for tick := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-finished:
			return
		case <-tick:
			t.report(history.Progress{Done: int(c.done.Load()), Total: c.spec.Calls})
		}
	}
}

// A worker makes calls on one session.
type worker struct {
	*turn
	identity string
	// link is nil while the session is lost.
	link     *link
	restarts int64
	answered bool
}

// work makes the call numbered first, so that every session is used, and then whichever is next.
func (w *worker) work(ctx context.Context, c *crowd, first int64) {
	for n := first; n < int64(len(c.draws)); n = c.next.Add(1) - 1 {
		for _, s := range c.stages {
			if n == s.at {
				close(s.due)
			}
		}
		for _, s := range c.stages {
			if n >= s.gate {
				select {
				case <-s.over:
				case <-c.aborted.Done():
				}
			}
		}
		if c.spec.Rate > 0 {
			sleep(c.aborted, c.began.Add(time.Duration(n)*time.Second/time.Duration(c.spec.Rate)).Sub(w.now()))
		}
		if c.aborted.Err() != nil {
			return
		}
		if w.callOnce(ctx, c, c.draws[n]); w.status != history.StatusPassed {
			c.abort()
		}
		c.done.Add(1)
	}
}

func (w *worker) callOnce(ctx context.Context, c *crowd, step *suite.Step) {
	k, disturbances := w.current(w.identity), c.disturbances.Load()
	x, err := w.prepare(step, k)
	if err != nil {
		w.doubt(err)
		return
	}
	x.call.Concurrent = true
	if failure := w.reconnect(ctx, c, k); failure != nil {
		w.standIn(x, failure)
	} else {
		w.send(ctx, w.link, x)
	}
	call := x.call
	disturbed := disturbances%2 == 1 || c.disturbances.Load() != disturbances
	call.Excused = call.Outcome != step.Outcome && (disturbed || slices.Contains(c.spec.Allow, call.Outcome))
	w.add(history.Event{Call: call})
	c.needed.Add(int64(call.Rows.Min))
	switch {
	case call.Outcome == step.Outcome:
		if !w.answered {
			w.requireListed(ctx, w.link, x)
		}
		w.answered = true
		w.assess(step, x.scope, call.ID)
	case call.Outcome == history.OutcomeUnknown && !call.Excused:
		w.stop(history.StatusInconclusive)
	case disturbed:
		sleep(ctx, 20*time.Millisecond) // or an outage would use up the calls at once
	}
	if call.Outcome == history.OutcomeUnknown && w.link != nil {
		w.hangUp(ctx, w.link)
		w.link = nil
	}
}

// reconnect opens a session where the old one is lost, has an old key, or was
// with an HTTP server that may since have been restarted.
func (w *worker) reconnect(ctx context.Context, c *crowd, k *key) (failure *failedOpen) {
	restarts := c.restarts.Load()
	if w.link != nil && (w.link.key != k || restarts != w.restarts && w.spec.Server.Command == nil) {
		w.hangUp(ctx, w.link)
		w.link = nil
	}
	if w.restarts = restarts; w.link == nil {
		w.link, failure = w.dial(ctx, k, forProbe)
	}
	return failure
}
