package play

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A Connection is an MCP session or a page.
type Connection interface {
	Call(ctx context.Context, id, tool string, args map[string]any) *session.Reply
	Request(ctx context.Context, id, method string, params map[string]any) *session.Reply
	Tools(ctx context.Context) ([]history.Tool, *session.Reply)
	Server() history.Server
	Capabilities() []string
	Events() session.Events
	Close()
}

// A Link is a connection made with one key.
type Link struct {
	Connection
	Key *Key
	// Subject is its tool list's name in the lock file.
	Subject string
	// Page is set if the connection is one, and home is the path that it first showed.
	Page *browser.Page
	home string
	// Offered is nil until the tools have been listed; digest stands for them.
	Offered []history.Tool
	digest  string
	// reads remembers, by tool, what OnlyReads has found. Several calls may be under way on one link.
	reads sync.Map
	// used is set by a call, after which the list has to be looked at again.
	used atomic.Bool
	// stdio is set if the server is our child.
	stdio bool
	// Opening is how it was opened, and Took how long the handshake was.
	Opening Opening
	Took    time.Duration
	// era is the run's count of restarts when it opened.
	era    int64
	Frames int
	leaked []int
}

// A purpose says how much of a session's opening is needed.
type purpose int

const (
	ForScenario purpose = iota
	ForLoad             // no stream for announcements
	ForProbe            // nor a tool list: its refusal must not stand in for the call's
)

// An Opening says how to open a session.
type Opening struct {
	For purpose
	// Revision is the one to ask for, if not the newest that works.
	Revision string
	// Known are the server's tools, for a session that does not list them.
	Known []history.Tool
}

// Tool returns the definition of a tool that the link was offered.
func (l *Link) Tool(name string) gjson.Result {
	if i := slices.IndexFunc(l.Offered, func(tool history.Tool) bool { return tool.Name == name }); i >= 0 {
		return gjson.ParseBytes(l.Offered[i].Definition)
	}
	return gjson.Result{}
}

// OnlyReads reports whether the step's call changes nothing, as far as the server says.
func (l *Link) OnlyReads(step *suite.Step) bool {
	reads, known := l.reads.Load(step.Call)
	if !known {
		reads = step.Call == "" || l.Tool(step.Call).Get("annotations.readOnlyHint").Bool()
		l.reads.Store(step.Call, reads)
	}
	return reads.(bool)
}

// LinkOf returns the identity's session, and opens it at first use. If the
// handshake fails, it returns the call that stands for it.
func (t *Turn) LinkOf(ctx context.Context, k *Key) (*Link, *FailedOpen) {
	if l := t.Links[k.Identity]; l != nil {
		if l.Key == k {
			return l, nil
		}
		t.HangUp(ctx, l)
		delete(t.Links, k.Identity)
	}
	l, failure := t.Dial(ctx, k, Opening{})
	if failure == nil {
		t.Links[k.Identity] = l
	}
	return l, failure
}

// A FailedOpen is a handshake that did not succeed.
type FailedOpen struct {
	*session.Reply
	history.Interval
}

func (f *FailedOpen) Error() string {
	if f.Trouble != "" {
		return "no session could be opened: " + f.Trouble
	}
	return fmt.Sprintf("the server turned the session down with code %d: %s", f.Code(), f.Text)
}

func (t *Turn) subjectOf(k *Key) string {
	if t.Spec.Server != t.Suite.Server {
		return k.Identity + " in " + t.Spec.Name
	}
	return k.Identity
}

func (t *Turn) SetUpFor(kind history.PhaseKind, k *Key) pace.SetUp {
	s := pace.SetUp{Kind: kind, Step: t.Step.ID, Key: &k.Key, Hurried: t.Hurried, Revoked: k.Revoked.Load()}
	if t.Spec.Server != t.Suite.Server {
		s.Variant = t.Text(t.Spec.Name)
	}
	return s
}

// Dial opens a session that the caller has to hang up.
func (t *Turn) Dial(ctx context.Context, k *Key, how Opening) (l *Link, failure *FailedOpen) {
	t.Persist(ctx, k, func() *session.Reply {
		if l, failure = t.dialOnce(ctx, k, how); failure != nil {
			return failure.Reply
		}
		return nil
	})
	return l, failure
}

func (t *Turn) dialOnce(ctx context.Context, k *Key, how Opening) (l *Link, failure *FailedOpen) {
	l = &Link{Key: k, Subject: t.subjectOf(k), era: t.era.Load(), Opening: how}
	s := t.SetUpFor(history.PhaseOpen, k)
	s.Purpose, s.Variant = int(how.For), s.Variant+how.Revision
	t.Pacer.Phase(ctx, s, func() bool {
		limited, cancel := context.WithTimeout(ctx, max(t.Timeout(), t.Suite.Timeout))
		defer cancel()
		// On a page, a step's timeout is the wait for an element. Starting Chromium may well take longer.
		if t.Step.Timeout > 0 && t.Step.Load == nil && !t.Spec.Server.Page.IsSet() {
			limited, cancel = context.WithTimeout(limited, max(t.Step.Timeout, LeastHandshake))
			defer cancel()
		}
		start := t.Now()
		reply := t.connect(limited, l)
		if l.Took = t.Now().Sub(start); reply != nil {
			failure = &FailedOpen{reply, history.Interval{Start: start, End: t.Now()}}
		} else if declared := slices.Contains(l.Capabilities(), "tools"); how.For != ForProbe && declared {
			return t.listQuietly(ctx, l)
		} else if how.For != ForProbe && t.WatchesTools() {
			t.List(ctx, l) // it may serve tools all the same, and need not answer
		}
		return failure == nil
	})
	if failure != nil {
		if l.Connection != nil {
			t.collect(l)
		}
		return nil, failure
	}
	return l, nil
}

func (t *Turn) Notice(l *Link, text string) {
	t.Add(history.Event{Notice: &history.Notice{Step: t.Step.ID, Key: l.Key.Ref, At: t.Now(), Text: t.Text(text)}})
}

// Attend records what has happened on a link, and lists its tools again if they have changed.
func (t *Turn) Attend(ctx context.Context, l *Link) {
	if t.collect(l) {
		t.Relist(ctx, l)
	}
}

// collect records a link's events, and reports whether its tools may have changed.
func (t *Turn) collect(l *Link) (changed bool) {
	events := l.Events()
	l.Frames += events.Frames
	t.RecordEvents(l.Key, events)
	for _, ref := range events.Leaks {
		if !slices.Contains(l.leaked, ref) {
			l.leaked = append(l.leaked, ref)
			t.Leaked([]int{ref}, "", message.New("The server's stderr"))
		}
	}
	for _, text := range slices.Compact(events.Notices) {
		t.Notice(l, text)
	}
	return len(events.Notices) > 0
}

// RecordEvents records broken rules that need not end the scenario.
func (t *Turn) RecordEvents(k *Key, events session.Events) {
	for _, v := range events.Violations {
		detail := []message.Text{v.Text}
		if v.Frame != "" {
			_, leaks := t.Secrets.Scan(v.Frame)
			t.Leaked(leaks, "", message.New("The server's output"))
			if t.Step.Explore == nil || !gjson.Get(v.Frame, "result").Exists() { // explore keeps no result
				detail = append(detail, message.Of(printable.Cap(t.Content(v.Frame), 400)))
			}
		}
		if v.Provoked && t.Step.Explore != nil {
			t.Record.Survey.Omitted = append(t.Record.Survey.Omitted, message.New("The server does not take a JSON-RPC batch, which few clients send. %s", v.Text.Map(t.Text)))
			continue
		}
		t.Observe(history.Observation{Step: t.Step.ID, Rule: history.Protocol, Verdict: map[bool]history.Verdict{false: history.Fail}[v.Undecided], Detail: detail})
	}
	t.Leaked(events.Told, "", message.New("A message from the server"))
	for _, capability := range events.Asked {
		t.Observe(history.Observation{Step: t.Step.ID, Rule: history.PolicyRule, Verdict: history.Fail, Detail: []message.Text{
			message.New("The server asked %s's client for %s, which policy.grant does not give it.", k.Identity, capability),
		}})
	}
}

func (t *Turn) Leaked(refs []int, call string, where message.Text) {
	t.LeakedAt(t.Step.ID, refs, call, where)
}

func (t *Turn) closing(l *Link) pace.SetUp {
	s := t.SetUpFor(history.PhaseClose, l.Key)
	s.Variant += l.Opening.Revision
	return s
}

func (t *Turn) HangUp(ctx context.Context, l *Link) {
	s := t.closing(l)
	s.Hurried = s.Hurried || ctx.Err() != nil
	t.Pacer.Phase(ctx, s, func() bool {
		l.Close()
		return l.era == t.era.Load() // what a server does at the end of a session that it forgot shows nothing
	})
	if t.collect(l); l.Frames > 0 {
		t.Observe(history.Observation{Step: t.Step.ID, Rule: history.Protocol, Verdict: history.Pass, Count: l.Frames})
	}
}
