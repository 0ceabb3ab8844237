package explore

import (
	"context"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
)

var optional situation

func init() {
	define(&optional, situation{
		name: "optional", meaning: message.Fixed("with each optional argument, and with all"), order: 10,
		manner: history.Manner{Varied: true}, whyNot: noSuchArgument, each: tryOptional,
	})
}

// tryOptional sets each argument by itself, and then all of them. A change of one field alone,
// such as a due date, may take a path of its own.
func tryOptional(ctx context.Context, e *explorer, s success) {
	g, base := s.target, s.attempt
	base.situation = &optional
	if g.reads() {
		e.tryVariants(ctx, e.withOptionalArguments(base, s.sent))
		return
	}
	// Flags get calls of their own in any case, and a person is named only as a false claim.
	leaves := g.variable(&optional, func(l invent.Leaf) bool {
		return !l.IsFreeForm() && !l.IsPerson() && (l.Type() != "boolean" && !l.IsID() || slices.ContainsFunc(g.vary, l.Within))
	})
	if leaves == nil {
		return
	}
	required := slices.DeleteFunc(slices.Clone(base.fresh), func(l invent.Leaf) bool { return !l.Required })
	setting := func(leaves ...invent.Leaf) attempt {
		if base.fresh, base.argument = slices.Concat(required, leaves), ""; len(leaves) == 1 {
			base.argument = leaves[0].String()
		}
		return base
	}
	var variants []attempt
	for _, leaf := range leaves {
		variants = append(variants, setting(leaf))
	}
	if g.intent == history.Changed {
		variants = slices.Insert(variants, 0, variants[0]) // the same field twice in a row
	}
	if len(leaves) > 1 {
		variants = append(variants, setting(leaves...))
	}
	e.tryValues(ctx, s, variants)
}

func (e *explorer) withOptionalArguments(base attempt, sent map[string]any) (variants []attempt) {
	all := e.args.draft(base.target, base.caller, invent.Draw{Optional: true})
	maps.DeleteFunc(all, func(name string, _ any) bool { return sent[name] != nil })
	adding := func(more map[string]any) attempt {
		a := base
		if a.drafted = maps.Clone(more); len(more) == 1 {
			a.argument = slices.Collect(maps.Keys(more))[0]
		}
		maps.Copy(a.drafted, base.drafted)
		return a
	}
	for _, f := range base.target.schema.Fields() {
		// Choices and secrets get calls of their own in any case.
		if all[f.Name] != nil && len(all) > 1 && !f.IsChoice() && !f.IsSecret() {
			variants = append(variants, adding(map[string]any{f.Name: all[f.Name]}))
		}
	}
	if len(all) > 0 {
		variants = slices.Insert(variants, min(len(variants), mostVariants-1), adding(all))
	}
	return variants
}
