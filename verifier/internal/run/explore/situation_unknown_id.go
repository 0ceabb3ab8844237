package explore

import (
	"context"
	"maps"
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
	if audit := e.run.Plan.Audit; audit != nil && slices.Contains(audit.Unlogged, string(unknownID.name)) {
		return
	}
	for _, kind := range slices.Sorted(maps.Keys(e.catalog.kinds)) {
		k := e.catalog.kinds[kind]
		if k.reading == nil || k.Delete == nil {
			continue
		}
		var gone *objects.Object
		for _, g := range e.targets {
			if g.kind != k.Object || g.intent == history.Created || g.met[&unknownID] || g.isUnlogged() || g.intent == history.Changed && len(g.successes) == 0 {
				continue
			}
			if g.intent == history.Changed && k.mayUpsert {
				g.omit(&unknownID, message.Fixed("a change of a deleted object may store it anew"))
				continue
			}
			for _, creation := range k.creating.successes {
				// An earlier change may have brought it back.
				if removing := k.deleting[k.Delete[0]]; (gone == nil || !gone.Gone) && !removing.denied[creation.key.Identity] {
					gone = e.removeSpare(ctx, removing, creation)
				}
			}
			if gone == nil || !gone.Gone || e.current(ctx, gone, false).Reading != objects.Nothing {
				g.omit(&unknownID, message.Fixed("an id that is made up could be somebody's"))
				break
			}
			a, possible := e.plainAttempt(ctx, g, e.creatorOf(gone))
			// Should the tool store the object anew, it is known by its text.
			for _, leaf := range g.schema.Leaves() {
				if g.varies(leaf) && leaf.Admits(e.args.tag()) && !leaf.IsID() && !leaf.IsPerson() {
					a.fresh = append(a.fresh, leaf)
					break
				}
			}
			if a.situation = &unknownID; possible {
				e.writeToRemoved(ctx, a, gone)
			}
		}
	}
}
