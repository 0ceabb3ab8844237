package explore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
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
	if g.intent == history.Changed {
		e.onTwoSpares(ctx, s.attempt)
		return
	}
	if !g.free || g.kind != nil {
		return
	}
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
		if g.kind == nil {
			continue
		}
		if creation, ok := e.someSuccess(e.catalog.kinds[g.kind.Kind].creating); ok {
			e.onTwoSpares(ctx, attempt{caller: creation.caller, target: g})
		}
	}
}

// onTwoSpares makes a write on two objects of the caller's, if the suite has its object in a list.
func (e *explorer) onTwoSpares(ctx context.Context, a attempt) {
	g := a.target
	if !strings.Contains(expr.JSON(g.given.Written()), `["${`) {
		return
	}
	pair := e.spares(ctx, e.catalog.kinds[g.kind.Kind], a.caller, 2)
	if pair == nil {
		return
	}
	a.objects, a.alone = pair, true
	first, second := e.args.given(a, pair[:1]), e.args.given(a, pair[1:])
	for _, name := range slices.Sorted(maps.Keys(first)) {
		if both, joined := joinLists(first[name], second[name]); joined && slices.Equal(g.given.At(name).Kinds(), []string{g.kind.Kind}) {
			e.try(ctx, a.edited(&several, name, func(args map[string]any) map[string]any {
				args[name] = both
				return args
			}))
			return
		}
	}
}

// joinLists makes one list of two that have one item each, if those differ.
func joinLists(a, b any) (both []any, joined bool) {
	first, _ := a.([]any)
	second, _ := b.([]any)
	return slices.Concat(first, second), len(first) == 1 && len(second) == 1 && expr.JSON(a) != expr.JSON(b)
}
