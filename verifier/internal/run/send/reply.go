package send

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"unique"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/tap"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// StandIn makes a failed handshake the call that it kept from being sent.
func (s *Sender) StandIn(x *Exchange, failure *dial.Failure) {
	x.Reply, x.Call.ID, x.Call.Interval, x.Call.Handshake = failure.Reply, failure.ID, failure.Interval, true
	s.NoteReply(x, nil)
	if x.Call.Outcome != history.OutcomeRefused && x.Call.Probe == history.ProbeNew && x.Reply.Exited {
		x.Call.Outcome = history.OutcomeError // the key worked a moment ago, so this is the server's answer
	}
}

// NoteReply writes down what came back for a call.
func (s *Sender) NoteReply(x *Exchange, requests []tap.Request) {
	call, reply := x.Call, x.Reply
	if x.Step.Call != "" {
		s.Sessions.MarkFailure(reply, x.Key)
	}
	args := x.Args
	if args == nil {
		args = map[string]any{}
	}
	x.Scope = dial.WithReply(x.Scope, reply).With("args", args).With("requests", sync.OnceValue(func() any { return tap.Values(requests) }))
	call.Code, call.Foreign, call.NeedsInput, call.Tapped = reply.Code(), reply.Foreign, reply.NeedsInput, len(requests)
	call.Rounds = reply.Rounds
	switch refused := s.Sessions.Refuses(reply, x.Key) || x.Key.Withdrawn && call.Code == http.StatusForbidden; {
	case s.Sessions.IsLimited(reply, x.Key):
		call.Outcome, call.Limited = history.OutcomeError, true
	case refused && x.Key.HasExpired():
		call.Outcome, reply.Trouble = history.OutcomeUnknown, "the token had expired, and could not be renewed"
	case refused:
		call.Outcome = history.OutcomeRefused
	case x.Step.Generated && call.NoTool && x.Key.Revoked.Load() && reply.RPCCode != 0 && !reply.Foreign:
		call.Outcome = history.OutcomeRefused // keys.refused speaks of tools. A resource or a prompt has only JSON-RPC errors to refuse with
	case !reply.Answered:
		call.Outcome = history.OutcomeUnknown
	case reply.OK:
		call.Outcome = history.OutcomeOK
	default:
		call.Outcome = history.OutcomeError
	}
	for _, request := range requests[:min(len(requests), 100)] {
		call.Requests = append(call.Requests, history.Request{Method: request.Method, URL: s.Log.Text(request.URL), Status: request.Status})
	}
	s.describeCall(x)
}

// mostOfAnError is how many bytes of an explored call's error are kept.
const mostOfAnError = 300

// describeCall keeps the call's texts, and notes keys in its result.
func (s *Sender) describeCall(x *Exchange) {
	call, reply := x.Call, x.Reply
	for name, e := range x.Step.Save {
		// A token that the step is about to save is in this very result.
		if value, _ := e.Eval(x.Scope); vocabulary.IsSecretVariable(name) && value != nil {
			s.Log.MaskVariable(name, expr.Text(value))
		}
	}
	_, leaks := s.Log.Secrets.Scan(reply.Raw)
	s.Log.Leaked(leaks, call.ID, message.New("The result of %s", call.Tool))
	if !s.Log.IsStated(call.Tool) {
		call.Tool = s.Log.Text(call.Tool)
	}
	if len(x.Args) > 0 {
		call.Args = unique.Make(s.Log.Text(expr.JSON(x.Args))).Value() // a load repeats them
		call.Secret = strings.Contains(call.Args, secret.Mask)
	}
	if reply.OK && !call.Concurrent {
		call.Form = reply.Form()
	}
	switch text := cmp.Or(reply.Trouble, reply.Text, reply.Structured); {
	case x.Step.Generated && reply.OK:
		call.Size, call.Digest = len(text), fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		call.Prose = reply.IsProse()
		s.Log.Secrets.WatchFields(cmp.Or(reply.Structured, text), history.ResultSecret)
		s.Results.Store(call.ID, printable.Cap(text, 4096))
	case x.Step.Generated:
		call.Text = printable.Cap(s.Log.Content(text), mostOfAnError)
	case !call.Concurrent || call.Outcome != history.OutcomeOK || s.Plan.Recorded: // a load's successes are too many to keep
		s.Log.Secrets.AddFields(reply.Structured)
		call.Text = s.Log.Content(text)
	case len(x.Step.Expect) > 0: // a condition that fails shows what it read
		s.Log.Secrets.AddFields(cmp.Or(reply.Structured, text))
	}
}
