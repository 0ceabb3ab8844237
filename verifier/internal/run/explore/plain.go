package explore

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

var plain situation

func init() {
	define(&plain, situation{name: history.Plain, meaning: message.Fixed("with valid arguments"), order: 0})
}

// plainReads has every caller make each read succeed, on two objects where it takes an id.
// It goes round again for as long as results show ids that may help.
func (e *explorer) plainReads(ctx context.Context) {
	known := func() (n int) {
		for _, c := range e.callers {
			n += c.pool.Size()
		}
		return n
	}
	reads := slices.DeleteFunc(slices.Clone(e.targets), func(g *target) bool { return !g.reads() })
	for round, before := 0, -1; round < 3 && known() > before; round++ {
		before = known()
		// Tools without arguments show the ids that the others need, so those wait for them.
		for rest := reads; len(rest) > 0; {
			n := 1
			for n < len(rest) && len(rest[n].schema.Required()) == len(rest[0].schema.Required()) {
				n++
			}
			e.eachTarget(rest[:n], func(g *target) {
				// Each target starts with another caller, since calls with different keys need not wait for each other.
				first := slices.Index(e.targets, g) % len(e.callers)
				for _, c := range slices.Concat(e.callers[first:], e.callers[:first]) {
					if !g.further || len(g.successes) == 0 {
						e.succeed(ctx, g, c)
					}
				}
			})
			rest = rest[n:]
		}
	}
}

// plainWrites has every caller try each write but the deletions. The targets are in an order in which objects are made before they are needed.
func (e *explorer) plainWrites(ctx context.Context) {
	for _, g := range e.targets {
		if g.reads() || g.intent == history.Deleted {
			continue
		}
		e.succeedInSomeWay(ctx, g)
		e.repeatTransition(ctx, g)
	}
	for _, g := range e.targets {
		if g.intent == history.Changed && len(g.successes) == 0 {
			e.tryOnRemovedObjects(ctx, g)
		}
	}
}

// succeedInSomeWay has every caller try a write. The server may take none of our values for one field, such as a phone number, and take them for the next.
func (e *explorer) succeedInSomeWay(ctx context.Context, g *target) {
	for way := range min(len(g.leastVaried()), mostTries) {
		g.way = way
		for _, c := range e.callers {
			e.succeed(ctx, g, c)
		}
		if g.intent == history.Changed && len(g.successes) == 0 && way == 0 {
			e.tryInEarlierStates(ctx, g)
		}
		if len(g.successes) > 0 {
			return
		}
	}
	g.way = 0
}

// succeed tries plain calls until enough have worked for the caller.
func (e *explorer) succeed(ctx context.Context, g *target, c *caller) {
	wanted := 1
	if g.reads() && slices.ContainsFunc(g.schema.Required(), invent.Field.IsID) {
		wanted = 2
	}
	for _, s := range g.successes {
		if s.caller == c {
			wanted--
		}
	}
	if wanted <= 0 {
		return
	}
	first, possible := e.plainAttempt(ctx, g, c)
	if !possible {
		return
	}
	tries := 0
	for drafted := range e.drafts(g, c) {
		id := fmt.Sprint(c.key.Identity, expr.JSON(drafted), g.way)
		if wanted == 0 || g.denied[c.key.Identity] || tries == mostTries {
			return
		} else if g.tried[id] {
			continue
		}
		a := first
		a.drafted, g.tried[id], tries = drafted, true, tries+1
		// A change of its parent may remove a child and free its id. If no read would show that, it gets a parent that is never changed.
		isBlind := g.intent == history.Created && g.kind != nil && g.kind.Read == nil && (g.kind.Delete != nil || g.kind.Change != nil) && e.mayMeetClosedObject(a)
		if isBlind && e.tryOnOpenObject(ctx, a) || e.tryPlain(ctx, a) || !isBlind && !g.denied[c.key.Identity] && (g.needsOpen || len(g.successes) == 0) && e.mayMeetClosedObject(a) && e.tryOnOpenObject(ctx, a) {
			wanted--
		}
	}
}

// drafts yields the arguments to try: what has worked for a colleague, and then what the schema and the results suggest.
func (e *explorer) drafts(g *target, c *caller) iter.Seq[map[string]any] {
	return func(yield func(map[string]any) bool) {
		for _, s := range slices.Clone(g.successes) {
			if s.pool == c.pool && s.caller != c && !yield(s.drafted) {
				return
			}
		}
		var rejected []map[string]any
		for n := range 3 * mostTries {
			// Many schemas lack "required", so the optional arguments get their turn: first the ids, then all.
			if n%3 > 0 && g.worksFor(c) {
				continue
			}
			drafted := e.args.draft(g, c, invent.Draw{N: n / 3, KnownIDs: n%3 == 1, Optional: n%3 == 2})
			if !g.given.IsSet() && e.breaksSchema(g, drafted) {
				rejected = append(rejected, drafted)
			} else if !yield(drafted) {
				return
			}
		}
		// A server may be laxer than its schema, and what cannot be made valid is still worth one try.
		if rejected != nil && !g.worksFor(c) {
			yield(rejected[0])
		}
	}
}

func (e *explorer) breaksSchema(g *target, args map[string]any) bool {
	return g.feature == "tools" && g.free && e.sessions.Schemas.Rejects(g.schema.Root.Raw, expr.JSON(args))
}

// tryPlain makes a plain call, and learns from its success.
func (e *explorer) tryPlain(ctx context.Context, a attempt) bool {
	g, x := a.target, e.try(ctx, a)
	if x == nil && !a.isPossible() {
		return false // a deletion whose answer was lost has taken its object
	}
	// A denial that only the comparison with another caller shows may be for this object alone, so other arguments are still tried.
	g.denied[a.key.Identity] = x == nil || x.Call.Outcome == history.OutcomeUnknown || slices.Contains([]outcome.Ending{outcome.Denied, outcome.Refused}, outcome.Of(x.Call, nil))
	// So may any denial of a read that has not worked for anybody yet, as when a list begins with a root that nobody may open.
	if x != nil && g.reads() && len(g.successes) == 0 && len(g.tried) < mostDenials && outcome.Of(x.Call, nil) == outcome.Denied {
		g.denied[a.key.Identity] = false
	}
	if x == nil || x.Call.Outcome != history.OutcomeOK {
		return false
	}
	g.successes = append(g.successes, x.asSuccess(a))
	if len(g.successes) == 1 && g.reads() && g.feature == "tools" {
		// The same call again shows which rows the tool leaves, which of their fields are noise, and a log that takes it for a duplicate.
		e.try(ctx, a)
	}
	a.pool.Learn(g.schema.Tool, idsIn(g, x.Args), objects.Data(x.Reply))
	return true
}

func (e *explorer) someSuccess(g *target) (success, bool) {
	if len(g.successes) == 0 {
		return success{}, false
	}
	return g.successes[e.random.IntN(len(g.successes))], true
}

// eachWorking visits the targets that have worked, each with a call that did.
func (e *explorer) eachWorking(visit func(success)) {
	e.eachTarget(e.targets, func(g *target) {
		if s, ok := e.someSuccess(g); ok && !g.further && g.intent != history.Deleted {
			visit(s)
		}
	})
}

// some returns up to three calls that have worked for the caller, of tools that only read.
func (e *explorer) some(c *caller) (attempts []attempt) {
	for _, g := range e.targets {
		i := slices.IndexFunc(g.successes, func(s success) bool { return s.caller == c && s.isPossible() })
		if i >= 0 && g.reads() && g.feature == "tools" && len(attempts) < 3 {
			attempts = append(attempts, g.successes[i].attempt)
		}
	}
	return attempts
}

// oneEach returns a success of each caller that has one, and whose session is open.
func (e *explorer) oneEach(g *target) (each []success) {
	for _, s := range g.successes {
		if e.sessions.Links[s.key.Identity] != nil && !slices.ContainsFunc(each, func(o success) bool { return o.caller == s.caller }) {
			each = append(each, s)
		}
	}
	return each
}

// slow is how long a tool has to take for a cancellation to land in the middle of it.
const slow = 100 * time.Millisecond

func (g *target) quickest() success {
	return slices.MinFunc(g.successes, func(a, b success) int { return cmp.Compare(a.took, b.took) })
}

// idsIn returns the arguments that name an object.
func idsIn(g *target, args map[string]any) map[string]any {
	ids := map[string]any{}
	for _, f := range g.schema.Required() {
		if f.IsID() {
			ids[f.Name] = args[f.Name]
		}
	}
	return ids
}
