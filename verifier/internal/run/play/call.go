package play

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"unique"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/internal/vocabulary"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/tap"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// An Exchange is one call, from its arguments to its record.
type Exchange struct {
	Step *suite.Step
	Key  *Key
	Args map[string]any
	// Scope is what the step's conditions read, once the call has been made.
	Scope *expr.Scope
	Call  *history.Call
	Reply *session.Reply
	// FirstRow is how many rows had been read before the call.
	FirstRow int
	// Repeatable is set if the call may be made again when its answer is lost. Throttled is set if it had to wait out a rate limit.
	Repeatable, Throttled bool
	extras                session.Extras
}

// Prepare evaluates a step's arguments.
func (t *Turn) Prepare(step *suite.Step, k *Key) (*Exchange, error) {
	x := &Exchange{Step: step, Key: k, Call: &history.Call{
		ID: t.NewID(), Step: step.ID, Key: k.Ref, Tool: cmp.Or(step.Call, step.Request), NoTool: step.Call == "", Expected: step.Outcome, Asks: asksOf(step),
	}}
	x.Scope = t.ScopeFor(k, x.Call.ID)
	filled, err := step.Args.Fill(x.Scope)
	if err != nil {
		return nil, message.Errorf("the args cannot be evaluated: %w", err)
	}
	var isObject bool
	if x.Args, isObject = filled.(map[string]any); !isObject && filled != nil {
		return nil, message.Errorf("the args are not a mapping from names to values")
	}
	if step.Generated {
		x.Args = t.withOwnID(x.Args, x.Call.ID)
	}
	t.Secrets.AddArguments(x.Args)
	if step.Cancel > 0 || step.Outage {
		x.Call.Expected = ""
	}
	return x, t.prepareExtras(x)
}

// asksOf copies what a step says of its call, or returns nil if it says nothing.
func asksOf(step *suite.Step) *history.Asks {
	status := expectsStatus(step)
	if step.Rows == nil && !status {
		return nil
	}
	asks := &history.Asks{Status: status}
	if step.Rows != nil {
		asks.Rows = &step.Rows.Count
	}
	if step.Rows != nil && step.Cancel == 0 && !step.Outage {
		asks.RowsFor = step.Outcome
	}
	return asks
}

// Asks returns the call's Asks for a step to add to.
func (x *Exchange) Asks() *history.Asks {
	x.Call.Asks = cmp.Or(x.Call.Asks, &history.Asks{})
	return x.Call.Asks
}

func (t *Turn) prepareExtras(x *Exchange) (err error) {
	step := x.Step
	meta, err := step.Meta.Fill(x.Scope)
	x.extras.Meta, _ = meta.(map[string]any)
	if x.extras.Batch = step.Batch; err != nil || step.Headers == nil && step.Session == "" {
		return err
	}
	x.extras.Headers = map[string]string{}
	if step.Session != "" {
		e, err := t.Endpoint(x.Key)
		if err == nil && e.Headers != nil {
			x.extras.Headers, err = e.Headers(x.Call.ID)
		}
		if err != nil {
			return err
		}
	}
	own, err := t.actions.Headers(step.Headers, x.Scope)
	maps.Copy(x.extras.Headers, own)
	return err
}

func (t *Turn) sendOnce(ctx context.Context, l *Link, x *Exchange) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(x.Step.Cancel, x.Step.Timeout, t.Timeout()))
	defer cancel()
	if x.extras.Headers != nil || x.extras.Meta != nil || x.extras.Batch {
		ctx = session.WithExtras(ctx, x.extras)
	}
	watched := t.Tap != nil && !x.Call.Concurrent && !x.Step.Outage
	if watched {
		t.Tap.Begin()
	}
	x.Call.Stdio, x.Call.Start = l.stdio, t.Now()
	l.used.Store(true)
	if x.Step.Call != "" {
		x.Reply = l.Call(ctx, x.Call.ID, x.Step.Call, x.Args)
	} else {
		x.Reply = l.Request(ctx, x.Call.ID, x.Step.Request, x.Args)
	}
	x.Call.End = t.Now()
	var requests []tap.Request
	if watched {
		requests = t.Tap.End(t.Suite.RowsFor(x.Step).PerRequest && x.Reply.OK)
	}
	t.NoteReply(x, requests)
	if x.Step.Cancel > 0 && x.Call.Outcome == history.OutcomeUnknown && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		x.Call.Cancelled, x.Call.Text = true, "it was cancelled"
	}
	if x.Call.Outcome == history.OutcomeError {
		schema := l.Tool(x.Step.Call).Get("inputSchema").Raw
		x.Call.Malformed = x.Call.Malformed || schema != "" && t.Schemas.Rejects(schema, cmp.Or(strings.TrimPrefix(expr.JSON(x.Args), "null"), "{}"))
	}
	if x.Call.Outcome == history.OutcomeOK && x.Key.duty != nil && !x.Key.Revoked.Load() && x.Step.Call != "" && l.Page == nil && l.OnlyReads(x.Step) {
		x.Key.harmless.LoadOrStore(x.Step.Call, &harmlessCall{t.Scenario, x.Step.Call, x.Args, l.Offered})
	}
}

// Renew is for a call that met a session which the server has forgotten. The
// protocol then demands a new one; the call was not carried out, and is prepared again.
func (t *Turn) Renew(ctx context.Context, l *Link, x *Exchange) *Exchange {
	if !x.Reply.Expired || x.Call.Outcome == history.OutcomeRefused || x.Key.Revoked.Load() || x.Step.ExpectsStatus() && x.Step.Outcome != history.OutcomeOK {
		return nil
	}
	again, err := t.Prepare(x.Step, x.Key)
	if err != nil {
		return nil
	}
	again.Call.Probe, again.Call.Concurrent, again.Call.Expected = x.Call.Probe, x.Call.Concurrent, x.Call.Expected
	again.Call.Asks, again.Repeatable = x.Call.Asks, x.Repeatable
	t.Add(history.Event{Phase: &history.Phase{Kind: history.PhaseOpen, Variant: "expired", Failed: true, Step: t.Step.ID, Key: x.Key.Ref, Interval: x.Call.Interval}})
	l.era = -1
	t.HangUp(ctx, l)
	return again
}

// StandIn makes a failed handshake the call that it kept from being sent.
func (t *Turn) StandIn(x *Exchange, failure *FailedOpen) {
	x.Reply, x.Call.ID, x.Call.Interval, x.Call.Handshake = failure.Reply, failure.ID, failure.Interval, true
	t.NoteReply(x, nil)
	if x.Call.Outcome != history.OutcomeRefused && x.Call.Probe == history.ProbeNew && x.Reply.Exited {
		x.Call.Outcome = history.OutcomeError // the key worked a moment ago, so this is the server's answer
	}
}

func callValue(reply *session.Reply) map[string]any {
	return map[string]any{
		"id": reply.ID, "traceparent": auditrow.Traceparent(reply.ID), "ok": reply.OK, "is_error": reply.IsError, "text": reply.Text,
		"http_status": int64(reply.HTTPStatus), "rpc_code": int64(reply.RPCCode), "code": int64(reply.Code()),
	}
}

// once makes a lazy value that is computed at most once. Scopes are read by one goroutine at a time.
func once[T any](compute func() T) func() any {
	var value any
	return func() any {
		if compute != nil {
			value, compute = compute(), nil
		}
		return value
	}
}

func withReply(scope *expr.Scope, reply *session.Reply) *expr.Scope {
	return scope.With("call", once(func() map[string]any { return callValue(reply) })).With("data", once(reply.Data))
}

func (r *Run) Refused(reply *session.Reply, scope *expr.Scope) bool {
	// Most calls succeed and carry no code, and the default condition is about the code.
	if reply.OK && r.Suite.Keys.Refused.Source == suite.DefaultRefused && reply.Code() == 0 {
		return false
	}
	return (reply.Answered || reply.Exited) && r.Suite.Keys.Refused.Holds(withReply(scope, reply))
}

// NoteReply writes down what came back for a call.
func (t *Turn) NoteReply(x *Exchange, requests []tap.Request) {
	call, reply := x.Call, x.Reply
	args := x.Args
	if args == nil {
		args = map[string]any{}
	}
	x.Scope = withReply(x.Scope, reply).With("args", args).With("requests", once(func() []any { return tap.Values(requests) }))
	call.Code, call.Foreign, call.NeedsInput, call.Tapped = reply.Code(), reply.Foreign, reply.NeedsInput, len(requests)
	call.Rounds = reply.Rounds
	switch refused := t.Refused(reply, x.Scope) || x.Key.withdrawn && call.Code == http.StatusForbidden; {
	case t.isLimited(reply, x.Key):
		call.Outcome, call.Limited = history.OutcomeError, true
	case refused && x.Key.expired():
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
		call.Requests = append(call.Requests, history.Request{Method: request.Method, URL: t.Text(request.URL), Status: request.Status})
	}
	t.describeCall(x)
}

// isProse reports whether a result is words and no data.
func isProse(reply *session.Reply) bool {
	return strings.TrimSpace(reply.Text) != "" && !nesting.Valid(reply.Text)
}

// mostOfAnError is how many bytes of an explored call's error are kept.
const mostOfAnError = 300

// describeCall keeps the call's texts, and notes keys in its result.
func (t *Turn) describeCall(x *Exchange) {
	call, reply := x.Call, x.Reply
	for name, e := range x.Step.Save {
		// A token that the step is about to save is in this very result.
		if value, _ := e.Eval(x.Scope); vocabulary.IsSecretVariable(name) && value != nil {
			t.MaskVariable(name, expr.Text(value))
		}
	}
	_, leaks := t.Secrets.Scan(reply.Raw)
	t.Leaked(leaks, call.ID, message.New("The result of %s", call.Tool))
	if !t.IsStated(call.Tool) {
		call.Tool = t.Text(call.Tool)
	}
	if len(x.Args) > 0 {
		call.Args = unique.Make(t.Text(expr.JSON(x.Args))).Value() // a load repeats them
		call.Secret = strings.Contains(call.Args, secret.Mask)
	}
	switch text := cmp.Or(reply.Trouble, reply.Text, reply.Structured); {
	case x.Step.Generated && reply.OK:
		call.Size, call.Digest = len(text), fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		call.Prose = x.Key.Bogus && isProse(reply)
		t.Secrets.WatchFields(cmp.Or(reply.Structured, text), history.ResultSecret)
		t.results.Store(call.ID, printable.Cap(text, 4096))
	case x.Step.Generated:
		call.Text = printable.Cap(t.Content(text), mostOfAnError)
	case !call.Concurrent || call.Outcome != history.OutcomeOK || t.Plan.Recorded: // a load's successes are too many to keep
		t.Secrets.AddFields(reply.Structured)
		call.Text = t.Content(text)
	case len(x.Step.Expect) > 0: // a condition that fails shows what it read
		t.Secrets.AddFields(cmp.Or(reply.Structured, text))
	}
}

// Finish records the call and, if wait is set, waits for its rows.
func (t *Turn) Finish(ctx context.Context, x *Exchange, wait bool) {
	t.Pacer.AfterCall(ctx, x.Call, &x.Key.Key, x.FirstRow, wait)
	t.Add(history.Event{Call: x.Call})
}

// MakeWay waits until no earlier work can leave a row that this call would take for its own.
func (t *Turn) MakeWay(ctx context.Context, x *Exchange) {
	a := t.Suite.Audit
	// Which of two failed calls gets a row matters only to the rules on outcome and action.
	if a != nil && (x.Step.Outcome == history.OutcomeOK || x.Step.Rows != nil || a.Attempts || a.Refusals || len(a.Actions) > 0 || a.Mapping[history.FieldOutcome] != "") {
		t.Pacer.BeforeCall(ctx, &x.Key.Key)
	}
	if x.Step.Outcome == history.OutcomeError || x.Step.Cancel > 0 || t.Suite.RowsFor(x.Step).Open {
		t.Pacer.BeforeOpenCall(ctx, &x.Key.Key)
	}
	t.Pacer.CatchUp(ctx)
	x.FirstRow = t.Pacer.Position()
}

// SomeID stands for ${call.id} in the arguments that explore drafts. Each call gets its own id in its place.
func (r *Run) SomeID() string { return r.someID }

func (r *Run) withOwnID(args map[string]any, id string) map[string]any {
	text := expr.JSON(args)
	if own := strings.NewReplacer(auditrow.Traceparent(r.SomeID()), auditrow.Traceparent(id), r.SomeID(), id).Replace(text); own != text {
		args, _ = expr.JSONOrText(own).(map[string]any)
	}
	return args
}
