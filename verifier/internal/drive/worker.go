package drive

import (
	"context"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A worker makes calls on one session.
type worker struct {
	*turn
	identity string
	// link is nil while the session is lost.
	link     *link
	restarts int64
	// answered holds the steps that have ended as expected, and excused those that need not have.
	answered, excused map[*suite.Step]bool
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
		if !w.answered[step] {
			w.requireListed(ctx, w.link, x)
		}
		w.answered[step] = true
		w.assess(step, x.scope, call.ID)
	case call.Outcome == history.OutcomeUnknown && !call.Excused:
		w.stop(history.StatusInconclusive)
	case disturbed:
		sleep(ctx, 20*time.Millisecond) // or an outage would use up the calls at once
	}
	if call.Excused && !disturbed {
		w.excused[step] = true
	}
	switch {
	case w.link == nil:
	case call.Outcome == history.OutcomeUnknown:
		w.hangUp(ctx, w.link)
		w.link = nil
	case w.watchesTools():
		w.attend(ctx, w.link)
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
