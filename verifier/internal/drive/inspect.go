package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/check"
	"github.com/mcpverify/mcpverify/verifier/internal/gitscan"
	"github.com/mcpverify/mcpverify/verifier/internal/rowtext"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
)

// inspectionTimeout is the default limit of the steps that read a whole table or repository.
const inspectionTimeout = 10 * time.Minute

// sweep applies the row rules to a period of the table.
func (t *turn) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.step.Timeout, inspectionTimeout))
	defer cancel()
	spec, table := t.step.Sweep, t.ledger.table
	sweep := &check.Sweep{Audit: t.plan.Audit, Grace: t.plan.Grace, Patterns: spec.Patterns, Waivers: t.plan.Waivers}
	var err error
	if spec.Users != "" {
		if sweep.Users, err = table.Users(ctx, spec.Users); err != nil {
			t.doubt(fmt.Errorf("the query under users failed: %w", err))
			return
		}
	}
	if spec.Revoked != "" {
		if sweep.Revoked, err = table.Revoked(ctx, spec.Revoked); err != nil {
			t.doubt(fmt.Errorf("the query under revoked failed: %w", err))
			return
		}
	}
	if err := table.Sweep(ctx, t.now().Add(-spec.Since), sweep.Row); err != nil {
		t.doubt(err)
		return
	}
	for _, o := range sweep.Observations() {
		if o.Step = t.step.ID; o.Row != nil {
			// These keys are not the run's, so only their pattern can find them.
			for _, field := range rowtext.Fields {
				t.maskMatches(spec.Patterns, *rowtext.Of(o.Row, field))
			}
			o.Row = t.row(t.plan, o.Row)
		}
		t.observe(o)
	}
}

func (r *run) maskMatches(patterns []*regexp.Regexp, text string) {
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllString(text, -1) {
			r.secrets.Add(match)
		}
	}
}

// scan looks for keys in a repository.
func (t *turn) scan(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.step.Timeout, inspectionTimeout))
	defer cancel()
	spec := t.step.Scan
	var keys secret.Set
	watched := 0
	t.state.Lock()
	for _, k := range t.keys {
		if value, _ := k.identity["key"].(string); !k.Unwatched {
			keys.AddKey(value, k.Ref)
			watched++
		}
	}
	t.state.Unlock()
	if watched+len(spec.Patterns) == 0 {
		t.doubt(errors.New("the run holds no key yet and the step has no patterns, so there is nothing to look for"))
		return
	}
	report, err := gitscan.Scan(ctx, t.suite.Path(spec.Repository), gitscan.Needles{Keys: &keys, Patterns: spec.Patterns, Ignore: spec.Ignore})
	if err != nil {
		t.doubt(err)
		return
	}
	for _, hit := range report.Hits {
		t.secrets.Add(hit.Match)
		if hit.Key != 0 {
			t.leaked([]int{hit.Key}, "", hit.Where)
		} else {
			t.observe(history.Observation{Step: t.step.ID, Rule: history.SecretLeak, Verdict: history.Fail, Detail: []string{
				fmt.Sprintf("%s contains text that matches %s.", hit.Where, hit.Pattern),
			}})
		}
	}
	t.observe(history.Observation{Step: t.step.ID, Rule: history.SecretLeak, Verdict: history.Pass, Count: report.Scanned})
	if report.Shallow {
		t.doubt(errors.New("the repository is a shallow clone, so its history cannot be searched; fetch all of it (git fetch --unshallow)"))
	}
}
