package explore

import (
	"context"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

var moved situation

func init() {
	define(&moved, situation{
		name: "moved", meaning: message.Fixed("with another parent than its object has"), order: 35,
		manner: history.Manner{Varied: true}, whyNot: message.Fixed("it does not seem to move an object"), each: tryMoving,
	})
}

// tryMoving is for a change that names its object's parent, and has changed nothing: it may move a document into the
// folder that it is in. It gets another parent of the run's own, and then the first again.
func tryMoving(ctx context.Context, e *explorer, s success) {
	g := s.target
	if g.intent != history.Changed || g.kind.Read == nil || g.hasChanged {
		return
	}
	o := s.objects[0]
	for _, kind := range g.given.Kinds() {
		// An object that is read through its parent could not be followed.
		if !slices.Contains(g.kind.Create.Args.Kinds(), kind) || slices.Contains(g.kind.Read.Args.Kinds(), kind) {
			continue
		}
		parent := e.spares(ctx, e.catalog.kinds[kind], s.caller, 1)
		if parent == nil {
			continue
		}
		e.own.kept[parent[0]] = true
		there := s.edited(&moved, kind, func(args map[string]any) map[string]any {
			maps.Copy(args, e.args.given(s.attempt, append([]*objects.Object{parent[0]}, s.objects...)))
			return args
		})
		back := s.attempt
		if back.situation = &moved; succeeded(e.try(ctx, there)) && !succeeded(e.try(ctx, back)) {
			maps.Copy(o.Parents, parent[0].IDs())
			e.scenario.NoteObject(o)
		}
	}
}
