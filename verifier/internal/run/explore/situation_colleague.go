package explore

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

var colleague situation

// A log may take the actor from the object, as its owner or whoever changed it last. That looks right for as long as each person keeps to their own.
func init() {
	define(&colleague, situation{
		name: "colleague", meaning: message.Fixed("on an object that a colleague has made"), order: 125,
		whyNot: message.Fixed("it takes two people of one tenant who may change the same kind of object"), each: changeColleagues, late: deleteColleagues,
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
	if s.target.intent != history.Changed || len(s.objects) == 0 {
		return
	}
	for _, own := range s.target.successes {
		c := e.colleagueFor(s.target, own.caller)
		if c == nil || !own.isPossible() || e.creatorOf(own.objects[0]) != own.caller || !e.mayNameAll(ctx, own.objects, c) {
			continue
		}
		a := own.attempt
		a.situation = &colleague
		// A call with no value of its own, such as status: done, would change nothing the second time, and may then skip the code that logs.
		if len(a.fresh) == 0 && !strings.Contains(expr.JSON(own.sent), e.args.tag()) {
			if spare := e.spares(ctx, e.kindOf(a.objects[0]), own.caller, 1); spare != nil && e.mayName(ctx, spare[0], c) {
				a.objects, e.own.kept[spare[0]] = slices.Concat(spare, a.objects[1:]), true // it is no longer as it was made
			}
		}
		e.try(ctx, a.as(c))
		e.try(ctx, a)
		return
	}
}

func deleteColleagues(ctx context.Context, e *explorer) {
	for _, g := range e.deleting() {
		for _, creator := range e.callers {
			c := e.colleagueFor(g, creator)
			if c == nil || g.kind == nil || e.over(ctx) {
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
