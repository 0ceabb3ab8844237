package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/mcpverify/mcpverify/verifier/internal/mcp/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Cookies evaluates cookies, and masks them unless they are an identity's key.
func (r *Runner) Cookies(templates map[string]expr.Template, scope *expr.Scope) (map[string]string, error) {
	cookies, err := expr.RenderMap(templates, scope)
	for name, value := range cookies {
		if t := templates[name]; t.Uses("env") || t.Uses("vars") {
			r.Secrets.Add(value)
		}
	}
	return cookies, err
}

// browse performs gestures in a browser context of their own. What they read is the data.
func (r *Runner) browse(ctx context.Context, spec *suite.Browser, scope *expr.Scope) (result Result, err error) {
	address, err := spec.Steps[0].Goto.Render(scope)
	cookies, cookiesErr := r.Cookies(spec.Cookies, scope)
	headers, headersErr := r.Headers(spec.Headers, scope)
	if err := errors.Join(err, cookiesErr, headersErr); err != nil {
		return result, err
	}
	credentials := browser.Credentials{Cookies: cookies}
	if len(headers) > 0 {
		credentials.Headers = func(string) (map[string]string, error) { return headers, nil }
	}
	tab, err := r.Browser.Open(ctx, address, credentials)
	if err != nil {
		return result, err
	}
	defer tab.Close()
	data := map[string]any{}
	result.Data = data
	for i, step := range spec.Steps {
		text, err := tab.Do(ctx, &step.Gesture, scope)
		if err != nil {
			result.Evidence = tab.Evidence(ctx, r.Secrets)
			if err = fmt.Errorf("browser step %d, on line %d: %w", i+1, step.Place().Line, err); errors.As(err, new(browser.Mismatch)) {
				result.Rejection, err = err.Error(), nil
			}
			return result, err
		}
		if step.Read != nil {
			data[cmp.Or(step.Read.Into, "text")] = text
		}
	}
	return result, nil
}
