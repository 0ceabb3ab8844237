package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

var cascade situation

func init() {
	define(&cascade, situation{
		name: "cascade", meaning: message.Fixed("on an object that has children"), order: 135, mayGoUnlogged: true,
		manner: history.Manner{Varied: true}, whyNot: message.Fixed("it deletes no object that has children"), late: deleteParents,
	})
}

// deleteParents deletes an object that has a child of each kind. A database may take those along where no code logs it.
func deleteParents(ctx context.Context, e *explorer) {
	for _, g := range e.deleting() {
		if g.kind == nil || !slices.ContainsFunc(e.targets, func(child *target) bool { return createsChildOf(child, g.kind) }) {
			continue
		}
		k := e.catalog.kinds[g.kind.Kind]
		for _, creation := range k.creating.successes {
			parent := e.spares(ctx, k, creation.caller, 1)
			if parent == nil || !e.giveChildren(ctx, parent[0], creation.caller) {
				continue
			}
			e.beforeDeleting(ctx)
			if succeeded(e.try(ctx, attempt{caller: creation.caller, target: g, situation: &cascade, objects: parent})) {
				break
			}
		}
	}
}

func createsChildOf(g *target, parent *suite.Object) bool {
	return g.intent == history.Created && slices.Contains(g.given.Kinds(), parent.Kind)
}

// giveChildren makes a child of each kind, and theirs in turn. It reports whether it has made any.
func (e *explorer) giveChildren(ctx context.Context, parent *objects.Object, c *caller) (made bool) {
	for _, g := range e.targets {
		i := slices.IndexFunc(g.successes, func(s success) bool { return s.caller == c })
		// A child that cannot be read would be deleted blindly afterwards, when its id may be another object's.
		if i < 0 || !createsChildOf(g, parent.Kind) || g.kind.Read == nil && g.kind.Delete != nil {
			continue
		}
		a := g.successes[i].attempt
		a.objects = append([]*objects.Object{parent}, slices.DeleteFunc(slices.Clone(a.objects), func(o *objects.Object) bool { return parent.IDs()[o.Kind.Kind] != nil })...)
		if x := e.try(ctx, a); succeeded(x) && x.made != nil && x.made.IsUsable() {
			made = true
			e.giveChildren(ctx, x.made, c)
		}
	}
	return made
}
