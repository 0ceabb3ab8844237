package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

var _ = register(rule{
	Rule: Rule{
		Name:    history.ToolDrift,
		Promise: message.Fixed("The tools must be the ones that were approved."),
		Needs:   "a [lock file](governance.md#the-lock-file)",
	},
	order: 200,
	run:   checkDrift,
	skipped: func(j *judge) history.Remark {
		if j.History.Run.Lock == nil {
			return history.Remark{Code: "no-lock", Text: message.Fixed("there is no lock file")}
		}
		return history.Remark{}
	},
})

func checkDrift(j *judge) {
	j.checkAccess()
	if j.History.Run.Lock == nil {
		return
	}
	j.eachListing(history.ToolDrift, func(l *history.Listing) (problems []history.Witness) {
		approved, locked := j.History.Run.Lock[l.Subject]
		if !locked && len(l.Tools) > 0 {
			return []history.Witness{witness(nil, nil, message.New("The lock file has no tools for %s; review them and run mcpverify lock.", l.Subject))}
		}
		heading, together := message.New("The tools of %s differ from the lock file:", l.Subject), !j.waives(history.ToolDrift)
		for i, d := range differences(approved, l.Tools) {
			switch {
			case !together: // or a waiver for one line would cover all
				problems = append(problems, history.Witness{Tool: d.tool, Messages: []message.Text{heading, message.Of(d.line)}})
			case i == 0:
				problems = append(problems, witness(nil, nil, heading, message.Of(d.line)))
			case i < mostDifferences:
				problems[0].Messages = append(problems[0].Messages, message.Of(d.line))
			case i == mostDifferences:
				problems[0].Messages = append(problems[0].Messages, message.New("There are more differences; mcpverify lock shows them."))
			}
		}
		return problems
	})
}

// checkAccess holds the tools that each identity succeeded with in explore against those that the lock file approves.
func (j *judge) checkAccess() {
	seen := map[[2]string]bool{}
	for _, call := range j.History.Calls {
		identity := j.key(call.Key).Identity
		if j.History.Run.Access == nil || call.Situation != history.Plain || call.Outcome != history.OutcomeOK || seen[[2]string{identity, call.Tool}] {
			continue
		}
		seen[[2]string{identity, call.Tool}] = true
		if j.tally(call.Step)[history.ToolDrift]++; !slices.Contains(j.History.Run.Access[identity], call.Tool) {
			j.fail(history.ToolDrift, call.Step, func() history.Witness {
				return witness(call, nil, message.New("%s can call %s, which the lock file does not approve.", identity, call.Tool))
			})
		}
	}
}
