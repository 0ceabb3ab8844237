package steps

import (
	"context"

	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
)

func callTool(ctx context.Context, kit *play.Kit) {
	if x := callAs(ctx, kit, kit.Step, ""); x != nil {
		kit.Assess(ctx, kit.Step, x.Scope, x.Call.ID)
	}
}
