package rules

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

var _ = register(Rule{
	Name:    history.ToolDrift,
	Promise: message.Fixed("The tools must be the ones that were approved."),
	Needs:   "a [lock file](governance.md#the-lock-file)",
	Order:   200,
	Run:     checkDrift,
	Skipped: func(p *view.View) history.Remark {
		if p.History.Run.Lock == nil {
			return history.Remark{Code: "no-lock", Text: message.Fixed("there is no lock file")}
		}
		return history.Remark{}
	},
})

func checkDrift(p *Pass) {
	checkAccess(p)
	if p.History.Run.Lock == nil {
		return
	}
	eachListing(p, func(l *history.Listing) []Fault {
		approved, locked := p.History.Run.Lock[l.Subject]
		if !locked && len(l.Tools) > 0 {
			return []Fault{{Aspect: l.Subject, Describe: saying(message.New("The lock file has no tools for %s; review them and run mcpverify lock.", l.Subject))}}
		}
		f := Fault{Lead: 1, Describe: saying(message.New("The tools of %s differ from the lock file:", l.Subject))}
		for _, d := range differences(approved, l.Tools) {
			f.Parts = append(f.Parts, Part{Aspect: l.Subject + " " + d.line, Tool: d.tool, Line: message.Of(d.line)})
		}
		if f.Parts == nil {
			return nil
		}
		return []Fault{f}
	})
}

// checkAccess holds the tools that each identity succeeded with in explore against those that the lock file approves.
func checkAccess(p *Pass) {
	approved, seen := p.History.Run.Access, map[[2]string]bool{}
	for _, w := range p.Calls {
		identity, call := w.Key.Identity, w.Call
		if approved == nil || call.Situation != history.Plain || call.Outcome != history.OutcomeOK || seen[[2]string{identity, call.Tool}] {
			continue
		}
		seen[[2]string{identity, call.Tool}] = true
		if p.Examined(w); !slices.Contains(approved[identity], call.Tool) {
			p.Report(Fault{Verdict: history.Fail, Work: w, Aspect: identity + " " + call.Tool, Describe: func() history.Witness {
				return witness(call, nil, message.New("%s can call %s, which the lock file does not approve.", identity, call.Tool))
			}})
		}
	}
}
