package explore

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// explainOmissions gives each target a reason for each situation that it was not called in, or not in full.
func (e *explorer) explainOmissions() {
	for _, g := range e.targets {
		entry := e.catalog.entry(g)
		if entry.Omitted == nil {
			entry.Omitted = map[history.Situation]string{}
		}
		for _, s := range situations {
			why := g.omitted[s]
			if !g.met[s] {
				why = cmp.Or(why, e.whyNot(g, s))
			}
			if why != "" {
				entry.Omitted[s.name] = cmp.Or(entry.Omitted[s.name], why)
			}
		}
		for _, name := range g.vary {
			if worked, tried := g.accepted[name]; tried && !worked && len(g.successes) > 0 {
				entry.Rejected = append(entry.Rejected, e.log.Text(name))
			}
		}
		if len(g.met) == 0 {
			entry.Skipped = g.omitted[&plain]
		}
	}
}

func (e *explorer) whyNot(g *target, s *situation) string {
	switch {
	case e.log.Stopped() || e.unanswered >= mostUnanswered || e.callsMade() >= e.budget():
		return message.Fixed("explore stopped early")
	case len(g.successes) == 0:
		return message.Fixed("no plain call of it succeeded")
	case g.isUnlogged():
		return message.Fixed("its plain calls already leave no row")
	case g.intent == history.Deleted && s.late == nil:
		return message.Fixed("each call of it would use up an object")
	case s.whyNot != "":
		return s.whyNot
	case slices.ContainsFunc(e.targets, func(other *target) bool { return other.met[s] }):
		return message.Fixed("this tests the path and not the tool, so other tools stand for it")
	}
	return message.Fixed("the server or the suite has no such path")
}
