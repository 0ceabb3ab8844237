package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

var nextPage situation

func init() {
	define(&nextPage, situation{
		name: "next-page", meaning: message.Fixed("with the cursor that its result gave"), order: 25,
		manner: history.Manner{Varied: true}, whyNot: noSuchArgument, each: tryNextPage,
	})
}

// tryNextPage asks for a page of one item, and then for the page after it. A log may take that for the same request going on.
func tryNextPage(ctx context.Context, e *explorer, s success) {
	g, a := s.target, s.attempt
	if !g.reads() {
		return
	}
	cursors := g.variable(&nextPage, func(l invent.Leaf) bool { return vocabulary.IsCursor(l.Name) && len(l.Choices()) == 0 })
	if cursors == nil {
		return
	}
	a.situation = &choice
	for _, leaf := range g.schema.Leaves() {
		if size, isSize := leaf.SmallestPage(); isSize && g.mayVary(leaf) {
			a = e.args.setting(a, &choice, leaf, size)
			break
		}
	}
	if first := e.try(ctx, a); succeeded(first) {
		for _, shown := range vocabulary.CursorsIn(expr.Text(withoutItems(objects.Data(first.Reply)))) {
			if slices.ContainsFunc(cursors, func(l invent.Leaf) bool {
				value, fits := l.Fit(shown)
				return fits && succeeded(e.try(ctx, e.args.setting(a, &nextPage, l, value)))
			}) {
				return
			}
		}
	}
	g.omit(&nextPage, message.Fixed("no result gave a cursor that it took"))
}

// withoutItems returns a result without its lists, which hold people's data.
func withoutItems(data any) any {
	switch v := data.(type) {
	case []any:
		return nil
	case map[string]any:
		rest := map[string]any{}
		for name, value := range v {
			rest[name] = withoutItems(value)
		}
		return rest
	}
	return data
}
