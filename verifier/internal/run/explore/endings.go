package explore

import (
	"context"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/ending"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file has the ways in which access ends besides revoking, rotating and expiring a key.

// outliveKey issues a key with a lifetime, uses it at once, and proves it refused when that is over.
func (e *explorer) outliveKey(ctx context.Context) {
	short := e.suite.Keys.ShortLived
	for _, c := range e.callers {
		attempts := slices.DeleteFunc(e.workingFor(c), func(a attempt) bool { return !a.target.reads() })
		if len(attempts) == 0 || e.suite.Identities[c.key.Identity].OAuth != nil {
			continue
		}
		prover, began := e.prover(c, "lifetime"), e.log.Now()
		k, err := prover.Keys.IssueWith(ctx, c.key.Identity, short.Issue)
		if err != nil {
			prover.Log.Doubt(err)
			return
		}
		// Systems keep such times in whole seconds, and round either way.
		prover.Over, prover.Sessions.Hurried = history.Interval{Start: began.Add(short.Lifetime - time.Second), End: e.log.Now().Add(short.Lifetime + time.Second)}, true
		l, failure := prover.Sessions.Dial(ctx, k, dial.Opening{For: dial.ForLoad})
		if failure != nil {
			prover.Log.Doubt(message.Errorf("a short-lived key of %s did not work, so its end cannot be proved; give it a longer lifetime", c.key.Identity))
			return
		}
		ended := &play.Revoked{Key: k, Step: prover.Step}
		for _, a := range attempts {
			ended.Probes = append(ended.Probes, a.target.step(e.args.argsOf(a)))
		}
		if e.worksAtOnce(ctx, prover, l, ended.Probes[0]) {
			ended.Openings, ended.Replicas = []dial.Opening{{For: dial.ForProbe, Known: l.Offered}}, 1
			prover.End(ctx, ended, []*dial.Link{l})
			e.scenario.Revoked = slices.DeleteFunc(e.scenario.Revoked, func(r *play.Revoked) bool { return r == ended })
		} else {
			prover.Log.Doubt(message.Errorf("a short-lived key of %s did not work, so its end cannot be proved; give it a longer lifetime", c.key.Identity))
		}
		prover.Sessions.HangUp(ctx, l)
		return
	}
	e.log.Incomplete(message.New("keys.short_lived was not proved: no tool that only reads works."))
}

// worksAtOnce makes a call without first waiting for earlier rows, which might take all of the key's lifetime.
func (e *explorer) worksAtOnce(ctx context.Context, prover ending.Prover, l *dial.Link, step *suite.Step) bool {
	x, err := prover.Sender.Prepare(step, l.Key)
	if err != nil {
		return false
	}
	x.Call.Step, x.Call.Probe, x.Repeatable, x.FirstRow = e.step.ID, history.ProbeWarm, true, e.pacer.Position()
	prover.AskForAnyRows(x)
	prover.Sender.Send(ctx, l, x)
	prover.Sender.Finish(ctx, x, true)
	return x.Reply.OK
}

// endAccess proves each of keys.endings. That comes last, since a system may end all of the person's keys.
func (e *explorer) endAccess(ctx context.Context) {
	endings := e.suite.Keys.Endings
	for _, name := range suite.InFileOrder(endings) {
		if i := slices.IndexFunc(e.callers, func(c *caller) bool { return c.key.Identity == endings[name].As }); i >= 0 && e.mayEndKeysOf(e.callers[i]) {
			e.endKey(ctx, e.callers[i], name, 1)
		} else {
			e.catalog.omitCase(message.New("The ending %s was not proved: this step makes no calls as %s.", name, endings[name].As))
		}
	}
}

// A reach is how far a key gets short of calling a tool.
type reach struct{ opens, lists bool }

func (e *explorer) reachOf(ctx context.Context, prover ending.Prover, k *credential.Key) (r reach) {
	l, failure := prover.Sessions.Dial(ctx, k, dial.Opening{For: dial.ForProbe})
	if failure != nil {
		return r
	}
	defer prover.Sessions.HangUp(ctx, l)
	return reach{true, e.lists(ctx, prover.Sessions, l)}
}

// lists reports whether a session is shown the tools.
func (e *explorer) lists(ctx context.Context, sessions *dial.Dialer, l *dial.Link) (shown bool) {
	e.pacer.Phase(ctx, sessions.SetUpFor(history.PhaseList, l.Key), func() bool {
		shown = sessions.Persist(ctx, l.Key, func() *session.Reply {
			ctx, cancel := context.WithTimeout(ctx, sessions.Timeout())
			defer cancel()
			_, failure := l.Tools(ctx)
			return failure
		}) == nil
		return shown
	})
	return shown
}

// checkSessionsOf finds an ended key that can still open a session or list the tools, where a made-up key cannot.
func (e *explorer) checkSessionsOf(ctx context.Context, prover ending.Prover, k *credential.Key) {
	if left, _ := e.badKeysLeft(); e.madeUpReach == nil && left >= 2 && e.sessions.SendsKey(k) && !e.over(ctx) {
		e.madeUpReach, e.run.BadKeys = new(e.reachOf(ctx, prover, e.badKey(ctx, &madeUpKey).Key)), e.run.BadKeys+2
	}
	// Somebody who was demoted still has a key that the system knows.
	if e.madeUpReach == nil || e.madeUpReach.lists || e.suite.Keys.Endings[prover.Step.Verb] != nil {
		return
	}
	getsFurther := func(r reach) bool { return r.lists || r.opens && !e.madeUpReach.opens }
	r := e.reachOf(ctx, prover, k)
	if getsFurther(r) && e.suite.Keys.Grace > 0 && retry.Sleep(ctx, e.suite.Keys.Grace) {
		r = e.reachOf(ctx, prover, k)
	}
	if !getsFurther(r) || ctx.Err() != nil {
		return
	}
	line := message.New("After %s, the tools refuse %s, but it can still open a session. A made-up key cannot.", prover.Step.Verb, auditrow.KeyName(&k.Key))
	if r.lists {
		line = message.New("After %s, the tools refuse %s, but it can still list them. A made-up key cannot.", prover.Step.Verb, auditrow.KeyName(&k.Key))
	}
	e.log.Observe(history.Observation{Rule: history.RevokedKeyAccepted, Verdict: history.Fail, Detail: []message.Text{line}})
}
