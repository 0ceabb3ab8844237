package explore

import (
	"context"
	"slices"
	"sync"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// By window, each call waits for its rows. So that this does not add up, the work on several targets goes
// in lanes: while one lane waits, another makes its call. Only the lane that holds the baton runs,
// so calls are still sent one at a time, and the explorer's state needs no further lock.

// mostLanes is how many calls may wait at once. If their rows get mixed up, each is made again.
const mostLanes = 128

// inLanes does the jobs, and starts each as soon as those before it are waiting.
func (e *explorer) inLanes(jobs []func()) {
	for len(jobs) > 0 && (len(jobs) == 1 || !e.pacer.MayOverlap()) {
		jobs[0]()
		jobs = jobs[1:]
	}
	if len(jobs) == 0 {
		return
	}
	var lanes sync.WaitGroup
	e.baton = make(chan struct{}, 1)
	busy := make(chan struct{}, mostLanes)
	for _, job := range jobs {
		busy <- struct{}{}
		e.baton <- struct{}{}
		lanes.Go(func() {
			job()
			<-e.baton
			<-busy
		})
	}
	lanes.Wait()
	e.baton = nil
}

// eachTarget visits the targets that read in lanes, and then those that write, one by one.
func (e *explorer) eachTarget(targets []*target, visit func(*target)) {
	var jobs []func()
	for _, g := range targets {
		if g.reads() {
			jobs = append(jobs, func() { visit(g) })
		}
	}
	e.inLanes(jobs)
	for _, g := range targets {
		if !g.reads() {
			visit(g)
		}
	}
}

// aside lets other lanes run during a wait.
func (e *explorer) aside(wait func()) {
	if e.baton != nil {
		<-e.baton
		defer func() { e.baton <- struct{}{} }()
	}
	wait()
}

// admit waits for the attempt's turn among the lanes. Without lanes there is no slot.
func (e *explorer) admit(ctx context.Context, a attempt) (slot *pace.Slot) {
	if e.baton != nil {
		request := pace.Request{Key: &a.key.Key, Tool: a.target.name, Situation: a.situation.name, Args: expr.JSON(a.drafted) + a.label, Alone: a.alone}
		e.aside(func() { slot = e.pacer.Admit(ctx, request) })
	}
	return slot
}

// takeThoseBeside returns, to be made again alone, the attempts that waited beside a mixed call and
// were done before the odd row came. The row that one of them took may have been the mixed call's.
func (e *explorer) takeThoseBeside(mixed *history.Call, key *history.Key) (beside []attempt) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.beside = slices.DeleteFunc(e.beside, func(call *history.Call) bool {
		until := call.WentOn
		if until.IsZero() {
			until = e.pacer.Should(call).Due
		}
		if until.Before(mixed.Start) || !auditrow.Alike(e.run.Plan.Audit, &e.made[call.ID].key.Key, key) {
			return false
		}
		a := e.made[call.ID]
		a.alone = true
		beside = append(beside, a)
		return true
	})
	return beside
}
