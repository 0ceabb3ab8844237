package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

// followRenaming looks for an object that a change has made unreadable. If it reads under another id, later writes go on with that.
func (e *explorer) followRenaming(ctx context.Context, x *sending, o *objects.Object) {
	for _, renamed := range o.PossibleSuccessors(x.Args) {
		if e.readAs(ctx, renamed, e.creatorOf(o), &unknownID).Reading != objects.Ours {
			continue
		}
		for _, child := range e.childrenOf(o) {
			child.Parents[o.Kind.Kind] = renamed.Returned
			e.scenario.NoteObject(child)
		}
		renamed.ID, o.Gone, o.Successor, x.target.renames = renamed.Returned, true, renamed, true
		e.own.all, e.own.kept[renamed] = append(e.own.all, renamed), e.own.kept[o]
		e.adopt(renamed)
		e.scenario.NoteObject(o)
		return
	}
	shown := objects.Object{Kind: o.Kind, Marks: o.Marks}
	shown.Created(x.Args, x.Reply)
	e.suggestID(&shown, objects.Data(x.Reply))
	o.HiddenBy, o.MayHaveMoved = e.log.Text(x.target.name), shown.Returned != nil && shown.Returned != o.ID
	if x.manner().Varied && !o.MayHaveMoved {
		e.replaceHidden(ctx, x.target, o)
	} else {
		x.target.hides = true
	}
}

// mostReplaced is how many objects may be replaced for one change. Each may be left behind.
const mostReplaced = 3

// replaceHidden lets later writes go on with a new object, where only some value hides one, as a quantity of 0 removes a cart's line.
func (e *explorer) replaceHidden(ctx context.Context, g *target, o *objects.Object) {
	if g.replaced++; g.replaced > mostReplaced {
		g.hides = true
	} else if spare := e.spares(ctx, e.kindOf(o), e.creatorOf(o), 1); spare != nil {
		o.Successor, e.own.kept[spare[0]] = spare[0], true
	}
}

// named returns the objects that the call would name if it were sent now. A write goes on with their successors, unless it is to clean up.
// A read that explore has drafted holds the old id itself.
func (a attempt) named() []*objects.Object {
	latest := slices.Clone(a.objects)
	for i := range latest {
		for !a.target.reads() && !a.cleansUp && latest[i].Successor != nil {
			latest[i] = latest[i].Successor
		}
	}
	return latest
}
