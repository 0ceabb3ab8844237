package steps

import (
	"context"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/ending"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
)

// act runs an action as a step.
func (t actor) act(ctx context.Context) {
	var k *play.Key
	var err error
	if t.Step.As != "" {
		if k, err = t.KeyOf(ctx, t.Step.As); err != nil {
			t.Doubt(err)
			return
		}
	}
	scope := t.ScopeFor(k, t.NewID())
	var result action.Result
	t.Pacer.Phase(ctx, pace.SetUp{Kind: history.PhaseAction, Step: t.Step.ID, Hurried: t.Hurried, Keyed: k != nil}, func() bool {
		result, err = t.System.Act(ctx, &t.Step.Action, scope, t.Timeout(), action.Ordinary)
		return err == nil
	})
	t.KeepEvidence(result.Evidence)
	defer func() {
		if len(t.Step.Save) == 0 { // or it may hold a token that was never saved, and so is not masked
			t.Record.Reply = t.Content(result.Reply())
		}
	}()
	switch {
	case err != nil:
		t.Doubt(err)
	case result.Rejection != "":
		t.Fail(history.Expectation, "", message.Sentence(result.Rejection))
	default:
		if result.Statement != "" {
			t.attested(result.Statement)
		}
		t.Assess(t.Step, result.Bind(scope), "")
	}
}

func (t actor) attested(statement string) {
	t.Record.Attestation = &history.Attestation{By: t.Text(t.Operator.Name), At: t.Now(), Statement: t.Text(statement)}
}

// restart kills a service, as a crash would, and starts it again. That must bring no revoked key back.
func (t actor) restart(ctx context.Context) {
	if err := t.Restart(ctx, t.Step); err != nil {
		t.Doubt(err)
		return
	}
	for _, r := range t.Revoked {
		ending.Prover{Turn: t.Turn}.ProbeAgain(ctx, r, nil)
	}
}
