package steps

import (
	"cmp"
	"context"
	"regexp"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// inspectionTimeout is the default limit of the steps that read a whole table or repository.
const inspectionTimeout = 10 * time.Minute

// sweep applies the row rules to a period of the table.
func sweep(ctx context.Context, kit *play.Kit) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(kit.Step.Timeout, inspectionTimeout))
	defer cancel()
	spec, table := kit.Step.Sweep, kit.Run.Trail.Database
	rules := &judge.Sweep{}
	rules.Run, rules.Patterns = kit.Run.Plan, spec.Patterns
	var err error
	if spec.DSN.IsSet() {
		if table, err = kit.Run.Trail.Connect(ctx, spec.DSN, audit.Config{}); err != nil {
			kit.Log.Doubt(err)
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
			kit.Log.Doubt(message.Errorf("the query under %s failed: %w", q.name, err))
			return
		}
	}
	if spec.Revoked != "" {
		if rules.Revoked, err = table.Revoked(ctx, spec.Revoked); err != nil {
			kit.Log.Doubt(message.Errorf("the query under revoked failed: %w", err))
			return
		}
	}
	kit.Run.Trail.AlsoLeaks = func(text string) bool { return rules.Matching(text) != nil }
	assumed, err := kit.Run.Trail.Source.Sweep(ctx, kit.Log.Now().Add(-spec.Since), rules.Row)
	if kit.Run.Trail.AlsoLeaks = nil; err != nil {
		kit.Log.Doubt(err)
		return
	}
	if assumed != nil {
		kit.Log.Add(history.Event{Assumption: assumed})
	}
	for _, o := range rules.Observations() {
		if o.Step = kit.Step.ID; o.Row != nil {
			// These keys are not the run's, so only their pattern can find them.
			for _, field := range auditrow.Fields {
				maskMatches(kit, spec.Patterns, *auditrow.Of(o.Row, field))
			}
			o.Row = kit.Log.Row(kit.Run.Plan, o.Row)
		}
		kit.Log.Observe(o)
	}
}

func maskMatches(kit *play.Kit, patterns []*regexp.Regexp, text string) {
	for _, pattern := range patterns {
		for _, match := range pattern.FindAllString(text, -1) {
			kit.Log.Secrets.Add(match)
		}
	}
}
