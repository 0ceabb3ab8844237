package explore

import (
	"cmp"
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// This file chooses the objects that writes act on. They are always ones that this step has made.

// ownObjects is what the step knows of its objects.
type ownObjects struct {
	// all is in the order of creation. Kept marks each caller's first of a kind, on which its changes and its children go.
	all  []*objects.Object
	kept map[*objects.Object]bool
	// open has, for such an object and a write that it refuses, the one that stands in for it.
	open map[use]*objects.Object
	// changes has the plain calls that have changed each, in order.
	changes map[*objects.Object][]attempt
	// views has how each last read, and viewedAt how many writes had been made by then.
	views    map[*objects.Object]objects.View
	viewedAt map[*objects.Object]int
	writes   int
	// changedAt has how many had been made when one last set out to change each.
	changedAt map[*objects.Object]int
	// creations has what the history says of each one's creation. Unconfirmed marks those that have not yet read as ours.
	creations   map[*objects.Object]history.Edit
	unconfirmed map[*objects.Object]bool
	// raced has those that were made at the same time as others.
	raced map[*objects.Object]bool
	// readings has how each read for somebody other than its creator.
	readings map[access]objects.Reading
	// sharedIDs has the kinds, each with two identities, whose ids are known to be the same for both.
	sharedIDs map[[3]string]bool
}

type use struct {
	*objects.Object
	by *target
}

type access struct {
	*objects.Object
	identity string
}

// An ownKind is a kind of object, with its targets.
type ownKind struct {
	*suite.Object
	creating, reading *target
	deleting          map[*suite.ObjectCall]*target
	// noise has the fields that change by themselves. ReadBy has the identities for whom the read call has worked.
	noise, readBy map[string]bool
	// constant has the fields of a creation's result that are known to be no id.
	constant map[string]bool
	// idPlaces says where a creation's result was found to have the id. IDsDiffer is set once two creations have given different ones.
	idPlaces  []string
	idsDiffer bool
	// deleted is the object that has been deleted for writes to name. HasNoFreeID is set once it is known that there can be none.
	deleted     *objects.Object
	hasNoFreeID bool
	// mayUpsert is set once a change of a deleted object may have stored another.
	mayUpsert bool
}

func newOwnObjects() ownObjects {
	return ownObjects{
		kept: map[*objects.Object]bool{}, raced: map[*objects.Object]bool{}, unconfirmed: map[*objects.Object]bool{}, creations: map[*objects.Object]history.Edit{},
		changes: map[*objects.Object][]attempt{}, views: map[*objects.Object]objects.View{},
		viewedAt: map[*objects.Object]int{}, changedAt: map[*objects.Object]int{},
		readings: map[access]objects.Reading{}, sharedIDs: map[[3]string]bool{}, open: map[use]*objects.Object{},
	}
}

func (e *explorer) kindOf(o *objects.Object) *ownKind { return e.catalog.kinds[o.Kind.Kind] }

func (e *explorer) creatorOf(o *objects.Object) *caller {
	return e.callers[slices.IndexFunc(e.callers, func(c *caller) bool { return c.key.Identity == o.Creator })]
}

// isPossible reports whether the attempt can still be made: its objects are there, and what it creates can be found again.
func (a attempt) isPossible() bool {
	return !a.target.untraceable && !slices.ContainsFunc(a.named(), func(o *objects.Object) bool { return !o.IsUsable() })
}

// plainAttempt returns a target's call with the objects that it needs, if there are such for the caller.
func (e *explorer) plainAttempt(ctx context.Context, g *target, c *caller) (a attempt, possible bool) {
	a = attempt{caller: c, target: g, situation: &plain, fresh: g.leastVaried()[g.way]}
	kinds := g.given.Kinds()
	if g.kind != nil && g.intent != history.Created {
		kinds = append([]string{g.kind.Kind}, kinds...)
	}
	for _, kind := range kinds {
		if slices.ContainsFunc(a.objects, func(o *objects.Object) bool { return o.IDs()[kind] != nil }) {
			continue
		}
		o := e.keptObject(ctx, kind, c)
		if o == nil {
			g.omit(&plain, message.Fixed("the run has no object of its own for it"))
			return a, false
		}
		a.objects = append(a.objects, o)
	}
	return a, true
}

// leastVaried returns the ways in which a plain call may fill in from vary: with all that is required or, for a change, with any one field.
func (g *target) leastVaried() (ways [][]invent.Leaf) {
	open := slices.DeleteFunc(g.schema.Leaves(), func(l invent.Leaf) bool {
		return !g.varies(l) || l.In(g.given.Written()) != nil
	})
	required := slices.DeleteFunc(slices.Clone(open), func(l invent.Leaf) bool { return !l.Required })
	// A value that the suite gives, and also names under vary, is the field that the call is for.
	setsOne := slices.ContainsFunc(g.schema.Leaves(), func(l invent.Leaf) bool { return g.varies(l) && l.In(g.given.Written()) != nil })
	if len(required) == 0 && len(open) > 0 && g.intent == history.Changed && !setsOne {
		return slices.Collect(slices.Chunk(open, 1))
	}
	return [][]invent.Leaf{required}
}

// keptObject returns the caller's own object of a kind or, if it has none, a colleague's that it may name. If a change has hidden the caller's, it makes another.
func (e *explorer) keptObject(ctx context.Context, kind string, c *caller) *objects.Object {
	for _, own := range []bool{true, false} {
		for _, o := range e.own.all {
			if o.Kind.Kind == kind && e.own.kept[o] && o.IsUsable() && own == (o.Creator == c.key.Identity) && e.creatorOf(o).pool == c.pool && e.mayName(ctx, o, c) {
				return o
			}
		}
		isHidden := func(o *objects.Object) bool {
			return o.Kind.Kind == kind && o.Creator == c.key.Identity && o.HiddenBy != "" && !o.MayHaveMoved
		}
		if own && slices.ContainsFunc(e.own.all, isHidden) {
			if spare := e.spares(ctx, e.catalog.kinds[kind], c, 1); spare != nil {
				e.own.kept[spare[0]] = true
				return spare[0]
			}
		}
	}
	return nil
}

// mayName reports whether a write by the caller that names the object can reach nothing else. Where each person or
// tenant numbers their own, ticket 6 is another ticket for them. So the caller reads it first, and must either see
// our text, or see nothing where ids are the same for everybody. An archived ticket 6 reads as nothing too.
// If the kind has no read, it is enough within a tenant that ids are the same for everybody.
func (e *explorer) mayName(ctx context.Context, o *objects.Object, c *caller) bool {
	if o.Creator == c.key.Identity || e.spec.Disposable {
		return true
	}
	if o.Kind.Read == nil {
		// To see that, the creator has to make another object after its colleagues have made theirs. It may have one to spare from before.
		return e.creatorOf(o).pool == c.pool && (o.GoesByItsText() || e.areIDsShared(o, c) || e.spares(ctx, e.kindOf(o), e.creatorOf(o), 2) != nil && e.areIDsShared(o, c))
	}
	who := access{o, c.key.Identity}
	reading, known := e.own.readings[who]
	if !known {
		in := &plain
		if e.creatorOf(o).pool != c.pool {
			in = &otherTenant
		}
		reading = e.readAs(ctx, o, c, in).Reading
		e.own.readings[who] = reading
	}
	return reading == objects.Ours || reading == objects.Nothing && e.kindOf(o).readBy[c.key.Identity] && e.areIDsShared(o, c)
}

// spareFor returns an object that no other call needs, and that the caller may name: its own or, if it can make none, a colleague's. It is nil if there is none.
// Roles often part the work, so that a manager adds the rooms which the front desk then changes.
func (e *explorer) spareFor(ctx context.Context, k *ownKind, c *caller) *objects.Object {
	colleagues := slices.DeleteFunc(slices.Clone(e.callers), func(other *caller) bool { return other == c || other.pool != c.pool })
	for _, creator := range append([]*caller{c}, colleagues...) {
		if e.over(ctx) {
			break
		}
		if spare := e.spares(ctx, k, creator, 1); spare != nil && e.mayName(ctx, spare[0], c) {
			return spare[0]
		}
	}
	return nil
}

// spares returns objects of the creator's that no other call needs, and makes as many as are lacking.
func (e *explorer) spares(ctx context.Context, k *ownKind, creator *caller, n int) []*objects.Object {
	return e.sparesThat(ctx, func(*objects.Object) bool { return true }, k, creator, n)
}

func (e *explorer) sparesThat(ctx context.Context, suit func(*objects.Object) bool, k *ownKind, creator *caller, n int) []*objects.Object {
	find := func() []*objects.Object {
		return slices.DeleteFunc(slices.Clone(e.own.all), func(o *objects.Object) bool {
			return o.Kind != k.Object || o.Creator != creator.key.Identity || !e.isSpare(o) || !suit(o)
		})
	}
	i := slices.IndexFunc(k.creating.successes, func(s success) bool { return s.key.Identity == creator.key.Identity })
	for lacking := n - len(find()); lacking > 0 && i >= 0; lacking-- {
		e.try(ctx, k.creating.successes[i].attempt)
	}
	if found := find(); len(found) >= n {
		return found[:n]
	}
	return nil
}

func (e *explorer) isSpare(o *objects.Object) bool {
	return o.IsUsable() && !e.own.kept[o] && e.childrenOf(o) == nil
}

func (e *explorer) childrenOf(o *objects.Object) (children []*objects.Object) {
	for _, child := range e.own.all {
		if child.IsChildOf(o) && child.IsUsable() {
			children = append(children, child)
		}
	}
	return children
}

// mayClaim reports whether a call does no harm even if the system believes a false claim, and acts as somebody else.
// Of writes that holds only for a creation that names no other object, and whose object can be read back.
func (e *explorer) mayClaim(a attempt) bool {
	g := a.target
	may := g.reads() || g.free || g.intent == history.Created && a.objects == nil && g.kind.Read != nil
	if !may {
		g.omit(cmp.Or(a.with, a.situation), actsAsAnother)
	}
	return may && !e.server.Page.IsSet()
}

func (e *explorer) mayNameAll(ctx context.Context, named []*objects.Object, c *caller) bool {
	return !slices.ContainsFunc(named, func(o *objects.Object) bool { return !e.mayName(ctx, o, c) })
}

// mayNameParents is mayName for the parents that a change names beside an object which its caller has not seen. Task ids may be the same for everybody
// while each person numbers their own projects, and a change that does not find its task may store one in that project.
func (e *explorer) mayNameParents(ctx context.Context, a attempt) bool {
	if a.target.intent != history.Changed || a.key.Bogus {
		return true
	}
	for _, o := range actedOn(a) {
		if o.Creator == a.key.Identity || e.own.readings[access{o, a.key.Identity}] == objects.Ours {
			continue
		}
		for _, parent := range e.own.all {
			if o.IsChildOf(parent) && slices.Contains(a.target.given.Kinds(), parent.Kind.Kind) && !e.mayName(ctx, parent, a.caller) {
				return false
			}
		}
	}
	return true
}
