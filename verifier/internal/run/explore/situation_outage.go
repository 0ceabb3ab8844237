package explore

import (
	"context"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/send"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

var outage situation

func init() {
	define(&outage, situation{
		name: "outage", meaning: message.Fixed("while the audit store was down"), order: 140, mayGoUnlogged: true,
		once: tryOutage,
	})
}

// tryOutage has each caller call another target, one that writes if there is one, while the store is down.
func tryOutage(ctx context.Context, e *explorer) {
	if e.suite.Audit == nil || e.suite.Audit.Outage == nil {
		return
	}
	var sendings []*sending
	calls, busy := map[*send.Exchange]*dial.Link{}, map[*caller]bool{}
	for _, g := range slices.Backward(e.targets) {
		each := slices.DeleteFunc(e.oneEach(g), func(s success) bool { return busy[s.caller] || !s.isPossible() })
		// A creation may be held until the store is back. Without its answer, its object could not be deleted.
		if len(each) == 0 || g.feature != "tools" || g.intent == history.Created || g.intent == history.Deleted || !e.owesRows(g) {
			continue
		}
		s := each[0]
		x := e.prepare(s.crossed(&outage, nil, func(step *suite.Step) {
			step.Outage, step.Rows = true, &suite.Count{Count: history.Count{Min: 1, Open: true}}
			step.Outcome, step.Timeout = history.OutcomeOK, min(e.sessions.Timeout(), 5*time.Second)
		}))
		x.Call.Repeat, busy[s.caller], calls[x.Exchange] = e.log.Text(e.describe(x.Step, x.Step.Args.JSON(), nil)), true, e.sessions.Links[s.key.Identity]
		sendings = append(sendings, x)
		e.calls.Add(1)
	}
	if len(calls) > 0 {
		e.sender.CallDuringOutage(ctx, calls)
	}
	for _, x := range sendings {
		if x.Reply != nil {
			e.afterSending(x)
			x.target.met[&outage] = true
		}
	}
}
