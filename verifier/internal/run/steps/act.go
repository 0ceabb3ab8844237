package steps

import (
	"context"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/ending"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
)

// act runs an action as a step.
func act(ctx context.Context, kit *play.Kit) {
	var k *credential.Key
	var err error
	if kit.Step.As != "" {
		if k, err = kit.Keys.Of(ctx, kit.Step.As); err != nil {
			kit.Log.Doubt(err)
			return
		}
	}
	scope := kit.Scopes.For(k, kit.Log.NewID())
	var result action.Result
	kit.Pacer.Phase(ctx, pace.SetUp{Kind: history.PhaseAction, Step: kit.Step.ID, Hurried: kit.Sessions.Hurried, Keyed: k != nil}, func() bool {
		result, err = kit.Run.System.Act(ctx, &kit.Step.Action, scope, kit.Sessions.Timeout(), action.Ordinary)
		return err == nil
	})
	kit.Log.KeepEvidence(result.Evidence.Console, result.Evidence.Screenshot)
	defer func() {
		if len(kit.Step.Save) == 0 { // or it may hold a token that was never saved, and so is not masked
			kit.Log.Record.Reply = kit.Log.Content(result.Reply())
		}
	}()
	switch {
	case err != nil:
		kit.Log.Doubt(err)
	case result.Rejection != "":
		kit.Log.Fail(history.Expectation, "", message.Sentence(result.Rejection))
	default:
		if result.Statement != "" {
			attested(kit, result.Statement)
		}
		kit.Assess(ctx, kit.Step, result.Bind(scope), "")
	}
}

func attested(kit *play.Kit, statement string) {
	kit.Log.Record.Attestation = &history.Attestation{By: kit.Log.Text(kit.Run.Operator.Name), At: kit.Log.Now(), Statement: kit.Log.Text(statement)}
}

// restart kills a service, as a crash would, and starts it again. That must bring no revoked key back.
func restart(ctx context.Context, kit *play.Kit) {
	if err := kit.Run.Restart(ctx, kit.Step); err != nil {
		kit.Log.Doubt(err)
		return
	}
	for _, r := range kit.Scenario.Revoked {
		ending.Prover{Kit: kit}.ProbeAgain(ctx, r, nil)
	}
}
