package rules

import (
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file finds what comparing tools can show of their actions, where the suite does not name those.

// checkEmptyActions finds a write whose rows have no action, in a log that has one for other writes.
func checkEmptyActions(p *Pass) {
	writes := slices.DeleteFunc(slices.Clone(p.Calls), func(w *match.Work) bool {
		return w.Call.Intent == "" || w.Ending != outcome.Succeeded || len(w.Rows) == 0 || !p.HasItsOwn(w)
	})
	hasAction := func(w *match.Work) bool { return view.ByAction(w.Rows)[""] < len(w.Rows) }
	if !slices.ContainsFunc(writes, hasAction) {
		return
	}
	for _, w := range writes {
		if p.compared(w); !hasAction(w) && auditrow.ActionsOf(p.Audit, w.Call.Tool) == nil {
			p.Fail(w, func() history.Witness {
				return witness(w.Call, view.RowsOf(w), message.New("%s has no action. The rows of other writes have one.", auditrow.Name(p.Audit, w.Rows[0].Row)))
			})
		}
	}
}

// checkToolNames finds a call that is logged under another tool's name, in a field in which the rows of most tools have their own.
// A tool may do its work through another's operation, and is then rightly logged as that. So the row must have an
// action that the other tool's never have or, by marker, an identical call must have been logged under its own name.
func checkToolNames(p *Pass) {
	tools, called := map[uint32]string{}, map[string]bool{}
	for _, tool := range p.Offered() {
		tools[crc32.ChecksumIEEE([]byte(tool))] = tool
	}
	calls := slices.DeleteFunc(slices.Clone(p.Calls), func(w *match.Work) bool {
		return !w.Call.Explored() || w.Call.NoTool || w.Nameless || len(w.Rows) == 0 || w.Should.Least == 0 || !p.HasItsOwn(w)
	})
	// namedRightly has, by field, the tools whose rows have their own name in it.
	named, namedRightly := map[*match.Work]map[string][]string{}, map[string]map[string]bool{}
	type use struct {
		view.Request
		path string
	}
	wasRight, leaves := map[use]bool{}, map[[2]string]bool{}
	for _, w := range calls {
		named[w], called[w.Call.Tool] = toolsNamedBy(p, w, tools), true
		for path, names := range named[w] {
			if namedRightly[path] == nil {
				namedRightly[path] = map[string]bool{}
			}
			if slices.Contains(names, w.Call.Tool) {
				namedRightly[path][w.Call.Tool], wasRight[use{view.RequestOf(w), path}] = true, true
			}
		}
		for _, r := range w.Rows {
			leaves[[2]string{w.Call.Tool, r.Action}] = true
		}
	}
	for _, w := range calls {
		for _, path := range slices.Sorted(maps.Keys(named[w])) {
			names, right := named[w][path], namedRightly[path]
			if len(right) < 2 || 2*len(right) <= len(called) {
				continue
			}
			mayBeItsWork := !right[names[0]] || slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return leaves[[2]string{names[0], r.Action}] })
			if p.compared(w); slices.Contains(names, w.Call.Tool) || mayBeItsWork && (!p.ByMarker() || !wasRight[use{view.RequestOf(w), path}]) {
				continue
			}
			p.Report(Fault{
				Verdict: history.Fail, Work: w, Aspect: "tool",
				GivesWayTo: func(other *Fault) bool {
					return other.Rule == p.rule && other.Row != nil || !p.ByMarker() && other.Rule.Unsettles
				},
				Describe: func() history.Witness {
					return witness(w.Call, view.RowsOf(w), message.New("A call of %s is logged as one of %s, in %s. The rows of most tools have their own name there.", w.Call.Tool, names[0], strings.TrimPrefix(path, "=")))
				},
			})
			break
		}
	}
}

// toolsNamedBy returns, by field, the tools whose names a call's rows have there. An action may end in one, as mcp.get_ticket does.
func toolsNamedBy(p *Pass, w *match.Work, byDigest map[uint32]string) map[string][]string {
	named := map[string][]string{}
	note := func(path string, digest uint32) {
		if tool := byDigest[digest]; tool != "" {
			named[path] = append(named[path], tool)
		}
	}
	for _, r := range w.Rows {
		for path, digest := range p.Fields(r) {
			note(path, digest)
		}
		note("resource", crc32.ChecksumIEEE([]byte(r.Resource)))
		note("action", crc32.ChecksumIEEE([]byte(r.Action[strings.LastIndexAny(r.Action, ".:/ ")+1:])))
	}
	return named
}

// checkSharedActions doubts a deletion or a creation that has only the action of its kind's changes, in a log that tells the two
// apart for another kind. A deletion that only marks its object is such a change, and its row then has the new values.
func checkSharedActions(p *Pass) {
	type use struct {
		kind   string
		intent history.EditKind
	}
	writes := slices.DeleteFunc(slices.Clone(view.Subjects.Of(p.View)), func(s view.Subject) bool { return s.Call.Intent == "" || s.Indirect })
	// tools has, for each use and action, the tools that leave it.
	tools := map[use]map[string][]string{}
	for _, s := range writes {
		u := use{s.Kind, s.Call.Intent}
		if tools[u] == nil {
			tools[u] = map[string][]string{}
		}
		for action := range view.ByAction(p.OwnRows(s.Work)) {
			if !slices.Contains(tools[u][action], s.Call.Tool) {
				tools[u][action] = append(tools[u][action], s.Call.Tool)
			}
		}
	}
	isUnlikeChanges := func(s view.Subject) bool {
		changes := tools[use{s.Kind, history.Changed}]
		return slices.ContainsFunc(p.OwnRows(s.Work), func(r *match.Row) bool { return changes[r.Action] == nil })
	}
	for _, s := range writes {
		c, rows := s.Call, p.OwnRows(s.Work)
		p.compared(s.Work)
		changing := tools[use{s.Kind, history.Changed}][rows[0].Action]
		saysSo := c.Intent == history.Deleted && slices.ContainsFunc(rows, func(r *match.Row) bool { return hasValues(r.After) || hasValues(r.Row.Changes) })
		if c.Intent == history.Changed || isUnlikeChanges(s) || saysSo || rows[0].Action == "" || slices.Contains(changing, c.Tool) || p.Audit.Actions[c.Tool] != nil {
			continue
		}
		// By window it may hold a late row of the change before it. That does not happen each time.
		tellsApart, mayBeChance := false, false
		for _, other := range writes {
			isApart := other.Call.Intent == c.Intent && isUnlikeChanges(other)
			tellsApart = tellsApart || isApart && other.Kind != s.Kind && tools[use{other.Kind, history.Changed}] != nil
			mayBeChance = mayBeChance || isApart && other.Call.Tool == c.Tool && !p.ByMarker()
		}
		if tellsApart && !mayBeChance {
			p.Doubt(s.Work, func() history.Witness {
				return witness(c, view.Plain(rows), message.New("%s and %s are both logged as %s, and for other objects the log tells such calls apart.", c.Tool, changing[0], auditrow.Quote(rows[0].Action)),
					message.New("If that is meant, name the actions of both tools in audit.actions."))
			})
		}
	}
}
