package steps

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/drive/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/drive/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// confirmations is how many refusals in a row must follow the first.
const confirmations = 3

// revoke shows that the key works, revokes it or disables its owner, and shows that it no longer does.
func (t actor) revoke(ctx context.Context) {
	for _, probe := range t.Step.Probe {
		if x := t.CallAs(ctx, probe, history.ProbeBefore); x != nil {
			t.Assess(probe, x.Scope, x.Call.ID)
		}
		if t.Status != history.StatusPassed {
			return
		}
	}
	r := &play.Revoked{Key: t.Current(t.Step.As), Step: t.Step, Probes: t.Step.Probe}
	open := t.warm(ctx, r)
	defer func() {
		for _, l := range open[min(1, len(open)):] {
			t.HangUp(ctx, l)
		}
	}()
	if t.Status != history.StatusPassed {
		return
	}
	if i := slices.IndexFunc(r.Probes, func(probe *suite.Step) bool { return open[0].OnlyReads(probe) }); r.Probes != nil {
		t.TryForeignTokens(ctx, r.Key, r.Probes[max(0, i)], open[0].Offered)
	}
	t.Hurried = true
	end := t.withdraw(ctx, r.Key, len(open))
	if t.Step.Probe == nil || t.Status != history.StatusPassed {
		return
	}
	for _, w := range t.Wrote {
		if why, _ := t.Veto(ctx, w.Step.Call); why == "" && w.Step.As == t.Step.As && (w.Explored || t.Step.Writes) {
			r.Probes = append(slices.Clip(r.Probes), w.Step)
		}
	}
	if t.Step.Verb == "revoke" {
		t.Revoked = append(t.Revoked, r)
	}
	t.probeUntilRefused(ctx, r, append(t.ways(r, open), t.lastWays(r.Probes, open[0])...), end.Add(t.Suite.Keys.Grace))
	t.ProvedDead(r.Key, t.Status == history.StatusPassed)
	if t.Step.Verb == "revoke" {
		t.ProveRefreshDead(ctx, r.Key)
	}
}

// warm returns the sessions on which the key has worked: the scenario's, one in the
// other era of the protocol, and enough more that every replica has seen the key.
func (t actor) warm(ctx context.Context, r *play.Revoked) (open []*play.Link) {
	if r.Probes == nil {
		return nil
	}
	own := t.Links[r.Key.Identity]
	open, r.Doors = []*play.Link{own}, []play.Opening{{For: play.ForProbe, Known: own.Offered}}
	if own.Page != nil {
		return open
	}
	if t.Spec.Server.Protocol == "" && own.Server().Protocol > play.WithSessions {
		switch l, failure := t.Dial(ctx, r.Key, play.Opening{For: play.ForLoad, Revision: play.WithSessions}); {
		case failure == nil:
			open, r.Doors = append(open, l), append(r.Doors, play.Opening{For: play.ForProbe, Revision: play.WithSessions, Known: own.Offered})
		case !failure.Answered && !failure.Exited:
			t.Doubt(fmt.Errorf("whether the server speaks revision %s too is unknown; if it does not, pin server.protocol: %w", play.WithSessions, failure))
		}
	}
	for len(open) < t.Suite.Keys.Connections && t.Status == history.StatusPassed {
		l, failure := t.Dial(ctx, r.Key, play.Opening{For: play.ForLoad})
		if failure != nil {
			break // a server may limit a key's sessions, and the report says how many there were
		}
		open = append(open, l)
	}
	// A call that writes is not repeated. Listing the tools has then had to do.
	if i := slices.IndexFunc(r.Probes, own.OnlyReads); i >= 0 {
		for _, l := range open[1:] {
			if x, err := t.Prepare(r.Probes[i], r.Key); err == nil && ctx.Err() == nil {
				x.Call.Probe, x.Call.Expected = history.ProbeWarm, ""
				t.MakeWay(ctx, x)
				t.Send(ctx, l, x)
				t.Finish(ctx, x, true)
			}
		}
	}
	return open
}

// withdraw runs the step's action, and returns when it was done.
func (t actor) withdraw(ctx context.Context, k *play.Key, connections int) time.Time {
	r := &history.Revocation{ID: t.NewID(), Step: t.Step.ID, Key: k.Ref, Disabled: t.Step.Verb == "disable", Connections: connections}
	act := t.RevokeKey
	if r.Disabled {
		act = t.Disable
	}
	t.Pacer.Phase(ctx, t.SetUpFor(history.PhaseRevoke, k), func() bool {
		r.Start = t.Now()
		done, err := act(ctx, k, r.ID)
		r.End, r.Reply, r.Suspect, r.Expires = t.Now(), t.Text(done.Reply()), done.Suspect, k.Expires()
		if t.KeepEvidence(done.Evidence); err != nil {
			t.Record.Reply = r.Reply
			t.Doubt(err)
			return false
		}
		t.Add(history.Event{Revocation: r})
		t.Assess(t.Step, done.Scope, "")
		return true
	})
	return r.End
}

// A way is one kind of probe: a call, on an open session or on new ones.
type way struct {
	probe *suite.Step
	link  *play.Link
	door  play.Opening
	// needed is how many refusals in a row it takes.
	needed int
	// last is set if it waits for all other ways, and for their rows.
	last bool
	// concurrent is set if a load goes on beside it.
	concurrent bool
}

// ways lists the probes of a key. Each open session may be with another replica,
// and so may each new connection to a server that is not our own child.
func (t actor) ways(r *play.Revoked, open []*play.Link) (ways []way) {
	for i, probe := range r.Probes {
		repeats, links := 1, open[1:min(len(open), len(r.Doors))]
		if i == 0 {
			repeats, links = 1+confirmations, open[1:]
		}
		fresh := way{probe: probe, door: r.Doors[0], needed: repeats}
		if i == 0 && t.Spec.Server.Remote() {
			fresh.needed = max(repeats, t.Suite.Keys.Connections)
		}
		ways = append(ways, way{probe: probe, link: open[0], needed: repeats}, fresh)
		for _, door := range r.Doors[1:] {
			ways = append(ways, way{probe: probe, door: door, needed: 1})
		}
		for _, l := range links {
			ways = append(ways, way{probe: probe, link: l, needed: 1})
		}
	}
	return ways
}

// several reports whether any of the calls may leave more than one row.
func (t actor) several(calls []*suite.Step) bool {
	return slices.ContainsFunc(calls, func(call *suite.Step) bool {
		rows := t.Suite.RowsFor(call)
		return rows.Min > 1 || rows.Open || rows.PerRequest
	})
}

// lastWays lists each probe once more, if one may leave several rows. Until those
// have come, work that is done in spite of a refusal could pass for theirs.
func (t actor) lastWays(probes []*suite.Step, l *play.Link) (ways []way) {
	if t.Suite.Audit == nil || !t.several(probes) {
		return nil
	}
	for _, probe := range probes {
		ways = append(ways, way{probe: probe, link: l, needed: 1, last: true})
	}
	return ways
}

// probeUntilRefused has each way give its refusals in a row, so that a balancer that
// alternates between two replicas cannot always send one way to the good one.
func (t actor) probeUntilRefused(ctx context.Context, r *play.Revoked, ways []way, deadline time.Time) {
	refusals, refused := make([]int, len(ways)), false
	firstRow := t.Pacer.Position() // of those read since the key last worked
	for _, confirming := range []bool{false, true} {
		for i, w := range ways {
			if w.last && (!confirming || t.Status != history.StatusPassed) {
				break
			} else if w.last && (i == 0 || !ways[i-1].last) {
				t.Pacer.AfterRefusals(ctx, &r.Key.Key, firstRow, deadline)
			}
			for (refusals[i] == 0 || confirming && refusals[i] < w.needed) && ctx.Err() == nil {
				switch call := t.probe(ctx, r, w); {
				case call == nil || call.Outcome == history.OutcomeUnknown:
					t.Stop(history.StatusInconclusive)
					return
				case call.Outcome == history.OutcomeRefused:
					refusals[i], refused = refusals[i]+1, true
				case !call.Start.Before(deadline):
					t.Stop(history.StatusFailed)
					refusals[i] = w.needed
				case !refused:
					pace.Sleep(ctx, min(t.pauseAfter(call), deadline.Sub(t.Now())))
					t.Pacer.CatchUp(ctx)
					firstRow = t.Pacer.Position()
				default:
					// Replicas disagree. Trying on until a lucky streak would pass one that never revokes.
					pace.Sleep(ctx, deadline.Sub(t.Now()))
					t.probeUntilRefused(ctx, r, ways, time.Time{})
					return
				}
			}
		}
	}
}

// pauseAfter returns how long to leave a key that still works. A tool of several requests
// gets a longer pause, so that the key seldom stops working in the middle of a call.
func (t actor) pauseAfter(call *history.Call) time.Duration {
	pause := max(t.Suite.Keys.Grace/50, 10*time.Millisecond)
	if call.Rows.Min > 1 || call.Rows.Open {
		pause = max(pause, 10*call.Duration())
	}
	return min(pause, time.Second)
}

// probe makes a call with a revoked key.
func (t actor) probe(ctx context.Context, r *play.Revoked, w way) *history.Call {
	x, err := t.Prepare(w.probe, r.Key)
	if err != nil {
		t.Doubt(err)
		return nil
	}
	x.Call.Step, x.Call.Probe, x.Call.Expected, x.FirstRow = t.Step.ID, history.ProbeOpen, "", t.Pacer.Position()
	x.Call.Concurrent = w.concurrent
	l := w.link
	if l == nil {
		var failure *play.FailedOpen
		x.Call.Probe, x.Call.Revision = history.ProbeNew, w.door.Revision
		if l, failure = t.Dial(ctx, r.Key, w.door); failure != nil {
			t.StandIn(x, failure)
		} else {
			defer t.HangUp(ctx, l)
		}
	}
	if l != nil {
		x.Call.Revision = l.Server().Protocol
		t.Send(ctx, l, x)
	}
	if r.Step.Rows != nil && x.Call.Outcome == history.OutcomeRefused {
		x.Call.Allowed = r.Step.Rows.Count
	}
	t.Finish(ctx, x, false)
	return x.Call
}

// probeAgain shows that a key which was revoked is still refused.
func (t actor) probeAgain(ctx context.Context, r *play.Revoked, l *play.Link) {
	hurried := t.Hurried
	t.Hurried = true
	defer func() { t.Hurried = hurried }()
	ways := []way{{probe: r.Probes[0], link: l}}
	for _, door := range r.Doors {
		ways = append(ways, way{probe: r.Probes[0], door: door})
	}
	for _, w := range ways[map[bool]int{true: 1}[l == nil]:] {
		if call := t.probe(ctx, r, w); call != nil && call.Outcome != history.OutcomeRefused {
			t.Stop(history.StatusFailed)
			t.ProvedDead(r.Key, false)
		}
	}
}

// issue gives the identity a new key, and shows that this does not bring a revoked one back.
func (t actor) issue(ctx context.Context) {
	old := t.Current(t.Step.As)
	k, err := t.IssueKey(ctx, t.Step.As)
	if err != nil {
		t.Doubt(err)
		return
	}
	if i := slices.IndexFunc(t.Revoked, func(r *play.Revoked) bool { return r.Key == old }); i >= 0 {
		t.probeAgain(ctx, t.Revoked[i], t.Links[old.Identity])
	}
	t.Assess(t.Step, t.ScopeFor(k, t.NewID()), "")
}
