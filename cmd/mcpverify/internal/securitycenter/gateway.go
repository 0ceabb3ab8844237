package securitycenter

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tidwall/gjson"
)

// NewFullHandler returns the MCP server with the ticket desk, resources and a prompt, behind a gateway.
func NewFullHandler(baseURL string, mode Switch) http.Handler {
	s := newMCPServer(baseURL, "", mode)
	s.full = true
	for _, t := range deskTools {
		s.offer(t)
	}
	read := func(ctx context.Context, header http.Header, path string) (string, error) {
		header = header.Clone()
		header.Set("X-Via", "resource")
		data, failure := s.get(ctx, header, path, nil)
		if failure != nil {
			return "", invalidParams(failure.Message)
		}
		return string(data), nil
	}
	contents := func(ctx context.Context, r mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
		text, err := read(ctx, r.Header, strings.TrimPrefix(r.Params.URI, "sc:/"))
		return []mcp.ResourceContents{mcp.TextResourceContents{URI: r.Params.URI, Text: text}}, err
	}
	s.AddResource(mcp.NewResource("sc://policy", "修复时限"), contents)
	s.AddResourceTemplate(mcp.NewResourceTemplate("sc://tickets/{ticket_id}", "工单"), contents)
	s.AddPrompt(mcp.NewPrompt("triage", mcp.WithArgument("ticket_id", mcp.RequiredArgument())), func(ctx context.Context, r mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		text, err := read(ctx, r.Header, "/tickets/"+url.PathEscape(cmp.Or(r.Params.Arguments["ticket_id"], "none")))
		return mcp.NewGetPromptResult("分诊", []mcp.PromptMessage{mcp.NewPromptMessage(mcp.RoleUser, mcp.NewTextContent(text))}), err
	})
	mayExport := func(r *http.Request) bool {
		_, failure := s.get(r.Context(), r.Header, "/may-export", nil)
		return failure == nil
	}
	return http.NewCrossOriginProtection().Handler(&gateway{next: server.NewStreamableHTTPServer(s.MCPServer), replicas: map[string]int{}, openedWith: map[string]string{},
		limit: map[Switch]*limiter{LimitedByAddress: {perSecond: 10}}[mode], mayExport: mayExport})
}

// hideExport marks the context of a caller who is not offered export_tickets.
type hideExport struct{}

func offeredTo(ctx context.Context, tools []mcp.Tool) []mcp.Tool {
	return slices.DeleteFunc(slices.Clone(tools), func(t mcp.Tool) bool { return t.Name == "export_tickets" && ctx.Value(hideExport{}) != nil })
}

// A gateway shares connections out among three replicas, remembers who opened
// each session, and takes batches apart, which mcp-go does not.
type gateway struct {
	next http.Handler
	// limit, if set, is a proxy's, which knows nothing of keys.
	limit      *limiter
	mayExport  func(*http.Request) bool
	mu         sync.Mutex
	replicas   map[string]int
	openedWith map[string]string
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.limit != nil && !g.limit.Allow() {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many requests", http.StatusTooManyRequests)
		return
	}
	g.mu.Lock()
	if _, known := g.replicas[r.RemoteAddr]; !known {
		g.replicas[r.RemoteAddr] = len(g.replicas) % 3
	}
	r.Header.Set("X-Replica", strconv.Itoa(g.replicas[r.RemoteAddr]))
	if id := r.Header.Get("Mcp-Session-Id"); id != "" {
		g.openedWith[id] = cmp.Or(g.openedWith[id], r.Header.Get("X-API-Key"))
		r.Header.Set("X-Opened-With", g.openedWith[id])
	}
	g.mu.Unlock()
	body, _ := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20)) // what is cut off is no JSON
	var batch, replies []json.RawMessage
	if r.Body = io.NopCloser(bytes.NewReader(body)); json.Unmarshal(body, &batch) != nil {
		if gjson.GetBytes(body, "method").Str == "tools/list" && !g.mayExport(r) {
			r = r.WithContext(context.WithValue(r.Context(), hideExport{}, true))
		}
		g.next.ServeHTTP(w, r)
		return
	}
	r.Header.Set("X-Via", "batch")
	for _, message := range batch {
		reply := httptest.NewRecorder()
		r.Body = io.NopCloser(bytes.NewReader(message))
		if g.next.ServeHTTP(reply, r); json.Valid(reply.Body.Bytes()) {
			replies = append(replies, reply.Body.Bytes())
		}
	}
	writeJSON(w, http.StatusOK, replies)
}
