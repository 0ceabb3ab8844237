package explore

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
)

var burst situation

func init() {
	define(&burst, situation{
		name: "burst", meaning: message.Fixed("in a burst of reads, by two people on several sessions"), order: 145,
		once: tryBurst,
	})
}

// A burst ends after so many calls or so much time, and at the first rate limit.
const (
	burstCalls  = 300
	burstTime   = 3 * time.Second
	burstPeople = 2
	// burstFailures is how many may fail. More than that may be a rate limit which nobody has declared.
	burstFailures = 3
	// Each person has two sessions, and each session two calls under way.
	burstSessions, burstInFlight = 2, 2
)

// tryBurst makes many reads at once. A queue may drop rows when it is full, and a variable
// for the current user may be overwritten by the next request.
func tryBurst(ctx context.Context, e *explorer) {
	calls, people := burstCalls, e.forBurst()
	if e.spec.Burst != nil {
		calls = *e.spec.Burst
	}
	if e.throttled {
		calls = min(calls, len(people)*burstSessions*burstInFlight)
	}
	if calls <= 0 || people == nil || e.server.Page.IsSet() {
		return
	}
	var attempts []attempt
	var keys []*history.Key
	for _, s := range people {
		keys = append(keys, &s.key.Key)
		links := []*dial.Link{e.sessions.Links[s.key.Identity]}
		// A server may limit a key's sessions, and then one has to do.
		for failed := false; len(links) < burstSessions && !failed && !e.suite.FewSessions; {
			l, failure := e.sessions.Dial(ctx, s.key, dial.Opening{})
			if failed = failure != nil; !failed {
				links, e.further = append(links, l), append(e.further, l)
			}
		}
		for _, l := range links {
			attempts = append(attempts, slices.Repeat([]attempt{s.crossed(&burst, l, nil)}, burstInFlight)...)
		}
	}
	flow, end := e.pacer.BeginLoad(ctx, keys, 0), time.Now().Add(burstTime)
	var begun, failures atomic.Int64
	var limited atomic.Bool
	var group sync.WaitGroup
	for _, a := range attempts {
		group.Go(func() {
			for n := begun.Add(1); n <= int64(calls) && (n <= int64(len(attempts)) || time.Now().Before(end)) && !limited.Load() && ctx.Err() == nil; n = begun.Add(1) {
				flow.Admit(ctx, n)
				x := e.callInBurst(ctx, a, flow)
				if failed := !x.Reply.OK && !x.Call.Lost; x.Throttled || failed && (!e.isAnswer(x) || failures.Add(1) > burstFailures) {
					limited.Store(true)
				}
			}
		})
	}
	group.Wait()
	flow.End(ctx)
	people[0].target.met[&burst] = true
}

// forBurst returns one read as each of up to two people has made it: that of the quickest tool which the most may call and which leaves the fewest rows.
func (e *explorer) forBurst() (best []success) {
	for _, g := range e.targets {
		each := slices.DeleteFunc(e.oneEach(g), func(s success) bool { return !s.isPossible() })
		if !g.reads() || g.feature != "tools" || g.isUnlogged() || len(each) == 0 || !e.owesRows(g) {
			continue
		}
		each = each[:min(len(each), burstPeople)]
		if best == nil || cmp.Or(len(best)-len(each), e.rowsOf(g)-e.rowsOf(best[0].target), cmp.Compare(g.quickest().took, best[0].target.quickest().took)) < 0 {
			best = each
		}
	}
	return best
}

// rowsOf returns how many rows a success of the tool leaves at least, as far as the run knows.
func (e *explorer) rowsOf(g *target) int { return max(1, e.pacer.UsualRows(g.name)) }

func (e *explorer) callInBurst(ctx context.Context, a attempt, flow *pace.Flow) *sending {
	x := e.prepare(a)
	x.Call.Concurrent, x.Repeatable = true, false
	if rows := e.rowsOf(a.target); rows > 1 {
		// Only the totals can be compared, and in those a tool's second rows would cover for lost ones.
		x.Asks().Rows, x.Asks().RowsFor = &history.Count{Min: rows, Open: true}, history.OutcomeOK
	}
	e.sender.Send(ctx, a.link, x.Exchange)
	// The same call worked alone. A server that cannot keep up with us has done no wrong by its log.
	if x.Call.Lost = x.IsLost(); !x.Reply.OK && !x.Call.Lost {
		x.Asks().Allow = []history.Outcome{history.OutcomeError, history.OutcomeUnknown}
	}
	x.Call.Repeat = e.log.Text(e.describeAttempt(x))
	e.log.Add(history.Event{Call: x.Call})
	flow.Made(x.Call, &a.key.Key)
	return x
}
