package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/mcpverify/mcpverify/internal/spelling"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/tap"
)

// An exchange is one call, from its arguments to its record.
type exchange struct {
	step *suite.Step
	key  *key
	args map[string]any
	// scope is what the step's conditions read, once the call has been made.
	scope *expr.Scope
	call  *history.Call
	reply *session.Reply
	// firstRow is the ledger's position before the call.
	firstRow int
}

// prepare evaluates a step's arguments.
func (t *turn) prepare(step *suite.Step, k *key) (*exchange, error) {
	x := &exchange{step: step, key: k, call: &history.Call{
		ID: t.newID(), Step: step.ID, Key: k.Ref, Tool: cmp.Or(step.Call, step.Request), Expected: step.Outcome,
	}}
	x.scope = t.scopeFor(k, x.call.ID)
	filled, err := step.Args.Fill(x.scope)
	if err != nil {
		return nil, fmt.Errorf("the args cannot be evaluated: %w", err)
	}
	var isObject bool
	if x.args, isObject = filled.(map[string]any); !isObject && filled != nil {
		return nil, errors.New("the args are not a mapping from names to values")
	}
	return x, nil
}

// send makes the call. It is not recorded until finish.
func (t *turn) send(ctx context.Context, l *link, x *exchange) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(x.step.Timeout, t.timeout()))
	defer cancel()
	watched := t.tap != nil && !x.call.Concurrent
	if watched {
		t.tap.Begin()
	}
	l.used, x.call.Start = true, t.now()
	if x.step.Call != "" {
		x.reply = l.Call(ctx, x.call.ID, x.step.Call, x.args)
	} else {
		x.reply = l.Request(ctx, x.call.ID, x.step.Request, x.args)
	}
	x.call.End = t.now()
	var requests []tap.Request
	if watched {
		requests = t.tap.End(t.suite.RowsFor(x.step).PerRequest && x.reply.OK)
	}
	t.classify(x, requests)
}

// standIn makes a failed handshake the call that it kept from being sent.
func (t *turn) standIn(x *exchange, failure *failedOpen) {
	x.reply, x.call.ID, x.call.Interval, x.call.Handshake = failure.Reply, failure.ID, failure.Interval, true
	t.classify(x, nil)
	switch {
	case x.call.Outcome == history.OutcomeRefused:
	case x.call.Probe == history.ProbeNew && x.reply.Exited:
		x.call.Outcome = history.OutcomeError // the key worked a moment ago, so this is the server's answer
	case x.call.Outcome != history.OutcomeError:
	case x.call.Expected == history.OutcomeOK, x.call.Expected == history.OutcomeError && !turnedAway(x.reply):
		// A wrong URL or a gateway's 502 means that the test could not be run.
		x.call.Outcome = history.OutcomeUnknown
		x.call.Text = t.text(fmt.Sprintf("the server answered with code %d: %s", x.call.Code, x.reply.Text))
	}
	if x.call.Outcome != history.OutcomeRefused {
		x.call.Rows = history.Count{Open: true}
	}
}

// turnedAway reports whether the reply is about the caller, whatever was called.
func turnedAway(reply *session.Reply) bool {
	return slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests}, reply.HTTPStatus)
}

func callValue(reply *session.Reply) map[string]any {
	return map[string]any{
		"id": reply.ID, "ok": reply.OK, "is_error": reply.IsError, "text": reply.Text,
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

func (r *run) refused(reply *session.Reply, scope *expr.Scope) bool {
	// Most calls succeed and carry no code, and the default condition is about the code.
	if reply.OK && r.suite.Keys.Refused.Source == suite.DefaultRefused && reply.Code() == 0 {
		return false
	}
	return (reply.Answered || reply.Exited) && r.suite.Keys.Refused.Holds(withReply(scope, reply))
}

// classify settles a call's outcome, and the rows that follow from it.
func (t *turn) classify(x *exchange, requests []tap.Request) {
	call, reply := x.call, x.reply
	args := x.args
	if args == nil {
		args = map[string]any{}
	}
	x.scope = withReply(x.scope, reply).With("args", args).With("requests", once(func() []any { return tap.Values(requests) }))
	call.Code, call.Rows = reply.Code(), history.Count{Open: true}
	count := t.suite.RowsFor(x.step)
	if count.PerRequest {
		count.Min = len(requests)
	}
	switch {
	case t.refused(reply, x.scope):
		call.Outcome, call.Rows = history.OutcomeRefused, history.Count{}
		if a := t.suite.Audit; a != nil && a.Refusals && a.Mapping[history.FieldOutcome] == "" {
			call.Allowed = history.Count{Open: true}
		}
	case !reply.Answered:
		call.Outcome = history.OutcomeUnknown
	case reply.OK:
		call.Outcome, call.Rows = history.OutcomeOK, count.Count
	default:
		call.Outcome = history.OutcomeError
	}
	if x.step.Rows != nil && call.Outcome == x.step.Outcome {
		call.Rows, call.Allowed = count.Count, count.Count
	}
	for _, request := range requests[:min(len(requests), 100)] {
		call.Requests = append(call.Requests, history.Request{Method: request.Method, URL: t.text(request.URL), Status: request.Status})
	}
	t.describeCall(x)
}

// describeCall keeps the call's texts, and notes keys in its result.
func (t *turn) describeCall(x *exchange) {
	call, reply := x.call, x.reply
	for name, e := range x.step.Save {
		// A token that the step is about to save is in this very result.
		if value, _ := e.Eval(x.scope); secret.IsName(name) && value != nil {
			t.maskVariable(name, expr.Text(value))
		}
	}
	_, leaks := t.secrets.Scan(reply.Raw)
	t.leaked(leaks, call.ID, "The result of "+call.Tool)
	if !t.isStated(call.Tool) {
		call.Tool = t.text(call.Tool)
	}
	// A load's successful calls are too many to keep their texts.
	if call.Concurrent && call.Outcome == history.OutcomeOK && !t.plan.Recorded {
		return
	}
	call.Text = t.text(cmp.Or(reply.Trouble, reply.Text, reply.Structured))
	if len(x.args) > 0 {
		call.Args = t.text(expr.JSON(x.args))
	}
}

// finish records the call and, if wait is set, waits for its rows.
func (t *turn) finish(ctx context.Context, x *exchange, wait bool) {
	t.add(history.Event{Call: x.call})
	t.ledger.afterCall(ctx, x.call, &x.key.Key, x.firstRow, wait)
}

// makeWay waits until no earlier work can leave a row that this call would take for its own.
func (t *turn) makeWay(ctx context.Context, x *exchange) {
	a := t.suite.Audit
	// Which of two failed calls gets a row matters only to the rules on outcome and action.
	if a != nil && (x.step.Outcome == history.OutcomeOK || x.step.Rows != nil || a.Refusals || len(a.Actions) > 0 || a.Mapping[history.FieldOutcome] != "") {
		t.ledger.beforeCall(ctx, &x.key.Key)
	}
	if x.step.Outcome == history.OutcomeError || t.suite.RowsFor(x.step).Open {
		t.ledger.beforeOpenCall(ctx, &x.key.Key)
	}
	t.ledger.catchUp(ctx)
	x.firstRow = t.ledger.position()
}

// callAs makes one call on the identity's session, with all the pacing that
// matching needs. It returns nil if the step cannot go on.
func (t *turn) callAs(ctx context.Context, step *suite.Step, probe history.Probe) *exchange {
	if !t.permitted(ctx, step.Call) {
		return nil
	}
	k, err := t.keyOf(ctx, step.As)
	if err != nil {
		t.doubt(err)
		return nil
	}
	x, err := t.prepare(step, k)
	if err != nil {
		t.doubt(err)
		return nil
	}
	x.call.Probe, x.firstRow = probe, t.ledger.position()
	l, failure := t.linkOf(ctx, k)
	if failure != nil {
		t.standIn(x, failure)
	} else {
		t.makeWay(ctx, x)
		t.send(ctx, l, x)
	}
	t.finish(ctx, x, true)
	switch x.call.Outcome {
	case history.OutcomeUnknown:
		t.stop(history.StatusInconclusive)
	case step.Outcome:
		t.requireListed(ctx, l, x)
	default:
		t.stop(history.StatusFailed)
	}
	if t.status != history.StatusPassed {
		return nil
	}
	return x
}

func (t *turn) call(ctx context.Context) {
	if x := t.callAs(ctx, t.step, ""); x != nil {
		t.assess(t.step, x.scope, x.call.ID)
	}
}

// requireListed keeps a misspelled tool from passing for the error that was expected.
func (t *turn) requireListed(ctx context.Context, l *link, x *exchange) {
	listed := func() bool { return slices.Contains(toolNames(l.tools), x.step.Call) }
	if l == nil || x.step.Call == "" || x.step.Unlisted || x.call.Outcome != history.OutcomeError || listed() || l.tools == nil && turnedAway(x.reply) {
		return
	}
	if t.relist(ctx, l); l.tools == nil {
		t.doubt(fmt.Errorf("the tools cannot be listed, so the error of %s may only mean that there is no such tool; if that is in order, add unlisted: true", x.step.Call))
	} else if !listed() {
		t.fail(history.Expectation, x.call.ID,
			fmt.Sprintf("The server offers no tool %q%s", x.step.Call, cmp.Or(spelling.Nearest(x.step.Call, toolNames(l.tools)), ".")),
			"Its error therefore shows nothing. If calling an unknown tool is the test, add unlisted: true.")
	}
}

func toolNames(tools []history.Tool) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return names
}
