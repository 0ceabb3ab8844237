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


// mayMeetClosedObject reports whether an edit, or a child's creation, names an object on which transitions are made.
// A closed ticket may take no more edits or comments, and then none of their situations would be tested.
func (e *explorer) mayMeetClosedObject(a attempt) bool {
	return !a.target.reads() && !a.target.isTransition() && a.objects != nil && e.changesOf(e.kindOf(a.objects[0])) != nil
}

// tryOnOpenObject makes such a write on another object of the same creator's, on which no transition is made. It reports whether that worked.
func (e *explorer) tryOnOpenObject(ctx context.Context, a attempt) bool {
	closed := a.objects[0]
	if e.own.open[closed] == nil {
		spare := e.spares(ctx, e.kindOf(closed), e.creatorOf(closed), 1)
		if spare == nil {
			return false
		}
		e.own.open[closed], e.own.kept[spare[0]] = spare[0], true
	}
	a.objects = append([]*objects.Object{e.own.open[closed]}, a.objects[1:]...)
	return e.mayNameAll(ctx, a.objects, a.caller) && e.tryPlain(ctx, a)
}

// metClosedObject reports whether a write's failure is explained by the state of its object: on an open one it has worked.
func (e *explorer) metClosedObject(a attempt) bool {
	return a.objects != nil && slices.ContainsFunc(a.target.successes, func(s success) bool { return s.objects[0] == e.own.open[a.objects[0]] })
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
		if g.worksFor(creator) {
			e.try(ctx, a)
		} else if c := e.colleagueFor(g, creator); c != nil && c != visitor && e.mayNameAll(ctx, a.objects, c) {
			a.caller, a.situation = c, &colleague
			e.try(ctx, a)
		}
	}
}
