package session

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Limits on a list.
const (
	maxPages = 1000
	maxItems = 10_000
	// MaxListSize is the size of all pages together.
	MaxListSize = 32 << 20
)

// List returns the items under field on every page of a list, or the reply that says why it cannot.
func (s *Session) List(ctx context.Context, method, field string) (items []gjson.Result, _ *Reply) {
	params, size, seen := map[string]any{}, 0, map[string]bool{}
	for range maxPages {
		reply := s.Request(ctx, s.config.NewID(), method, params)
		page := gjson.Parse(reply.Raw)
		found := page.Get(field)
		// An empty cursor is a cursor, but many servers mean the end by it, and then start over or object.
		if params["cursor"] == "" && (reply.OK && seen[found.Raw] || reply.RPCCode == mcp.INVALID_PARAMS) {
			return items, nil
		}
		if !reply.OK {
			return nil, reply
		}
		if field == "tools" {
			s.watcher.Page(page)
		}
		seen[found.Raw], size = true, size+len(reply.Raw)
		if items = append(items, found.Array()...); len(items) > maxItems || size > MaxListSize {
			break
		}
		cursor := page.Get("nextCursor")
		if cursor.Type != gjson.String {
			return items, nil
		}
		params["cursor"] = cursor.Str
	}
	return nil, &Reply{ID: s.config.NewID(), Trouble: fmt.Sprintf("the list of %s goes on past the limit of %d pages, %d items or %d MiB", field, maxPages, maxItems, MaxListSize>>20)}
}

// Tools lists every page of tools. On failure it returns the reply that says why.
func (s *Session) Tools(ctx context.Context) ([]history.Tool, *Reply) {
	entries, failure := s.List(ctx, string(mcp.MethodToolsList), "tools")
	if failure != nil {
		return nil, failure
	}
	tools := ParseTools(entries)
	s.watcher.Tools(tools)
	s.noteTasks(tools)
	s.definitions = HeaderDefinitions(tools)
	return tools, nil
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

// ParseTools reads the entries of tools/list.
func ParseTools(entries []gjson.Result) []history.Tool {
	tools := make([]history.Tool, len(entries))
	for i, entry := range entries {
		tools[i] = history.Tool{Name: entry.Get("name").Str, Definition: json.RawMessage(expr.JSON(expr.JSONOrText(entry.Raw)))}
	}
	return tools
}
