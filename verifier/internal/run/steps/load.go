package steps

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/ending"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A workload is the workers of one load step.
type workload struct {
	spec *suite.Load
	// draws holds, for each call, its step in the mix, or nil once that has been made ahead of the rest.
	draws      []*suite.Step
	next, done atomic.Int64
	// failures has the rows that each was seen to leave.
	failures map[failure]*history.Count
	// stages are the steps to run part-way through, in order.
	stages []*stage
	// revoked has the keys that they revoked.
	revoked []*play.Revoked
	// mayBeBack counts the first of those, which an issue or a restart has followed.
	mayBeBack int
	// disturbances counts the starts and ends of steps that may make calls fail: it is odd during one.
	disturbances atomic.Int64
	restarts     atomic.Int64
	flow         *pace.Flow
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

func newWorkload(spec *suite.Load) *workload {
	c := &workload{spec: spec, draws: make([]*suite.Step, spec.Calls), failures: map[failure]*history.Count{}}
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

// runLoad makes many calls at once.
func runLoad(ctx context.Context, kit *play.Kit) {
	c := newWorkload(kit.Step.Load)
	workers := openSessions(ctx, kit, c)
	defer func() {
		for _, w := range workers {
			if w.link != nil {
				kit.Sessions.HangUp(ctx, w.link)
			}
		}
	}()
	if kit.Log.Stopped() {
		return
	}
	var keys []*history.Key
	for _, w := range workers {
		keys = append(keys, &w.link.Key.Key)
	}
	c.learnFailures(ctx, kit, workers)
	c.flow = kit.Pacer.BeginLoad(ctx, keys, c.spec.Rate)
	c.aborted, c.abort = context.WithCancel(ctx)
	defer c.abort()
	var group sync.WaitGroup
	for i, w := range workers {
		group.Go(func() { w.work(ctx, c, int64(i)) })
	}
	group.Go(func() { direct(ctx, kit, c) })
	stop := play.Regularly(func() {
		kit.Report(history.Progress{Done: int(c.done.Load()), Total: c.spec.Calls})
		kit.Run.Trail.ShelveSettled(ctx)
	})
	group.Wait()
	stop()
	gather(kit, c, workers)
	c.flow.End(ctx)
	var open []*dial.Link
	for _, w := range workers {
		if w.link != nil && w.restarts == c.restarts.Load() {
			open = append(open, w.link)
		}
	}
	for _, r := range c.revoked {
		// Where a call leaves several rows, those of the mix could hide work with the key.
		if prover := (ending.Prover{Kit: kit}); prover.Several(c.spec.Mix) {
			prover.ProbeAfterLoad(ctx, r, open)
		}
	}
	for _, r := range c.revoked[:c.mayBeBack] {
		if !kit.Log.Stopped() && ctx.Err() == nil {
			kit.Pacer.BeforeCall(ctx, &r.Key.Key)
			ending.Prover{Kit: kit}.ProbeAgain(ctx, r, nil)
		}
	}
	kit.Scenario.Revoked = append(kit.Scenario.Revoked, c.revoked...)
	for _, l := range open {
		if kit.Sessions.WatchesTools() {
			kit.Sessions.Relist(ctx, l)
		}
	}
}

// gather sums up the workers. A step of the mix that was only ever excused has shown nothing.
func gather(kit *play.Kit, c *workload, workers []*worker) {
	answered, excused := map[*suite.Step]bool{}, map[*suite.Step]bool{}
	for _, w := range workers {
		maps.Copy(answered, w.answered)
		maps.Copy(excused, w.excused)
		absorb(kit, w.kit)
	}
	if len(answered) == 0 {
		kit.Log.Doubt(message.Errorf("none of the load's calls ended as expected"))
	}
	for _, step := range c.spec.Mix {
		if excused[step] && !answered[step] {
			kit.Log.Doubt(message.Errorf("none of the load's calls of %s ended as expected", step.Title()))
		}
	}
}

// absorb takes over what a part of the step has shown.
func absorb(kit, part *play.Kit) {
	kit.Log.Record.Asserted += part.Log.Record.Asserted
	kit.Log.Record.Attestation = cmp.Or(kit.Log.Record.Attestation, part.Log.Record.Attestation)
	kit.Log.Record.Vacuous = slices.Compact(slices.Sorted(slices.Values(slices.Concat(kit.Log.Record.Vacuous, part.Log.Record.Vacuous))))
	if part.Log.Stopped() {
		kit.Log.Stop(part.Log.Status)
	}
}

// openSessions opens the sessions, in turn for each identity.
func openSessions(ctx context.Context, kit *play.Kit, c *workload) (workers []*worker) {
	for _, step := range c.spec.Mix {
		if !permitted(ctx, kit, step.Call) {
			return nil
		}
	}
	for i := range min(c.spec.Sessions, max(c.spec.Calls, len(c.spec.As))) {
		k, err := kit.Keys.Of(ctx, c.spec.As[i%len(c.spec.As)])
		if err != nil {
			kit.Log.Doubt(err)
			break
		}
		l, failure := kit.Sessions.Dial(ctx, k, dial.Opening{For: dial.ForLoad})
		if failure != nil {
			kit.Log.Doubt(failure)
			break
		}
		w := &worker{kit: kit.Scenario.Kit(kit.Step), link: l, known: l.Offered, identity: k.Identity, answered: map[*suite.Step]bool{}, excused: map[*suite.Step]bool{}}
		w.kit.Sessions.Disturbed = func() bool { return c.disturbances.Load()%2 == 1 }
		w.kit.Sessions.Hurried, workers = true, append(workers, w)
	}
	c.next.Store(int64(len(workers)))
	return workers
}

// direct runs the stages.
func direct(ctx context.Context, kit *play.Kit, c *workload) {
	for _, s := range c.stages {
		select {
		case <-c.aborted.Done():
			return
		case <-s.due:
		}
		inner := kit.Scenario.Kit(s.step)
		inner.Sessions.Hurried = true
		if s.step.Verb == "revoke" || s.step.Verb == "issue" {
			Take(ctx, inner)
			if s.step.Verb == "revoke" {
				waitOutRevocation(ctx, kit, c, s.step)
			}
		} else {
			c.disturbances.Add(1)
			if Take(ctx, inner); s.step.Verb == "restart" {
				c.restarts.Add(1)
			}
			c.disturbances.Add(1)
		}
		if s.step.Verb == "issue" || s.step.Verb == "restart" {
			c.mayBeBack = len(c.revoked)
		}
		if absorb(kit, inner); inner.Log.Stopped() {
			c.abort()
		}
		close(s.over)
	}
}

// waitOutRevocation returns when calls must be refused, and leave no row that could be an earlier one's.
func waitOutRevocation(ctx context.Context, kit *play.Kit, c *workload, step *suite.Step) {
	wait := kit.Suite.Keys.Grace
	if (ending.Prover{Kit: kit}).Several(c.spec.Mix) {
		wait += kit.Pacer.Overlap()
	}
	c.revoked = append(c.revoked, &play.Revoked{Key: kit.Keys.Current(step.As), Step: step, Probes: c.spec.Mix, Openings: []dial.Opening{{For: dial.ForProbe}}})
	retry.Sleep(ctx, wait)
}
