package steps

import (
	"context"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A worker makes calls on one session.
type worker struct {
	kit      *play.Kit
	identity string
	// link is nil while the session is lost.
	link     *dial.Link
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
		if c.draws[n] != nil && !w.kit.Log.Stopped() {
			w.callOnce(ctx, c, c.draws[n])
		}
		if w.kit.Log.Stopped() {
			c.abort()
		}
		c.done.Add(1)
	}
}

func (w *worker) callOnce(ctx context.Context, c *workload, step *suite.Step) *history.Call {
	k, disturbances := w.kit.Keys.Current(w.identity), c.disturbances.Load()
	x, err := w.kit.Sender.Prepare(step, k)
	if err != nil {
		w.kit.Log.Doubt(err)
		return nil
	}
	x.Call.Concurrent = c.flow != nil
	for renewed := false; ; renewed = true {
		if failure := w.reconnect(ctx, c, k); failure != nil {
			w.kit.Sender.StandIn(x, failure)
			break
		}
		if w.kit.Sender.Send(ctx, w.link, x); renewed {
			break
		}
		again := w.kit.Sender.Renew(ctx, w.link, x)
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
	if rows := c.failures[failure{step, w.identity, call.Code}]; rows != nil && call.Outcome == step.Outcome && !disturbed && !call.Handshake {
		x.Asks().Rows, x.Asks().RowsFor = rows, call.Outcome
	}
	if call.Concurrent {
		w.kit.Log.Add(history.Event{Call: call})
		c.flow.Made(call, &k.Key)
	} else {
		w.kit.Sender.Finish(ctx, x, false)
	}
	switch {
	case outcome.ShowsNothing(call) && !excused:
		w.kit.Log.Stop(history.StatusInconclusive)
	case call.Outcome == step.Outcome && !outcome.ShowsNothing(call):
		if !w.answered[step] && !slices.Contains(dial.ToolNames(w.known), step.Call) {
			requireListed(ctx, w.kit, w.link, x)
		}
		w.answered[step] = true
		w.kit.Assess(ctx, step, x.Scope, call.ID)
	case disturbed:
		retry.Sleep(ctx, 20*time.Millisecond) // or an outage would use up the calls at once
	}
	if excused && !disturbed && !call.Lost {
		w.excused[step] = true
	}
	switch {
	case w.link == nil:
	case call.Outcome == history.OutcomeUnknown:
		w.kit.Sessions.HangUp(ctx, w.link)
		w.link = nil
	case w.kit.Sessions.WatchesTools():
		w.kit.Sessions.Attend(ctx, w.link)
	}
	return call
}

// reconnect opens a session where the old one is lost, has an old key, or was
// with an HTTP server that may since have been restarted.
func (w *worker) reconnect(ctx context.Context, c *workload, k *credential.Key) (failure *dial.Failure) {
	restarts := c.restarts.Load()
	if w.link != nil && (w.link.Key != k || restarts != w.restarts && w.kit.Scenario.Spec.Server.Command == nil) {
		w.kit.Sessions.HangUp(ctx, w.link)
		w.link = nil
	}
	if w.restarts = restarts; w.link == nil {
		w.link, failure = w.kit.Sessions.Dial(ctx, k, dial.Opening{For: dial.ForProbe, Known: w.known})
	}
	return failure
}
