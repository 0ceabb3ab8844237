package browser

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/chromedp/cdproto/webmcp"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

const (
	pollEvery = 50 * time.Millisecond
	// registrationTime is how long after loading a page gets to register a tool.
	registrationTime = 2 * time.Second
)

var errNoWebMCP = errors.New("the page has no WebMCP: it needs a Chromium that has the feature (156 does), and https or localhost, or else a polyfill")

// A Page is a tab that stands in for an MCP session.
type Page struct {
	*Tab
	address string
	newID   func() string
	native  bool
}

// Connect loads the page. If that fails it returns the reply that says why.
func (b *Browser) Connect(ctx context.Context, address string, credentials Credentials, newID func() string) (*Page, *session.Reply) {
	tab, err := b.Open(ctx, address, credentials)
	if err != nil {
		return nil, &session.Reply{ID: newID(), Trouble: err.Error()}
	}
	p, reply := &Page{Tab: tab, address: address, newID: newID}, &session.Reply{ID: newID()}
	p.during(reply.ID)
	reply.HTTPStatus, err = p.Goto(ctx, address)
	p.during(newID())
	if err == nil && reply.HTTPStatus < 400 {
		if _, err = p.settled(ctx); err == nil {
			p.Events() // loading the first page is no change
			return p, nil
		}
	}
	if reply.Answered, reply.Text = err == nil, http.StatusText(reply.HTTPStatus); err != nil {
		reply.Trouble = trouble(err)
	}
	p.Close()
	return nil, reply
}

func trouble(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "the page did not answer in time; if it is only slow, raise timeout"
	}
	return err.Error()
}

// during sets the call id that the page's requests carry.
func (t *Tab) during(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.callID = id
}

func (p *Page) tools(ctx context.Context) ([]history.Tool, error) {
	value, err := p.script(ctx, "tools")
	if err != nil {
		return nil, err
	}
	if value.Type == gjson.Null {
		return nil, errNoWebMCP
	}
	list := gjson.Parse(value.Str)
	p.native = list.Get("native").Bool()
	return append([]history.Tool{}, session.ParseTools(list.Get("tools").Array())...), nil
}

// await looks at the tools until they are as wanted, or the page has had its time.
func (p *Page) await(ctx context.Context, wanted func([]history.Tool) bool) ([]history.Tool, error) {
	for deadline := time.Now().Add(registrationTime); ; time.Sleep(pollEvery) {
		tools, err := p.tools(ctx)
		if err == nil && wanted(tools) || time.Now().After(deadline) || ctx.Err() != nil || p.alive.Err() != nil {
			return tools, err
		}
	}
}

// settled returns the tools once there are some and no more are coming.
func (p *Page) settled(ctx context.Context) ([]history.Tool, error) {
	previous := 0
	return p.await(ctx, func(tools []history.Tool) bool {
		same := previous > 0 && len(tools) == previous
		previous = len(tools)
		return same
	})
}

// Tools lists the page's tools, once it has had its time to register them.
func (p *Page) Tools(ctx context.Context) ([]history.Tool, *session.Reply) {
	retry.Sleep(ctx, time.Until(p.arrival().Add(registrationTime)))
	tools, err := p.settled(ctx)
	if err != nil {
		return nil, &session.Reply{ID: p.newID(), Trouble: trouble(err)}
	}
	return tools, nil
}

func (t *Tab) arrival() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.arrived
}

// Do performs a gesture. What the person does is no part of the last call.
func (p *Page) Do(ctx context.Context, g *suite.Gesture, scope *expr.Scope) (string, error) {
	if g.See == nil && g.Read == nil {
		p.during(p.newID())
	}
	return p.Tab.Do(ctx, g, scope)
}

// Call calls one of the page's tools.
func (p *Page) Call(ctx context.Context, id, tool string, args map[string]any) *session.Reply {
	reply := &session.Reply{ID: id}
	offered := func(tools []history.Tool) bool {
		return slices.ContainsFunc(tools, func(t history.Tool) bool { return t.Name == tool })
	}
	tools, err := p.await(ctx, offered)
	if err == nil && !offered(tools) {
		reply.Answered, reply.RPCCode, reply.Text = true, mcp.INVALID_PARAMS, "the page offers no tool "+tool
		return reply
	}
	if args == nil {
		args = map[string]any{}
	}
	var output string
	if err == nil {
		p.during(id) // and afterwards: a tool need not wait for its requests, and may retry them
		output, err = p.invoke(ctx, tool, args)
	}
	var thrown exception
	switch result := gjson.Parse(output); {
	case errors.As(err, &thrown):
		reply.Answered, reply.IsError, reply.Text, reply.Raw = true, true, string(thrown), string(thrown)
	case err != nil:
		reply.Trouble = trouble(err)
	case nesting.Valid(output) && (result.Get("content").IsArray() || result.Get("isError").Bool()):
		reply.ToolResult(result)
		reply.Text = cmp.Or(reply.Text, output)
	default:
		reply.Answered, reply.OK, reply.Text, reply.Raw = true, true, output, output
	}
	return reply
}

// invoke returns a tool's output: a string as it is, anything else as JSON.
func (p *Page) invoke(ctx context.Context, tool string, args map[string]any) (string, error) {
	if !p.native {
		output, err := p.script(ctx, "execute", tool, expr.JSON(args))
		return output.Str, err
	}
	p.mu.Lock()
	frame := cmp.Or(p.frames[tool], string(p.target.TargetID))
	p.mu.Unlock()
	started, err := p.send(ctx, "WebMCP.invokeTool", params{"frameId": frame, "toolName": tool, "input": args})
	if err != nil {
		return "", err
	}
	invocation := started.Get("invocationId").Str
	p.mu.Lock()
	response := p.responseTo(invocation)
	p.mu.Unlock()
	ctx, release := p.bounded(ctx)
	defer release()
	select {
	case <-ctx.Done():
		go p.answer("WebMCP.cancelInvocation", params{"invocationId": invocation})
		return "", context.Cause(ctx)
	case r := <-response:
		switch {
		case r.Status == "Completed":
			return gjson.ParseBytes(r.Output).String(), nil
		case r.Exception != nil:
			return "", exception(firstLine(cmp.Or(r.Exception.Description, gjson.ParseBytes(r.Exception.Value).String())))
		}
		return "", errors.New("the browser ended the call: " + cmp.Or(r.ErrorText, string(r.Status)))
	}
}

// responseTo returns the channel of an invocation, whose response may come before its id does.
func (t *Tab) responseTo(invocation string) chan *webmcp.EventToolResponded {
	if t.responses[invocation] == nil {
		t.responses[invocation] = make(chan *webmcp.EventToolResponded, 1)
	}
	return t.responses[invocation]
}

// Request turns down every request: a page offers only tools.
func (p *Page) Request(_ context.Context, id, method string, _ map[string]any) *session.Reply {
	return &session.Reply{ID: id, Trouble: "a page cannot answer " + method}
}

// Server describes the page.
func (p *Page) Server() history.Server {
	protocol := "WebMCP"
	if !p.native {
		protocol += " polyfill"
	}
	return history.Server{Transport: "page", Address: p.address, Protocol: protocol}
}

// Capabilities is always tools alone.
func (p *Page) Capabilities() []string { return []string{"tools"} }

// Events returns the changes to the page's tools since it was last called.
func (p *Page) Events() session.Events {
	p.mu.Lock()
	defer p.mu.Unlock()
	events := session.Events{Notices: p.notices}
	p.notices = nil
	return events
}
