package verifier

import (
	"context"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run"
)

// Plan says what a run of the suite would write, and proposes how to spell out the writing tools that it
// leaves out. It lists the server's tools, and calls none. Of the options it uses Progress and Ask.
func (s *Suite) Plan(ctx context.Context, o Options) (history.WritePlan, error) {
	return run.Plan(ctx, s.spec, o.driving(s))
}
