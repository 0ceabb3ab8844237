package dial

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/protocol"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/environment"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// Servers is what a run knows of the servers that it speaks to.
type Servers struct {
	Suite   *suite.Suite
	Plan    *history.Run
	Env     *environment.Environment
	Runner  *action.Runner
	Browser *browser.Browser
	Connect func(context.Context, session.Config) (Connection, *session.Reply)
	// Hint is the revision that the server is known to speak, and Version is ours.
	Hint, Version string
	Schemas       protocol.Schemas
	// Restarts counts the starts and ends of restarts.
	Restarts atomic.Int64

	// hints has each server's revision, and listed the digest of each subject's latest tool list.
	hints, listed sync.Map
}

// A Dialer opens the sessions of one step.
type Dialer struct {
	*Servers
	Scenario *suite.Scenario
	Step     *suite.Step
	// Links has each identity's open session. The steps of a scenario share it.
	Links  map[string]*Link
	Scopes *credential.Scopes
	Log    *journal.Step
	Pacer  *pace.Pacer
	// Hurried is set where timing matters more than keeping set-up apart from calls.
	Hurried bool
	// Disturbed, if set, reports whether the suite is keeping the server from answering, so that it is no use trying again.
	Disturbed func() bool
}

// Timeout is that of one request of the step.
func (d *Dialer) Timeout() time.Duration { return cmp.Or(d.Step.Timeout, d.Suite.Timeout) }

// LinkOf returns the identity's session, and opens it at first use. If the
// handshake fails, it returns the call that stands for it.
func (d *Dialer) LinkOf(ctx context.Context, k *credential.Key) (*Link, *Failure) {
	if l := d.Links[k.Identity]; l != nil {
		if l.Key == k {
			return l, nil
		}
		d.HangUp(ctx, l)
		delete(d.Links, k.Identity)
	}
	l, failure := d.Dial(ctx, k, Opening{})
	if failure == nil {
		d.Links[k.Identity] = l
	}
	return l, failure
}

func (d *Dialer) subjectOf(k *credential.Key) string {
	if d.Scenario.Server != d.Suite.Server {
		return k.Identity + " in " + d.Scenario.Name
	}
	return k.Identity
}

// SetUpFor describes work of the step other than a call, for the pacer.
func (d *Dialer) SetUpFor(kind history.PhaseKind, k *credential.Key) pace.SetUp {
	s := pace.SetUp{Kind: kind, Step: d.Step.ID, Key: &k.Key, Hurried: d.Hurried, Revoked: k.Revoked.Load()}
	if d.Scenario.Server != d.Suite.Server {
		s.Variant = d.Log.Text(d.Scenario.Name)
	}
	return s
}

// Dial opens a session that the caller has to hang up.
func (d *Dialer) Dial(ctx context.Context, k *credential.Key, how Opening) (l *Link, failure *Failure) {
	d.Persist(ctx, k, func() *session.Reply {
		if l, failure = d.dialOnce(ctx, k, how); failure != nil {
			return failure.Reply
		}
		return nil
	})
	return l, failure
}

func (d *Dialer) dialOnce(ctx context.Context, k *credential.Key, how Opening) (l *Link, failure *Failure) {
	l = &Link{Key: k, Subject: d.subjectOf(k), restarts: d.Restarts.Load(), Opening: how}
	s := d.SetUpFor(history.PhaseOpen, k)
	s.Purpose, s.Variant = int(how.For), s.Variant+how.Revision
	d.Pacer.Phase(ctx, s, func() bool {
		limited, cancel := context.WithTimeout(ctx, max(d.Timeout(), d.Suite.Timeout))
		defer cancel()
		// On a page, a step's timeout is the wait for an element. Starting Chromium may well take longer.
		if d.Step.Timeout > 0 && d.Step.Load == nil && !d.Scenario.Server.Page.IsSet() {
			limited, cancel = context.WithTimeout(limited, max(d.Step.Timeout, LeastHandshake))
			defer cancel()
		}
		start := d.Log.Now()
		reply := d.connect(limited, l)
		if l.Took = d.Log.Now().Sub(start); reply != nil {
			failure = &Failure{reply, history.Interval{Start: start, End: d.Log.Now()}}
		} else if declared := slices.Contains(l.Capabilities(), "tools"); how.For != ForProbe && declared {
			return d.listQuietly(ctx, l)
		} else if how.For != ForProbe && d.WatchesTools() {
			d.List(ctx, l) // it may serve tools all the same, and need not answer
		}
		return failure == nil
	})
	if failure != nil {
		if l.Connection != nil {
			d.collect(l)
		}
		return nil, failure
	}
	return l, nil
}

func (d *Dialer) closing(l *Link) pace.SetUp {
	s := d.SetUpFor(history.PhaseClose, l.Key)
	s.Variant += l.Opening.Revision
	return s
}

// HangUp closes a session.
func (d *Dialer) HangUp(ctx context.Context, l *Link) {
	s := d.closing(l)
	s.Hurried = s.Hurried || ctx.Err() != nil
	d.Pacer.Phase(ctx, s, func() bool {
		l.Close()
		return l.restarts == d.Restarts.Load() // what a server does at the end of a session that it forgot shows nothing
	})
	if d.collect(l); l.Frames > 0 {
		d.Log.Observe(history.Observation{Rule: history.Protocol, Verdict: history.Pass, Count: l.Frames})
	}
}

// WouldWaitToHangUp reports whether closing the session now would have to wait for rows.
func (d *Dialer) WouldWaitToHangUp(l *Link) bool { return d.Pacer.WouldWait(d.closing(l)) }

// TryApart makes a call on a new session. It is no part of the history: the table has been read for the last time.
func (d *Dialer) TryApart(ctx context.Context, k *credential.Key, known []history.Tool, tool string, args map[string]any) (works, refused bool) {
	ctx, cancel := context.WithTimeout(ctx, min(d.Suite.Timeout, LeastHandshake))
	defer cancel()
	e, err := d.Endpoint(k)
	if err != nil {
		return false, false
	}
	connection, reply := d.Connect(ctx, d.sessionConfig(e, Opening{For: ForProbe, Known: known}))
	if reply == nil {
		defer connection.Close()
		reply = connection.Call(ctx, d.Log.NewID(), tool, args)
		d.MarkFailure(reply, k)
	}
	refused = d.Refuses(reply, k)
	return reply.OK && !refused, refused
}
