package send

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/tap"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Send makes the call, which is not recorded until Finish. If it meets a rate limit, or is repeatable and its
// answer is lost, that attempt is recorded as a call of its own, and the call is made again under a new id.
func (s *Sender) Send(ctx context.Context, l *dial.Link, x *Exchange) {
	if x.Withheld {
		now := s.Log.Now()
		s.StandIn(x, &dial.Failure{Interval: history.Interval{Start: now, End: now}, Reply: &session.Reply{ID: x.Call.ID, Trouble: "it was not sent, since its arguments could not be evaluated"}})
		return
	}
	unsent := *x.Call
	session.Persist(ctx, func(after session.Setback) (*session.Reply, session.Setback) {
		if after != session.NoSetback {
			again, err := s.Prepare(x.Step, x.Key)
			if err != nil {
				return nil, session.NoSetback
			}
			x.Call.Lost = after == session.Lost
			s.recordSetback(ctx, x)
			call := unsent
			call.ID, again.Call, again.Repeatable, again.Throttled = again.Call.ID, &call, x.Repeatable, x.Throttled || after == session.Throttled
			*x = *again
			x.FirstRow = s.Pacer.Position()
		}
		switch s.sendOnce(ctx, l, x); {
		case dial.ExpectsStatus(x.Step) || x.Step.Outage || s.Plan.Recorded:
		case x.Call.IsThrottled():
			return x.Reply, session.Throttled
		case x.Repeatable && x.IsLost():
			return x.Reply, session.Lost
		}
		return x.Reply, session.NoSetback
	})
}

func (s *Sender) sendOnce(ctx context.Context, l *dial.Link, x *Exchange) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(x.Step.Cancel, x.Step.Timeout, s.Sessions.Timeout()))
	defer cancel()
	if x.extras.Headers != nil || x.extras.Meta != nil || x.extras.Batch {
		ctx = session.WithExtras(ctx, x.extras)
	}
	watched := s.Env.Tap != nil && !x.Call.Concurrent && !x.Step.Outage
	if watched {
		s.Env.Tap.Begin()
	}
	x.Call.Stdio, x.Call.Start = l.Stdio, s.Log.Now()
	l.Used.Store(true)
	if x.Step.Call != "" {
		x.Reply = l.Call(ctx, x.Call.ID, x.Step.Call, x.Args)
	} else {
		x.Reply = l.Request(ctx, x.Call.ID, x.Step.Request, x.Args)
	}
	x.Call.End = s.Log.Now()
	var requests []tap.Request
	if watched {
		requests = s.Env.Tap.End(s.Suite.RowsFor(x.Step).PerRequest && x.Reply.OK)
	}
	s.NoteReply(x, requests)
	if x.Step.Cancel > 0 && x.Call.Outcome == history.OutcomeUnknown && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		x.Call.Cancelled, x.Call.Text = true, "it was cancelled"
	}
	if x.Call.Outcome == history.OutcomeError {
		schema := l.Tool(x.Step.Call).Get("inputSchema").Raw
		x.Call.Malformed = x.Call.Malformed || schema != "" && s.Sessions.Schemas.Rejects(schema, cmp.Or(strings.TrimPrefix(expr.JSON(x.Args), "null"), "{}"))
	}
	if x.Call.Outcome == history.OutcomeOK && !x.Key.Revoked.Load() && x.Step.Call != "" && l.Page == nil && l.OnlyReads(x.Step) {
		if d := s.Duties.Of(x.Key); d != nil {
			known, tool, args := l.Offered, x.Step.Call, x.Args
			d.KeepTrial(tool, func(ctx context.Context, k *credential.Key) (works, refused bool) {
				return s.Sessions.TryApart(ctx, k, known, tool, args)
			})
		}
	}
}

// IsLost reports whether the network lost the call or its answer, and the step did not bring that about.
func (x *Exchange) IsLost() bool {
	return x.Reply.IsLost() && x.Call.Outcome != history.OutcomeRefused && !x.Call.Cancelled && !x.Call.Disturbed && !dial.ExpectsStatus(x.Step) &&
		(x.Call.Asks == nil || x.Call.Asks.Allow == nil)
}

// recordSetback records an attempt of which the step expects nothing, since another follows.
func (s *Sender) recordSetback(ctx context.Context, x *Exchange) {
	x.Call.Expected, x.Call.Asks = "", nil
	switch {
	case x.Call.Concurrent:
		s.Log.Add(history.Event{Call: x.Call})
	case x.Call.Explored():
		s.Pacer.AfterAttempt(ctx, x.Call, &x.Key.Key, x.FirstRow, nil)
		s.Log.Add(history.Event{Call: x.Call})
	default:
		s.Finish(ctx, x, x.Call.Probe == "")
		if !x.Key.Revoked.Load() {
			s.MakeWay(ctx, x)
		}
	}
}

// Renew is for a call that met a session which the server has forgotten. The
// protocol then demands a new one; the call was not carried out, and is prepared again.
func (s *Sender) Renew(ctx context.Context, l *dial.Link, x *Exchange) *Exchange {
	if !x.Reply.Expired || x.Call.Outcome == history.OutcomeRefused || x.Key.Revoked.Load() || x.Step.ExpectsStatus() && x.Step.Outcome != history.OutcomeOK {
		return nil
	}
	again, err := s.Prepare(x.Step, x.Key)
	if err != nil {
		return nil
	}
	again.Call.Probe, again.Call.Concurrent, again.Call.Expected = x.Call.Probe, x.Call.Concurrent, x.Call.Expected
	again.Call.Asks, again.Repeatable = x.Call.Asks, x.Repeatable
	s.Log.Add(history.Event{Phase: &history.Phase{Kind: history.PhaseOpen, Variant: "expired", Failed: true, Step: s.Log.Record.ID, Key: x.Key.Ref, Interval: x.Call.Interval}})
	l.Forgotten()
	s.Sessions.HangUp(ctx, l)
	return again
}

// Finish records the call and, if wait is set, waits for its rows.
func (s *Sender) Finish(ctx context.Context, x *Exchange, wait bool) {
	s.Pacer.AfterCall(ctx, x.Call, &x.Key.Key, x.FirstRow, wait)
	s.Log.Add(history.Event{Call: x.Call})
}

// MakeWay waits until no earlier work can leave a row that this call would take for its own.
func (s *Sender) MakeWay(ctx context.Context, x *Exchange) {
	a := s.Suite.Audit
	// Which of two failed calls gets a row matters only to the rules on outcome and action.
	if a != nil && (x.Step.Outcome == history.OutcomeOK || x.Step.Rows != nil || a.Attempts || a.Refusals || len(a.Actions) > 0 || a.Mapping[history.FieldOutcome] != "") {
		s.Pacer.BeforeCall(ctx, &x.Key.Key)
	}
	if x.Step.Outcome == history.OutcomeError || x.Step.Cancel > 0 || s.Suite.RowsFor(x.Step).Open {
		s.Pacer.BeforeOpenCall(ctx, &x.Key.Key)
	}
	s.Pacer.CatchUp(ctx)
	x.FirstRow = s.Pacer.Position()
}
