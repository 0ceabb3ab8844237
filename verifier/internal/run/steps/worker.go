package steps

import (
	"context"
	"time"

	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A worker makes calls on one session.
type worker struct {
	actor
	identity string
	// link is nil while the session is lost.
	link     *play.Link
	known    []history.Tool
	restarts int64
	// answered holds the steps that have ended as expected, and excused those that need not have.
	answered, excused map[*suite.Step]bool
}

// work makes the call numbered first, so that every session is used, and then whichever is next.
func (w *worker) work(ctx context.Context, c *workload, first int64) {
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
		if c.flow.Admit(c.aborted, n); c.aborted.Err() != nil {
			return
		}
		if w.callOnce(ctx, c, c.draws[n]); w.Status != history.StatusPassed {
			c.abort()
		}
		c.done.Add(1)
	}
}

func (w *worker) callOnce(ctx context.Context, c *workload, step *suite.Step) {
	k, disturbances := w.Current(w.identity), c.disturbances.Load()
	x, err := w.Prepare(step, k)
	if err != nil {
		w.Doubt(err)
		return
	}
	x.Call.Concurrent = true
	for renewed := false; ; renewed = true {
		if failure := w.reconnect(ctx, c, k); failure != nil {
			w.StandIn(x, failure)
			break
		}
		if w.Send(ctx, w.link, x); renewed {
			break
		}
		again := w.Renew(ctx, w.link, x)
		if again == nil {
			break
		}
		x, w.link = again, nil
	}
	call := x.Call
	disturbed := disturbances%2 == 1 || c.disturbances.Load() != disturbances
	if call.Disturbed = disturbed; call.Outcome != step.Outcome && c.spec.Allow != nil {
		x.Asks().Allow = c.spec.Allow
	}
	call.Lost = x.IsLost() // the load has more calls like it
	excused := outcome.Excused(call)
	w.Add(history.Event{Call: call})
	c.flow.Made(call, &k.Key)
	switch {
	case outcome.ShowsNothing(call) && !excused:
		w.Stop(history.StatusInconclusive)
	case call.Outcome == step.Outcome && !outcome.ShowsNothing(call):
		if !w.answered[step] {
			w.RequireListed(ctx, w.link, x)
		}
		w.answered[step] = true
		w.Assess(step, x.Scope, call.ID)
	case disturbed:
		retry.Sleep(ctx, 20*time.Millisecond) // or an outage would use up the calls at once
	}
	if excused && !disturbed && !call.Lost {
		w.excused[step] = true
	}
	switch {
	case w.link == nil:
	case call.Outcome == history.OutcomeUnknown:
		w.HangUp(ctx, w.link)
		w.link = nil
	case w.WatchesTools():
		w.Attend(ctx, w.link)
	}
}

// reconnect opens a session where the old one is lost, has an old key, or was
// with an HTTP server that may since have been restarted.
func (w *worker) reconnect(ctx context.Context, c *workload, k *play.Key) (failure *play.FailedOpen) {
	restarts := c.restarts.Load()
	if w.link != nil && (w.link.Key != k || restarts != w.restarts && w.Spec.Server.Command == nil) {
		w.HangUp(ctx, w.link)
		w.link = nil
	}
	if w.restarts = restarts; w.link == nil {
		w.link, failure = w.Dial(ctx, k, play.Opening{For: play.ForProbe, Known: w.known})
	}
	return failure
}
