package steps

import (
	"cmp"
	"context"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/gitscan"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
)

// scan looks for keys in a repository.
func scan(ctx context.Context, kit *play.Kit) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(kit.Step.Timeout, inspectionTimeout))
	defer cancel()
	spec := kit.Step.Scan
	var keys secret.Set
	watched := 0
	for _, k := range kit.Keys.All() {
		if !k.Unwatched {
			keys.AddKey(k.Value(), k.Ref)
			watched++
		}
	}
	if watched+len(spec.Patterns) == 0 {
		kit.Log.Doubt(message.Errorf("the run holds no key yet and the step has no patterns, so there is nothing to look for"))
		return
	}
	report, err := gitscan.Scan(ctx, kit.Suite.Path(spec.Repository), gitscan.Needles{Keys: &keys, Patterns: spec.Patterns, Ignore: spec.Ignore})
	if err != nil {
		kit.Log.Doubt(err)
		return
	}
	for _, hit := range report.Hits {
		kit.Log.Secrets.Add(hit.Match)
		if hit.Key != 0 {
			kit.Log.Leaked([]int{hit.Key}, "", hit.Where)
		} else {
			kit.Log.Observe(history.Observation{Rule: history.SecretLeak, Verdict: history.Fail, Detail: []message.Text{
				message.New("%s contains text that matches %s.", hit.Where, hit.Pattern),
			}})
		}
	}
	kit.Log.Observe(history.Observation{Rule: history.SecretLeak, Verdict: history.Pass, Count: report.Scanned})
	if report.Omitted > 0 {
		kit.Log.Incomplete(message.New("%d more places hold a key or a match, and are not listed. Set dummies aside with the step's ignore.", report.Omitted))
	}
	if report.Shallow {
		kit.Log.Doubt(message.Errorf("the repository is a shallow clone, so its history cannot be searched; fetch all of it (git fetch --unshallow)"))
	}
}
