package explore

import (
	"context"
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A tool may fail after it has stored its object. Only a list that would have shown the object tells that it did not.

// listsKind reports whether a target has shown objects of the kind with their ids, and is not the read of one by its id.
func (e *explorer) listsKind(g *target, kind *suite.Object) bool {
	return g.reads() && e.texts.showsIDs(g, kind) && (!kind.ReadsByID() || g.name != kind.Read.Call)
}

// showsBothSides reports whether the texts in its creator's list include those of objects from before and from after this one. A list may be one page of
// many, with the oldest or the newest first. Where there is none on one side, it must have the nearest one on the other.
func (e *explorer) showsBothSides(shown []string, o *objects.Object) bool {
	siblings := slices.DeleteFunc(slices.Clone(e.own.all), func(other *objects.Object) bool {
		return other != o && (other.Kind != o.Kind || !other.IsUsable() || e.creatorOf(other).pool != e.creatorOf(o).pool || !maps.Equal(other.Parents, o.Parents))
	})
	// It may also have just the reader's own.
	if own := slices.DeleteFunc(slices.Clone(siblings), func(other *objects.Object) bool { return other.Creator != o.Creator }); len(own) > 1 {
		siblings = own
	}
	at := slices.Index(siblings, o)
	siblings = slices.Delete(siblings, at, at+1)
	isShown := func(other *objects.Object) bool {
		return slices.ContainsFunc(other.Marks, func(mark string) bool { return slices.Contains(shown, mark) })
	}
	return len(siblings) > 0 && slices.ContainsFunc(siblings[:max(at, 1)], isShown) && slices.ContainsFunc(siblings[min(at, len(siblings)-1):], isShown)
}

// lookForFailed lists the objects of the kind at once, while this one would be the newest.
func (e *explorer) lookForFailed(ctx context.Context, x *sending) {
	if e.wasTurnedDown(x) {
		return
	}
	for _, g := range e.targets {
		i := slices.IndexFunc(g.successes, func(s success) bool { return s.caller == x.caller && s.isPossible() })
		if i >= 0 && e.listsKind(g, x.made.Kind) && !e.texts.lookedFor[x.made] {
			e.try(ctx, g.successes[i].attempt)
		}
	}
}

// readAfterFailedCreations makes the reads once more if a creation has failed since. An earlier list cannot show that it stored nothing.
func (e *explorer) readAfterFailedCreations(ctx context.Context) {
	if slices.ContainsFunc(e.texts.creations[e.texts.readAfter:], func(write *sending) bool { return write.made.ID == nil && !e.wasTurnedDown(write) }) {
		e.readAgain(ctx)
	}
}

// wasTurnedDown reports whether a creation ended in a way that stores nothing.
func (e *explorer) wasTurnedDown(write *sending) bool {
	if write.doubled != nil {
		return false // it may have been turned down at its second item
	}
	return !slices.Contains([]outcome.Ending{outcome.Failed, outcome.Succeeded}, e.log.Ending(write.Call)) || write.Call.Code/100 == 4 || write.situation == &otherTenant || e.metClosedObject(write.attempt) ||
		write.copyOf != nil && write.copyOf.GoesByItsText() // a store that goes by names has no room for a second
}

// doubtFailedCreations counts an object as possibly left if its creation did not succeed, and either a result has shown its text
// as stored, or the tool failed by itself and no list would have shown it.
func (e *explorer) doubtFailedCreations() {
	for _, write := range e.texts.creations {
		o := write.made
		if o.ID != nil || !o.Gone {
			continue
		}
		isStored := false
		for seen, stored := range e.texts.sighted {
			isStored = isStored || e.texts.writers[seen.mark] == write && stored
		}
		o.Gone = !isStored && (e.texts.lookedFor[o] || e.wasTurnedDown(write))
	}
}
