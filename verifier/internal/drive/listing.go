package drive

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/check"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/session"
)

// watchesTools reports whether a rule rests on the tool list.
func (r *run) watchesTools() bool { return r.plan.Lock != nil || r.plan.Policy != nil }

// list reads the tool list and records it.
func (t *turn) list(ctx context.Context, l *link) *session.Reply {
	tools, failure := l.Tools(ctx)
	if failure == nil {
		t.recordListing(l, tools)
	}
	return failure
}

func (t *turn) recordListing(l *link, tools []history.Tool) {
	var digest strings.Builder
	listing := &history.Listing{Step: t.step.ID, Key: l.key.Ref, At: t.now(), Subject: t.text(l.lockSubject()), Tools: []history.Tool{}}
	for _, tool := range tools {
		masked, leaks := t.maskTool(tool)
		t.leaked(leaks, "", "The definition of the tool "+tool.Name)
		// A password may be a word such as "secret", and the policy's patterns cannot see through its mask.
		if why := check.Forbids(t.plan.Policy, tool.Name); why != "" && strings.Contains(masked.Name, secret.Mask) {
			t.observe(history.Observation{Step: t.step.ID, Rule: history.PolicyRule, Verdict: history.Fail, Detail: []string{
				fmt.Sprintf("%s is offered to %s, but %s.", tool.Name, listing.Subject, why),
			}})
		}
		listing.Tools = append(listing.Tools, masked)
	}
	slices.SortStableFunc(listing.Tools, func(a, b history.Tool) int { return strings.Compare(a.Name, b.Name) })
	for _, tool := range listing.Tools {
		digest.Write(tool.Definition)
	}
	if l.tools != nil && l.digest != digest.String() {
		t.notice(l, "the tool list is now: "+strings.Join(toolNames(listing.Tools), ", "))
	}
	l.tools, l.digest, l.used = tools, digest.String(), false
	t.state.Lock()
	defer t.state.Unlock()
	if previous, ok := t.listed[listing.Subject]; ok && previous == l.digest {
		listing.Tools = nil
	}
	t.listed[listing.Subject] = l.digest
	t.add(history.Event{Listing: listing})
}

// listQuietly lists tools that no step asked for. A failure matters only where
// a rule rests on the list, and a refusal will show in the call that follows.
func (t *turn) listQuietly(ctx context.Context, l *link) {
	failure := t.list(ctx, l)
	if failure != nil && !t.hurried && t.watchesTools() && !t.refused(failure, t.scopeFor(l.key, failure.ID)) {
		t.doubt(fmt.Errorf("the tools of %s cannot be listed: %s", l.subject, failure.Trouble+failure.Text))
	}
}

func (t *turn) relist(ctx context.Context, l *link) {
	if l.key.revoked.Load() || ctx.Err() != nil {
		return
	}
	t.ledger.phase(ctx, t.setUpFor(history.PhaseList, l.key), func() {
		ctx, cancel := context.WithTimeout(ctx, t.suite.Timeout)
		defer cancel()
		t.listQuietly(ctx, l)
	})
}

// lastLook lists the tools once more where a rule rests on them, since a
// server need not announce a change.
func (t *turn) lastLook(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(t.links)) {
		if l := t.links[name]; l.tools != nil && l.used && t.watchesTools() {
			t.relist(ctx, l)
		}
	}
}
