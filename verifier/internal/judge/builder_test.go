package judge

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/judgetest"
)

const (
	alice, bob = judgetest.Alice, judgetest.Bob
	settle     = judgetest.Settle
	ms         = time.Millisecond
)

type builder struct{ *judgetest.Builder }

func newBuilder(mode history.Matching) *builder { return &builder{judgetest.New(mode)} }

var bystander = judgetest.Bystander

// summary reads "pass", or "fail missing-row".
func summary(r *history.Result) string {
	var rules []string
	for _, f := range r.Findings {
		rules = append(rules, string(f.Rule))
	}
	slices.Sort(rules)
	return strings.Join(append([]string{r.Verdict.String()}, slices.Compact(rules)...), " ")
}

func wantSummary(t testing.TB, h *history.History, want string) *history.Result {
	t.Helper()
	result := Judge(h)
	if got := summary(result); got != want {
		t.Errorf("got %q, want %q: %+v", got, want, result.Findings)
	}
	return result
}
