package explore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/invent"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

var invalid situation

func init() {
	define(&invalid, situation{
		name: "invalid", meaning: message.Fixed("with an argument missing or of the wrong type"), order: 40,
		manner: history.Manner{Malformed: true}, whyNot: noSuchArgument, each: tryInvalid,
	})
}

func tryInvalid(ctx context.Context, e *explorer, s success) {
	g := s.target
	for _, f := range g.schema.Required() {
		if g.name == "resources/read" {
			break // a URI with a gap in it is another URI
		}
		if !e.mayLeaveOut(s, f) {
			g.omit(&invalid, message.Fixed("leaving an argument out could make it act on more"))
			continue
		}
		e.try(ctx, s.edited(&invalid, "-"+f.Name, func(args map[string]any) map[string]any {
			delete(args, f.Name)
			return args
		}))
		break
	}
	for _, f := range slices.Concat(g.schema.Required(), g.schema.Fields()) {
		if wrong := f.WrongType(e.args.tag()); wrong != nil && g.feature == "tools" && (g.reads() || g.free) && !g.isFixed(f.Name) {
			e.try(ctx, s.edited(&invalid, "~"+f.Name, func(args map[string]any) map[string]any {
				args[f.Name] = wrong
				return args
			}))
			break
		}
	}
}

// mayLeaveOut reports whether a call without the argument can do no more than with it, even if the server lets it through.
// For a write that takes an argument whose value is ours anyway, and a call that still has its object or our text.
func (e *explorer) mayLeaveOut(s success, f invent.Field) bool {
	g := s.target
	if g.reads() {
		return !g.isFixed(f.Name)
	} else if g.free && g.kind == nil {
		return true
	}
	rest := maps.Clone(s.sent)
	delete(rest, f.Name)
	isOurs := slices.Contains(g.vary, f.Name) || s.sent[f.Name] == e.args.tag()
	return isOurs && (g.intent == history.Changed || g.intent == history.Created && strings.Contains(expr.JSON(rest), e.args.mark(0)) && !g.kind.Create.ID.Uses("args"))
}
