package explore

import (
	"context"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var colleague situation

// A log may take the actor from the object, as its owner or whoever changed it last. That looks right for as long as each person keeps to their own.
func init() {
	define(&colleague, situation{
		name: "colleague", meaning: message.Fixed("on an object that a colleague has made"), order: 125,
		whyNot: message.Fixed("it takes two people of one tenant who may change the same kind of object"), each: changeColleagues, once: visitColleagues, late: deleteColleagues,
	})
}

// colleagueFor returns somebody else of the creator's tenant for whom the tool works, or nil.
func (e *explorer) colleagueFor(g *target, creator *caller) *caller {
	if i := slices.IndexFunc(e.callers, func(c *caller) bool { return c != creator && c.pool == creator.pool && g.worksFor(c) }); i >= 0 {
		return e.callers[i]
	}
	return nil
}

// changeColleagues has a colleague change the object, and then its creator again.
func changeColleagues(ctx context.Context, e *explorer, s success) {
	if s.target.intent != history.Changed || len(s.objects) == 0 || s.target.isTransition() {
		return
	}
	for _, own := range s.target.successes {
		c := e.colleagueFor(s.target, own.caller)
		if c == nil || !own.isPossible() || e.creatorOf(own.objects[0]) != own.caller || !e.mayNameAll(ctx, own.objects, c) {
			continue
		}
		a := own.attempt
		a.situation = &colleague
		e.try(ctx, a.as(c))
		e.try(ctx, a)
		return
	}
}

// visitColleagues has each of a kind's first two creators visited by somebody for whom one of its transitions works, as a manager's approval does.
func visitColleagues(ctx context.Context, e *explorer) {
	for _, kind := range slices.Sorted(maps.Keys(e.catalog.kinds)) {
		k, visited := e.catalog.kinds[kind], 0
		for _, creator := range e.callers {
			var visitors []*caller
			for _, g := range e.changesOf(k) {
				if c := e.colleagueFor(g, creator); c != nil && g.isTransition() {
					visitors = append(visitors, c)
				}
			}
			if visitors != nil && visited < 2 && k.creating.worksFor(creator) {
				visited++
				e.visitWorkflow(ctx, k, creator, visitors[len(visitors)-1], &colleague)
			}
		}
		for i, g := range e.changesOf(k) {
			if i > 0 && g.isTransition() && len(g.successes) > 0 {
				e.transitAsColleague(ctx, k, g.successes[0].attempt)
			}
		}
	}
}

// transitAsColleague has a colleague make a transition on a new object. After an earlier one that has the same effect, it would change nothing, and may then skip the code that logs.
func (e *explorer) transitAsColleague(ctx context.Context, k *ownKind, a attempt) {
	c := e.colleagueFor(a.target, a.caller)
	if c == nil {
		return
	}
	spare := e.spares(ctx, k, a.caller, 1)
	if a.situation, a.objects = &colleague, slices.Concat(spare, a.objects[1:]); spare != nil && e.mayNameAll(ctx, a.objects, c) {
		e.own.kept[spare[0]] = succeeded(e.try(ctx, a.as(c))) // it is no longer as it was made
	}
}

func deleteColleagues(ctx context.Context, e *explorer) {
	for _, g := range e.deleting() {
		for _, creator := range e.callers {
			c := e.colleagueFor(g, creator)
			if c == nil || g.kind == nil || g.kind.Read == nil || e.over(ctx) {
				continue
			}
			if spare := e.spares(ctx, e.catalog.kinds[g.kind.Kind], creator, 1); spare != nil && e.mayName(ctx, spare[0], c) {
				e.beforeDeleting(ctx)
				e.try(ctx, attempt{caller: c, target: g, situation: &colleague, objects: spare})
				break
			}
		}
	}
}
