package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A creation may answer "Apiary #4 has a new hive (hive #17), 10 frames". If the suite does not say where the id is, the kind's read
// can tell: it is the one value with which that shows our text. Every later id is read too before it is used.

// mostCandidates is how many of a result's values are tried.
const mostCandidates = 30

// suggestID gives a new object the value whose place is most like that where an earlier one's id was found.
func (e *explorer) suggestID(o *objects.Object, data any) {
	places := e.kindOf(o).idPlaces
	if places == nil {
		return
	}
	o.ID, o.Returned = nil, nil
	best := -1
	for _, c := range o.Candidates(data) {
		for _, place := range places {
			if likeness := commonEnd(place, c.Place); likeness > best {
				o.Returned, best = c.ID, likeness
			}
		}
	}
}

// commonEnd counts the bytes in which two texts end alike.
func commonEnd(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// findID looks for a new object's id among the values of its creation's result. The first time, a second creation must give another:
// a folder's page may show our text too.
func (e *explorer) findID(ctx context.Context, x *sending) {
	o, k := x.made, e.kindOf(x.made)
	isKnown := len(k.readBy) > 0 && (o.ID != nil || k.idPlaces == nil || o.Doubtful)
	if isKnown || k.Create.DeclaresID() || !k.ReadsByID() {
		return
	}
	found := e.valueThatShows(ctx, x)
	if found == nil {
		return
	}
	if k.idPlaces == nil {
		var other []objects.Candidate
		second := e.createAgain(ctx, x)
		if second != nil {
			second.made.ID, second.made.Returned = nil, nil
			e.adopt(second.made)
			other = e.valueThatShows(ctx, second)
		}
		if other == nil || other[0].ID == found[0].ID {
			clear(k.readBy)
			return
		}
		defer e.takeID(second.made, other)
	}
	e.takeID(o, found)
}

// takeID gives an object its id. A value that stands in several places says less about where the next will be than one that does not.
func (e *explorer) takeID(o *objects.Object, found []objects.Candidate) {
	if k := e.kindOf(o); k.idPlaces == nil || len(found) <= len(k.idPlaces) {
		k.idPlaces = nil
		for _, c := range found {
			k.idPlaces = append(k.idPlaces, c.Place)
		}
	}
	o.ID, o.Returned, o.Doubtful = found[0].ID, found[0].ID, false
	delete(e.own.views, o)
	e.adopt(o)
}

// valueThatShows returns, with each of its places, the one value of the result with which the read shows the object.
// If several do, the read may ignore its argument, and it returns none.
func (e *explorer) valueThatShows(ctx context.Context, x *sending) (found []objects.Candidate) {
	showsIt := map[string]bool{}
	for _, c := range x.made.Candidates(objects.Data(x.Reply)) {
		id := expr.Text(c.ID)
		if _, wasTried := showsIt[id]; !wasTried && len(showsIt) < mostCandidates && !e.over(ctx) {
			showsIt[id] = e.readsUnder(ctx, x.made, c.ID)
		}
		if showsIt[id] {
			found = append(found, c)
		}
	}
	isAnother := func(c objects.Candidate) bool { return expr.Text(c.ID) != expr.Text(found[0].ID) }
	if found == nil || slices.ContainsFunc(found, isAnother) || len(showsIt) == 1 && e.readsUnder(ctx, x.made, unlike(found[0].ID)) {
		return nil
	}
	return found
}

func (e *explorer) readsUnder(ctx context.Context, o *objects.Object, id any) bool {
	supposed := &objects.Object{Kind: o.Kind, Creator: o.Creator, Marks: o.Marks, Parents: o.Parents, Returned: id}
	return e.readAs(ctx, supposed, e.creatorOf(o), &unknownID).Reading == objects.Ours
}

// unlike returns an id of the same type that is not this one.
func unlike(id any) any {
	if n, isNumber := id.(int64); isNumber {
		return n + 1_000_000
	}
	return expr.Text(id) + "0"
}
