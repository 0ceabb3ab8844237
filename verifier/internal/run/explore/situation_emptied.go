package explore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
)

var emptied situation

func init() {
	define(&emptied, situation{
		name: "emptied", meaning: message.Fixed("with an empty text or zero in place of a value"), order: 27, mayGoUnlogged: true,
		manner: history.Manner{Varied: true, Malformed: true, Empty: true}, whyNot: message.Fixed("it changes no text or number under vary that can be emptied"), each: tryEmptying,
	})
}

// tryEmptying sets a number to zero, and a text to nothing. Code that leaves empty values out, as Go's omitempty does, then logs no change.
func tryEmptying(ctx context.Context, e *explorer, s success) {
	g := s.target
	if g.intent != history.Changed || g.kind.Read == nil || g.renames || s.objects[0].GoesByItsText() {
		return
	}
	done := map[any]bool{}
	for _, leaf := range g.schema.Leaves() {
		empty := leaf.Empty()
		if empty == nil || done[empty] || !g.varies(leaf) || leaf.IsID() || leaf.IsPerson() {
			continue
		}
		filled := s.attempt
		filled.situation, filled.fresh = &optional, append(slices.Clip(s.fresh), leaf)
		// The object must keep a text of ours, by which it is known.
		if succeeded(e.try(ctx, filled)) && (empty != "" || e.textsShown(s.named()[0]) > 1) {
			done[empty] = true
			e.try(ctx, e.args.setting(s.attempt, &emptied, leaf, empty))
		}
	}
}

// textsShown counts the object's different texts in its last reading.
func (e *explorer) textsShown(o *objects.Object) (n int) {
	reading := strings.Join(slices.Collect(maps.Values(e.own.views[o].Fields)), " ")
	for _, mark := range o.Marks {
		n += truth.Count(history.HasMark(reading, mark))
	}
	return n
}
