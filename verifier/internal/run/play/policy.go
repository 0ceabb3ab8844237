package play

import (
	"context"
	"fmt"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// Veto says why the policy keeps a tool from being called, and whether that is
// a violation rather than an approval that is lacking.
func (r *Run) Veto(ctx context.Context, tool string) (why message.Text, violation bool) {
	p := r.Plan.Policy
	if p == nil || tool == "" {
		return message.Text{}, false
	}
	if why := policy.Forbids(p, tool); !why.IsZero() {
		return message.New("%s was not called: %s", tool, why), true
	}
	r.Approving.Lock()
	defer r.Approving.Unlock()
	if !policy.Matches(p.Destructive, tool) || slices.Contains(r.Approved, tool) {
		return message.Text{}, false
	}
	if yes, _ := r.Operator.Confirm(ctx, fmt.Sprintf("The policy calls %s destructive. May this run call it?", tool)); yes {
		r.Approved = append(slices.Clip(r.Approved), tool)
		return message.Text{}, false
	}
	return message.New("%s was not called: the policy calls it destructive, and it was not approved; run with --approve %s", tool, tool), false
}

func (t *Turn) Permitted(ctx context.Context, tool string) bool {
	why, violation := t.Veto(ctx, tool)
	switch {
	case violation:
		t.Fail(history.PolicyRule, "", message.Sentence(why))
	case !why.IsZero():
		t.Doubt(message.Errorf("the tool %s", why))
	}
	return why.IsZero()
}
