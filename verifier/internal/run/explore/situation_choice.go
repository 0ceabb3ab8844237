package explore

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

var choice situation

func init() {
	define(&choice, situation{
		name: "choice", meaning: message.Fixed("with each value of each choice and flag"), order: 20,
		manner: history.Manner{Varied: true}, whyNot: noSuchArgument, each: tryChoices,
	})
}

func tryChoices(ctx context.Context, e *explorer, s success) {
	g := s.target
	var variants []attempt
	// An export may take a path of its own only as CSV and with the details. The last value of each is the least likely to be its default.
	together, chosen := s.attempt, []string{}
	for _, leaf := range g.variable(&choice, func(l invent.Leaf) bool { return len(l.Choices()) > 1 }) {
		values := leaf.Choices()
		if g.reads() && !e.spec.Disposable {
			if values = leaf.HarmlessChoices(); len(values) < len(leaf.Choices()) {
				g.omit(&choice, message.Fixed("some of its values sound as if they changed data"))
			}
		}
		for _, value := range values {
			if !g.reads() || expr.JSON(value) != expr.JSON(leaf.In(s.sent)) {
				variants = append(variants, e.args.setting(s.attempt, &choice, leaf, value))
			}
		}
		if len(values) > 0 {
			together = e.args.setting(together, &choice, leaf, values[len(values)-1])
			chosen = append(chosen, together.argument)
		}
	}
	// Where only the suite says that the tool reads, two flags that are harmless alone may make it write, as merge does without preview.
	if len(chosen) > 1 && g.reads() && (g.isMarkedReadOnly() || e.spec.Disposable) {
		together.argument, together.undeclared = strings.Join(chosen, history.AndArgument), true // a schema seldom says which exclude each other
		variants = slices.Insert(variants, 0, together)
	}
	for _, leaf := range g.schema.Leaves() {
		if !g.mayVary(leaf) || leaf.IsID() || leaf.IsPerson() || len(leaf.Choices()) > 0 || !g.reads() && !g.varies(leaf) {
			continue
		}
		for _, value := range leaf.OtherNumbers(g.reads()) {
			a := e.args.setting(s.attempt, &choice, leaf, value)
			a.undeclared = !g.reads() // many schemas do not say that a number must be whole, or above zero
			variants = append(variants, a)
		}
	}
	e.tryValues(ctx, s, variants)
}
