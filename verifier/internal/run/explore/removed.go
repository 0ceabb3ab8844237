package explore

import (
	"context"
	"slices"
	"strconv"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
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
			o := e.removeSpare(ctx, removing, creation)
			if o == nil {
				continue
			}
			if a, possible := e.plainAttempt(ctx, g, creation.caller); possible {
				a.objects[0] = o
				if x := e.writeToRemoved(ctx, a, o); succeeded(x) && o.IsUsable() {
					g.successes = append(g.successes, x.asSuccess(x.attempt))
				}
			}
		}
	}
}

// onDeletedObject returns a change or a deletion of an object that the run has deleted, and that object. It is nil if no such call may be made.
func (e *explorer) onDeletedObject(ctx context.Context, g *target, in *situation) (attempt, *objects.Object) {
	if audit := e.run.Plan.Audit; audit != nil && slices.Contains(audit.Unlogged, string(unknownID.name)) {
		return attempt{}, nil
	}
	if g.kind == nil || g.kind.Delete == nil || g.intent == history.Created || g.isUnlogged() || g.intent == history.Changed && len(g.successes) == 0 {
		return attempt{}, nil
	}
	k := e.catalog.kinds[g.kind.Kind]
	if k.reading == nil {
		return attempt{}, nil
	}
	if g.intent == history.Changed && k.mayUpsert {
		g.omit(in, message.Fixed("a change of a deleted object may store it anew"))
		return attempt{}, nil
	}
	// An earlier change may have brought it back.
	isGone := func() bool { return k.deleted != nil && k.deleted.Gone }
	for _, creation := range k.creating.successes {
		if removing := k.deleting[k.Delete[0]]; !isGone() && !k.hasNoFreeID && !removing.denied[creation.key.Identity] {
			k.deleted = e.removeSpare(ctx, removing, creation)
		}
	}
	if k.hasNoFreeID = k.hasNoFreeID || !isGone() || e.current(ctx, k.deleted, false).Reading != objects.Nothing; k.hasNoFreeID {
		g.omit(in, message.Fixed("an id that is made up could be somebody's"))
		return attempt{}, nil
	}
	c := e.creatorOf(k.deleted)
	if other := e.colleagueFor(g, c); !g.worksFor(c) && other != nil && e.areIDsShared(k.deleted, other) {
		c = other // its creator would be denied before the tool looks for it
	}
	a, possible := e.plainAttempt(ctx, g, c)
	if !possible {
		return attempt{}, nil
	}
	// Should the tool store the object anew, it is known by its text.
	for _, leaf := range g.schema.Leaves() {
		if g.varies(leaf) && leaf.Admits(e.args.tag()) && !leaf.IsID() && !leaf.IsPerson() {
			a.fresh = append(a.fresh, leaf)
			break
		}
	}
	if a.situation, a.objects[0] = in, k.deleted; !e.mayNameParents(ctx, a) {
		return attempt{}, nil
	}
	return a, k.deleted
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
	if !succeeded(next) || next.made == nil || next.made.ID == nil || !o.GoesByItsText() && e.reusesIDs(o) && !countUp(o, spare[1], next.made) {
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

// writeToRemoved makes a change or a deletion that names such an object. If that brings it back, it is to be deleted again.
func (e *explorer) writeToRemoved(ctx context.Context, a attempt, o *objects.Object) *sending {
	if e.over(ctx) {
		return nil
	}
	wasGone := o.Gone
	o.Gone = false
	onOthers := a
	onOthers.objects = slices.DeleteFunc(slices.Clone(a.objects), func(other *objects.Object) bool { return other == o })
	e.scenario.NoteObject(o)
	var x *sending
	var reading objects.Reading
	mayComeLate := false
	for lost := 0; lost == 0 || x != nil && x.Call.Lost && reading == objects.Nothing && onOthers.isPossible(); lost++ {
		a.mayBeRedone = lost < session.MostLost
		recordEffects := e.watch(ctx, onOthers)
		x = e.call(ctx, a)
		recordEffects(x)
		reading, mayComeLate = e.look(ctx, o).Reading, mayComeLate || x != nil && !e.isAnswer(x)
	}
	switch {
	case reading == objects.Ours:
		o.Gone, o.Unreadable, o.HiddenBy = false, false, ""
	case wasGone && (reading == objects.NoAnswer || mayComeLate && reading == objects.Nothing):
		o.Gone = false
		o.MayBeGone()
	default:
		o.Gone = wasGone
	}
	e.scenario.NoteObject(o)
	if wasGone && a.target.intent == history.Changed && reading != objects.Ours && (succeeded(x) && !hasLeftOut(x, o) || x != nil && reading == objects.Other) {
		e.followUpsert(ctx, x, o)
	}
	return x
}

// hasLeftOut reports whether a change of a list, which succeeds whatever became of each item, has not stored an object that it could not find under another id.
// One that goes by its name would have that again. Otherwise the result must have no new id. If the call has a text to make an object of, it must
// also name the bare id, or be worded as usual: "0 updated", and not "1 created". An item with fields must have no such text, and be named there in other words than those of a success.
func hasLeftOut(x *sending, gone *objects.Object) bool {
	path, isBare := x.target.given.ListOf(gone.Kind.Kind)
	if path == nil || gone.GoesByItsText() {
		return path != nil
	}
	got, usual := newAnswer(x.Args, x.content()), x.target.answerForOne()
	if x.Call.Several {
		usual = x.target.answerForTwo
	}
	hasNoText := !markShape.MatchString(expr.JSON(x.Args))
	switch {
	case usual == nil:
		return false
	case isBare:
		return len(got.varying()) <= len(usual.varying()) && (hasNoText || got.isWordedAs(usual) || auditrow.HoldsWord(got.result, gone.String()))
	}
	return hasNoText && auditrow.HoldsWord(got.result, gone.String()) && !got.isWordedAs(usual) &&
		!slices.ContainsFunc(got.varying(), func(w string) bool { return !slices.Contains(usual.varying(), w) })
}
