package dial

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
func (d *Dialer) WatchesTools() bool { return d.Plan.Lock != nil || d.Plan.Policy != nil }

// List reads the tool list and records it.
func (d *Dialer) List(ctx context.Context, l *Link) *session.Reply {
	return d.Persist(ctx, l.Key, func() *session.Reply {
		ctx, cancel := context.WithTimeout(ctx, d.listTimeout())
		defer cancel()
		tools, failure := l.Tools(ctx)
		if failure == nil {
			d.RecordListing(l, tools)
		}
		return failure
	})
}

// listTimeout is the step's own if listing is what the step does.
func (d *Dialer) listTimeout() time.Duration {
	if d.Step.Verb == "tools" {
		return d.Timeout()
	}
	return max(d.Timeout(), d.Suite.Timeout)
}

// RecordListing writes down a tool list, or only that it is as before.
func (d *Dialer) RecordListing(l *Link, tools []history.Tool) {
	var digest strings.Builder
	listing := &history.Listing{Step: d.Step.ID, Key: l.Key.Ref, At: d.Log.Now(), Subject: d.Log.Text(l.lockSubject()), Tools: []history.Tool{}}
	for _, tool := range tools {
		masked, leaks := d.Log.MaskTool(tool)
		d.Log.Leaked(leaks, "", message.New("The definition of the tool %s", tool.Name))
		// A password may be a word such as "secret", and the policy's patterns cannot see through its mask.
		if why := policy.Forbids(d.Plan.Policy, tool.Name); !why.IsZero() && strings.Contains(masked.Name, secret.Mask) {
			d.Log.Observe(history.Observation{Rule: history.PolicyRule, Verdict: history.Fail, Detail: []message.Text{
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
		d.Notice(l, "the tool list is now: "+strings.Join(ToolNames(listing.Tools), ", "))
	}
	l.Offered, l.digest = tools, digest.String()
	l.reads.Clear()
	l.Used.Store(false)
	if previous, _ := d.listed.Swap(listing.Subject, l.digest); previous == l.digest {
		listing.Tools = nil
	}
	d.Log.Add(history.Event{Listing: listing})
}

// listQuietly lists tools that no step asked for. A failure matters only where
// a rule rests on the list, and a refusal will show in the call that follows.
func (d *Dialer) listQuietly(ctx context.Context, l *Link) bool {
	failure := d.List(ctx, l)
	if failure != nil && !d.Hurried && d.WatchesTools() && !d.Refuses(failure, l.Key) {
		d.Log.Doubt(message.Errorf("the tools of %s cannot be listed: %s", l.Subject, failure.Trouble+failure.Text))
	}
	return failure == nil
}

// Relist lists the tools again, apart from calls.
func (d *Dialer) Relist(ctx context.Context, l *Link) {
	if l.Key.Revoked.Load() || ctx.Err() != nil {
		return
	}
	d.Pacer.Phase(ctx, d.SetUpFor(history.PhaseList, l.Key), func() bool {
		return d.listQuietly(ctx, l)
	})
}

// LastLook lists the tools once more where a rule rests on them, since a
// server need not announce a change.
func (d *Dialer) LastLook(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(d.Links)) {
		if l := d.Links[name]; l.Offered != nil && l.Used.Load() && d.WatchesTools() {
			d.Relist(ctx, l)
		}
	}
}
