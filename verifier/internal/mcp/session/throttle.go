package session

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/mcpverify/mcpverify/internal/retry"
)

// Patience is how a rate limit is waited out. Without a Retry-After header, its pauses add up to over a minute.
var Patience = retry.Policy{Pause: 250 * time.Millisecond, Longest: 30 * time.Second, Tries: 9, For: 2 * time.Minute}

type patientKey struct{}

// Patiently has the requests on the context sent again when they meet a rate limit, as far as its deadline
// allows. That is for handshakes and lists. A call is never sent again here, since each needs a record of its own.
func Patiently(ctx context.Context) context.Context {
	return context.WithValue(ctx, patientKey{}, true)
}

func (t *roundTripper) send(request *http.Request) (response *http.Response, err error) {
	ctx := request.Context()
	if ctx.Value(patientKey{}) == nil || request.GetBody == nil {
		return t.base.RoundTrip(request)
	}
	usual := Patience.Pause
	Patience.Do(ctx, func() (bool, time.Duration) {
		again := request.Clone(ctx)
		if again.Body, err = request.GetBody(); err != nil {
			return false, 0
		}
		if response, err = t.base.RoundTrip(again); err != nil || response.StatusCode != http.StatusTooManyRequests { //nolint:bodyclose // buffer or the caller does
			return false, 0
		}
		_, _ = buffer(response, maxErrorBody) // frees the connection; the status is the answer
		pause := cmp.Or(retry.After(response.Header), usual)
		usual *= 2
		deadline, limited := ctx.Deadline()
		return limited && pause+time.Second < time.Until(deadline), pause
	})
	return response, err
}
