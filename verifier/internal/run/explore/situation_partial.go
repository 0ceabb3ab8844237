package explore

import (
	"context"
	"slices"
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
		for _, isGoneFirst := range []bool{true, false} {
			if g.answerForTwo == nil {
				break
			}
			a, gone := e.onDeletedObject(ctx, g, &partial)
			if gone == nil {
				break
			}
			live := e.siblingOf(ctx, gone)
			if live == nil {
				break
			}
			if isGoneFirst {
				a = e.onBoth(a, &partial, gone, live)
			} else {
				a = e.onBoth(a, &partial, live, gone)
			}
			e.notePartial(e.writeToRemoved(ctx, a, gone), gone, live)
		}
	}
}

func (e *explorer) notePartial(x *sending, gone, live *objects.Object) {
	// A deletion of all or none may say no in an ordinary result. This tool has deleted before, and ids are not given out again.
	if live.Lingers && x.target.hasDeleted {
		live.Lingers = false
		e.scenario.NoteObject(live)
	}
	// A store may keep what is deleted, and change it like any other. Then the tool shows this object's text, or answers as it did for two.
	if !succeeded(x) || !gone.Gone || history.HasMark(withoutID(x.Reply.Text, gone), gone.Marks[0]) {
		return
	}
	if !slices.Equal(wordsOf(x.Call.Args, x.Reply.Text).fixed, x.target.answerForTwo.fixed) {
		e.log.Add(history.Event{Effect: &history.Effect{Call: x.Call.ID, Kind: gone.Kind.Kind, Object: e.log.Text(gone.String()), PassedOver: true}})
	}
}

// withoutID takes out of a result the object's id, if that holds its text. A result may repeat the ids that it was given.
func withoutID(result string, o *objects.Object) string {
	if o.GoesByItsText() {
		return strings.ReplaceAll(result, o.String(), "")
	}
	return result
}
