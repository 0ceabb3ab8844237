package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

var cascade situation

func init() {
	define(&cascade, situation{
		name: "cascade", meaning: message.Fixed("on an object that has children"), order: 135, mayGoUnlogged: true,
		manner: history.Manner{Varied: true}, whyNot: message.Fixed("it deletes no object that has children"), late: func(ctx context.Context, e *explorer) {
			emptyParents(ctx, e)
			deleteParents(ctx, e)
		},
	})
}

// emptyParents is for a change that has never changed what its object's read shows, as clear_cart does not on an empty cart. It gets an object with children.
// Other changes do not: an order that is approved may no longer let its lines be deleted.
func emptyParents(ctx context.Context, e *explorer) {
	for _, g := range e.targets {
		hasChildren := slices.ContainsFunc(e.targets, func(child *target) bool {
			return g.kind != nil && createsChildOf(child, g.kind) && child.kind.Read != nil
		})
		if g.intent != history.Changed || g.hasChanged || len(g.successes) == 0 || !hasChildren || g.kind.Read == nil {
			continue
		}
		a := g.successes[0].attempt
		if parent := e.spareFor(ctx, e.catalog.kinds[g.kind.Kind], a.caller); parent != nil && e.giveChildren(ctx, parent) {
			a.situation, a.objects = &cascade, append([]*objects.Object{parent}, a.objects[1:]...)
			e.beforeDeleting(ctx)
			e.try(ctx, a)
		}
	}
}

// deleteParents deletes an object that has children of each kind. A database may take those along where no code logs it.
func deleteParents(ctx context.Context, e *explorer) {
	for _, g := range e.deleting() {
		if g.kind == nil || !slices.ContainsFunc(e.targets, func(child *target) bool { return createsChildOf(child, g.kind) }) {
			continue
		}
		if slices.ContainsFunc(e.targets, func(child *target) bool { return createsChildOf(child, g.kind) && child.kind.Read == nil }) {
			g.omit(&cascade, outcome.ChildHasNoRead)
		}
		for _, s := range slices.Clone(g.successes) {
			parent := e.spareFor(ctx, e.catalog.kinds[g.kind.Kind], s.caller)
			if parent == nil || !e.giveChildren(ctx, parent) {
				continue
			}
			e.beforeDeleting(ctx)
			if succeeded(e.try(ctx, attempt{caller: s.caller, target: g, situation: &cascade, objects: []*objects.Object{parent}})) {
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

// giveChildren makes two children of each kind, since a log may have only the first, and gives one of them children in turn.
// The parent's creator makes them or, if it may not, a colleague. It reports whether it has made any.
func (e *explorer) giveChildren(ctx context.Context, parent *objects.Object) (made bool) {
	for _, g := range e.targets {
		if !createsChildOf(g, parent.Kind) || isDeletedBlindly(g.kind) {
			continue
		}
		c := e.creatorOf(parent)
		if !g.worksFor(c) {
			c = e.colleagueFor(g, c)
		}
		i := slices.IndexFunc(g.successes, func(s success) bool { return s.caller == c })
		if i < 0 || !e.mayName(ctx, parent, c) {
			continue
		}
		a := g.successes[i].attempt
		a.objects = append([]*objects.Object{parent}, slices.DeleteFunc(slices.Clone(a.objects), func(o *objects.Object) bool { return parent.IDs()[o.Kind.Kind] != nil })...)
		if x := e.try(ctx, a); succeeded(x) && x.made != nil && x.made.IsUsable() {
			made = true
			e.try(ctx, a)
			e.giveChildren(ctx, x.made)
		}
	}
	return made
}
