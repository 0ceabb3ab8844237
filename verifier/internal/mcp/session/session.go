// Package session holds one MCP session with a server, through mcp-go.
//
// mcp-go does the handshake and the transports. Requests bypass its typed
// client, which rounds large numbers, loses error codes and may send a call twice.
package session

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/protocol"
)

// MaxMessage is the size of the largest message that a server may send.
const MaxMessage = 16 << 20

// probeTimeout is how long a server gets to answer server/discover before the
// older handshake is tried. Some never answer it.
const probeTimeout = 1500 * time.Millisecond

var silent = slog.New(slog.NewTextHandler(io.Discard, nil))

// An Endpoint is a server as one identity reaches it.
type Endpoint struct {
	// Command is set for stdio, URL for HTTP.
	Command *proc.Command
	URL     string
	// SSE is set for the old HTTP+SSE transport.
	SSE bool
	TLS *tls.Config
	// Stderr, if set, gives a writer for a copy of a child's stderr.
	Stderr func() io.Writer
	// Headers and Meta, if set, give the values for the request with that call id.
	Headers, Meta func(id string) (map[string]string, error)
	NewID         func() string
	Secrets       *secret.Set
}

// Config says how to open a session.
type Config struct {
	Endpoint
	// Pin is the only revision to accept. Hint is one that worked before.
	Pin, Hint string
	// Listen opens the stream on which an HTTP server announces changes.
	Listen bool
	// Known are the server's tools, for a session that will not list them.
	Known   []history.Tool
	Grant   []string
	Roots   []string
	Schemas *protocol.Schemas
	Version string
}

// A Session is open until Close. One request may be in flight at a time.
type Session struct {
	// tasks has the names of the tools that run as tasks.
	tasks   sync.Map
	config  Config
	wire    *wire
	client  *client.Client
	watcher *protocol.Watcher
	stop    context.CancelFunc
	child   *child
	http    *http.Client
	guard   Guard
	nextID  atomic.Int64
	// overhear, while it is set, is shown every frame.
	overhear atomic.Pointer[func(string)]

	info         history.Server
	capabilities gjson.Result
	// definitions lets a call repeat arguments as headers, where its tool asks for that.
	definitions map[string]json.RawMessage

	mu     sync.Mutex
	events Events
}

// Events is what happened on a session besides replies.
type Events struct {
	// Frames is how many messages were checked for Violations.
	Frames     int
	Violations []protocol.Violation
	// Asked lists the capabilities that the server used without a grant.
	Asked []string
	// Notices describe changes to the tool list.
	Notices []string
	// Leaks are the keys that have appeared on stderr.
	Leaks []int
	// Told are the keys in the handshake and in messages that the server sent unasked.
	Told []int
}

// Open makes the handshake. If that fails it returns the closed session, for
// its Events, and the reply that ended it.
func Open(ctx context.Context, config Config) (*Session, *Reply) {
	if config.SSE {
		config.Hint = cmp.Or(config.Hint, mcp.LATEST_LEGACY_PROTOCOL_VERSION)
	}
	s, failure := attempt(ctx, config, cmp.Or(config.Pin, config.Hint))
	if config.Pin != "" || config.Hint != "" {
		return s, failure
	}
	// Some servers exit on server/discover, or turn it down in a way that mcp-go
	// takes as final; one that was merely slow to start may know nothing older.
	for _, revision := range []string{mcp.LATEST_LEGACY_PROTOCOL_VERSION, mcp.LATEST_PROTOCOL_VERSION} {
		if failure == nil || ctx.Err() != nil || failure.HTTPStatus == http.StatusUnauthorized || failure.HTTPStatus == http.StatusForbidden ||
			mcp.IsModernProtocol(revision) && failure.RPCCode == 0 {
			break
		}
		s, failure = attempt(ctx, config, revision)
	}
	return s, failure
}

func attempt(ctx context.Context, config Config, revision string) (*Session, *Reply) {
	s := &Session{config: config, watcher: protocol.NewWatcher(config.Schemas), definitions: HeaderDefinitions(config.Known)}
	s.nextID.Store(100) // mcp-go numbers the handshake's requests from 1
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	if err := s.connect(ctx); err != nil {
		stop()
		return s, &Reply{ID: config.NewID(), Trouble: err.Error()}
	}
	err := s.handshake(ctx, life, revision)
	// A child that is slow to start answers server/discover after we have given up on that, and then takes no older handshake.
	if last := s.wire.last.Load(); err != nil && revision == "" && s.child != nil && last != nil && last.RPCCode == mcp.UNSUPPORTED_PROTOCOL_VERSION {
		err = s.handshake(ctx, life, mcp.LATEST_PROTOCOL_VERSION)
	}
	if err == nil {
		return s, nil
	}
	failure := s.wire.last.Load()
	if failure == nil || failure.OK {
		failure = &Reply{ID: config.NewID(), Trouble: err.Error()}
	}
	s.Close()
	return s, failure
}

func (s *Session) connect(ctx context.Context) (err error) {
	s.noteTasks(s.config.Known)
	s.wire = &wire{session: s}
	if s.config.Command != nil {
		if s.child, err = startChild(ctx, s.config.Endpoint, &s.guard, s.watch); err != nil {
			return err
		}
		stdio := transport.NewIO(s.child, s.child, nil)
		transport.WithCommandLogger(silent)(stdio)
		s.wire.BidirectionalInterface = stdio
		return nil
	}
	s.http = NewHTTPClient(s.config.Endpoint, &s.guard, s.watch)
	if s.config.SSE {
		old, err := transport.NewSSE(s.config.URL, transport.WithHTTPClient(s.http), transport.WithSSELogger(silent), transport.WithMaxMessageBytes(MaxMessage), transport.WithResponseTimeout(24*time.Hour))
		s.wire.BidirectionalInterface = oldTransport{old}
		return err
	}
	options := []transport.StreamableHTTPCOption{
		transport.WithHTTPBasicClient(s.http),
		transport.WithHTTPLogger(silent), transport.WithHTTPMaxMessageBytes(MaxMessage),
	}
	if s.config.Listen {
		options = append(options, transport.WithContinuousListening()) //nolint:staticcheck // the older revisions have no other way
	}
	s.wire.BidirectionalInterface, err = transport.NewStreamableHTTP(s.config.URL, options...)
	return err
}

// oldTransport is HTTP+SSE, on which mcp-go does not pass a server's requests on.
type oldTransport struct{ *transport.SSE }

func (oldTransport) SetRequestHandler(transport.RequestHandler) {}

func (s *Session) watch(frame string) {
	if s.watcher.Frame(frame); strings.Contains(frame, `"method"`) && gjson.Get(frame, "method").Exists() {
		s.scan(frame)
	}
	if overhear := s.overhear.Load(); overhear != nil {
		(*overhear)(frame)
	}
}

func (s *Session) scan(text string) {
	_, keys := s.config.Secrets.Scan(text)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events.Told = slices.Compact(slices.Sorted(slices.Values(append(s.events.Told, keys...))))
}

func (s *Session) handshake(ctx, life context.Context, revision string) error {
	options := []client.ClientOption{client.WithDiscoverTimeout(probeTimeout), client.WithManualInputRoundTrips()}
	if revision != "" {
		options = append(options, client.WithProtocolVersion(revision), client.WithDiscoverTimeout(time.Hour))
	}
	s.client = client.NewClient(s.wire, options...)
	// The old transport opens its stream here, and may be turned away.
	trip, starting := &Trip{ID: s.config.NewID()}, life
	if s.config.SSE {
		starting = WithTrip(life, trip)
	}
	started := context.AfterFunc(ctx, s.stop)
	if err := s.client.Start(starting); !started() || err != nil {
		reply := &Reply{ID: trip.ID}
		s.wire.failed(ctx, err, trip, "", reply)
		s.wire.last.Store(reply)
		return cmp.Or(err, ctx.Err())
	}
	var request mcp.InitializeRequest
	request.Params.ClientInfo, request.Params.Capabilities = s.clientInfo(), s.clientCapabilities()
	result, err := s.client.Initialize(ctx, request)
	if err != nil {
		return fmt.Errorf("the handshake failed: %w", err)
	}
	negotiated := s.client.ProtocolVersion()
	if s.config.Pin != "" && negotiated != s.config.Pin {
		return fmt.Errorf("the suite pins revision %s, but the server negotiated %s", s.config.Pin, negotiated)
	}
	s.info = history.Server{Name: result.ServerInfo.Name, Version: result.ServerInfo.Version, Protocol: negotiated}
	s.scan(s.wire.handshake)
	s.capabilities = gjson.Get(s.wire.handshake, "capabilities")
	s.watcher.Negotiated(negotiated, s.capabilities)
	if s.modern() && s.config.Listen && s.capabilities.Get("tools.listChanged").Bool() {
		// If the subscription fails, the list at the session's end still shows a change.
		_, err = s.client.ListenAsync(life, mcp.SubscriptionFilter{ToolsListChanged: true}, nil)
	}
	return err
}

func (s *Session) modern() bool { return mcp.IsModernProtocol(s.info.Protocol) }

func (s *Session) clientInfo() mcp.Implementation {
	return mcp.Implementation{Name: "mcpverify", Version: s.config.Version}
}

func (s *Session) clientCapabilities() (c mcp.ClientCapabilities) {
	if slices.Contains(s.config.Grant, "sampling") {
		c.Sampling = &mcp.SamplingCapability{}
	}
	if slices.Contains(s.config.Grant, "roots") {
		c.Roots = &struct {
			ListChanged bool `json:"listChanged,omitempty"`
		}{}
	}
	return c
}

// Server returns the name, version and revision from the handshake.
func (s *Session) Server() history.Server { return s.info }

// Capabilities returns the names of the capabilities that the server declared.
func (s *Session) Capabilities() []string { return CapabilityNames(s.capabilities) }

// CapabilityNames lists the capabilities in a handshake's capabilities object.
func CapabilityNames(capabilities gjson.Result) (names []string) {
	for name, value := range capabilities.Map() {
		// SDKs send an empty "experimental" unasked; it declares nothing.
		if value.Type != gjson.Null && (name != "experimental" || len(value.Map()) > 0) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Events returns what has happened since it was last called.
func (s *Session) Events() Events {
	s.mu.Lock()
	events := s.events
	s.events = Events{}
	s.mu.Unlock()
	events.Frames, events.Violations = s.watcher.Drain()
	if s.child != nil {
		events.Leaks = s.child.stderr.Keys()
	}
	return events
}

// Close ends the session and, on stdio, the child with all its descendants.
func (s *Session) Close() {
	// A server that cannot be told goodbye is no finding: its key may be revoked.
	_ = s.wire.Close()
	s.stop()
	if s.child != nil {
		s.child.stop()
	}
}

// trouble says why a request got no answer.
func (s *Session) trouble(ctx context.Context, err error, reply *Reply) {
	switch excess := s.guard.Refuse(nil); {
	case excess != nil:
		reply.Trouble = "the server was cut off: " + excess.Error()
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		reply.Trouble = "the server did not answer in time; if it is only slow, raise timeout"
		if s.child != nil && s.child.stderr.Excerpt() != "" {
			reply.Trouble += ". Its stderr: " + s.child.stderr.Excerpt()
		}
	case ctx.Err() != nil:
		reply.Trouble = "the run was interrupted"
	case s.child != nil:
		s.child.explain(err, reply)
	default:
		reply.Broken = true
		reply.Trouble = fmt.Sprintf("no answer from the server (%v); check that it is running and that server.url is right", err)
	}
}
