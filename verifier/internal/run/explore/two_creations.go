package explore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/run/send"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// An import may log only its first item. So a creation whose text stands in a list gets a second item, with a text of its own.
// Neither id counts as the run's until the read has shown it with its object's text.

// createTwo makes such a call, if the run will be able to tell the two objects apart.
func (e *explorer) createTwo(ctx context.Context, s success) {
	g, list := s.target, listWith(e.args.tag(), s.sent)
	if list == nil {
		return
	}
	if g.kind.ReadsByID() {
		if one := e.try(ctx, s.attempt); succeeded(one) && one.made != nil && one.made.IsUsable() && objects.HasIDInAList(g.kind, one.Args, one.Reply) {
			a := s.attempt
			a.situation, a.doubled, a.label = &several, list, strings.Join(list, ".")
			// A row may have a number that is the second object's id by chance, as the 18 of "batch 18" or of a date. The next call's ids are others.
			if two := e.try(ctx, a); succeeded(two) && two.made.IsUsable() && two.second.IsUsable() {
				e.try(ctx, a)
			}
			return
		}
	}
	g.omit(&several, message.Fixed("a second new object could not be found again; that takes a read, and an id from a list"))
}

// listWith returns the path of the list of one item that holds the text, if no other argument does.
func listWith(text string, args map[string]any) []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(args)), func(name string) bool { return !strings.Contains(expr.JSON(args[name]), text) })
	if len(names) != 1 {
		return nil
	}
	switch value := args[names[0]].(type) {
	case []any:
		if len(value) == 1 {
			return names
		}
	case map[string]any:
		if path := listWith(text, value); path != nil {
			return append(names, path...)
		}
	}
	return nil
}

// withSecondItem adds that item to a call's arguments, and returns its mark.
func (e *explorer) withSecondItem(a attempt, args map[string]any) (map[string]any, string) {
	second, mark := e.args.withNewMark(e.args.argsOf(a))
	return joinAt(a.doubled, args, second), mark
}

// noteSecond writes down the second object, which is otherwise like the first.
func (e *explorer) noteSecond(x *sending) {
	second := *x.made
	second.Marks = []string{x.secondMark}
	x.second, e.own.all = &second, append(e.own.all, &second)
	e.scenario.NoteObject(&second)
	write := &sending{attempt: x.attempt, made: &second, Exchange: &send.Exchange{Call: x.Call}}
	e.texts.writers[x.secondMark], e.texts.creations = write, append(e.texts.creations, write)
}

// afterTwo notes how such a call has ended. The rows that come next may name the new objects.
func (e *explorer) afterTwo(x *sending, mayHaveWorked bool) {
	for i, o := range []*objects.Object{x.made, x.second} {
		if id := objects.FirstAndLastID(o.Kind, x.Args, x.Reply)[i]; x.Reply.OK && id != nil {
			o.Returned = id
			e.log.WatchObject(expr.Text(id), o.Marks)
		}
		o.Gone = !mayHaveWorked
		e.scenario.NoteObject(o)
	}
}

// confirmTwo gives each object the id under which it reads. The result may have them in either order.
func (e *explorer) confirmTwo(ctx context.Context, x *sending) {
	ids := objects.FirstAndLastID(x.made.Kind, x.Args, x.Reply)
	for item, o := range []*objects.Object{x.made, x.second} {
		i := slices.IndexFunc(ids, func(id any) bool { return id != nil && e.readsUnder(ctx, o, id) })
		switch {
		case i < 0: // the clean-up reads it once more
		case o == x.second && ids[i] == x.made.ID:
			o.Gone, o.Returned = true, nil // both items went into one object, as two tags do
		default:
			o.ID, o.Returned = ids[i], ids[i]
			e.own.creations[o] = history.Edit{Kind: history.Created, Identity: o.Creator, Tool: e.log.Text(x.target.name), Call: x.Call.ID, Item: item}
		}
		e.adopt(o)
		slices.Reverse(ids)
	}
}
