// Package send makes one call, from its arguments to its record. It waits out rate limits, and makes up for lost answers.
package send

import (
	"cmp"
	"maps"
	"strings"
	"sync"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/duty"
	"github.com/mcpverify/mcpverify/verifier/internal/run/environment"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A Sender makes the calls of one step.
type Sender struct {
	Suite    *suite.Suite
	Plan     *history.Run
	Env      *environment.Environment
	Duties   *duty.Ledger
	Sessions *dial.Dialer
	Scopes   *credential.Scopes
	Log      *journal.Step
	Pacer    *pace.Pacer
	// Results gets the start of each result of explore, by call id. It is never written out.
	Results *sync.Map
}

// An Exchange is one call, from its arguments to its record.
type Exchange struct {
	Step *suite.Step
	Key  *credential.Key
	Args map[string]any
	// Scope is what the step's conditions read, once the call has been made.
	Scope *expr.Scope
	Call  *history.Call
	Reply *session.Reply
	// FirstRow is how many rows had been read before the call.
	FirstRow int
	// Repeatable is set if the call may be made again when its answer is lost. Throttled is set if it had to wait out a rate limit.
	Repeatable, Throttled bool
	// Withheld is set if its arguments could not be evaluated. It is not sent: a deletion with no arguments could delete anything.
	Withheld bool
	extras   session.Extras
}

// Prepare evaluates a step's arguments.
func (s *Sender) Prepare(step *suite.Step, k *credential.Key) (*Exchange, error) {
	x := &Exchange{Step: step, Key: k, Call: &history.Call{
		ID: s.Log.NewID(), Step: step.ID, Key: k.Ref, Tool: cmp.Or(step.Call, step.Request), NoTool: step.Call == "", Expected: step.Outcome, Asks: asksOf(step),
	}}
	x.Scope = s.Scopes.For(k, x.Call.ID)
	filled, err := step.Args.Fill(x.Scope)
	if err != nil {
		return nil, message.Errorf("the args cannot be evaluated: %w", err)
	}
	var isObject bool
	if x.Args, isObject = filled.(map[string]any); !isObject && filled != nil {
		return nil, message.Errorf("the args are not a mapping from names to values")
	}
	if step.Generated {
		x.Args = s.withOwnID(x.Args, x.Call.ID)
	}
	s.Log.Secrets.AddArguments(x.Args)
	if step.Cancel > 0 || step.Outage {
		x.Call.Expected = ""
	}
	return x, s.prepareExtras(x)
}

// asksOf copies what a step says of its call, or returns nil if it says nothing.
func asksOf(step *suite.Step) *history.Asks {
	status := dial.ExpectsStatus(step)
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

func (s *Sender) prepareExtras(x *Exchange) (err error) {
	step := x.Step
	meta, err := step.Meta.Fill(x.Scope)
	x.extras.Meta, _ = meta.(map[string]any)
	if x.extras.Batch = step.Batch; err != nil || step.Headers == nil && step.Session == "" {
		return err
	}
	x.extras.Headers = map[string]string{}
	if step.Session != "" {
		e, err := s.Sessions.Endpoint(x.Key)
		if err == nil && e.Headers != nil {
			x.extras.Headers, err = e.Headers(x.Call.ID)
		}
		if err != nil {
			return err
		}
	}
	own, err := s.Sessions.Runner.Headers(step.Headers, x.Scope)
	maps.Copy(x.extras.Headers, own)
	return err
}

func (s *Sender) withOwnID(args map[string]any, id string) map[string]any {
	text := expr.JSON(args)
	if own := strings.NewReplacer(auditrow.Traceparent(s.Env.SomeID), auditrow.Traceparent(id), s.Env.SomeID, id).Replace(text); own != text {
		args, _ = expr.JSONOrText(own).(map[string]any)
	}
	return args
}
