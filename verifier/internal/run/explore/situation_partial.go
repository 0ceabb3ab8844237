package explore

import (
	"context"
	"regexp"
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
			if g.answerForTwo == "" {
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
	// A store may keep what is deleted, and change it like any other. Then the tool answers as it did for two objects, or shows this one.
	if succeeded(x) && gone.Gone && wordingOf(x) != x.target.answerForTwo && !strings.Contains(x.Reply.Text, gone.Marks[0]) {
		e.log.Add(history.Event{Effect: &history.Effect{Call: x.Call.ID, Kind: gone.Kind.Kind, Object: e.log.Text(gone.String()), PassedOver: true}})
	}
}

// wordingOf returns the words of a result in order of the alphabet. It leaves out the values that the call sent, and
// whatever has a digit, as ids and times do. But it keeps 0, 1 and 2, which may count the objects that were done.
func wordingOf(x *sending) string {
	sent := word.FindAllString(x.Call.Args, -1)
	words := slices.DeleteFunc(word.FindAllString(x.Reply.Text, -1), func(w string) bool {
		return !slices.Contains([]string{"0", "1", "2"}, w) && (strings.ContainsAny(w, "0123456789") || slices.Contains(sent, w))
	})
	slices.Sort(words)
	return "[" + strings.Join(words, " ") + "]"
}

// word takes ids and times whole, and parts a number from the Chinese around it.
var word = regexp.MustCompile(`[A-Za-z0-9]+(?:[-_.][A-Za-z0-9]+|:[0-9]{2})*|[^\x00-\x7f]`)
