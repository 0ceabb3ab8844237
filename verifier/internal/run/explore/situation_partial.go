package explore

import (
	"context"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

var partial situation

func init() {
	define(&partial, situation{
		name: "partial", meaning: message.Fixed("with two objects in one list, of which one has been deleted"), order: 51,
		manner: history.Manner{Varied: true, Several: true, MadeUpID: true}, whyNot: message.Fixed("it takes no list for which two objects are at hand"),
		late: tryPartial,
	})
}

// tryPartial has one item of a list fail. With the deleted object first, rows that are paired with ids by their order
// go to the wrong one. With it last, a tool may fail after it has done the first.
func tryPartial(ctx context.Context, e *explorer) {
	for _, g := range e.targets {
		if g.answerForTwo == nil || g.spared != nil {
			continue
		}
		var passedOver []*history.Effect
		isAnsweredAlike := false
		for _, isGoneFirst := range []bool{true, false} {
			x, gone := e.onGoneAndLive(ctx, g, isGoneFirst)
			if !succeeded(x) || !gone.Gone {
				continue
			}
			// A store may keep what is deleted, and change it like any other. Then the tool shows this object's text, or answers as it did for two.
			isAnsweredAlike = isAnsweredAlike || history.HasMark(withoutID(x.content(), gone), gone.Marks[0]) || !g.tellsOfFewer(newAnswer(x.Args, x.content()))
			passedOver = append(passedOver, &history.Effect{Call: x.Call.ID, Kind: gone.Kind.Kind, Object: e.log.Text(gone.String()), PassedOver: true})
		}
		for _, effect := range passedOver {
			if !isAnsweredAlike {
				e.log.Add(history.Event{Effect: effect})
			}
		}
	}
}

// onGoneAndLive makes one such call, if it can. It returns the deleted object too.
func (e *explorer) onGoneAndLive(ctx context.Context, g *target, isGoneFirst bool) (*sending, *objects.Object) {
	a, gone := e.onDeletedObject(ctx, g, &partial)
	if gone == nil {
		return nil, nil
	}
	first, second := e.siblingOf(ctx, a.caller, gone), gone
	if first == nil {
		return nil, nil
	}
	if isGoneFirst {
		first, second = second, first
	}
	return e.writeToRemoved(ctx, e.onBoth(a, &partial, first, second), gone), gone
}

// withoutID takes out of a result the object's id, if that holds its text. A result may repeat the ids that it was given.
func withoutID(result string, o *objects.Object) string {
	if o.GoesByItsText() {
		return strings.ReplaceAll(result, o.String(), "")
	}
	return result
}
