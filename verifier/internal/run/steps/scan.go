package steps

import (
	"cmp"
	"context"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/gitscan"
)

// scan looks for keys in a repository.
func (t actor) scan(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.Step.Timeout, inspectionTimeout))
	defer cancel()
	spec := t.Step.Scan
	var keys secret.Set
	watched := 0
	for _, k := range t.AllKeys() {
		if !k.Unwatched {
			keys.AddKey(k.Value(), k.Ref)
			watched++
		}
	}
	if watched+len(spec.Patterns) == 0 {
		t.Doubt(message.Errorf("the run holds no key yet and the step has no patterns, so there is nothing to look for"))
		return
	}
	report, err := gitscan.Scan(ctx, t.Suite.Path(spec.Repository), gitscan.Needles{Keys: &keys, Patterns: spec.Patterns, Ignore: spec.Ignore})
	if err != nil {
		t.Doubt(err)
		return
	}
	for _, hit := range report.Hits {
		t.Secrets.Add(hit.Match)
		if hit.Key != 0 {
			t.Leaked([]int{hit.Key}, "", hit.Where)
		} else {
			t.Observe(history.Observation{Step: t.Step.ID, Rule: history.SecretLeak, Verdict: history.Fail, Detail: []message.Text{
				message.New("%s contains text that matches %s.", hit.Where, hit.Pattern),
			}})
		}
	}
	t.Observe(history.Observation{Step: t.Step.ID, Rule: history.SecretLeak, Verdict: history.Pass, Count: report.Scanned})
	if report.Shallow {
		t.Doubt(message.Errorf("the repository is a shallow clone, so its history cannot be searched; fetch all of it (git fetch --unshallow)"))
	}
}
