package explore

import (
	"context"
	"maps"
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
		if slices.ContainsFunc(e.targets, func(child *target) bool { return createsChildOf(child, g.kind) && isDeletedBlindly(child.kind) }) {
			g.omit(&cascade, message.Fixed("a kind of child has no read, which could show that it went along"))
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

// isDeletedBlindly reports whether the clean-up would delete a child of the kind without a look. After its parent's deletion, its id may be another object's.
func isDeletedBlindly(kind *suite.Object) bool { return kind.Read == nil && kind.Delete != nil }

// giveChildren makes a child of each kind, and theirs in turn. It reports whether it has made any.
func (e *explorer) giveChildren(ctx context.Context, parent *objects.Object, c *caller) (made bool) {
	for _, g := range e.targets {
		i := slices.IndexFunc(g.successes, func(s success) bool { return s.caller == c })
		if i < 0 || !createsChildOf(g, parent.Kind) || isDeletedBlindly(g.kind) {
			continue
		}
		a := g.successes[i].attempt
		a.objects = append([]*objects.Object{parent}, slices.DeleteFunc(slices.Clone(a.objects), func(o *objects.Object) bool { return parent.IDs()[o.Kind.Kind] != nil })...)
		x := e.try(ctx, a)
		// If comment 21 is under ticket 21, the ticket's row seems to name them both.
		if succeeded(x) && x.made != nil && slices.Contains(slices.Collect(maps.Values(x.made.Parents)), x.made.ID) {
			if again := e.try(ctx, a); succeeded(again) {
				x = again
			}
		}
		if succeeded(x) && x.made != nil && x.made.IsUsable() {
			made = true
			e.giveChildren(ctx, x.made, c)
		}
	}
	return made
}
