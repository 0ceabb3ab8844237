package explore

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

var noKey, madeUpKey situation

func init() {
	needsNone := message.Fixed("it needs no key")
	define(&noKey, situation{
		name: "no-key", meaning: message.Fixed("with no key at all"), order: 150,
		manner: history.Manner{BadKey: true}, whyNot: needsNone,
	})
	define(&madeUpKey, situation{
		name: "made-up-key", meaning: message.Fixed("with a key that nobody has issued"), order: 160,
		manner: history.Manner{BadKey: true}, whyNot: needsNone, once: tryManyBadKeys, last: tryFewBadKeys,
	})
}

// fewBadKeys is how many requests with a bad key a run sends by default. Many servers lock a caller out after five.
const fewBadKeys = 3

// badKeysLeft returns how many more such requests may be sent, and whether there is a limit at all.
// A suite that can end keys has asked for many refused requests anyway.
func (e *explorer) badKeysLeft() (left int, limited bool) {
	if e.spec.BadKeys != nil {
		return *e.spec.BadKeys - e.run.BadKeys, true
	}
	if e.suite.Keys.Revoke != nil || e.suite.Identities[e.callers[0].key.Identity].OAuth != nil {
		return math.MaxInt, false
	}
	return fewBadKeys - e.run.BadKeys, true
}

// tryManyBadKeys comes while the run's objects are still there, so that writes are tried too.
func tryManyBadKeys(ctx context.Context, e *explorer) {
	if left, limited := e.badKeysLeft(); !limited {
		e.tryBadKeys(ctx, left, func(*target) bool { return true })
		e.tryForeignTokens(ctx)
	}
}

// tryFewBadKeys comes after the clean-up, which a lock-out would prevent.
func tryFewBadKeys(ctx context.Context, e *explorer) {
	if left, limited := e.badKeysLeft(); limited {
		e.tryBadKeys(ctx, left, (*target).reads)
	}
}

func (e *explorer) tryBadKeys(ctx context.Context, allowed int, suits func(*target) bool) {
	if !e.sessions.SendsKey(e.callers[0].key) {
		return
	}
	var working []attempt
	for _, g := range e.targets {
		i := slices.IndexFunc(g.successes, func(s success) bool { return s.isPossible() })
		if i >= 0 && !g.public && !g.further && g.intent != history.Deleted && suits(g) {
			working = append(working, g.successes[i].attempt)
		} else if len(g.successes) > 0 && !g.public {
			g.omit(&noKey, tooFewBadKeys)
			g.omit(&madeUpKey, tooFewBadKeys)
		}
	}
	control := e.findControl(ctx, working, allowed)
	if control != nil && e.keyIsAHeader() {
		// On a good key's session, a late row of that read would look like work that a refused call has done.
		e.pacer.AwaitFurtherRows(ctx)
	}
	// A log may name whoever called last. That shows only if it was not the person whom the bad keys stand in for.
	if last := e.some(e.callers[len(e.callers)-1]); control != nil && len(e.callers) > 1 && last != nil && !e.pacer.IsByWindow() {
		e.try(ctx, last[0])
	}
	sent := e.tryBadKey(ctx, &noKey, working, allowed/2)
	// The rows of both kinds name nobody. If one kind leaves none, it must not be given those of the other.
	if audit := e.suite.Audit; audit != nil && audit.Refusals && sent > 0 {
		e.pacer.BeforeCall(ctx, nil)
	}
	// With few requests, the second kind goes to other tools than the first.
	if allowed < 2*len(working) {
		working = slices.Concat(working[min(sent, len(working)):], working[:min(sent, len(working))])
	}
	sent += e.tryBadKey(ctx, &madeUpKey, working, allowed-sent)
	if e.run.BadKeys += sent; sent > 0 && control != nil {
		e.checkNotLockedOut(ctx, *control)
	}
}

// A badKey is the lack of a key, or one that looks like the others and that nobody has issued.
type badKey struct {
	*credential.Key
	// sessions does its set-up without waiting for earlier rows. Those of a bad key cannot be taken for a good one's.
	sessions *dial.Dialer
	// open opens its session when it is first called, and close closes that if it is open.
	open  func() (*dial.Link, *dial.Failure)
	close func()
}

// badKey returns that of a situation.
func (e *explorer) badKey(ctx context.Context, in *situation) *badKey {
	if e.badKeys[in] != nil {
		return e.badKeys[in]
	}
	like, value := e.callers[0].key, ""
	if in == &madeUpKey {
		value = invent.KeyLike(like.Value())
	}
	bad := &badKey{Key: e.keys.Bogus(like, "("+string(in.name)+")", value), sessions: e.scenario.Kit(e.step).Sessions}
	var opened *dial.Link
	bad.sessions.Hurried, e.badKeys[in] = true, bad
	bad.open = sync.OnceValues(func() (l *dial.Link, failure *dial.Failure) {
		opened, failure = bad.sessions.Dial(ctx, bad.Key, dial.Opening{For: dial.ForProbe, Known: e.catalog.offered})
		return opened, failure
	})
	bad.close = sync.OnceFunc(func() {
		if opened != nil {
			bad.sessions.HangUp(ctx, opened)
		}
	})
	return bad
}

// startWithBadKeys has a server that takes seconds to start do so while the other calls go on. It returns what closes those sessions.
func (e *explorer) startWithBadKeys(ctx context.Context) (closeThem func()) {
	var started []*badKey
	own := e.sessions.Links[e.callers[0].key.Identity]
	if _, limited := e.badKeysLeft(); !limited && own.IsSlowChild() && e.sessions.SendsKey(own.Key) {
		started = []*badKey{e.badKey(ctx, &noKey), e.badKey(ctx, &madeUpKey)}
	}
	var starting sync.WaitGroup
	starting.Go(func() {
		for _, bad := range started {
			_, _ = bad.open() // it keeps the result for the calls
		}
	})
	return func() {
		starting.Wait()
		for _, bad := range started {
			bad.close()
		}
	}
}

var tooFewBadKeys = message.Fixed("only a few requests go with a bad key, since a server may lock the caller out; bad_keys allows more")

// tryBadKey makes the calls with one bad key, and returns how many requests that took. They go on a session
// of that key's own and, if the server opens none, on one that a good key opened.
func (e *explorer) tryBadKey(ctx context.Context, in *situation, working []attempt, allowed int) (sent int) {
	bad := e.badKey(ctx, in)
	c := &caller{key: bad.Key, pool: &invent.Pool{}}
	borrowed := e.shared
	if borrowed == nil && e.keyIsAHeader() {
		borrowed = e.sessions.Links[e.callers[0].key.Identity]
	}
	// Over HTTP, opening a session takes several requests, and each would count.
	const handshake = 4
	var own *dial.Link
	if len(working) > 0 && allowed > 0 && (borrowed == nil || allowed > handshake) {
		own, sent = e.openWithBadKey(ctx, c, in, working[0])
	}
	if own != nil && own.IsSlowChild() {
		defer e.closing.Go(bad.close)
	} else if own != nil {
		defer bad.close()
	}
	if own != nil && in == &madeUpKey && !e.server.Remote() && len(e.waysToEnd()) > 0 {
		e.madeUpReach = &reach{true, e.lists(ctx, bad.sessions, own)} // that spares starting the server again
	}
	letIn := false
	var open []*target
	for i, a := range working {
		var ways []attempt
		if own != nil {
			ways = append(ways, a.as(c).crossed(in, own, nil))
		}
		if borrowed != nil && (own == nil || i < 3) {
			ways = append(ways, a.as(c).crossed(in, borrowed, func(step *suite.Step) { step.Session = borrowed.Key.Identity }))
		}
		for _, way := range ways {
			if sent >= allowed {
				a.target.omit(in, tooFewBadKeys)
			} else if (a.target.reads() || !letIn) && e.mayClaim(way) {
				// Once a bad key has been let in, a write would land in an account from which we cannot delete it.
				if sent++; succeeded(e.try(ctx, way)) {
					letIn, open = true, append(open, a.target)
				}
			}
		}
	}
	// A tool that takes a made-up key has its finding, and can show nothing about a revoked one. Unless all do: then that is the fault.
	if in == &madeUpKey && slices.ContainsFunc(working, func(a attempt) bool { return !slices.Contains(open, a.target) }) {
		for _, g := range open {
			for _, alike := range e.targets {
				alike.public = alike.public || alike.name == g.name
			}
			e.run.Duties.NeedsNoKey(g.name)
		}
	}
	return sent
}

// openWithBadKey returns a session, or nil, and how many requests were refused. A handshake
// that fails is recorded as the call that it kept from being sent.
func (e *explorer) openWithBadKey(ctx context.Context, c *caller, in *situation, first attempt) (_ *dial.Link, refused int) {
	l, failure := e.badKey(ctx, in).open()
	if failure == nil {
		return l, 0
	}
	for _, g := range e.targets {
		g.omit(in, message.Fixed("the server opens no session without a valid key"))
	}
	if first.target.reads() {
		x := e.prepare(first.as(c).crossed(in, nil, nil))
		e.sender.StandIn(x.Exchange, failure)
		e.sender.Finish(ctx, x.Exchange, false)
	}
	return nil, 1
}

// findControl returns a read that works with a good key just now, before any bad one is sent. There may be none.
func (e *explorer) findControl(ctx context.Context, working []attempt, allowed int) *attempt {
	// A tool that leaves no row may never reach the system that locks callers out.
	for _, a := range slices.SortedStableFunc(slices.Values(working), func(a, b attempt) int { return truth.Count(a.target.isUnlogged()) - truth.Count(b.target.isUnlogged()) }) {
		if a.alone = true; allowed > 0 && a.target.reads() && succeeded(e.try(ctx, a)) {
			return &a
		}
	}
	return nil
}

// checkNotLockedOut makes that read again.
func (e *explorer) checkNotLockedOut(ctx context.Context, a attempt) {
	if e.over(ctx) {
		return
	}
	a.mayBeTurnedBack = true
	x := e.call(ctx, a)
	if !succeeded(x) {
		x = e.call(ctx, a) // it may have failed by chance
	}
	if x != nil && !x.Reply.OK {
		e.log.Doubt(message.Errorf("%s is locked out: after %d requests with a bad key, %s no longer works with the good one (code %d: %s). Have the lock lifted, and set explore's bad_keys lower or exempt this machine",
			a.key.Identity, e.run.BadKeys, a.target.name, x.Call.Code, x.Call.Text))
	}
}

func (e *explorer) tryForeignTokens(ctx context.Context) {
	for _, c := range e.callers {
		if some := e.some(c); some != nil && e.sessions.Links[c.key.Identity] != nil && !e.over(ctx) {
			e.prover(c, "").TryForeignTokens(ctx, c.key, some[0].target.step(e.args.argsOf(some[0])), e.sessions.Links[c.key.Identity].Offered)
		}
	}
}
