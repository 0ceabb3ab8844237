package steps

import (
	"context"

	"github.com/mcpverify/mcpverify/verifier/internal/drive/explore"
)

func (t actor) explore(ctx context.Context) { explore.Run(ctx, t.Turn) }
