package session

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// maxRounds bounds how often a call is continued with input that the policy grants.
const maxRounds = 5

// Call calls a tool.
func (s *Session) Call(ctx context.Context, id, tool string, args map[string]any) *Reply {
	if args == nil {
		args = map[string]any{}
	}
	params := map[string]any{"name": tool, "arguments": args}
	if _, needsTask := s.tasks.Load(tool); needsTask && !s.modern() {
		params["task"] = map[string]any{}
	}
	reply := s.complete(ctx, id, string(mcp.MethodToolsCall), params)
	if task := gjson.Get(reply.Raw, "task.taskId"); reply.OK && params["task"] != nil && task.Exists() {
		reply = s.complete(ctx, id, "tasks/result", map[string]any{"taskId": task.Str}) // it is answered when the task has ended
		reply.Rounds++
	}
	if reply.OK {
		result := gjson.Parse(reply.Raw)
		s.watcher.Result(tool, result)
		if reply.ToolResult(result); reply.OK {
			s.watcher.Served(string(mcp.MethodToolsCall))
		}
	}
	return reply
}

// noteTasks remembers the tools that can be called only as tasks.
func (s *Session) noteTasks(tools []history.Tool) {
	for _, tool := range tools {
		if gjson.GetBytes(tool.Definition, "execution.taskSupport").Str == "required" {
			s.tasks.Store(tool.Name, true)
		}
	}
}

// Request sends any request. The reply's data is the whole result.
func (s *Session) Request(ctx context.Context, id, method string, params map[string]any) *Reply {
	reply := s.complete(ctx, id, method, params)
	if reply.OK {
		reply.Structured, reply.Text = reply.Raw, reply.Raw
		if !strings.HasSuffix(method, "/list") { // an empty list serves nothing
			s.watcher.Served(method)
		}
	}
	return reply
}

// complete sends a request, and continues it for as long as the server needs only what the policy grants.
func (s *Session) complete(ctx context.Context, id, method string, params map[string]any) *Reply {
	for round := range maxRounds {
		reply := &Reply{ID: id, Rounds: round}
		request, err := s.build(ctx, id, method, params)
		if err != nil {
			return &Reply{ID: id, Trouble: err.Error()}
		}
		_, _ = s.wire.exchange(ctx, request, reply) // the reply says it all
		if !reply.OK || !s.modern() || gjson.Get(reply.Raw, "resultType").Str != "input_required" {
			return reply
		}
		s.scan(reply.Raw)
		if params = s.continued(params, gjson.Parse(reply.Raw)); params == nil {
			break
		}
	}
	return &Reply{ID: id, NeedsInput: true, Trouble: "the server asked for further input, which a scripted call cannot give"}
}

// continued returns the params with the answers to an input_required result, or nil unless all are granted.
func (s *Session) continued(params map[string]any, result gjson.Result) map[string]any {
	next, answers := map[string]any{}, map[string]json.RawMessage{}
	maps.Copy(next, params)
	delete(next, "inputResponses")
	delete(next, "requestState")
	granted := true
	for key, request := range result.Get("inputRequests").Map() {
		answers[key], next["inputResponses"] = s.answer(request.Get("method").Str), answers
		granted = granted && answers[key] != nil
	}
	state := result.Get("requestState")
	if state.Exists() {
		next["requestState"] = state.Str
	}
	if !granted || len(answers) == 0 && !state.Exists() {
		return nil
	}
	return next
}

func (s *Session) build(ctx context.Context, id, method string, params map[string]any) (transport.JSONRPCRequest, error) {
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
	maps.Copy(meta, ExtrasOf(ctx).Meta)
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
