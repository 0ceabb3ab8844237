package dial

import (
	"context"
	"sync"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

func callValue(reply *session.Reply) map[string]any {
	return map[string]any{
		"id": reply.ID, "traceparent": auditrow.Traceparent(reply.ID), "ok": reply.OK, "is_error": reply.IsError, "text": reply.Text,
		"http_status": int64(reply.HTTPStatus), "rpc_code": int64(reply.RPCCode), "code": int64(reply.Code()),
	}
}

// WithReply adds what conditions read of a reply.
func WithReply(scope *expr.Scope, reply *session.Reply) *expr.Scope {
	return scope.With("call", sync.OnceValue(func() any { return callValue(reply) })).With("data", sync.OnceValue(reply.Data))
}

// Refuses reports whether a reply meets keys.refused.
func (d *Dialer) Refuses(reply *session.Reply, k *credential.Key) bool {
	// Most calls succeed and carry no code, and the default condition is about the code.
	if reply.OK && d.Suite.Keys.Refused.Source == suite.DefaultRefused && reply.Code() == 0 {
		return false
	}
	return (reply.Answered || reply.Exited) && d.Suite.Keys.Refused.Holds(WithReply(d.Scopes.For(k, reply.ID), reply))
}

// MarkFailure makes an error of a tool's result that meets server.failed.
func (d *Dialer) MarkFailure(reply *session.Reply, k *credential.Key) {
	if declared := d.Scenario.Server.Failed; declared != nil && reply.OK {
		reply.OK = !declared.Holds(WithReply(d.Scopes.For(k, reply.ID), reply))
	}
}

// IsLimited reports whether a reply is a rate limit that the suite declares.
func (d *Dialer) IsLimited(reply *session.Reply, k *credential.Key) bool {
	declared := d.Scenario.Server.Throttled
	return declared != nil && reply != nil && reply.Answered && declared.Holds(WithReply(d.Scopes.For(k, reply.ID), reply))
}

// ExpectsStatus reports whether a rate limit or a proxy's error may be just what a step expects.
func ExpectsStatus(step *suite.Step) bool {
	return step.Outcome == history.OutcomeError && step.ExpectsStatus()
}

// Persist makes a request other than a call, such as a handshake or a list, until it meets no setback.
// Request returns nil if it worked, and so does Persist.
func (d *Dialer) Persist(ctx context.Context, k *credential.Key, request func() *session.Reply) (failure *session.Reply) {
	session.Persist(ctx, func(after session.Setback) (*session.Reply, session.Setback) {
		if after == session.Lost {
			d.Log.NoteLoss(k.Ref)
		}
		switch failure = request(); {
		case ExpectsStatus(d.Step) || d.Disturbed != nil && d.Disturbed():
			return failure, session.NoSetback
		case d.IsLimited(failure, k):
			return failure, session.Throttled
		}
		return failure, session.SetbackOf(failure)
	})
	return failure
}
