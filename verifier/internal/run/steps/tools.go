package steps

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

func listTools(ctx context.Context, kit *play.Kit) {
	l := openListed(ctx, kit)
	if l == nil {
		return
	}
	if want := kit.Step.Tools.Names; want != nil {
		got := dial.ToolNames(l.Offered)
		var detail []message.Text
		if missing := without(want, got); missing != "" {
			detail = append(detail, message.New("The server does not offer %s.", missing))
		}
		if extra := without(got, want); extra != "" {
			detail = append(detail, message.New("The server also offers %s.", extra))
		}
		if detail != nil {
			// Any other difference is another fault, which a baseline must not take for this one.
			kit.Log.Observe(history.Observation{Rule: history.Expectation, Verdict: history.Fail, Detail: detail, Aspect: kit.Log.Text(strings.Join(message.Strings(detail), " "))})
			kit.Log.Stop(history.StatusFailed)
		} else {
			kit.Log.Record.Asserted++
		}
	}
	tools := make([]any, len(l.Offered))
	for i, tool := range l.Offered {
		tools[i], _ = expr.ParseJSON(tool.Definition)
	}
	kit.Assess(ctx, kit.Step, kit.Scopes.For(l.Key, kit.Log.NewID()).With("tools", tools), "")
}

func without(names, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Sorted(slices.Values(names)), func(name string) bool { return slices.Contains(others, name) }), ", ")
}
