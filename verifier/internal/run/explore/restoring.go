package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

// tryOnRemovedObjects is for a change that has worked on no object that can be read, as a restore does not.
// It tries it on one that another change has hidden, as an archive may, and on one that has just been deleted.
func (e *explorer) tryOnRemovedObjects(ctx context.Context, g *target) {
	k := e.catalog.kinds[g.kind.Kind]
	for _, removing := range e.targets {
		if removing.kind != k.Object || !removing.hides && removing.intent != history.Deleted || k.reading == nil {
			continue
		}
		for _, creation := range slices.Clone(k.creating.successes) {
			if len(g.successes) > 0 || g.denied[creation.key.Identity] {
				continue
			}
			if o := e.removeSpare(ctx, removing, creation); o != nil {
				e.restore(ctx, g, o)
			}
		}
	}
}

// removeSpare hides or deletes an object, and returns it if its id is not given out again. To see that, it makes another.
func (e *explorer) removeSpare(ctx context.Context, removing *target, creation success) *objects.Object {
	a, possible := e.plainAttempt(ctx, removing, creation.caller)
	spare := e.spares(ctx, e.catalog.kinds[removing.kind.Kind], creation.caller, 1)
	if !possible || spare == nil {
		return nil
	}
	o := spare[0]
	a.objects[0], e.own.kept[o] = o, true
	if e.beforeDeleting(ctx); !e.tryPlain(ctx, a) || o.IsUsable() || o.Lingers || o.MayHaveMoved || o.Successor != nil {
		return nil
	}
	if next := e.try(ctx, creation.attempt); !succeeded(next) || next.made == nil || next.made.ID == nil || next.made.ID == o.ID {
		return nil
	}
	if reading := e.look(ctx, o).Reading; reading != objects.Nothing && reading != objects.Ours {
		return nil
	}
	return o
}

// restore makes the change on such an object. From then on it is to be deleted again, unless the tool has said no.
func (e *explorer) restore(ctx context.Context, g *target, o *objects.Object) {
	a, possible := e.plainAttempt(ctx, g, e.creatorOf(o))
	if !possible {
		return
	}
	wasGone := o.Gone
	a.objects[0], o.Gone, o.Unreadable = o, false, false
	e.scenario.NoteObject(o)
	x := e.call(ctx, a)
	if o.Unreadable = true; x == nil || e.isAnswer(x) && !x.Reply.OK {
		o.Gone = wasGone
	} else if x.Reply.OK && e.look(ctx, o).Reading == objects.Ours {
		o.Unreadable, o.HiddenBy = false, ""
		g.successes = append(g.successes, success{a, x.tagged, x.Reply.Text, x.Call.Duration()})
	}
	e.scenario.NoteObject(o)
}
