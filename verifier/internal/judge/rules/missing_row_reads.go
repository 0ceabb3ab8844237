package rules

import (
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Say that update_ticket fetches the ticket and then stores it, and that only the fetching is logged. The call has a
// row, and that names the right person and the right object. But whoever reads the log learns of no change.

// checkWritesLoggedAsReads finds a call that made or changed an object, and left only the actions that reading such objects leaves.
func checkWritesLoggedAsReads(p *Pass) {
	writes := slices.DeleteFunc(slices.Concat(view.Effects.Of(p.View), creations.Of(p.View)), func(e view.Effect) bool {
		return !e.Happened() && e.Write.Call.Intent != history.Created || e.Indirect || e.Write.Ending != outcome.Succeeded || !hasSomeRows(p, e.Write) || p.ChangedNothing(e.Write.Call)
	})
	if len(writes) == 0 {
		return
	}
	reads := readsOfOwnObjects(p)
	hasOtherAction := func(e view.Effect) bool {
		return slices.ContainsFunc(p.OwnRows(e.Write), func(r *match.Row) bool { return !reads.actions[r.Action] })
	}
	// A log may give the values under a route, such as /tickets/{id}, that reads and writes share. It does not do so
	// for one tool alone, while such writes of another kind of object have an action of their own.
	sharers, kindsApart := map[string]bool{}, map[history.EditKind][]string{}
	for _, e := range writes {
		if c, isApart := e.Write.Call, hasOtherAction(e); !isApart && len(p.OwnRows(e.Write)) > 0 {
			sharers[c.Tool] = true
		} else if isApart && !slices.Contains(kindsApart[c.Intent], c.Kind) {
			kindsApart[c.Intent] = append(kindsApart[c.Intent], c.Kind)
		}
	}
	looksRead := func(e view.Effect) bool {
		c := e.Write.Call
		mayBeARoute := len(sharers) > 1 || !slices.ContainsFunc(kindsApart[c.Intent], func(kind string) bool { return kind != c.Kind })
		return !hasOtherAction(e) && !slices.ContainsFunc(p.OwnRows(e.Write), func(r *match.Row) bool {
			return mayBeARoute && len(changesIn(r.Row)) > 0 && !reads.contents[p.ContentOf(r)]
		})
	}
	// It takes a log whose actions tell some write from every read. One that has an action for each kind of object does not.
	if !slices.ContainsFunc(writes, func(e view.Effect) bool { return e.Happened() && !looksRead(e) }) {
		return
	}
	for _, e := range writes {
		w, rows := e.Write, p.OwnRows(e.Write)
		declared := p.Audit.Actions[w.Call.Tool]
		isMeant := declared != nil && !slices.ContainsFunc(declared, func(action string) bool { return view.ByAction(w.Rows)[action] == 0 })
		// By window, its own row may have come late and gone to the next call. That does not happen each time.
		mayBeChance := !p.ByMarker() && (slices.ContainsFunc(writes, func(o view.Effect) bool { return o.Write.Call.Tool == w.Call.Tool && !looksRead(o) }) || nextHasMore(p, w))
		if len(rows) == 0 || !looksRead(e) || isMeant || mayBeChance {
			continue
		}
		lines := []message.Text{message.New("%s wrote the object %s. Its rows have only the action %s, which reading an object leaves too.", w.Call.Tool, auditrow.Quote(e.Object), auditrow.Quote(rows[0].Action))}
		if slices.ContainsFunc(rows, func(r *match.Row) bool { return !reads.contents[p.ContentOf(r)] }) {
			lacking(p, w, history.Inconclusive, append(lines, message.New("If that action stands for the change, name it for this tool in audit.actions."))...)
		} else {
			lacking(p, w, history.Fail, lines...)
		}
	}
}

// creations has the objects that calls have made, each as an effect with no fields.
var creations = view.NewFact(func(v *view.View) (effects []view.Effect) {
	for _, e := range v.History.Edits {
		if w := v.Call(e.Call); w != nil && e.Kind == history.Created {
			effects = append(effects, view.Effect{Effect: &history.Effect{Object: e.Object}, Write: w})
		}
	}
	return effects
})

// ownReads is what the reads of the run's own objects have left.
type ownReads struct {
	// actions are those that such a read always leaves, other than those that every tool leaves.
	actions  map[string]bool
	contents map[view.Content]bool
}

func readsOfOwnObjects(p *Pass) ownReads {
	reads, usual := ownReads{map[string]bool{}, map[view.Content]bool{}}, view.UsualRows.Of(p.View)
	tools := slices.Collect(maps.Values(usual))
	for _, w := range p.Calls {
		if !w.Call.OnlyReads() || w.Call.Objects == nil || w.Ending != outcome.Succeeded || usual[w.Call.Tool] == nil {
			continue
		}
		for _, r := range w.Rows {
			if usual[w.Call.Tool].Actions[r.Action] > 0 && slices.ContainsFunc(tools, func(u *view.Usual) bool { return u.Actions[r.Action] == 0 }) {
				reads.actions[r.Action], reads.contents[p.ContentOf(r)] = true, true
			}
		}
	}
	return reads
}
