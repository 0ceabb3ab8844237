// Package action does a suite's work outside MCP: HTTP requests, programs,
// SQL, web pages, and questions to the operator.
package action

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// A Runner runs the actions of one suite.
type Runner struct {
	Dir string
	// Env is the environment of exec actions. They are the operator's own tools,
	// not the system under test, and their secrets should not go on a command line.
	Env      map[string]string
	Secrets  *secret.Set
	Operator Operator
	Browser  *browser.Browser
	TLS      *tls.Config
}

// Purpose says what an action is for.
type Purpose int

// The purposes. Output of one that is Issuing may hold a key that is not yet masked.
const (
	Ordinary Purpose = iota
	Issuing
)

// A Result is what came of an action that could be carried out.
type Result struct {
	Data any
	// Text is the body or the output. Status and URL are those of an HTTP reply.
	Text     string
	Status   int
	URL      *url.URL
	response map[string]any
	// Rejection is set if the other side said no.
	Rejection string
	// Lost is set if the network lost the request or its answer.
	Lost bool
	// Statement is what the operator confirmed.
	Statement string
	Evidence  browser.Evidence
}

// Header returns a header of an HTTP reply, by its name in lower case.
func (r Result) Header(name string) string {
	headers, _ := r.response["headers"].(map[string]any)
	value, _ := headers[name].(string)
	return value
}

type clientKey struct{}

// WithClient has the http actions under the context use the client, with its cookies and its redirects.
func WithClient(ctx context.Context, client *http.Client) context.Context {
	return context.WithValue(ctx, clientKey{}, client)
}

// Reply is what the other side answered, not masked.
func (r Result) Reply() string {
	text := ""
	if r.Data != nil && r.Statement == "" {
		text = expr.Text(r.Data)
	}
	if status, ok := r.response["status"]; ok {
		return strings.TrimSpace(fmt.Sprint("HTTP ", status, " ", text))
	}
	return text
}

// Suspect reports whether the reply reads like an error in an envelope, whatever its status.
func (r Result) Suspect() bool {
	envelope, _ := r.Data.(map[string]any)
	for _, name := range []string{"code", "errcode", "errno", "error_code"} {
		if code, err := strconv.Atoi(expr.Text(envelope[name])); err == nil && code != 0 && code/100 != 2 {
			return true
		}
	}
	failure := expr.Text(envelope["error"])
	return envelope["success"] == false || envelope["ok"] == false || !slices.Contains([]string{"null", "", "false", "0", "{}", "[]"}, failure)
}

// Bind adds the result to a scope.
func (r Result) Bind(scope *expr.Scope) *expr.Scope {
	return scope.With("data", r.Data).With("response", r.response)
}

// Run carries out an action. The error says why it could not be.
func (r *Runner) Run(ctx context.Context, a *suite.Action, scope *expr.Scope, limit time.Duration, purpose Purpose) (result Result, err error) {
	if a.Manual.IsSet() {
		return r.manual(ctx, a.Manual, scope, purpose) // people are not timed
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	switch {
	case a.HTTP != nil:
		result, err = r.http(ctx, a.HTTP, scope, purpose)
	case a.Shell != nil:
		result, err = r.shell(ctx, a.Shell, scope)
	case a.SQL != nil:
		result, err = r.sql(ctx, a.SQL, scope)
	case a.Browser != nil:
		result, err = r.browse(ctx, a.Browser, scope)
	default:
		result, err = r.exec(ctx, a.Exec, scope, purpose)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the action did not finish within %s; if it is only slow, raise its timeout", limit)
	}
	return result, err
}

// Headers evaluates headers, and masks the credentials among them. An
// identity's key has a mask of its own, or is a dummy that needs none.
func (r *Runner) Headers(templates map[string]expr.Template, scope *expr.Scope) (map[string]string, error) {
	headers, err := expr.RenderMap(templates, scope)
	for name, value := range headers {
		if t := templates[name]; !t.Uses("call") && !t.Uses("identity") {
			r.Secrets.AddHeader(name, value)
		}
	}
	return headers, err
}

func (r *Runner) request(ctx context.Context, spec *suite.HTTP, scope *expr.Scope) (*http.Request, error) {
	address, err := spec.URL.Render(scope)
	query, queryErr := expr.RenderMap(spec.Query, scope)
	headers, headersErr := r.Headers(spec.Headers, scope)
	body, bodyErr := spec.Body.Fill(scope)
	if err := errors.Join(err, queryErr, headersErr, bodyErr); err != nil {
		return nil, err
	}
	r.Secrets.AddArguments(body)
	method, content := http.MethodGet, io.Reader(nil)
	if spec.Body.IsSet() {
		method, content = http.MethodPost, strings.NewReader(expr.Text(body))
	}
	request, err := http.NewRequestWithContext(ctx, strings.ToUpper(cmp.Or(spec.Method, method)), address, content)
	if err != nil {
		return nil, fmt.Errorf("its url or method is not valid: %w", withoutURL(err))
	}
	for name, value := range query {
		request.URL.RawQuery = strings.TrimPrefix(request.URL.RawQuery+"&"+url.Values{name: {value}}.Encode(), "&")
	}
	r.Secrets.AddURL(request.URL.String())
	if text, isText := body.(string); spec.Body.IsSet() && (!isText || json.Valid([]byte(text))) {
		request.Header.Set("Content-Type", "application/json")
	}
	session.SetHeaders(request, headers)
	request.Close = true // on a reused connection net/http may send a request twice
	return request, nil
}

func (r *Runner) http(ctx context.Context, spec *suite.HTTP, scope *expr.Scope, purpose Purpose) (Result, error) {
	request, err := r.request(ctx, spec, scope)
	if err != nil {
		return Result{}, err
	}
	client, own := ctx.Value(clientKey{}).(*http.Client)
	if !own {
		client = &http.Client{Transport: session.Transport(r.TLS), CheckRedirect: session.SameOrigin}
	}
	// A query may hold a secret under any name, as in ?sig=….
	shown := request.Method + " " + (&url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: request.URL.Path, RawPath: request.URL.RawPath}).String()
	response, err := client.Do(request)
	if err != nil {
		return Result{Lost: ctx.Err() == nil}, fmt.Errorf("the request failed: %s: %w", shown, withoutURL(err))
	}
	defer response.Body.Close()
	var body capped
	if _, err := io.Copy(&body, response.Body); err != nil {
		return Result{Lost: ctx.Err() == nil}, fmt.Errorf("the reply cannot be read: %w", err)
	}
	headers := map[string]any{}
	for name := range response.Header {
		headers[strings.ToLower(name)] = strings.Join(response.Header[name], ", ")
	}
	text := body.content.String()
	result := Result{Data: expr.JSONOrText(text), Text: text, Status: response.StatusCode, URL: response.Request.URL, response: map[string]any{
		"status": int64(response.StatusCode), "headers": headers, "text": text, "url": response.Request.URL.String(),
	}}
	result.Lost = response.StatusCode >= http.StatusBadGateway && response.StatusCode <= http.StatusGatewayTimeout
	if response.StatusCode != spec.Status && (spec.Status != 0 || response.StatusCode/100 != 2) {
		if purpose == Issuing && response.StatusCode < 400 {
			text = "(not shown, as it may hold a key)"
		}
		result.Rejection = fmt.Sprintf("%s answered %s: %s", shown, response.Status, printable.Cap(r.Secrets.Mask(strings.TrimSpace(text)), 400))
	}
	return result, nil
}

// withoutURL returns the cause of an error that quotes a whole URL.
func withoutURL(err error) error {
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	}
	return err
}

// capped collects output up to the limit on messages.
type capped struct{ content bytes.Buffer }

var errTooLong = fmt.Errorf("it is longer than the limit of %d MiB", session.MaxMessage>>20)

func (c *capped) Write(p []byte) (int, error) {
	if c.content.Len() > session.MaxMessage {
		return 0, errTooLong
	}
	return c.content.Write(p)
}

func (r *Runner) exec(ctx context.Context, templates []expr.Template, scope *expr.Scope, purpose Purpose) (Result, error) {
	args, err := expr.RenderList(templates, scope)
	if err != nil {
		return Result{}, err
	}
	stderr := r.Secrets.Stream()
	result, err := r.runProgram(ctx, args, r.Env, stderr)
	if excerpt := stderr.Excerpt(); result.Rejection == "" || excerpt == "" {
		return result, err
	} else if purpose == Issuing {
		result.Rejection += " (its stderr is not shown, since it may hold the key)"
	} else {
		result.Rejection += ". Its stderr: " + excerpt
	}
	return result, err
}

func (r *Runner) runProgram(ctx context.Context, args []string, env map[string]string, stderr io.Writer) (Result, error) {
	var stdout capped
	process, err := proc.Start(ctx, proc.Command{Args: args, Dir: r.Dir, Env: env}, nil, &stdout, stderr)
	if err != nil {
		return Result{}, err
	}
	select {
	case <-process.Done():
	case <-ctx.Done():
		process.Stop(0)
		return Result{}, ctx.Err()
	}
	if stdout.content.Len() > session.MaxMessage {
		return Result{}, fmt.Errorf("the output of %s: %w", args[0], errTooLong)
	}
	result := Result{Data: expr.JSONOrText(strings.TrimSpace(stdout.content.String())), Text: stdout.content.String()}
	if code := process.ExitCode(); code != 0 {
		result.Rejection = fmt.Sprintf("the program %s exited with status %d", args[0], code)
	}
	return result, nil
}
