package explore

import (
	"context"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

var duplicate situation

func init() {
	define(&duplicate, situation{
		name: "duplicate", meaning: message.Fixed("making a creation or a change a second time"), order: 55, mayGoUnlogged: true,
		manner: history.Manner{Varied: true, Duplicate: true}, whyNot: message.Fixed("it neither creates nor changes an object"), each: tryDuplicate,
	})
}

// tryDuplicate makes a creation twice with the same arguments. Where a name must be unique, the second
// fails in the database, after all checks have passed and perhaps after its row was written as a success.
func tryDuplicate(ctx context.Context, e *explorer, s success) {
	// Code that logs only what has changed leaves no row for an edit that is made again.
	if g := s.target; g.intent == history.Changed && g.kind != nil && !g.isTransition() && !g.renames {
		if first := e.try(ctx, s.attempt); succeeded(first) && first.objects[0].IsUsable() {
			e.try(ctx, e.sameAgain(first))
		}
	}
	if s.target.intent != history.Created || s.target.kind == nil {
		return
	}
	first := e.try(ctx, s.attempt)
	if !succeeded(first) || first.made == nil || !first.made.IsUsable() {
		s.target.omit(&duplicate, message.Fixed("the run has no object of its own for it"))
		return
	}
	// The second may replace the first, whose number may then go to somebody else. A name of our own will not.
	if isDeletedBlindly(s.target.kind) && !first.made.GoesByItsText() {
		s.target.omit(&duplicate, message.Fixed("its kind has no read that would still find it"))
		return
	}
	e.own.kept[first.made] = true // a repeat of the call must still find it there
	a := e.sameAgain(first)
	a.copyOf = first.made
	e.try(ctx, a)
}

// sameAgain returns an attempt with the very arguments of a call, its text included.
func (e *explorer) sameAgain(first *sending) attempt {
	same := strings.ReplaceAll(expr.JSON(first.tagged), e.args.mark(0), first.Call.Mark)
	return first.edited(&duplicate, "=", func(map[string]any) map[string]any {
		args, _ := expr.JSONOrText(same).(map[string]any)
		return args
	})
}

// repeatTransition sends an invoice that has just been sent. That is done at once, since the next change may take the object elsewhere.
func (e *explorer) repeatTransition(ctx context.Context, g *target) {
	if g.isTransition() && len(g.successes) > 0 {
		a := g.successes[0].attempt
		a.situation = &duplicate
		e.try(ctx, a)
	}
}

// settleCopy reports whether such a call, which succeeded, has made a second object. It may have given no id, or that of the first.
func (e *explorer) settleCopy(x *sending) bool {
	switch o := x.made; o.IDs()[o.Kind.Kind] {
	case x.copyOf.ID:
		o.Gone, x.made, x.copyOf.MayBeTwo = true, nil, true
		e.scenario.NoteObject(o)
	case nil:
		o.Gone = true // as after a failure, doubtFailedCreations has the last word
		e.scenario.NoteObject(o)
	default:
		x.Call.Duplicate = false // it is a creation like any other
		if o.Kind.Read != nil {
			x.copyOf.MayBeGone() // the second may have replaced it
		}
		return true
	}
	return false
}
