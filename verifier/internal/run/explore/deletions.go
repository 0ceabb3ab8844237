package explore

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// beforeDeleting reads every row so far, since a deletion may take some with it.
func (e *explorer) beforeDeleting(ctx context.Context) {
	if !slices.ContainsFunc(e.targets, func(g *target) bool { return g.intent == history.Deleted }) {
		return
	}
	if e.pacer.AwaitRows(ctx); e.pacer != nil {
		e.pacer.Read(ctx, true, e.log.Now())
	}
}

// deleting returns the targets that delete, children's first.
func (e *explorer) deleting() []*target {
	list := slices.DeleteFunc(slices.Clone(e.targets), func(g *target) bool { return g.intent != history.Deleted })
	slices.Reverse(list)
	return list
}

// deletions has every caller try each tool that deletes.
func (e *explorer) deletions(ctx context.Context) {
	for _, g := range e.deleting() {
		for _, c := range e.callers {
			if g.kind == nil {
				e.succeed(ctx, g, c)
				continue
			}
			if g.worksFor(c) {
				continue
			}
			if a, possible := e.deletion(ctx, g, c); possible {
				e.tryPlain(ctx, a)
			}
		}
	}
}

// deletion returns a deleting call on an object that no other call needs, if there is one that the caller may name.
func (e *explorer) deletion(ctx context.Context, g *target, c *caller) (attempt, bool) {
	spare := e.spareFor(ctx, e.catalog.kinds[g.kind.Kind], c)
	if spare == nil {
		g.omit(&plain, message.Fixed("the run has no object of its own for it"))
	}
	return attempt{caller: c, target: g, situation: &plain, objects: []*objects.Object{spare}}, spare != nil
}

// removeOwn deletes what the step has made. It does so after Ctrl-C too.
func (e *explorer) removeOwn(ctx context.Context) {
	// After Ctrl-C nothing is judged, so no call waits for its rows.
	hurried := ctx.Err() != nil
	ctx, stop := e.run.Env.Lasting(ctx)
	defer stop()
	e.doubtFailedCreations()
	for o := range e.own.unconfirmed {
		if k := e.kindOf(o); hurried && k.ReadsByID() && len(k.readBy) == 0 && !o.GoesByItsText() {
			o.ID = nil // nothing has yet shown that such an id is the object's, so the remover reads it first
		}
	}
	// Cancelling an order may have deleted its lines, and their ids may be other people's by now. So the remover reads those first.
	for parent, changedAt := range e.own.changedAt {
		for _, child := range e.childrenOf(parent) {
			child.Unreadable = child.Kind.Read != nil && (e.own.viewedAt[child] < changedAt || e.own.views[child].Reading != objects.Ours)
		}
	}
	// A deletion may take a while. Once its parent is deleted, a child shows nothing of that.
	for _, g := range e.targets {
		for _, o := range g.spared {
			g.hasDeleted = g.hasDeleted || !hurried && len(o.Parents) > 0 && e.readAs(ctx, o, e.creatorOf(o), &unknownID).Reading == objects.Nothing
		}
	}
	remover := objects.Remover{Note: e.scenario.NoteObject}
	for _, c := range e.callers {
		remover.Identities = append(remover.Identities, c.key.Identity)
	}
	remover.Send = func(ctx context.Context, identity string, call *suite.ObjectCall, o *objects.Object) *session.Reply {
		k := e.kindOf(o)
		a := attempt{caller: e.callers[slices.Index(remover.Identities, identity)], target: cmp.Or(k.deleting[call], k.reading), situation: &plain, objects: []*objects.Object{o}}
		if hurried {
			return e.scenario.SendUnrecorded(ctx, identity, call, o)
		}
		if a.target.reads() {
			a.situation = &unknownID // it is read to see whether it is gone
		}
		a.cleansUp, a.mayBeRedone = true, true // the remover tries again
		if x := e.call(ctx, a); x != nil {
			return x.Reply
		}
		return nil
	}
	alive := slices.DeleteFunc(slices.Clone(e.own.all), func(o *objects.Object) bool { return o.Gone || o.ID == nil })
	remover.Remove(ctx, e.own.all)
	for _, o := range alive {
		if o.Gone && hurried && o.Kind.Delete != nil {
			e.log.AddEdit(history.Edit{Kind: history.Deleted, Identity: o.Creator, Tool: e.log.Text(o.Kind.Delete[0].Call), Object: o.String()})
		}
	}
	e.doubtIdleDeletions()
}

// doubtIdleDeletions keeps a run from passing if a tool has deleted nothing, although it succeeded. What a real deletion logs has then not been seen.
func (e *explorer) doubtIdleDeletions() {
	for _, g := range e.targets {
		if g.spared != nil && !g.hasDeleted && !slices.ContainsFunc(g.spared, func(o *objects.Object) bool { return o.Gone && len(o.Parents) == 0 }) {
			e.log.Incomplete(message.New("%s succeeded, but each %s still read as before, so no deletion was seen to happen.", g.name, g.kind.Kind),
				message.New("If it needs a confirmation, give that in its args under objects.%s. If it only marks the object, the kind's read must show the mark.", g.kind.Kind))
		}
	}
}
