package model

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
)

const attempts = 5

// A patientClient waits out rate limits and the provider's errors, as long as Retry-After
// asks or else twice as long each time.
type patientClient struct{}

func (patientClient) Do(request *http.Request) (*http.Response, error) {
	client := &http.Client{CheckRedirect: session.SameOrigin}
	pause := 500 * time.Millisecond
	for attempt := 1; ; attempt, pause = attempt+1, 2*pause {
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, session.MaxMessage))
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return nil, err
		}
		if nesting.TooDeep(string(body)) {
			return nil, errors.New("its reply is " + nesting.Excess)
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
		busy := response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError
		// An empty account also gives 429, and no wait cures that.
		if !busy || attempt == attempts || bytes.Contains(body, []byte("insufficient_quota")) {
			return response, nil
		}
		wait := pause
		if seconds, err := strconv.ParseFloat(response.Header.Get("Retry-After"), 64); err == nil {
			wait = time.Duration(seconds * float64(time.Second))
		}
		select {
		case <-request.Context().Done():
			return response, nil
		case <-time.After(wait):
		}
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
}
