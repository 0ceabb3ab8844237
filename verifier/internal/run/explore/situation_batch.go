package explore

import (
	"context"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

var batch situation

func init() {
	define(&batch, situation{
		name: "batch", meaning: message.Fixed("in a JSON-RPC batch"), order: 100, mayGoUnlogged: true,
		manner: history.Manner{Batched: true}, once: tryBatches,
	})
}

func tryBatches(ctx context.Context, e *explorer) {
	if l := e.batches; l != nil && l.Server().Protocol == dial.WithBatches {
		e.alongPath(ctx, e.callers[0], &batch, l, func(step *suite.Step) { step.Batch = true })
	}
}
