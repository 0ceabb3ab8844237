package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
	t.gather(c, workers)
	t.ledger.afterLoad(ctx, history.Interval{Start: c.began, End: t.now()}, firstRow, int(c.needed.Load()))
	for _, w := range workers {
		if w.link != nil && w.restarts == c.restarts.Load() && t.watchesTools() {
			t.relist(ctx, w.link)
		}
	}
}

// gather sums up the workers. A step of the mix that was only ever excused has shown nothing.
func (t *turn) gather(c *crowd, workers []*worker) {
	answered, excused := map[*suite.Step]bool{}, map[*suite.Step]bool{}
	for _, w := range workers {
		maps.Copy(answered, w.answered)
		maps.Copy(excused, w.excused)
		t.absorb(w.turn)
	}
	if len(answered) == 0 {
		t.doubt(errors.New("none of the load's calls ended as expected"))
	}
	for _, step := range c.spec.Mix {
		if excused[step] && !answered[step] {
			t.doubt(fmt.Errorf("none of the load's calls of %s ended as expected", step.Title()))
		}
	}
}

// absorb takes over what a part of the step has shown.
func (t *turn) absorb(part *turn) {
	t.record.Asserted += part.record.Asserted
	t.record.Attestation = cmp.Or(t.record.Attestation, part.record.Attestation)
	t.record.Vacuous = slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.record.Vacuous, part.record.Vacuous))))
	if part.status != history.StatusPassed {
		t.stop(part.status)
	}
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
		w := &worker{turn: t.newTurn(t.step), link: l, identity: k.Identity, answered: map[*suite.Step]bool{}, excused: map[*suite.Step]bool{}}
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
		if t.absorb(inner); inner.status != history.StatusPassed {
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
