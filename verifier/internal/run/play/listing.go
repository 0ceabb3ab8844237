package play

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
)

// WatchesTools reports whether a rule rests on the tool list.
func (r *Run) WatchesTools() bool { return r.Plan.Lock != nil || r.Plan.Policy != nil }

// List reads the tool list and records it.
func (t *Turn) List(ctx context.Context, l *Link) *session.Reply {
	return t.Persist(ctx, l.Key, func() *session.Reply {
		ctx, cancel := context.WithTimeout(ctx, t.listTimeout())
		defer cancel()
		tools, failure := l.Tools(ctx)
		if failure == nil {
			t.RecordListing(l, tools)
		}
		return failure
	})
}

// listTimeout is the step's own if listing is what the step does.
func (t *Turn) listTimeout() time.Duration {
	if t.Step.Verb == "tools" {
		return t.Timeout()
	}
	return max(t.Timeout(), t.Suite.Timeout)
}

func (t *Turn) RecordListing(l *Link, tools []history.Tool) {
	var digest strings.Builder
	listing := &history.Listing{Step: t.Step.ID, Key: l.Key.Ref, At: t.Now(), Subject: t.Text(l.lockSubject()), Tools: []history.Tool{}}
	for _, tool := range tools {
		masked, leaks := t.MaskTool(tool)
		t.Leaked(leaks, "", message.New("The definition of the tool %s", tool.Name))
		// A password may be a word such as "secret", and the policy's patterns cannot see through its mask.
		if why := policy.Forbids(t.Plan.Policy, tool.Name); !why.IsZero() && strings.Contains(masked.Name, secret.Mask) {
			t.Observe(history.Observation{Step: t.Step.ID, Rule: history.PolicyRule, Verdict: history.Fail, Detail: []message.Text{
				message.New("%s is offered to %s, but %s.", tool.Name, listing.Subject, why),
			}})
		}
		listing.Tools = append(listing.Tools, masked)
	}
	slices.SortStableFunc(listing.Tools, func(a, b history.Tool) int { return strings.Compare(a.Name, b.Name) })
	for _, tool := range listing.Tools {
		digest.Write(tool.Definition)
	}
	if l.Offered != nil && l.digest != digest.String() {
		t.Notice(l, "the tool list is now: "+strings.Join(ToolNames(listing.Tools), ", "))
	}
	l.Offered, l.digest = tools, digest.String()
	l.reads.Clear()
	l.used.Store(false)
	t.state.Lock()
	defer t.state.Unlock()
	if previous, ok := t.listed[listing.Subject]; ok && previous == l.digest {
		listing.Tools = nil
	}
	t.listed[listing.Subject] = l.digest
	t.Add(history.Event{Listing: listing})
}

// listQuietly lists tools that no step asked for. A failure matters only where
// a rule rests on the list, and a refusal will show in the call that follows.
func (t *Turn) listQuietly(ctx context.Context, l *Link) bool {
	failure := t.List(ctx, l)
	if failure != nil && !t.Hurried && t.WatchesTools() && !t.Refused(failure, t.ScopeFor(l.Key, failure.ID)) {
		t.Doubt(message.Errorf("the tools of %s cannot be listed: %s", l.Subject, failure.Trouble+failure.Text))
	}
	return failure == nil
}

func (t *Turn) Relist(ctx context.Context, l *Link) {
	if l.Key.Revoked.Load() || ctx.Err() != nil {
		return
	}
	t.Pacer.Phase(ctx, t.SetUpFor(history.PhaseList, l.Key), func() bool {
		return t.listQuietly(ctx, l)
	})
}

// lastLook lists the tools once more where a rule rests on them, since a
// server need not announce a change.
func (t *Turn) lastLook(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(t.Links)) {
		if l := t.Links[name]; l.Offered != nil && l.used.Load() && t.WatchesTools() {
			t.Relist(ctx, l)
		}
	}
}

// Open returns the session of the step's identity, or nil after saying why not.
func (t *Turn) Open(ctx context.Context) *Link {
	k, err := t.KeyOf(ctx, t.Step.As)
	if err != nil {
		t.Doubt(err)
		return nil
	}
	l, failure := t.LinkOf(ctx, k)
	if failure != nil {
		t.Doubt(failure)
	}
	return l
}

// OpenListed returns the identity's session with an up-to-date tool list, or nil.
func (t *Turn) OpenListed(ctx context.Context) *Link {
	known := t.Links[t.Step.As]
	l := t.Open(ctx)
	if l == nil || l != known && l.Offered != nil {
		return l // opening it has just listed them
	}
	var failure *session.Reply
	t.Pacer.Phase(ctx, t.SetUpFor(history.PhaseList, l.Key), func() bool {
		failure = t.List(ctx, l)
		return failure == nil
	})
	switch {
	case failure == nil:
		return l
	case failure.Answered:
		t.Fail(history.Expectation, "", message.New("tools/list failed with code %d: %s", failure.Code(), failure.Text))
	default:
		t.Doubt(message.Errorf("the tools cannot be listed: %s", failure.Trouble))
	}
	return nil
}
