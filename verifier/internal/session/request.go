package session

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
)

// Limits on a tool list.
const (
	maxPages = 1000
	maxTools = 10_000
)

// maxRounds bounds how often a call is continued with input that the policy grants.
const maxRounds = 5

// Call calls a tool.
func (s *Session) Call(ctx context.Context, id, tool string, args map[string]any) *Reply {
	if args == nil {
		args = map[string]any{}
	}
	params := map[string]any{"name": tool, "arguments": args}
	for range maxRounds {
		reply := s.Request(ctx, id, string(mcp.MethodToolsCall), params)
		if !reply.OK {
			return reply
		}
		result := gjson.Parse(reply.Raw)
		if !s.modern() || result.Get("resultType").Str != "input_required" {
			s.watcher.Result(tool, result)
			reply.ToolResult(result)
			return reply
		}
		if !s.continued(params, result) {
			break
		}
	}
	return &Reply{ID: id, Trouble: "the server asked for further input, which a scripted call cannot give"}
}

// continued adds the answers to an input_required result, if all are granted.
func (s *Session) continued(params map[string]any, result gjson.Result) bool {
	answers, complete := map[string]json.RawMessage{}, true
	for key, request := range result.Get("inputRequests").Map() {
		answers[key] = s.answer(request.Get("method").Str)
		complete = complete && answers[key] != nil
	}
	params["inputResponses"] = answers
	if state := result.Get("requestState"); state.Exists() {
		params["requestState"] = state.Str
	}
	return complete && len(answers) > 0
}

// Request sends any request. The reply's data is the whole result.
func (s *Session) Request(ctx context.Context, id, method string, params map[string]any) *Reply {
	reply := &Reply{ID: id}
	request, err := s.build(id, method, params)
	if err != nil {
		reply.Trouble = err.Error()
		return reply
	}
	_, _ = s.wire.exchange(ctx, request, reply) // the reply says it all
	if reply.OK {
		reply.Structured, reply.Text = reply.Raw, reply.Raw
	}
	return reply
}

func (s *Session) build(id, method string, params map[string]any) (transport.JSONRPCRequest, error) {
	request := transport.JSONRPCRequest{JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(s.nextID.Add(1)), Method: method}
	meta := map[string]any{}
	if given, ok := params["_meta"].(map[string]any); ok {
		maps.Copy(meta, given)
	}
	if s.config.Meta != nil {
		fields, err := s.config.Meta(id)
		if err != nil {
			return request, err
		}
		for name, value := range fields {
			meta[name] = value
		}
	}
	if s.modern() {
		meta[mcp.MetaKeyProtocolVersion] = s.info.Protocol
		meta[mcp.MetaKeyClientInfo] = s.clientInfo()
		meta[mcp.MetaKeyClientCapabilities] = s.clientCapabilities()
	}
	all := make(map[string]any, len(params)+1)
	maps.Copy(all, params)
	if len(meta) > 0 {
		all["_meta"] = meta
	}
	request.Params = all
	if s.modern() && s.child == nil {
		raw, err := json.Marshal(all)
		if err != nil {
			return request, err
		}
		name, _ := params["name"].(string)
		request.Params, request.Header = json.RawMessage(raw), RoutingHeaders(s.info.Protocol, method, raw, s.definitions[name])
	}
	return request, nil
}

// RoutingHeaders returns the headers in which revision 2026-07-28 repeats parts of a request.
func RoutingHeaders(revision, method string, params, definition json.RawMessage) http.Header {
	header := http.Header{}
	for name, value := range mcp.StandardHeaders(revision, mcp.MCPMethod(method), params) {
		header.Set(name, value)
	}
	if schema := gjson.GetBytes(definition, "inputSchema"); schema.Exists() && method == string(mcp.MethodToolsCall) {
		for name, value := range mcp.GenerateParamHeaders(&mcp.Tool{RawInputSchema: json.RawMessage(schema.Raw)}, params) {
			header.Set(name, value)
		}
	}
	return header
}

// Tools lists every page of tools. On failure it returns the reply that says why.
func (s *Session) Tools(ctx context.Context) ([]history.Tool, *Reply) {
	tools, params := []history.Tool{}, map[string]any{}
	for range maxPages {
		reply := s.Request(ctx, s.config.NewID(), string(mcp.MethodToolsList), params)
		if !reply.OK {
			return nil, reply
		}
		page := gjson.Parse(reply.Raw)
		s.watcher.Page(page)
		if tools = append(tools, ParseTools(page)...); len(tools) > maxTools {
			break
		}
		if params["cursor"] = page.Get("nextCursor").Str; params["cursor"] == "" {
			s.watcher.Tools(tools)
			s.definitions = HeaderDefinitions(tools)
			return tools, nil
		}
	}
	return nil, &Reply{ID: s.config.NewID(), Trouble: fmt.Sprintf("the tool list goes on past the limit of %d pages or %d tools", maxPages, maxTools)}
}

// HeaderDefinitions picks the tools whose arguments RoutingHeaders has to repeat.
func HeaderDefinitions(tools []history.Tool) map[string]json.RawMessage {
	definitions := map[string]json.RawMessage{}
	for _, tool := range tools {
		if len(gjson.GetBytes(tool.Definition, "inputSchema.@dig:x-mcp-header").Array()) > 0 {
			definitions[tool.Name] = tool.Definition
		}
	}
	return definitions
}

// ParseTools reads one page of tools/list.
func ParseTools(page gjson.Result) (tools []history.Tool) {
	for _, entry := range page.Get("tools").Array() {
		definition := expr.JSON(expr.JSONOrText(entry.Raw))
		tools = append(tools, history.Tool{Name: entry.Get("name").Str, Definition: json.RawMessage(definition)})
	}
	return tools
}
