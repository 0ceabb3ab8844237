package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// In a new database, user 1 of tenant 1 makes order 1, and under it line 1. A row with the id 1 then looks right, whichever of them it means.

// changeDistinctObjects makes each change on an object whose id is like none of those around it, if that has not happened yet.
// It starts with the last, since an object that is taken to that one goes through the others.
func (e *explorer) changeDistinctObjects(ctx context.Context) {
	for _, g := range slices.Backward(e.targets) {
		if g.intent != history.Changed || len(g.successes) == 0 || e.hasChangedDistinctObject(g) {
			continue
		}
		a := g.successes[0].attempt
		used := a.named()[0]
		for range e.idsAround(used) { // a new object may get each of those in turn
			if spare := e.sparesThat(ctx, e.hasDistinctID, e.kindOf(used), e.creatorOf(used), 1); spare != nil {
				e.tryOnSpare(ctx, a, spare[0])
				break
			}
		}
	}
}

func (e *explorer) hasChangedDistinctObject(g *target) bool {
	for o, changes := range e.own.changes {
		if e.hasDistinctID(o) && slices.ContainsFunc(changes, func(a attempt) bool { return a.target == g }) {
			return true
		}
	}
	return slices.ContainsFunc(g.successes, func(s success) bool { return e.hasDistinctID(s.named()[0]) })
}

func (e *explorer) hasDistinctID(o *objects.Object) bool {
	return !slices.Contains(e.idsAround(o), o.String())
}

// idsAround returns the ids of an object's parents, and those of its creator's account, tenant and key.
func (e *explorer) idsAround(o *objects.Object) []string {
	key := e.creatorOf(o).key
	ids := []string{key.UserID, key.Tenant, key.ID}
	for _, id := range o.Parents {
		ids = append(ids, expr.Text(id))
	}
	return ids
}
