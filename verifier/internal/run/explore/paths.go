package explore

import (
	"context"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// alongPath sends a caller's calls down a path: some plain ones and, if the server takes those, its samples.
func (e *explorer) alongPath(ctx context.Context, c *caller, path *situation, l *dial.Link, adjust func(*suite.Step)) {
	some := e.some(c)
	for _, a := range some {
		if x := e.try(ctx, a.crossed(path, l, adjust)); x == nil || x.Call.Outcome != history.OutcomeOK {
			return
		}
	}
	for _, s := range e.unusualSamples() {
		// Whoever came first made the sample of a write. The log may have nothing but writes, so others make it too.
		if !s.target.reads() && s.objects == nil && s.target.worksFor(c) {
			s.caller = c
		}
		// The session may decide who acts, so a write goes on another's only where a false claim could.
		if a := s.crossed(path, l, adjust); some != nil && s.caller == c && (l.Key == c.key || e.mayClaim(a)) {
			e.try(ctx, a)
		}
	}
}
