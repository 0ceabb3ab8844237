package session

import (
	"context"
	"net/http"
	"time"

	"github.com/mcpverify/mcpverify/internal/retry"
)

// This file is the one place where a request is made again: after a rate limit, or when the network has lost its answer.

// patience is how long that goes on. Without a Retry-After header, its pauses add up to over a minute.
var patience = retry.Policy{Pause: 250 * time.Millisecond, Longest: 30 * time.Second, Tries: 9, For: 2 * time.Minute}

// MostLost is how many answers in a row may be lost before we give up.
const MostLost = 3

// IsLost reports whether the network lost the request or its answer. It may or may not have been carried out.
func (r *Reply) IsLost() bool {
	return r.Broken || r.Foreign && r.HTTPStatus >= http.StatusBadGateway && r.HTTPStatus <= http.StatusGatewayTimeout
}

// A Setback is why an attempt should be made again.
type Setback int

// The setbacks.
const (
	NoSetback Setback = iota
	Throttled
	Lost
)

// SetbackOf goes by the usual codes. The reply is nil for an attempt that worked.
func SetbackOf(reply *Reply) Setback {
	switch {
	case reply == nil || reply.OK:
		return NoSetback
	case reply.Code() == http.StatusTooManyRequests:
		return Throttled
	case reply.IsLost():
		return Lost
	}
	return NoSetback
}

// Persist makes attempts until one meets no setback, or it is time to give up. Each is told of the setback before it.
func Persist(ctx context.Context, attempt func(after Setback) (*Reply, Setback)) {
	last, lost := NoSetback, 0
	patience.Do(ctx, func() (bool, time.Duration) {
		var reply *Reply
		if reply, last = attempt(last); last == Lost {
			lost++
		}
		if last == NoSetback || lost > MostLost || reply.RetryAfter > patience.For {
			return false, 0
		}
		return true, reply.RetryAfter
	})
}
