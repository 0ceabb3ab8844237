package ending

import (
	"context"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// confirmations is how many refusals in a row must follow the first.
const confirmations = 3

// mostOnNewSessions is how many of explore's requests are probed on more than the open session. Where a new session
// is a new process, which may take seconds to start, only the first is.
const mostOnNewSessions = 2

// A way is one kind of probe: a call, on an open session or on new ones.
type way struct {
	probe   *suite.Step
	link    *play.Link
	opening play.Opening
	// needed is how many refusals in a row it takes.
	needed int
	// again is set once the key has been refused, when the probe is only to show that a refusal
	// does no work. Its session may have idled out meanwhile, so its failure is no finding.
	again bool
}

// ways lists the probes of a key. Each open session may be with another replica,
// and so may each new connection to a server that is not our own child.
func (t Prover) ways(r *play.Revoked, open []*play.Link) (ways []way) {
	for i, probe := range r.Probes {
		repeats, links := 1, open[1:min(len(open), len(r.Openings))]
		if i == 0 {
			repeats, links = 1+confirmations, open[1:]
		}
		fresh, isRemote := way{probe: probe, opening: r.Openings[0], needed: repeats}, t.Spec.Server.Remote()
		if i == 0 && isRemote {
			fresh.needed = max(repeats, r.Replicas)
		} else if probe.Generated {
			fresh.needed = 1
		}
		if ways = append(ways, way{probe: probe, link: open[0], needed: repeats}); probe.Generated && (i >= mostOnNewSessions || i > 0 && !isRemote) {
			continue
		}
		ways = append(ways, fresh)
		for _, opening := range r.Openings[1:] {
			ways = append(ways, way{probe: probe, opening: opening, needed: 1})
		}
		for _, l := range links {
			ways = append(ways, way{probe: probe, link: l, needed: 1})
		}
	}
	return ways
}

// Several reports whether any of the calls may leave more than one row. Work
// that is done in spite of a refusal could then pass for theirs.
func (t Prover) Several(calls []*suite.Step) bool {
	return t.Suite.Audit != nil && slices.ContainsFunc(calls, func(call *suite.Step) bool {
		rows := t.Suite.RowsFor(call)
		return rows.Min > 1 || rows.Open || rows.PerRequest || call.Generated && t.Suite.Keys.Grace > 0
	})
}

// proveRefused probes until the key is refused. While rows come that may be of work, it starts
// over: once earlier calls' rows are out of the way, and once the grace period is.
func (t Prover) proveRefused(ctx context.Context, r *play.Revoked, ways []way, deadline time.Time) {
	last := t.probeUntilRefused(ctx, r, ways, deadline)
	worked := func() bool {
		return t.Status == history.StatusPassed && t.Several(r.Probes) && t.Pacer.MayHaveWorked(ctx, &r.Key.Key, last)
	}
	for i := range ways {
		ways[i].again = true
	}
	if t.Pacer.Overlap() > 0 && worked() {
		last = t.probeUntilRefused(ctx, r, ways, deadline)
	}
	if last.Calls != nil && last.Calls[0].Start.Before(deadline) && worked() {
		retry.Sleep(ctx, deadline.Sub(t.Now()))
		t.probeUntilRefused(ctx, r, ways, deadline)
	}
}

// probeUntilRefused has each way give its refusals in a row, so that a balancer that
// alternates between two replicas cannot always send one way to the good one.
func (t Prover) probeUntilRefused(ctx context.Context, r *play.Revoked, ways []way, deadline time.Time) (all pace.Refusals) {
	refusals, refused := make([]int, len(ways)), false
	for _, confirming := range []bool{false, true} {
		for i, w := range ways {
			for (refusals[i] == 0 || confirming && refusals[i] < w.needed) && ctx.Err() == nil {
				if !refused && t.Several(r.Probes) {
					t.Pacer.CatchUp(ctx)
					all.FirstRow = t.Pacer.Position()
				}
				switch call := t.probe(ctx, r, w); {
				case call != nil && outcome.InTransit(call):
					t.Doubt(message.Errorf("a probe got code %d, which says nothing about the key", call.Code))
					return all
				case call != nil && outcome.Excused(call):
					refusals[i] = w.needed
				case call == nil || call.Outcome == history.OutcomeUnknown:
					t.Stop(history.StatusInconclusive)
					return all
				case call.Outcome == history.OutcomeRefused:
					if refusals[i], refused = refusals[i]+1, true; t.Pacer.Should(call).Unmarked == (history.Count{}) {
						all.Calls = append(all.Calls, call)
					}
				case !call.Start.Before(deadline):
					t.Stop(history.StatusFailed)
					refusals[i] = w.needed
				case !refused && !w.again:
					retry.Sleep(ctx, min(t.pauseAfter(call), deadline.Sub(t.Now())))
				default:
					// Replicas disagree. Trying on until a lucky streak would pass one that never revokes.
					retry.Sleep(ctx, deadline.Sub(t.Now()))
					all.Calls = append(all.Calls, t.probeUntilRefused(ctx, r, ways, time.Time{}).Calls...)
					return all
				}
			}
		}
	}
	return all
}

// pauseAfter returns how long to leave a key that still works. A tool of several requests
// gets a longer pause, so that the key seldom stops working in the middle of a call.
func (t Prover) pauseAfter(call *history.Call) time.Duration {
	pause := max(t.Suite.Keys.Grace/50, 10*time.Millisecond)
	if should := t.Pacer.Should(call); should.Least > 1 || should.Open {
		pause = max(pause, 10*call.Duration())
	}
	return min(pause, time.Second)
}

// probe makes a call with a revoked key.
func (t Prover) probe(ctx context.Context, r *play.Revoked, w way) *history.Call {
	x, answered := t.prepare(w.probe, r.Key)
	if x == nil {
		return nil
	}
	if w.probe.Generated {
		x.Asks().Rows, x.Asks().RowsFor = &history.Count{Min: 1, Open: true}, history.OutcomeOK // nobody has said how many it leaves
	}
	x.Call.Step, x.Call.Probe, x.Call.Expected, x.FirstRow = t.Step.ID, history.ProbeOpen, "", t.Pacer.Position()
	l := w.link
	if l == nil {
		var failure *play.FailedOpen
		x.Call.Probe, x.Call.Revision = history.ProbeNew, w.opening.Revision
		if l, failure = t.Dial(ctx, r.Key, w.opening); failure != nil {
			t.StandIn(x, failure)
		} else {
			defer t.HangUp(ctx, l)
		}
	}
	if l != nil {
		x.Call.Revision, x.Repeatable = l.Server().Protocol, true // a probe is repeated in any case
		t.Send(ctx, l, x)
	}
	// A session that has ended by itself shows nothing about the key. New ones still have to be refused.
	if x.Call.Again = w.again || w.link != nil && x.Reply.Expired; r.Step.Rows != nil {
		x.Asks().RefusalRows = &r.Step.Rows.Count
	}
	answered()
	t.Finish(ctx, x, false)
	return x.Call
}

func (t Prover) prepare(probe *suite.Step, k *play.Key) (x *play.Exchange, answered func()) {
	if t.Fresh != nil {
		return t.Fresh(probe)
	}
	x, err := t.Prepare(probe, k)
	if err != nil {
		t.Doubt(err)
		return nil, nil
	}
	return x, func() {}
}

// ProbeAgain shows that a key which was revoked is still refused.
func (t Prover) ProbeAgain(ctx context.Context, r *play.Revoked, l *play.Link) {
	hurried := t.Hurried
	t.Hurried = true
	defer func() { t.Hurried = hurried }()
	ways := []way{{probe: r.Probes[0], link: l}}
	for _, opening := range r.Openings {
		ways = append(ways, way{probe: r.Probes[0], opening: opening})
	}
	for _, w := range ways[map[bool]int{true: 1}[l == nil]:] {
		if call := t.probe(ctx, r, w); call != nil && outcome.InTransit(call) {
			t.Doubt(message.Errorf("a probe got code %d, which says nothing about the key", call.Code))
		} else if call != nil && call.Outcome != history.OutcomeRefused {
			t.Stop(history.StatusFailed)
			t.ProvedDead(r.Key, false)
		}
	}
}

// ProbeAfterLoad has each session with the revoked key call each tool, apart from the load's rows.
func (t Prover) ProbeAfterLoad(ctx context.Context, r *play.Revoked, open []*play.Link) {
	var ways []way
	for _, l := range open {
		if l.Key != r.Key {
			continue
		}
		for _, probe := range r.Probes {
			ways = append(ways, way{probe: probe, link: l, needed: 1, again: true})
		}
	}
	if ways != nil && t.Status == history.StatusPassed {
		t.Pacer.BeforeCall(ctx, &r.Key.Key)
		t.probeUntilRefused(ctx, r, ways, time.Time{})
	}
}
