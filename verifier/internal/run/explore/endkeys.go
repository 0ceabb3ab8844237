package explore

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/ending"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/run/send"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// waysToEnd returns the ways in which explore can end a key.
func (e *explorer) waysToEnd() []string {
	keys := &e.suite.Keys
	return slices.DeleteFunc([]string{"revoke", "rotate", "expire"}, func(way string) bool { return keys.Issue == nil || keys.Revoke == nil || keys.Ending(way) == nil })
}

// endKeys ends a key of each identity in each way that the suite has. They are spare keys, so that later steps keep theirs.
func (e *explorer) endKeys(ctx context.Context) {
	defer e.replaceEndedKeys(ctx)
	connections := e.suite.Keys.Connections
	if e.suite.Keys.ShortLived != nil && !e.over(ctx) {
		e.outliveKey(ctx)
	}
	if len(e.waysToEnd()) == 0 {
		e.catalog.omitCase(message.New("No key was revoked: explore needs keys.issue and keys.revoke for that."))
		return
	}
	for _, c := range e.callers {
		if !e.mayEndKeysOf(c) {
			e.catalog.omitCase(message.New("No key of %s was revoked: explore ends only keys that come from keys.issue.", c.key.Identity))
			continue
		}
		for _, way := range e.waysToEnd() {
			e.endKey(ctx, c, way, connections)
		}
		connections = 1 // the first identity has met every replica
	}
}

// replaceEndedKeys gives each caller a new key, if the proofs have ended its own. A system may keep only one key for
// each person, or revoke all of theirs at once. Without a read to tell by, a key that the run issued is replaced in any case.
func (e *explorer) replaceEndedKeys(ctx context.Context) {
	for _, c := range e.callers {
		attempts := e.workingFor(c)
		if e.suite.FewSessions || !e.mayEndKeysOf(c) || attempts == nil || e.over(ctx) {
			continue
		}
		if check := attempts[0]; check.target.reads() {
			check.mayBeTurnedBack = true
			if x := e.try(ctx, check); x == nil || x.Call.Outcome != history.OutcomeRefused {
				continue
			}
			if !c.key.Issued {
				e.log.Incomplete(message.New("Issuing and revoking another key of %s has ended the one that the suite gives. If a person can have only one, leave key out, and use test accounts.", c.key.Identity))
			}
		} else if !c.key.Issued {
			continue
		}
		if l := e.sessions.Links[c.key.Identity]; l != nil {
			e.sessions.HangUp(ctx, l)
			delete(e.sessions.Links, c.key.Identity)
		}
		if k, err := e.keys.Issue(ctx, c.key.Identity); err != nil {
			e.log.Doubt(err)
		} else {
			c.key = k
		}
	}
}

func (e *explorer) mayEndKeysOf(c *caller) bool {
	return len(e.waysToEnd()) > 0 && e.suite.CanIssueFor(c.key.Identity) && e.suite.Identities[c.key.Identity].OAuth == nil && !e.server.Page.IsSet()
}

// rehearseSessions opens and closes, before any call, the kinds of session that ending a key takes. By window, each
// kind has to be watched once apart from calls, to see whether it writes rows. Here one wait serves for all,
// which is worth it unless a session takes longer to open than the wait.
func (e *explorer) rehearseSessions(ctx context.Context) {
	var opened []*dial.Link
	for _, c := range e.callers {
		if !e.pacer.IsByWindow() || !e.mayEndKeysOf(c) || e.sessions.Links[c.key.Identity].Took > e.suite.Audit.Settle {
			continue
		}
		revisions := []string{""}
		if e.server.Protocol == "" && e.sessions.Links[c.key.Identity].Server().Protocol > dial.WithSessions {
			revisions = append(revisions, dial.WithSessions)
		}
		for _, revision := range revisions {
			if l, failure := e.sessions.Dial(ctx, c.key, dial.Opening{For: dial.ForLoad, Revision: revision}); failure == nil {
				opened = append(opened, l)
			}
		}
	}
	for _, l := range opened {
		e.sessions.HangUp(ctx, l)
	}
}

// endKey issues a key, makes each request that has worked for the identity with it, ends it, and makes them again.
// If the answer to the action that ends it is lost, nobody knows whether it has ended, and all that is done again with another key.
func (e *explorer) endKey(ctx context.Context, c *caller, way string, connections int) {
	for lost, again := 0, true; again && !e.over(ctx); lost++ {
		again = false
		prover := e.prover(c, way)
		prover.Retry = func() bool {
			again = lost < session.MostLost
			return again
		}
		e.proveEnd(ctx, prover, c, connections)
	}
}

// prover has a kit of its own, since exploring goes on after a finding.
func (e *explorer) prover(c *caller, way string) ending.Prover {
	return ending.Prover{Kit: e.scenario.Kit(&suite.Step{ID: e.step.ID, Verb: way, As: c.key.Identity, Timeout: e.step.Timeout})}
}

func (e *explorer) proveEnd(ctx context.Context, prover ending.Prover, c *caller, connections int) {
	attempts, step := e.workingFor(c), prover.Step
	isLast := e.suite.Keys.Endings[step.Verb] != nil
	if isLast {
		// What a write created after the clean-up would be left, and the person may be unable to delete it.
		attempts = slices.DeleteFunc(attempts, func(a attempt) bool { return !a.target.reads() })
	}
	if len(attempts) == 0 {
		if isLast {
			e.log.Incomplete(message.New("The ending %s was not proved: no read works for %s once the run's objects are gone.", step.Verb, c.key.Identity))
		}
		return
	}
	own := e.sessionToEnd(ctx, prover, c)
	if own == nil {
		return
	}
	k, open := own.Key, []*dial.Link{own}
	defer func() {
		for _, l := range open {
			prover.Sessions.HangUp(ctx, l)
		}
	}()
	spare := &caller{key: k, pool: c.pool}
	if attempts = e.workingWith(ctx, spare, own, attempts); attempts == nil {
		if !e.over(ctx) {
			prover.Log.Doubt(message.Errorf("a new key of %s did not work, so its end cannot be proved", c.key.Identity))
		}
		return
	}
	if !isLast {
		for _, a := range e.provenDeletions(ctx, c) {
			a.caller, a.link = spare, own
			attempts = append(attempts, a)
		}
	}
	ended, probes := &play.Revoked{Key: k, Step: step}, map[*suite.Step]attempt{}
	for _, a := range attempts {
		probe := a.target.step(nil)
		ended.Probes, probes[probe] = append(ended.Probes, probe), a
	}
	open = prover.OpenSessions(ctx, ended, own, connections)
	var jobs []func()
	for _, l := range open[1:] {
		if a := attempts[0]; a.target.reads() {
			a.link = l
			jobs = append(jobs, func() { e.try(ctx, a) })
		}
	}
	e.inLanes(jobs)
	probed := e.watchProbed(ctx, attempts, k)
	prover.Fresh = func(probe *suite.Step) (*send.Exchange, func()) {
		a := probes[probe]
		if !a.isPossible() {
			a = attempts[0] // the key still worked, and has deleted this probe's object
		}
		x := e.prepare(a)
		x.Call.Situation = "" // it is a probe, and is judged as a revoke step's are
		return x.Exchange, func() {
			e.afterSending(x)
			e.noteTexts(x)
			probed.note(x)
		}
	}
	// A later step that probes this key again repeats the first call as it is.
	if attempts[0].target.reads() {
		*ended.Probes[0] = *attempts[0].target.step(e.args.argsOf(attempts[0]))
	}
	if prover.End(ctx, ended, open); !prover.Log.Stopped() {
		e.checkSessionsOf(ctx, prover, k)
	}
	e.compareProbed(ctx, probed)
	if isLast {
		prover.Keys.Restore(ctx)
	}
	if !attempts[0].target.reads() || attempts[0].objects != nil {
		e.scenario.Revoked = slices.DeleteFunc(e.scenario.Revoked, func(r *play.Revoked) bool { return r == ended })
	}
}

// sessionToEnd opens a session with a spare key, or returns nil. Where sessions are
// to be few, it takes the caller's own, if that has a key which the run has issued.
func (e *explorer) sessionToEnd(ctx context.Context, prover ending.Prover, c *caller) *dial.Link {
	if l := e.sessions.Links[c.key.Identity]; e.suite.FewSessions && c.key.Issued && l != nil {
		e.sessions.LastLook(ctx)
		delete(e.sessions.Links, c.key.Identity)
		return l
	}
	k, err := prover.Keys.IssueSpare(ctx, c.key.Identity)
	if err != nil {
		prover.Log.Doubt(err)
		return nil
	}
	l, failure := prover.Sessions.Dial(ctx, k, dial.Opening{For: dial.ForLoad})
	if failure != nil {
		prover.Log.Doubt(failure)
		return nil
	}
	return l
}

// workingFor returns a call of each target that has worked for the caller and needs a key. The first is made most often, so quick reads come first.
func (e *explorer) workingFor(c *caller) (attempts []attempt) {
	for _, g := range e.targets {
		if i := slices.IndexFunc(g.successes, func(s success) bool { return s.caller == c && s.isPossible() }); i >= 0 && !g.public && g.intent != history.Deleted {
			attempts = append(attempts, g.successes[i].attempt)
		}
	}
	slices.SortStableFunc(attempts, func(a, b attempt) int {
		return cmp.Or(strings.Compare(string(a.target.intent), string(b.target.intent)), strings.Compare(b.target.feature, a.target.feature),
			len(a.objects)-len(b.objects), cmp.Compare(a.target.quickest().took/slow, b.target.quickest().took/slow))
	})
	return attempts
}

// workingWith returns the attempts as a new key makes them, without the reads that fail with it. It returns nil if nothing shows that the key works.
func (e *explorer) workingWith(ctx context.Context, spare *caller, l *dial.Link, attempts []attempt) (working []attempt) {
	var jobs []func()
	worked := make([]bool, len(attempts))
	for i := range attempts {
		if attempts[i].caller, attempts[i].link = spare, l; attempts[i].target.reads() {
			jobs = append(jobs, func() { worked[i] = succeeded(e.try(ctx, attempts[i])) })
		}
	}
	e.inLanes(jobs)
	for i, a := range attempts {
		// One more write is made only if nothing else can show that the key works.
		if worked[i] || !a.target.reads() && (working != nil || succeeded(e.try(ctx, a))) {
			working = append(working, a)
		}
	}
	return working
}

// provenDeletions returns a call of each deleting tool that is known to work for the caller, on an object
// that no other call needs. To know that, it deletes one such object first.
func (e *explorer) provenDeletions(ctx context.Context, c *caller) (attempts []attempt) {
	for _, g := range e.deleting() {
		if g.kind == nil || g.public || !e.catalog.kinds[g.kind.Kind].creating.worksFor(c) {
			continue
		}
		if a, possible := e.deletion(ctx, g, c); possible && !g.worksFor(c) && !g.denied[c.key.Identity] {
			e.beforeDeleting(ctx)
			e.tryPlain(ctx, a)
		}
	}
	for _, g := range e.deleting() {
		if g.kind != nil && !g.public && g.worksFor(c) {
			if a, possible := e.deletion(ctx, g, c); possible {
				attempts = append(attempts, a)
			}
		}
	}
	return attempts
}
