package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/browser"
)

// gestureTimeout is how long a gesture waits for the page by default.
const gestureTimeout = 5 * time.Second

// gesture does, or looks at, something on the identity's page.
func (t actor) gesture(ctx context.Context) {
	l := t.Open(ctx)
	if l == nil {
		return
	}
	scope := t.ScopeFor(l.Key, t.NewID())
	var text string
	var err error
	work := func() bool {
		limit := gestureTimeout
		if t.Step.Verb == "goto" {
			limit = t.Suite.Timeout
		}
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.Step.Timeout, limit))
		defer cancel()
		text, err = l.Page.Do(ctx, &t.Step.Gesture, scope)
		return err == nil
	}
	if t.Step.See != nil || t.Step.Read != nil {
		work()
	} else {
		// What the person does may be logged too, and is no call's row.
		s := t.SetUpFor(history.PhaseAction, l.Key)
		s.Variant = fmt.Sprint("step ", t.Step.ID)
		s.Keyed = true
		t.Pacer.Phase(ctx, s, work)
	}
	switch {
	case errors.As(err, new(browser.Mismatch)):
		t.Fail(history.Expectation, "", message.Sentence(err))
	case err != nil:
		t.Doubt(err)
	case t.Step.Read != nil:
		t.Assess(t.Step, scope.With("data", map[string]any{cmp.Or(t.Step.Read.Into, "text"): text}), "")
	case t.Step.See != nil:
		t.Record.Asserted++
	}
}
