package steps

import (
	"context"

	"github.com/mcpverify/mcpverify/verifier/internal/run/explore"
)

func (t actor) explore(ctx context.Context) { explore.Run(ctx, t.Turn) }
