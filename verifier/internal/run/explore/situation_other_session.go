package explore

import (
	"context"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

var otherSession situation

func init() {
	define(&otherSession, situation{
		name: "other-session", meaning: message.Fixed("on a session that somebody else opened"), order: 90,
		manner: history.Manner{Borrowed: true}, once: tryOtherSession,
	})
}

func tryOtherSession(ctx context.Context, e *explorer) {
	// A server may tie a session to a key only at its first call. Requests with a bad key use this session too, later.
	if own := e.some(e.callers[0]); own != nil && e.shared != nil {
		own[0].link = e.shared
		e.try(ctx, own[0])
	}
	for _, c := range e.callers[1:] {
		if l := e.shared; l != nil {
			e.alongPath(ctx, c, &otherSession, l, func(step *suite.Step) { step.Session = l.Key.Identity })
		}
	}
}
