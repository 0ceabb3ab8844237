package explore

import (
	"context"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

var cancelled situation

func init() {
	define(&cancelled, situation{
		name: "cancelled", meaning: message.Fixed("cancelled half-way"), order: 110, mayGoUnlogged: true,
		whyNot: message.Fixed("it answers too quickly to be cancelled"), once: tryCancelling,
	})
}

func tryCancelling(ctx context.Context, e *explorer) {
	for _, g := range e.targets {
		if len(g.successes) == 0 || g.quickest().took <= slow || e.server.Page.IsSet() {
			continue
		}
		if g.intent == history.Created {
			g.omit(&cancelled, message.Fixed("without its answer, its object could not be found and deleted"))
			continue
		}
		s := g.quickest()
		e.try(ctx, s.crossed(&cancelled, nil, func(step *suite.Step) { step.Cancel = (s.took / 2).Round(time.Millisecond) }))
	}
}
