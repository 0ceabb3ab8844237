package drive

import (
	"context"
	"fmt"
	"slices"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/session"
)

// A connection is an MCP session or a page.
type connection interface {
	Call(ctx context.Context, id, tool string, args map[string]any) *session.Reply
	Request(ctx context.Context, id, method string, params map[string]any) *session.Reply
	Tools(ctx context.Context) ([]history.Tool, *session.Reply)
	Server() history.Server
	Capabilities() []string
	Events() session.Events
	Close()
}

// A link is a connection made with one key.
type link struct {
	connection
	key *key
	// subject is its tool list's name in the lock file.
	subject string
	// page is set if the connection is one, and home is the path that it first showed.
	page *browser.Page
	home string
	// tools is nil until they have been listed; digest stands for them.
	tools  []history.Tool
	digest string
	// used is set by a call, after which the list has to be looked at again.
	used   bool
	frames int
	leaked []int
}

// A purpose says how much of a session's opening is needed.
type purpose int

const (
	forScenario purpose = iota
	forLoad             // no stream for announcements
	forProbe            // nor a tool list: its refusal must not stand in for the call's
)

// linkOf returns the identity's session, and opens it at first use. If the
// handshake fails, it returns the call that stands for it.
func (t *turn) linkOf(ctx context.Context, k *key) (*link, *failedOpen) {
	if l := t.links[k.Identity]; l != nil {
		if l.key == k {
			return l, nil
		}
		t.hangUp(ctx, l)
		delete(t.links, k.Identity)
	}
	l, failure := t.dial(ctx, k, forScenario)
	if failure == nil {
		t.links[k.Identity] = l
	}
	return l, failure
}

// A failedOpen is a handshake that did not succeed.
type failedOpen struct {
	*session.Reply
	history.Interval
}

func (f *failedOpen) Error() string {
	if f.Trouble != "" {
		return "no session could be opened: " + f.Trouble
	}
	return fmt.Sprintf("the server turned the session down with code %d: %s", f.Code(), f.Text)
}

func (t *turn) subjectOf(k *key) string {
	if t.spec.Server != t.suite.Server {
		return k.Identity + " in " + t.spec.Name
	}
	return k.Identity
}

func (t *turn) setUpFor(kind history.PhaseKind, k *key) setUp {
	return setUp{kind: kind, step: t.step.ID, key: &k.Key, subject: t.subjectOf(k), hurried: t.hurried}
}

func (t *turn) dial(ctx context.Context, k *key, why purpose) (l *link, failure *failedOpen) {
	l = &link{key: k, subject: t.subjectOf(k)}
	s := t.setUpFor(history.PhaseOpen, k)
	if why != forScenario {
		s.subject += fmt.Sprint(" for ", why)
	}
	t.ledger.phase(ctx, s, func() {
		limited, cancel := context.WithTimeout(ctx, max(t.timeout(), t.suite.Timeout))
		defer cancel()
		if t.step.Timeout > 0 && t.step.Load == nil {
			limited, cancel = context.WithTimeout(limited, max(t.step.Timeout, leastHandshake))
			defer cancel()
		}
		start := t.now()
		if reply := t.connect(limited, l, why); reply != nil {
			failure = &failedOpen{reply, history.Interval{Start: start, End: t.now()}}
		} else if why != forProbe && slices.Contains(l.Capabilities(), "tools") {
			t.listQuietly(limited, l)
		}
	})
	if failure != nil {
		if l.connection != nil {
			t.collect(l)
		}
		return nil, failure
	}
	return l, nil
}

func (t *turn) notice(l *link, text string) {
	t.add(history.Event{Notice: &history.Notice{Step: t.step.ID, Key: l.key.Ref, At: t.now(), Text: t.text(text)}})
}

// attend records what has happened on a link, and lists its tools again if they have changed.
func (t *turn) attend(ctx context.Context, l *link) {
	if t.collect(l) {
		t.relist(ctx, l)
	}
}

// collect records a link's events, and reports whether its tools may have changed.
func (t *turn) collect(l *link) (changed bool) {
	events := l.Events()
	l.frames += events.Frames
	t.recordEvents(l.key, events)
	for _, ref := range events.Leaks {
		if !slices.Contains(l.leaked, ref) {
			l.leaked = append(l.leaked, ref)
			t.leaked([]int{ref}, "", "The server's stderr")
		}
	}
	for _, text := range slices.Compact(events.Notices) {
		t.notice(l, text)
	}
	return len(events.Notices) > 0
}

// recordEvents records broken rules that need not end the scenario.
func (t *turn) recordEvents(k *key, events session.Events) {
	for _, v := range events.Violations {
		detail := []string{v.Text}
		if v.Frame != "" {
			_, leaks := t.secrets.Scan(v.Frame)
			t.leaked(leaks, "", "The server's output")
			detail = append(detail, printable.Cap(t.secrets.Mask(v.Frame), 400))
		}
		t.observe(history.Observation{Step: t.step.ID, Rule: history.Protocol, Verdict: history.Fail, Detail: detail})
	}
	t.leaked(events.Told, "", "A message from the server")
	for _, capability := range events.Asked {
		t.observe(history.Observation{Step: t.step.ID, Rule: history.PolicyRule, Verdict: history.Fail, Detail: []string{
			fmt.Sprintf("The server asked %s's client for %s, which policy.grant does not give it.", k.Identity, capability),
		}})
	}
}

func (t *turn) leaked(refs []int, call, where string) { t.leakedAt(t.step.ID, refs, call, where) }

func (r *run) leakedAt(step int, refs []int, call, where string) {
	for _, ref := range refs {
		r.state.Lock()
		name := r.keys[ref-1].name()
		r.state.Unlock()
		r.observe(history.Observation{Step: step, Rule: history.SecretLeak, Verdict: history.Fail, Key: ref, Call: call, Detail: []string{
			fmt.Sprintf("%s contains the value of %s, plain or encoded.", where, name),
		}})
	}
}

func (t *turn) hangUp(ctx context.Context, l *link) {
	s := t.setUpFor(history.PhaseClose, l.key)
	s.hurried = s.hurried || ctx.Err() != nil
	t.ledger.phase(ctx, s, l.Close)
	if t.collect(l); l.frames > 0 {
		t.observe(history.Observation{Step: t.step.ID, Rule: history.Protocol, Verdict: history.Pass, Count: l.frames})
	}
}
