package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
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
