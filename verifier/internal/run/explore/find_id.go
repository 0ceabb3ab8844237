package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A creation may answer "Apiary #4 has a new hive (hive #17), 10 frames". If the suite does not say where the id is, the kind's read
// can tell: it is the one value with which that shows our text. Every later id is read too before it is used.

// mostCandidates is how many of a result's values are tried.
const mostCandidates = 12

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

// findID reads the values of a creation's result as ids. If several show the object, the read may ignore its argument, and none is taken.
func (e *explorer) findID(ctx context.Context, x *sending) {
	o, k := x.made, e.kindOf(x.made)
	isKnown := len(k.readBy) > 0 && (o.ID != nil || k.idPlaces == nil || o.Doubtful)
	if isKnown || k.Create.DeclaresID() || !k.ReadsByID() {
		return
	}
	all := o.Candidates(objects.Data(x.Reply))
	// A value that the call gave, such as its parent's id, is the least likely.
	slices.SortStableFunc(all, func(a, b objects.Candidate) int {
		return truth.Count(holdsValue(x.Args, expr.Text(a.ID))) - truth.Count(holdsValue(x.Args, expr.Text(b.ID)))
	})
	showsIt := map[any]bool{}
	var found []any
	for _, c := range all {
		if _, wasTried := showsIt[c.ID]; wasTried || len(showsIt) == mostCandidates || e.over(ctx) {
			continue
		}
		if showsIt[c.ID] = e.readsUnder(ctx, o, c.ID); showsIt[c.ID] {
			found = append(found, c.ID)
		}
	}
	if len(found) != 1 || len(showsIt) == 1 && e.readsUnder(ctx, o, unlike(found[0])) {
		return
	}
	o.ID, o.Returned, o.Doubtful, k.idPlaces = found[0], found[0], false, nil
	delete(e.own.views, o)
	for _, c := range all {
		if c.ID == o.ID {
			k.idPlaces = append(k.idPlaces, c.Place)
		}
	}
	e.adopt(o)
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
