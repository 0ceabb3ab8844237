package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

// Say that a request is submitted, then approved, then withdrawn. Approving a new one fails for everybody, which shows nothing
// about who may. So a visitor tries each change on an object that has been through the earlier ones, in the suite's order.

// isTransition reports whether the target is a change that has no fresh value, such as submit, or status: done. It changes an object only once.
func (g *target) isTransition() bool {
	return g.intent == history.Changed && len(g.vary) == 0 && !g.given.Uses("new", "text") && !g.given.Uses("new", "number")
}

// changesOf returns the kind's changes from its first transition on.
func (e *explorer) changesOf(k *ownKind) []*target {
	changes := slices.DeleteFunc(slices.Clone(e.targets), func(g *target) bool { return g.kind != k.Object || g.intent != history.Changed })
	if first := slices.IndexFunc(changes, (*target).isTransition); first >= 0 {
		return changes[first:]
	}
	return nil
}

// mayMeetClosedObject reports whether an edit, or a child's creation, names an object that another change may have closed.
// A closed ticket may take no more edits or comments, and then none of their situations would be tested.
func (e *explorer) mayMeetClosedObject(a attempt) bool {
	if a.target.reads() || a.objects == nil {
		return false
	}
	k := e.kindOf(a.objects[0])
	return !slices.Contains(e.changesOf(k), a.target) && slices.ContainsFunc(e.targets, func(g *target) bool { return g != a.target && g.kind == k.Object && g.intent == history.Changed })
}

// tryOnOpenObject makes such a write on another object of the same creator's, which no other write gets. It reports whether that worked.
func (e *explorer) tryOnOpenObject(ctx context.Context, a attempt) bool {
	closed := use{a.objects[0], a.target}
	if e.own.open[closed] == nil {
		spare := e.spares(ctx, e.kindOf(closed.Object), e.creatorOf(closed.Object), 1)
		if spare == nil {
			return false
		}
		e.own.open[closed], e.own.kept[spare[0]] = spare[0], true
	}
	a.objects = append([]*objects.Object{e.own.open[closed]}, a.objects[1:]...)
	worked := e.mayNameAll(ctx, a.objects, a.caller) && e.tryPlain(ctx, a)
	a.target.needsOpen = a.target.needsOpen || worked
	return worked
}

// metClosedObject reports whether a write's failure is explained by the state of its object: on an open one it has worked.
func (e *explorer) metClosedObject(a attempt) bool {
	return a.target.needsOpen && e.own.open[use{a.objects[0], a.target}] != nil
}

// leaveClosedObjects makes each such write once more, now that the transitions have been made. One that no longer works goes on with an open object.
func (e *explorer) leaveClosedObjects(ctx context.Context) {
	for _, g := range e.targets {
		for i, s := range slices.Backward(slices.Clone(g.successes)) {
			if e.mayMeetClosedObject(s.attempt) && !succeeded(e.try(ctx, s.attempt)) && e.tryOnOpenObject(ctx, s.attempt) {
				g.successes = slices.Delete(g.successes, i, i+1)
			}
		}
	}
}

// visitWorkflow has the visitor try the changes on a new object of the creator's. Where a transition fails, one of the
// creator's tenant for whom it works makes it. The object then ends as the others do, and is as easy to delete.
func (e *explorer) visitWorkflow(ctx context.Context, k *ownKind, creator, visitor *caller, in *situation) {
	spare := e.spares(ctx, k, creator, 1)
	if spare == nil || !e.mayName(ctx, spare[0], visitor) {
		return
	}
	e.own.kept[spare[0]] = true // it is no longer as it was made
	for _, g := range e.changesOf(k) {
		a, possible := e.plainAttempt(ctx, g, creator)
		if !possible {
			continue
		}
		a.objects[0] = spare[0]
		visit := a.as(visitor)
		if visit.situation = in; e.mayNameAll(ctx, a.objects, visitor) && succeeded(e.try(ctx, visit)) || !g.isTransition() {
			continue
		}
		e.transit(ctx, a)
	}
}

// transit makes a transition as the attempt's caller or, if it does not work for them, as a colleague.
func (e *explorer) transit(ctx context.Context, a attempt) {
	if a.target.worksFor(a.caller) {
		e.try(ctx, a)
	} else if c := e.colleagueFor(a.target, a.caller); c != nil && e.mayNameAll(ctx, a.objects, c) {
		a.caller, a.situation = c, &colleague
		e.try(ctx, a)
	}
}

// tryInEarlierStates is for a change of the workflow that has worked for nobody, as reject does not after approve.
// It takes a new object through the changes before it, and lets everybody try it in each state on the way.
func (e *explorer) tryInEarlierStates(ctx context.Context, g *target) {
	k := e.catalog.kinds[g.kind.Kind]
	changes := e.changesOf(k)
	if slices.Index(changes, g) < 1 || len(k.creating.successes) == 0 {
		return
	}
	creator := k.creating.successes[0].caller
	spare := e.spares(ctx, k, creator, 1)
	if spare == nil {
		return
	}
	e.own.kept[spare[0]] = true
	onSpare := func(g *target, c *caller) (attempt, bool) {
		a, possible := e.plainAttempt(ctx, g, c)
		if possible {
			a.objects[0] = spare[0]
		}
		return a, possible && c.pool == creator.pool && e.mayNameAll(ctx, a.objects, c)
	}
	for _, earlier := range changes[:slices.Index(changes, g)] {
		for _, c := range e.callers {
			if a, possible := onSpare(g, c); possible && !g.denied[c.key.Identity] && e.tryPlain(ctx, a) {
				return
			}
		}
		if a, possible := onSpare(earlier, creator); possible {
			e.transit(ctx, a)
		}
	}
}

// tryValues makes calls that each vary a value. A change such as decide(approve or reject) works only once on an object,
// which shows in that the plain call now fails too. The value is then tried on a new object, taken the way that the first has come.
func (e *explorer) tryValues(ctx context.Context, s success, variants []attempt) {
	const mostNewObjects = 8 // a system may not let one be deleted once it is approved
	made := 0
	for _, a := range withinLimit(variants) {
		x := e.try(ctx, a)
		switch {
		case a.target.intent != history.Changed || len(a.objects) == 0 || !e.isAnswer(x) || x.Reply.OK:
		case made == mostNewObjects:
			a.target.omit(a.situation, tooManyValues)
		case !succeeded(e.try(ctx, s.attempt)):
			made++
			used := a.named()[0]
			if spare := e.spares(ctx, e.kindOf(used), e.creatorOf(used), 1); spare != nil {
				e.tryOnSpare(ctx, a, spare[0])
			}
		}
	}
}

// tryOnSpare makes a change on another object, which first gets the changes that the attempt's own had before it.
func (e *explorer) tryOnSpare(ctx context.Context, a attempt, spare *objects.Object) {
	e.own.kept[spare] = true
	way := e.own.changes[a.named()[0]]
	if i := slices.IndexFunc(way, func(step attempt) bool { return step.target == a.target }); i >= 0 {
		way = way[:i]
	}
	for _, step := range append(slices.Clone(way), a) {
		if step.objects = append([]*objects.Object{spare}, step.objects[1:]...); !e.mayNameAll(ctx, step.objects, step.caller) || !succeeded(e.try(ctx, step)) {
			return
		}
	}
}
