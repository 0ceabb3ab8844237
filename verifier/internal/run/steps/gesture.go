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
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
)

// gestureTimeout is how long a gesture waits for the page by default.
const gestureTimeout = 5 * time.Second

// makeGesture does, or looks at, something on the identity's page.
func makeGesture(ctx context.Context, kit *play.Kit) {
	l := openSession(ctx, kit)
	if l == nil {
		return
	}
	scope := kit.Scopes.For(l.Key, kit.Log.NewID())
	var text string
	var err error
	work := func() bool {
		limit := gestureTimeout
		if kit.Step.Verb == "goto" {
			limit = kit.Suite.Timeout
		}
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(kit.Step.Timeout, limit))
		defer cancel()
		text, err = l.Page.Do(ctx, &kit.Step.Gesture, scope)
		return err == nil
	}
	if kit.Step.See != nil || kit.Step.Read != nil {
		work()
	} else {
		// What the person does may be logged too, and is no call's row.
		s := kit.Sessions.SetUpFor(history.PhaseAction, l.Key)
		s.Variant = fmt.Sprint("step ", kit.Step.ID)
		s.Keyed = true
		kit.Pacer.Phase(ctx, s, work)
	}
	switch {
	case errors.As(err, new(browser.Mismatch)):
		kit.Log.Fail(history.Expectation, "", message.Sentence(err))
	case err != nil:
		kit.Log.Doubt(err)
	case kit.Step.Read != nil:
		kit.Assess(ctx, kit.Step, scope.With("data", map[string]any{cmp.Or(kit.Step.Read.Into, "text"): text}), "")
	case kit.Step.See != nil:
		kit.Log.Record.Asserted++
	}
}
