package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

const attempts = 5

// A patientClient waits out rate limits and the provider's errors, as long as Retry-After
// asks or else twice as long each time.
type patientClient struct{}

func (patientClient) Do(request *http.Request) (response *http.Response, err error) {
	retry.Policy{Pause: 500 * time.Millisecond, Tries: attempts}.Do(request.Context(), func() (bool, time.Duration) {
		var body []byte
		if response, body, err = send(request); err != nil { //nolint:bodyclose // send has read and closed it
			return false, 0
		}
		busy := response.StatusCode == http.StatusTooManyRequests || response.StatusCode >= http.StatusInternalServerError
		// An empty account also gives 429, and no wait cures that.
		return busy && !bytes.Contains(body, []byte("insufficient_quota")), retry.After(response.Header)
	})
	return response, err
}

// send sends a copy of the request, and reads the reply's body into memory.
func send(request *http.Request) (response *http.Response, body []byte, err error) {
	request = request.Clone(request.Context())
	if request.Body, err = request.GetBody(); err != nil {
		return nil, nil, err
	}
	if response, err = (&http.Client{CheckRedirect: session.SameOrigin}).Do(request); err != nil {
		return nil, nil, err
	}
	body, err = io.ReadAll(io.LimitReader(response.Body, session.MaxMessage))
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, nil, err
	}
	if nesting.TooDeep(string(body)) {
		return nil, nil, errors.New("its reply is " + nesting.Excess)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, body, nil
}

// post sends JSON to a provider, and returns its reply, also with an error.
func post(ctx context.Context, address string, headers map[string]string, fields map[string]any) (gjson.Result, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(expr.JSON(fields)))
	if err != nil {
		return gjson.Result{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	session.SetHeaders(request, headers)
	response, err := patientClient{}.Do(request)
	if err != nil {
		return gjson.Result{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || !json.Valid(body)) {
		err = fmt.Errorf("HTTP %d: %s", response.StatusCode, printable.Cap(cmp.Or(gjson.GetBytes(body, "error.message").Str, string(body)), 400))
	}
	return gjson.ParseBytes(body), err
}
