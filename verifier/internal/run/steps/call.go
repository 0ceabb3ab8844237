package steps

import "context"

func (t actor) call(ctx context.Context) {
	if x := t.CallAs(ctx, t.Step, ""); x != nil {
		t.Assess(t.Step, x.Scope, x.Call.ID)
	}
}
