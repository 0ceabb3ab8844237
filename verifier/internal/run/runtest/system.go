// Package runtest runs suites against a system that is a few Go functions, on a fake clock. It is for the tests of the driver.
package runtest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Head starts a suite for a System, with the identity alice. It ends within the section keys.
const Head = `version: 1
server: {url: "http://server.example.test", headers: {Key: "${identity.key}"}}
identities: {alice: {owner: {id: 1}}}
keys:
  issue: {exec: [issue, "${identity.name}"], save: {key: data.key, key_id: data.id}}
  revoke: {exec: [revoke, "${identity.key}"]}
`

// A System issues and revokes keys. Unless a field says otherwise, it has one tool, "get", which works for a live key.
type System struct {
	// Offered are its tools.
	Offered []history.Tool
	// Answer, if set, may answer a call in the system's place. It returns nil to leave that to the system.
	Answer func(Call) *session.Reply
	// Refuses, if set, says whether an action such as "revoke" is turned down.
	Refuses func(action string) bool
	// OneKey has it hand out the same key each time.
	OneKey bool
	// MostKeys, if set, is how many live keys it allows.
	MostKeys int
	// Env has the suite's variables.
	Env map[string]string
	// FewSessions has the run go as init's first one on a slow server.
	FewSessions bool

	mu       sync.Mutex
	sessions int
	revoked  map[string]time.Time
	owners   map[string]string
	// Issued counts the keys. Log has each action's name and each call's tool, in order.
	Issued int
	Log    []string
}

// A Call is a call as the system sees it.
type Call struct {
	ID, Tool, Key string
	Args          map[string]any
	// Identity is whom the key was issued for.
	Identity string
	// Session counts from 1. Revoked is zero for a key that has not been.
	Session int
	Revoked time.Time
}

// OK is the answer to a call that succeeds.
func OK(result any) *session.Reply {
	return &session.Reply{Answered: true, OK: true, Text: expr.Text(result), Raw: expr.JSON(result)}
}

// Status is an error that comes as an HTTP status.
func Status(code int) *session.Reply { return &session.Reply{Answered: true, HTTPStatus: code} }

// Run carries out a suite, and returns its history. If interrupt is not nil, it gets the function that does what Ctrl-C does.
func (s *System) Run(t *testing.T, text string, o play.Options, interrupt *context.CancelFunc) (h *history.History) {
	t.Helper()
	spec, err := suite.Parse("suite.yaml", []byte(text), s.Env)
	testkit.Must(t, err)
	spec.FewSessions, spec.Services = s.FewSessions, nil // a service is only something to restart
	if o.System = s; o.History == nil {
		o.History = io.Discard
	}
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if interrupt != nil {
			*interrupt = cancel
		}
		h, err = run.Run(ctx, spec, o)
	})
	testkit.Must(t, err)
	return h
}

// Plan returns what a run of the suite would write.
func (s *System) Plan(t *testing.T, text string) (plan history.WritePlan) {
	t.Helper()
	spec, err := suite.Parse("suite.yaml", []byte(text), s.Env)
	testkit.Must(t, err)
	synctest.Test(t, func(t *testing.T) { plan, err = run.Plan(t.Context(), spec, play.Options{System: s}) })
	testkit.Must(t, err)
	return plan
}

// Live counts the keys that have been issued and not revoked.
func (s *System) Live() int { return s.Issued - len(s.revoked) }

// Act implements play.System.
func (s *System) Act(_ context.Context, a *suite.Action, scope *expr.Scope, _ time.Duration, _ action.Purpose) (action.Result, error) {
	args, err := expr.RenderList(a.Exec, scope)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.owners == nil {
		s.owners, s.revoked = map[string]string{}, map[string]time.Time{}
	}
	switch s.Log = append(s.Log, args[0]); {
	case s.Refuses != nil && s.Refuses(args[0]):
		return action.Result{Rejection: "it was turned down"}, err
	case args[0] == "issue" && s.MostKeys > 0 && s.Live() >= s.MostKeys:
		return action.Result{Status: http.StatusConflict, Rejection: "there are too many keys"}, err
	case args[0] == "issue":
		if !s.OneKey || s.Issued == 0 {
			s.Issued++
		}
		key := fmt.Sprintf("key-%d-of-the-system", s.Issued)
		s.owners[key] = args[1]
		return action.Result{Status: http.StatusCreated, Data: map[string]any{"key": key, "id": fmt.Sprint(s.Issued)}}, err
	case args[0] == "revoke":
		s.revoked[args[1]] = time.Now()
	}
	return action.Result{}, err
}

// Restart implements play.System.
func (s *System) Restart(context.Context, *suite.Step) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Log = append(s.Log, "restart")
	return nil
}

// Connect implements play.System. Any key opens a session.
func (s *System) Connect(_ context.Context, config session.Config) (dial.Connection, *session.Reply) {
	headers, _ := config.Headers(config.NewID())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions++
	return &connection{s, headers["Key"], s.sessions}, nil
}

type connection struct {
	*System
	key    string
	number int
}

func (c *connection) Call(ctx context.Context, id, tool string, args map[string]any) (reply *session.Reply) {
	time.Sleep(time.Millisecond)
	if ctx.Err() != nil {
		return &session.Reply{ID: id, Trouble: "it was cancelled"}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	call := Call{ID: id, Tool: tool, Key: c.key, Args: args, Session: c.number, Revoked: c.revoked[c.key]}
	if other, given := session.ExtrasOf(ctx).Headers["Key"]; given {
		call.Key, call.Revoked = other, c.revoked[other]
	}
	call.Identity = c.owners[call.Key]
	if c.Log = append(c.Log, tool); c.Answer != nil {
		reply = c.Answer(call)
	}
	switch {
	case reply != nil:
	case call.Revoked.IsZero() && strings.HasSuffix(call.Key, "-of-the-system"):
		reply = OK("")
	default:
		reply = Status(401)
	}
	reply.ID = id
	return reply
}

func (c *connection) Tools(context.Context) ([]history.Tool, *session.Reply) {
	if c.Offered != nil {
		return c.Offered, nil
	}
	return []history.Tool{{Name: "get", Definition: json.RawMessage(`{"annotations":{"readOnlyHint":true}}`)}}, nil
}

func (*connection) Request(_ context.Context, id, _ string, _ map[string]any) *session.Reply {
	return &session.Reply{ID: id, Answered: true, RPCCode: -32601}
}
func (*connection) Server() history.Server { return history.Server{Name: "test"} }
func (*connection) Capabilities() []string { return []string{"tools"} }
func (*connection) Events() session.Events { return session.Events{} }
func (*connection) Close()                 {}
