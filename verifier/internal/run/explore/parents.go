package explore

import (
	"context"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

// watchParents reads the parents of a write's object, until the tool has worked once. A new repair may take its vehicle
// out of service, where no code logs that. The function that it returns reads them again, and records what has changed.
func (e *explorer) watchParents(ctx context.Context, a attempt) (record func(*sending)) {
	var parents []*objects.Object
	var before []objects.View
	if a.target.kind != nil && a.situation == &plain && len(a.target.successes) == 0 {
		for _, o := range e.own.all {
			isParent := func(named *objects.Object) bool {
				return named.IsChildOf(o) || named == o && a.target.intent == history.Created
			}
			if o.IsUsable() && o.Kind.Read != nil && slices.ContainsFunc(a.named(), isParent) {
				parents, before = append(parents, o), append(before, e.current(ctx, o, false))
			}
		}
	}
	return func(x *sending) {
		for i, o := range parents {
			if !succeeded(x) || before[i].Reading != objects.Ours {
				continue
			}
			var changes []history.FieldChange
			after := e.look(ctx, o)
			for _, name := range objects.Differences(before[i], after) {
				if after.Reading == objects.Ours && !e.kindOf(o).noise[name] {
					changes = append(changes, history.FieldChange{Name: name, Old: before[i].Fields[name], New: after.Fields[name]})
				}
			}
			if changes != nil {
				e.log.Add(history.Event{OnParent: &history.Effect{Call: x.Call.ID, Kind: o.Kind.Kind, Object: e.log.Text(o.String()), Fields: e.masked(changes, nil)}})
			}
		}
	}
}
