package steps

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// inspectionTimeout is the default limit of the steps that read a whole table or repository.
const inspectionTimeout = 10 * time.Minute

// sweep applies the row rules to a period of the table.
func (t actor) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.Step.Timeout, inspectionTimeout))
	defer cancel()
	spec, table := t.Step.Sweep, t.Database
	rules := &judge.Sweep{}
	rules.Run, rules.Patterns = t.Plan, spec.Patterns
	var err error
	if spec.DSN.IsSet() {
		if table, err = t.Connect(ctx, spec.DSN, audit.Config{}); err != nil {
			t.Doubt(err)
			return
		}
	}
	for _, q := range []struct {
		name, query string
		into        *map[string]string
	}{{"users", spec.Users, &rules.Users}, {"owners", spec.Owners, &rules.Owners}} {
		if q.query == "" {
			continue
		}
		if *q.into, err = table.Pairs(ctx, q.query); err != nil {
			t.Doubt(message.Errorf("the query under %s failed: %w", q.name, err))
			return
		}
	}
	if spec.Revoked != "" {
		if rules.Revoked, err = table.Revoked(ctx, spec.Revoked); err != nil {
			t.Doubt(message.Errorf("the query under revoked failed: %w", err))
			return
		}
	}
	t.AlsoLeaks = func(text string) bool { return rules.Matching(text) != nil }
	assumed, err := t.Source.Sweep(ctx, t.Now().Add(-spec.Since), rules.Row)
	if t.AlsoLeaks = nil; err != nil {
		t.Doubt(err)
		return
	}
	if assumed != nil {
		t.Add(history.Event{Assumption: assumed})
	}
	for _, o := range rules.Observations() {
		if o.Step = t.Step.ID; o.Row != nil {
			// These keys are not the run's, so only their pattern can find them.
			for _, field := range auditrow.Fields {
				t.maskMatches(spec.Patterns, *auditrow.Of(o.Row, field))
			}
			o.Row = t.Row(t.Plan, o.Row)
		}
		t.Observe(o)
	}
}

func (t actor) maskMatches(patterns []*regexp.Regexp, text string) {
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllString(text, -1) {
			t.Secrets.Add(match)
		}
	}
}
