// Package retry repeats work that may go better later.
package retry

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"
)

// A Policy says how long to go on.
type Policy struct {
	// Pause is the first pause. Each is twice the one before, up to Longest if that is set.
	Pause, Longest time.Duration
	// Tries and For each end it, if they are set.
	Tries int
	For   time.Duration
}

// Do calls try until that wants no more, or the policy or the context ends it. Try may name the
// pause that it wants, as a Retry-After header does, or leave that to the policy with 0.
func (p Policy) Do(ctx context.Context, try func() (again bool, pause time.Duration)) {
	began := time.Now()
	for n, usual := 1, p.Pause; ; n, usual = n+1, min(2*usual, cmp.Or(p.Longest, 2*usual)) {
		again, pause := try()
		if !again || n == p.Tries || p.For > 0 && time.Since(began) > p.For || !Sleep(ctx, cmp.Or(pause, usual)) {
			return
		}
	}
}

// Sleep waits, and reports false if the context ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// After reads a Retry-After header, in seconds or as a date. It is 0 if there is none.
func After(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 {
		return max(time.Duration(min(seconds, 1e6)*float64(time.Second)), time.Millisecond)
	}
	if at, err := http.ParseTime(text); err == nil {
		return max(time.Until(at), time.Millisecond)
	}
	return 0
}
