package ending

import (
	"context"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/send"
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
	link    *dial.Link
	opening dial.Opening
	// needed is how many refusals in a row it takes.
	needed int
	// again is set once the key has been refused, when the probe is only to show that a refusal
	// does no work. Its session may have idled out meanwhile, so its failure is no finding.
	again bool
}

// ways lists the probes of a key. Each open session may be with another replica,
// and so may each new connection to a server that is not our own child.
func (p Prover) ways(r *play.Revoked, open []*dial.Link) (ways []way) {
	for i, probe := range r.Probes {
		repeats, links := 1, open[1:min(len(open), len(r.Openings))]
		if i == 0 {
			repeats, links = 1+confirmations, open[1:]
		}
		fresh, isRemote := way{probe: probe, opening: r.Openings[0], needed: repeats}, p.Scenario.Spec.Server.Remote()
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
func (p Prover) Several(calls []*suite.Step) bool {
	return p.Suite.Audit != nil && slices.ContainsFunc(calls, func(call *suite.Step) bool {
		rows := p.Suite.RowsFor(call)
		return rows.Min > 1 || rows.Open || rows.PerRequest || call.Generated && p.Suite.Keys.Grace > 0
	})
}

// proveRefused probes until the key is refused. While rows come that may be of work, it starts
// over: once earlier calls' rows are out of the way, and once the grace period is.
func (p Prover) proveRefused(ctx context.Context, r *play.Revoked, ways []way, deadline time.Time) {
	last := p.probeUntilRefused(ctx, r, ways, deadline)
	worked := func() bool {
		return !p.Log.Stopped() && p.Several(r.Probes) && p.Pacer.MayHaveWorked(ctx, &r.Key.Key, last)
	}
	for i := range ways {
		ways[i].again = true
	}
	if p.Pacer.Overlap() > 0 && worked() {
		last = p.probeUntilRefused(ctx, r, ways, deadline)
	}
	if last.Calls != nil && last.Calls[0].Start.Before(deadline) && worked() {
		retry.Sleep(ctx, deadline.Sub(p.Log.Now()))
		p.probeUntilRefused(ctx, r, ways, deadline)
	}
}

// probeUntilRefused has each way give its refusals in a row, so that a balancer that
// alternates between two replicas cannot always send one way to the good one.
func (p Prover) probeUntilRefused(ctx context.Context, r *play.Revoked, ways []way, deadline time.Time) (all pace.Refusals) {
	refusals, refused := make([]int, len(ways)), false
	for _, confirming := range []bool{false, true} {
		for i, w := range ways {
			for (refusals[i] == 0 || confirming && refusals[i] < w.needed) && ctx.Err() == nil {
				if !refused && p.Several(r.Probes) {
					p.Pacer.CatchUp(ctx)
					all.FirstRow = p.Pacer.Position()
				}
				switch call := p.probe(ctx, r, w); {
				case call != nil && outcome.InTransit(call):
					p.Log.Doubt(message.Errorf("a probe got code %d, which says nothing about the key", call.Code))
					return all
				case call != nil && outcome.Excused(call):
					refusals[i] = w.needed
				case call == nil || call.Outcome == history.OutcomeUnknown:
					p.Log.Stop(history.StatusInconclusive)
					return all
				case call.Outcome == history.OutcomeRefused:
					if refusals[i], refused = refusals[i]+1, true; p.Pacer.Should(call).Unmarked == (history.Count{}) {
						all.Calls = append(all.Calls, call)
					}
				case !call.Start.Before(deadline):
					p.Log.Stop(history.StatusFailed)
					refusals[i] = w.needed
				case !refused && !w.again:
					retry.Sleep(ctx, min(p.pauseAfter(call), deadline.Sub(p.Log.Now())))
				default:
					// Replicas disagree. Trying on until a lucky streak would pass one that never revokes.
					retry.Sleep(ctx, deadline.Sub(p.Log.Now()))
					all.Calls = append(all.Calls, p.probeUntilRefused(ctx, r, ways, time.Time{}).Calls...)
					return all
				}
			}
		}
	}
	return all
}

// pauseAfter returns how long to leave a key that still works. A tool of several requests
// gets a longer pause, so that the key seldom stops working in the middle of a call.
func (p Prover) pauseAfter(call *history.Call) time.Duration {
	pause := max(p.Suite.Keys.Grace/50, 10*time.Millisecond)
	if should := p.Pacer.Should(call); should.Least > 1 || should.Open {
		pause = max(pause, 10*call.Duration())
	}
	return min(pause, time.Second)
}

// probe makes a call with a revoked key.
func (p Prover) probe(ctx context.Context, r *play.Revoked, w way) *history.Call {
	x, answered := p.prepare(w.probe, r.Key)
	if x == nil {
		return nil
	}
	if w.probe.Generated {
		p.AskForAnyRows(x)
	}
	x.Call.Step, x.Call.Probe, x.Call.Expected, x.FirstRow = p.Step.ID, history.ProbeOpen, "", p.Pacer.Position()
	l := w.link
	if l == nil {
		var failure *dial.Failure
		x.Call.Probe, x.Call.Revision = history.ProbeNew, w.opening.Revision
		if l, failure = p.Sessions.Dial(ctx, r.Key, w.opening); failure != nil {
			p.Sender.StandIn(x, failure)
		} else {
			defer p.Sessions.HangUp(ctx, l)
		}
	}
	if l != nil {
		x.Call.Revision, x.Repeatable = l.Server().Protocol, true // a probe is repeated in any case
		p.Sender.Send(ctx, l, x)
	}
	// A session that has ended by itself shows nothing about the key. New ones still have to be refused.
	if x.Call.Again = w.again || w.link != nil && x.Reply.Expired; r.Step.Rows != nil {
		x.Asks().RefusalRows = &r.Step.Rows.Count
	}
	answered()
	p.Sender.Finish(ctx, x, false)
	return x.Call
}

// AskForAnyRows lets a success of explore's call leave any number of rows, but not none where the suite promises some.
func (p Prover) AskForAnyRows(x *send.Exchange) {
	least := p.Pacer.LeastOfExplored(x.Call.Tool, !x.Call.NoTool, x.Call.Intent)
	x.Asks().Rows, x.Asks().RowsFor = &history.Count{Min: least, Open: true}, history.OutcomeOK
}

func (p Prover) prepare(probe *suite.Step, k *credential.Key) (x *send.Exchange, answered func()) {
	if p.Fresh != nil {
		return p.Fresh(probe)
	}
	x, err := p.Sender.Prepare(probe, k)
	if err != nil {
		p.Log.Doubt(err)
		return nil, nil
	}
	return x, func() {}
}

// ProbeAgain shows that a key which was revoked is still refused: on new sessions, and on this one if it is that key's.
func (p Prover) ProbeAgain(ctx context.Context, r *play.Revoked, l *dial.Link) {
	hurried := p.Sessions.Hurried
	p.Sessions.Hurried = true
	defer func() { p.Sessions.Hurried = hurried }()
	var ways []way
	if l != nil && l.Key == r.Key {
		ways = append(ways, way{probe: r.Probes[0], link: l})
	}
	for _, opening := range r.Openings {
		ways = append(ways, way{probe: r.Probes[0], opening: opening})
	}
	for _, w := range ways {
		if call := p.probe(ctx, r, w); call != nil && outcome.InTransit(call) {
			p.Log.Doubt(message.Errorf("a probe got code %d, which says nothing about the key", call.Code))
		} else if call != nil && call.Outcome != history.OutcomeRefused {
			p.Log.Stop(history.StatusFailed)
			p.Run.Duties.ProvedDead(r.Key, false)
		}
	}
}

// ProbeAfterLoad has each session with the revoked key call each tool, apart from the load's rows.
func (p Prover) ProbeAfterLoad(ctx context.Context, r *play.Revoked, open []*dial.Link) {
	var ways []way
	for _, l := range open {
		if l.Key != r.Key {
			continue
		}
		for _, probe := range r.Probes {
			ways = append(ways, way{probe: probe, link: l, needed: 1, again: true})
		}
	}
	if ways != nil && !p.Log.Stopped() {
		p.Pacer.BeforeCall(ctx, &r.Key.Key)
		p.probeUntilRefused(ctx, r, ways, time.Time{})
	}
}
