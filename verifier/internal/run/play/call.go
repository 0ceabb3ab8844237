package play

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"unique"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/secret"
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
	extras   session.Extras
}

// Prepare evaluates a step's arguments.
func (t *Turn) Prepare(step *suite.Step, k *Key) (*Exchange, error) {
	x := &Exchange{Step: step, Key: k, Call: &history.Call{
		ID: t.NewID(), Step: step.ID, Key: k.Ref, Tool: cmp.Or(step.Call, step.Request), Expected: step.Outcome,
	}}
	x.Scope = t.ScopeFor(k, x.Call.ID)
	filled, err := step.Args.Fill(x.Scope)
	if err != nil {
		return nil, fmt.Errorf("the args cannot be evaluated: %w", err)
	}
	var isObject bool
	if x.Args, isObject = filled.(map[string]any); !isObject && filled != nil {
		return nil, errors.New("the args are not a mapping from names to values")
	}
	t.Secrets.AddArguments(x.Args)
	if step.Cancel > 0 || step.Outage {
		x.Call.Expected = ""
	}
	return x, t.prepareExtras(x)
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

// Send makes the call. It is not recorded until Finish.
func (t *Turn) Send(ctx context.Context, l *Link, x *Exchange) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(x.Step.Cancel, x.Step.Timeout, t.Timeout()))
	defer cancel()
	if x.extras.Headers != nil || x.extras.Meta != nil || x.extras.Batch {
		ctx = session.WithExtras(ctx, x.extras)
	}
	watched := t.Tap != nil && !x.Call.Concurrent && !x.Step.Outage
	if watched {
		t.Tap.Begin()
	}
	l.used, x.Call.Start = true, t.Now()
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
	t.Classify(x, requests)
	if x.Step.Cancel > 0 && x.Call.Outcome == history.OutcomeUnknown && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		x.Call.Excused, x.Call.Text = true, "it was cancelled"
		if a := t.Suite.Audit; a != nil {
			// The tool may run on to its end, of which this was about the middle.
			x.Call.Due = x.Call.End.Add(3*x.Step.Cancel + a.Settle)
			t.oweForAttempt(x, "cancelled")
		}
	}
	if x.Call.Outcome == history.OutcomeOK && x.Key.duty != nil && !x.Key.Revoked.Load() && x.Step.Call != "" && l.Page == nil && x.Key.harmless.Load() == nil && l.OnlyReads(x.Step) {
		x.Key.harmless.Store(&harmlessCall{t.Scenario, x.Step.Call, x.Args, l.Offered})
	}
}

// oweForAttempt has a call that did not succeed owe a row, where the suite asks for that.
func (t *Turn) oweForAttempt(x *Exchange, kind string) {
	a := t.Suite.Audit
	switch {
	case x.Step.Rows != nil && (x.Call.Expected == "" && x.Call.Probe == "" || x.Call.Outcome == x.Step.Outcome):
		x.Call.Rows = x.Step.Rows.Count
	case a != nil && a.Attempts && x.Call.Probe == "" && !slices.Contains(a.Unlogged, kind) && t.Suite.RowsFor(x.Step).Count != history.Count{}:
		x.Call.Rows = history.Count{Min: 1, Open: true}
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
	t.Add(history.Event{Phase: &history.Phase{Kind: history.PhaseOpen, Variant: "expired", Failed: true, Step: t.Step.ID, Key: x.Key.Ref, Interval: x.Call.Interval}})
	l.era = -1
	t.HangUp(ctx, l)
	return again
}

// StandIn makes a failed handshake the call that it kept from being sent.
func (t *Turn) StandIn(x *Exchange, failure *FailedOpen) {
	x.Reply, x.Call.ID, x.Call.Interval, x.Call.Handshake = failure.Reply, failure.ID, failure.Interval, true
	t.Classify(x, nil)
	switch {
	case x.Call.Outcome == history.OutcomeRefused:
	case x.Call.Probe == history.ProbeNew && x.Reply.Exited:
		x.Call.Outcome = history.OutcomeError // the key worked a moment ago, so this is the server's answer
	case x.Call.Outcome != history.OutcomeError:
	case x.Call.Expected == history.OutcomeOK, x.Call.Expected == history.OutcomeError && !turnedAway(x.Reply):
		// A wrong URL or a gateway's 502 means that the test could not be run.
		x.Call.Outcome = history.OutcomeUnknown
		x.Call.Text = t.Text(fmt.Sprintf("the server answered with code %d: %s", x.Call.Code, x.Reply.Text))
	}
	if x.Call.Outcome != history.OutcomeRefused {
		x.Call.Rows = history.Count{Open: true}
	}
}

// turnedAway reports whether the reply is about the caller, whatever was called.
func turnedAway(reply *session.Reply) bool {
	return slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests}, reply.HTTPStatus)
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

// Classify settles a call's outcome, and the rows that follow from it.
func (t *Turn) Classify(x *Exchange, requests []tap.Request) {
	call, reply := x.Call, x.Reply
	args := x.Args
	if args == nil {
		args = map[string]any{}
	}
	x.Scope = withReply(x.Scope, reply).With("args", args).With("requests", once(func() []any { return tap.Values(requests) }))
	call.Code, call.Rows = reply.Code(), history.Count{Open: true}
	count := t.Suite.RowsFor(x.Step)
	if count.PerRequest {
		count.Min = len(requests)
	}
	switch {
	case t.Refused(reply, x.Scope) && x.Key.expired():
		call.Outcome, reply.Trouble = history.OutcomeUnknown, "the token had expired, and could not be renewed"
	case t.Refused(reply, x.Scope):
		call.Outcome, call.Rows = history.OutcomeRefused, history.Count{}
		if a := t.Suite.Audit; a != nil && a.Refusals && a.Mapping[history.FieldOutcome] == "" {
			call.Allowed = history.Count{Open: true}
		}
	case !reply.Answered:
		call.Outcome = history.OutcomeUnknown
	case reply.Foreign && !call.Handshake && call.Expected == history.OutcomeError && !turnedAway(reply) && !x.Step.ExpectsStatus():
		call.Outcome = history.OutcomeUnknown
		reply.Trouble = fmt.Sprintf("the answer, HTTP %d, is not the tool's: %s; if that status is the test, expect call.http_status", reply.HTTPStatus, printable.Cap(t.Secrets.Mask(reply.Text), 200))
	case reply.OK:
		call.Outcome, call.Rows = history.OutcomeOK, count.Count
	default:
		call.Outcome = history.OutcomeError
	}
	if call.Outcome != history.OutcomeOK {
		call.Usual = history.Count{Min: count.Min, Open: count.Open || count.PerRequest && len(requests) == 0}
	}
	if call.Outcome == history.OutcomeError && !call.Handshake && !x.Step.Outage && (!reply.Foreign || turnedAway(reply)) {
		t.oweForAttempt(x, FailureKind(reply))
	}
	if x.Step.Rows != nil && call.Outcome == x.Step.Outcome {
		call.Rows, call.Allowed = count.Count, count.Count
	}
	for _, request := range requests[:min(len(requests), 100)] {
		call.Requests = append(call.Requests, history.Request{Method: request.Method, URL: t.Text(request.URL), Status: request.Status})
	}
	t.describeCall(x)
}

var (
	denial    = regexp.MustCompile(`(?i)forbidden|denied|permission|not (allowed|authori[sz]ed|permitted)|unauthori[sz]ed|insufficient|无权|权限`)
	objection = regexp.MustCompile(`(?i)invalid (param|arg|input)|validat|required`)
)

// FailureKind sorts a failure into the kinds that audit.unlogged names.
func FailureKind(reply *session.Reply) string {
	switch code := reply.Code(); {
	case code == http.StatusForbidden || denial.MatchString(reply.Text):
		return "denied"
	case code == -32602 || code == http.StatusBadRequest || code == http.StatusUnprocessableEntity || objection.MatchString(reply.Text):
		return "invalid"
	case code == http.StatusNotFound:
		return "unknown-id"
	}
	return "failed"
}

// mostOfAnError is how many bytes of an explored call's error are kept.
const mostOfAnError = 300

// describeCall keeps the call's texts, and notes keys in its result.
func (t *Turn) describeCall(x *Exchange) {
	call, reply := x.Call, x.Reply
	for name, e := range x.Step.Save {
		// A token that the step is about to save is in this very result.
		if value, _ := e.Eval(x.Scope); secret.IsName(name) && value != nil {
			t.MaskVariable(name, expr.Text(value))
		}
	}
	_, leaks := t.Secrets.Scan(reply.Raw)
	t.Leaked(leaks, call.ID, "The result of "+call.Tool)
	if !t.IsStated(call.Tool) {
		call.Tool = t.Text(call.Tool)
	}
	if len(x.Args) > 0 {
		call.Args = unique.Make(t.Text(expr.JSON(x.Args))).Value() // a load repeats them
	}
	switch text := cmp.Or(reply.Trouble, reply.Text, reply.Structured); {
	case x.Step.Generated && reply.OK:
		call.Size, call.Digest = len(text), fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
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
	t.Add(history.Event{Call: x.Call})
	t.Pacer.AfterCall(ctx, x.Call, &x.Key.Key, x.FirstRow, wait)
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
