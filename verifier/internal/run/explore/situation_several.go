package explore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

var several situation

func init() {
	define(&several, situation{
		name: "several", meaning: message.Fixed("with two objects in one list"), order: 30,
		manner: history.Manner{Varied: true, Several: true}, whyNot: message.Fixed("it takes no list for which two objects are at hand"),
		each: trySeveral, late: deleteSeveral,
	})
}

// trySeveral names two objects in a list, since work in bulk often goes round the code that logs.
func trySeveral(ctx context.Context, e *explorer, s success) {
	g := s.target
	switch {
	case g.intent == history.Changed:
		e.onTwoSpares(ctx, g, append([]success{s}, g.successes...))
	case g.intent == history.Created && g.kind != nil:
		e.createTwo(ctx, s)
	case g.free && g.kind == nil:
		e.onTwoKnownIDs(ctx, s)
	}
}

// onTwoKnownIDs fills a list with two ids that results have shown.
func (e *explorer) onTwoKnownIDs(ctx context.Context, s success) {
	g := s.target
	first, second := e.args.draft(g, s.caller, invent.Draw{KnownIDs: true}), e.args.draft(g, s.caller, invent.Draw{KnownIDs: true, N: 1})
	for _, f := range g.schema.Fields() {
		if both, joined := joinLists(first[f.Name], second[f.Name]); joined && f.IsID() {
			a := s.attempt
			a.drafted, a.situation, a.alone, first[f.Name] = first, &several, true, both
			e.try(ctx, a)
			return
		}
	}
}

func deleteSeveral(ctx context.Context, e *explorer) {
	for _, g := range e.deleting() {
		e.onTwoSpares(ctx, g, g.successes)
	}
}

// list returns the path of the argument in which a change or a deletion takes a list of its objects, or nil.
// A deletion's must be of bare ids. Its items may otherwise be the conditions of a filter, two of which would delete neither object.
func (g *target) list() []string {
	if g.kind == nil {
		return nil
	}
	if path, isBare := g.given.ListOf(g.kind.Kind); g.intent == history.Changed || g.intent == history.Deleted && isBare {
		return path
	}
	return nil
}

// onTwoSpares makes a write on two objects, if the suite has its object in a list. It starts from the first of the plain calls whose caller can be given two.
func (e *explorer) onTwoSpares(ctx context.Context, g *target, plainCalls []success) {
	if g.list() == nil {
		return
	}
	for _, s := range plainCalls {
		first := e.spareFor(ctx, e.catalog.kinds[g.kind.Kind], s.caller)
		second := e.siblingOf(ctx, s.caller, first)
		if second == nil {
			continue
		}
		x := e.try(ctx, e.onBoth(s.attempt, &several, first, second))
		if !succeeded(x) {
			return
		}
		g.answerForTwo = newAnswer(x.Args, x.content())
		// Two new objects have the same old values, which hides a log that gives each row those of the first. One of them now has others.
		if g.intent == history.Changed && !g.isTransition() && first.IsUsable() {
			if third := e.siblingOf(ctx, s.caller, first, second); third != nil {
				again := e.onBoth(s.attempt, &several, first, third)
				again.undeclared = true // a tool may turn down an item that has the value already
				e.try(ctx, again)
			}
		}
		return
	}
}

// siblingOf returns a further spare object with the same parents as the first of these, which the caller may name, or nil.
// Where a call names the parent, the id of another's child may mean something else.
func (e *explorer) siblingOf(ctx context.Context, c *caller, taken ...*objects.Object) *objects.Object {
	o := taken[0]
	if o == nil {
		return nil
	}
	isSibling := func(other *objects.Object) bool {
		return !slices.Contains(taken, other) && maps.Equal(other.Parents, o.Parents)
	}
	if found := e.sparesThat(ctx, isSibling, e.kindOf(o), e.creatorOf(o), 1); found != nil && e.mayName(ctx, found[0], c) {
		return found[0]
	}
	return nil
}

// onBoth returns the attempt with an item for each of two objects in its list, in place of its own object.
func (e *explorer) onBoth(a attempt, in *situation, first, second *objects.Object) attempt {
	path, others, onSecond := a.target.list(), a.objects[1:], a
	a.objects, onSecond.objects, a.alone = append([]*objects.Object{first, second}, others...), append([]*objects.Object{second}, others...), true
	return a.edited(in, strings.Join(path, "."), func(args map[string]any) map[string]any { return joinAt(path, args, e.args.argsOf(onSecond)) })
}

// joinAt returns the first arguments, with the items that the second have in the list at the path after their own.
func joinAt(path []string, first, second map[string]any) map[string]any {
	joined, name := maps.Clone(first), path[0]
	switch own := first[name].(type) {
	case map[string]any:
		if other, _ := second[name].(map[string]any); len(path) > 1 {
			joined[name] = joinAt(path[1:], own, other)
		}
	case []any:
		joined[name], _ = joinLists(own, second[name])
	}
	return joined
}

// joinLists makes one list of two that have one item each, if those differ.
func joinLists(a, b any) (both []any, joined bool) {
	first, _ := a.([]any)
	second, _ := b.([]any)
	return slices.Concat(first, second), len(first) == 1 && len(second) == 1 && expr.JSON(a) != expr.JSON(b)
}
