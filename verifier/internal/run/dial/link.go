// Package dial opens and closes sessions with the server under test, lists their tools, and records what happens on them.
package dial

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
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
	Key *credential.Key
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
	// Used is set by a call, after which the list has to be looked at again.
	Used atomic.Bool
	// Stdio is set if the server is our child.
	Stdio bool
	// Opening is how it was opened, and Took how long the handshake was.
	Opening Opening
	Took    time.Duration
	// restarts is the run's count of restarts when it opened.
	restarts int64
	Frames   int
	leaked   []int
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

// Revisions that a step may need a session of.
const (
	// WithBatches is the only one that has them.
	WithBatches = "2025-03-26"
	// WithSessions is the last that has them.
	WithSessions = "2025-11-25"
)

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

// ToolNames returns the names of the tools.
func ToolNames(tools []history.Tool) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return names
}

// A Failure is a handshake that did not succeed.
type Failure struct {
	*session.Reply
	history.Interval
}

func (f *Failure) Error() string {
	if f.Trouble != "" {
		return "no session could be opened: " + f.Trouble
	}
	return fmt.Sprintf("the server turned the session down with code %d: %s", f.Code(), f.Text)
}

// Forgotten notes that the server has forgotten the session.
func (l *Link) Forgotten() { l.restarts = -1 }

// SlowStart is how long a child has to take to start, for that to be most of a run's time.
const SlowStart = 2 * time.Second

// IsSlowChild reports whether the server is one that does.
func (l *Link) IsSlowChild() bool { return l.Stdio && l.Took > SlowStart }
