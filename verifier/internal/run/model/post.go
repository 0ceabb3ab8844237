package model

import (
	"cmp"
	"context"
	"crypto/tls"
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

// post sends JSON to a provider, and returns its reply, also with an error. It waits out rate limits
// and the provider's errors, as long as Retry-After asks or else twice as long each time.
func post(ctx context.Context, settings *tls.Config, address string, headers map[string]string, fields map[string]any) (reply gjson.Result, err error) {
	retry.Policy{Pause: 500 * time.Millisecond, Tries: attempts}.Do(ctx, func() (again bool, pause time.Duration) {
		var got answer
		if got, err = postOnce(ctx, settings, address, headers, expr.JSON(fields)); err != nil {
			return false, 0
		}
		if reply = gjson.Parse(got.body); got.status != http.StatusOK || !json.Valid([]byte(got.body)) {
			err = fmt.Errorf("HTTP %d: %s", got.status, printable.Cap(cmp.Or(reply.Get("error.message").Str, got.body), 400))
		}
		busy := got.status == http.StatusTooManyRequests || got.status >= http.StatusInternalServerError
		// An empty account also gives 429, and no wait cures that.
		return busy && !strings.Contains(got.body, "insufficient_quota"), got.retryAfter
	})
	return reply, err
}

type answer struct {
	status     int
	body       string
	retryAfter time.Duration
}

func postOnce(ctx context.Context, settings *tls.Config, address string, headers map[string]string, body string) (answer, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	session.SetHeaders(request, headers)
	request.Close = true
	response, err := (&http.Client{Transport: session.Transport(settings), CheckRedirect: session.SameOrigin}).Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, session.MaxMessage))
	if err == nil && nesting.TooDeep(string(text)) {
		err = errors.New("its reply is " + nesting.Excess)
	}
	return answer{response.StatusCode, string(text), retry.After(response.Header)}, err
}
