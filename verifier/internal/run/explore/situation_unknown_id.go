package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

var unknownID situation

func init() {
	define(&unknownID, situation{
		name: "unknown-id", meaning: message.Fixed("with an id that does not exist"), order: 50, mayGoUnlogged: true,
		manner: history.Manner{MadeUpID: true}, whyNot: noSuchArgument, each: tryUnknownID, late: writeToDeleted,
	})
}

func tryUnknownID(ctx context.Context, e *explorer, s success) {
	g := s.target
	for _, f := range g.schema.Fields() {
		isOurs := slices.ContainsFunc(s.objects, func(o *objects.Object) bool { return expr.Text(s.sent[f.Name]) == o.String() })
		if !isOurs && (!f.Required || !f.IsID()) {
			continue
		}
		if !g.free && g.intent == history.Changed && g.kind.Read != nil && g.kind.Delete != nil {
			return // writeToDeleted has an id for it
		}
		if !g.free {
			g.omit(&unknownID, message.Fixed("an id that is made up could be somebody's"))
			return
		}
		e.try(ctx, withUnknownID(s.attempt, f.Name))
		return
	}
}

func withUnknownID(a attempt, argument string) attempt {
	a.argument = argument
	return a.edited(&unknownID, "?"+argument, func(args map[string]any) map[string]any {
		args[argument] = a.target.schema.Unknown(args[argument])
		return args
	})
}

// writeToDeleted tries each change and deletion on an object that the run has deleted. That id is nobody's, as a made-up one might be.
func writeToDeleted(ctx context.Context, e *explorer) {
	for _, g := range e.targets {
		if !g.met[&unknownID] {
			if a, gone := e.onDeletedObject(ctx, g, &unknownID); gone != nil {
				e.writeToRemoved(ctx, a, gone)
			}
		}
	}
}
