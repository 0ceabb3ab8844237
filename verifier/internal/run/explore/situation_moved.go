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
		manner: history.Manner{Varied: true}, whyNot: message.Fixed("its vary names no argument that holds another object"), each: tryMoving,
	})
}

// tryMoving is for a change with folder_id: ${object.folder} and vary: [folder_id]. Its plain call moves a document into the
// folder that it is in. This one names another folder of the run's own, and then the first again.
func tryMoving(ctx context.Context, e *explorer, s success) {
	g := s.target
	for _, name := range g.vary {
		kinds := g.given.At(name).Kinds()
		if g.intent != history.Changed || len(kinds) != 1 || kinds[0] == g.kind.Kind || e.catalog.kinds[kinds[0]] == nil {
			continue
		}
		if g.kind.Read == nil || slices.Contains(g.kind.Read.Args.Kinds(), kinds[0]) {
			g.omit(&moved, message.Fixed("its kind has no read that would still find it"))
			continue
		}
		other := e.spareFor(ctx, e.catalog.kinds[kinds[0]], s.caller)
		if other == nil {
			continue
		}
		e.own.kept[other] = true
		there, back := s.edited(&moved, name, func(args map[string]any) map[string]any {
			withOther, _ := e.args.given(s.attempt, append([]*objects.Object{other}, s.named()...)) // it has just worked for the first
			args[name] = withOther[name]
			return args
		}), s.attempt
		// If it stays there, deleting the younger folder may take it along.
		if back.situation = &moved; e.try(ctx, there) != nil && !succeeded(e.try(ctx, back)) {
			o := s.named()[0]
			o.MayBeGone()
			maps.Copy(o.Parents, other.IDs())
			e.scenario.NoteObject(o)
		}
	}
}
