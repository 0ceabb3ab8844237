package explore

import (
	"context"
	"slices"
	"strconv"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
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
				e.writeToRemoved(ctx, g, o, &plain)
			}
		}
	}
}

// removeSpare hides or deletes an object, and returns it if its id will not be given out again. To see that, it makes another.
// A store may count on from its highest id, so a younger object stays.
func (e *explorer) removeSpare(ctx context.Context, removing *target, creation success) *objects.Object {
	a, possible := e.plainAttempt(ctx, removing, creation.caller)
	spare := e.spares(ctx, e.catalog.kinds[removing.kind.Kind], creation.caller, 2)
	if !possible || spare == nil {
		return nil
	}
	o := spare[0]
	a.objects[0], e.own.kept[o], e.own.kept[spare[1]] = o, true, true
	if e.beforeDeleting(ctx); !e.tryPlain(ctx, a) || o.IsUsable() || o.Lingers || o.MayHaveMoved || o.Successor != nil {
		return nil
	}
	next := e.try(ctx, creation.attempt)
	if !succeeded(next) || next.made == nil || next.made.ID == nil || e.reusesIDs(o) && !countUp(o, spare[1], next.made) {
		return nil
	}
	if reading := e.look(ctx, o).Reading; reading != objects.Nothing && reading != objects.Ours {
		return nil
	}
	return o
}

// reusesIDs reports whether the object's tenant has been given one id for two objects of its kind.
func (e *explorer) reusesIDs(like *objects.Object) bool {
	given := map[string]bool{}
	for _, o := range e.own.all {
		if o.Kind != like.Kind || o.ID == nil || e.creatorOf(o).pool != e.creatorOf(like).pool {
			continue
		}
		if given[o.String()] {
			return true
		}
		given[o.String()] = true
	}
	return false
}

// countUp reports whether the objects' ids are numbers, each above the one before.
func countUp(all ...*objects.Object) bool {
	var last int64
	for _, o := range all {
		id, _ := strconv.ParseInt(o.String(), 10, 64) // what is no number gives 0
		if id <= last {
			return false
		}
		last = id
	}
	return true
}

// writeToRemoved makes a change or a deletion on such an object. From then on it is to be deleted again, unless the tool has said no or it still reads as gone.
func (e *explorer) writeToRemoved(ctx context.Context, g *target, o *objects.Object, in *situation) {
	a, possible := e.plainAttempt(ctx, g, e.creatorOf(o))
	if !possible || e.over(ctx) {
		return
	}
	wasGone := o.Gone
	a.situation, a.objects[0], o.Gone = in, o, false
	e.scenario.NoteObject(o)
	var x *sending
	view := objects.View{Reading: objects.Nothing}
	for lost := 0; lost == 0 || x != nil && x.Call.Lost && view.Reading == objects.Nothing; lost++ {
		a.mayBeRedone = lost < session.MostLost
		if x = e.call(ctx, a); x != nil && (x.Reply.OK || !e.isAnswer(x)) {
			view = e.look(ctx, o)
		}
	}
	// A change may also make a new object under the id that it is given.
	isBack := view.Reading == objects.Ours || view.Exists && succeeded(x)
	if o.Gone = wasGone && view.Reading == objects.Nothing; isBack {
		o.Unreadable, o.HiddenBy = false, ""
	}
	if e.scenario.NoteObject(o); isBack && succeeded(x) && in == &plain {
		g.successes = append(g.successes, success{a, x.tagged, x.Reply.Text, x.Call.Duration()})
	}
}
