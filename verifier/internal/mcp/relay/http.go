package relay

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
)

// A remote is a streamable HTTP server. It supplies the headers that a client
// on stdio knows nothing of.
type remote struct {
	url    string
	client *http.Client
	ctx    context.Context
	cancel context.CancelFunc
	busy   sync.WaitGroup

	mu                  sync.Mutex
	sessionID, revision string
	definitions         map[string]json.RawMessage
}

func newHTTP(ctx context.Context, endpoint session.Endpoint, receive func(string)) *remote {
	r := &remote{url: endpoint.URL, definitions: map[string]json.RawMessage{}}
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.client = session.NewHTTPClient(endpoint, &session.Guard{}, func(frame string) {
		r.learn(gjson.Get(frame, "result"))
		receive(frame)
	})
	return r
}

func (r *remote) learn(result gjson.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.revision = cmp.Or(r.revision, result.Get("protocolVersion").Str)
	maps.Copy(r.definitions, session.HeaderDefinitions(session.ParseTools(result.Get("tools").Array())))
}

func (r *remote) Send(m Message) {
	message := gjson.Parse(m.Line)
	post := func() {
		trip, reply := &session.Trip{ID: m.CallID}, &session.Reply{ID: m.CallID, Trouble: "the server ended its reply without an answer"}
		err := r.do(session.WithTrip(r.ctx, trip), http.MethodPost, message, "")
		// A server may end the stream early, to be polled for the rest.
		for trip.EventID != "" && trip.Status/100 == 2 && r.ctx.Err() == nil && m.Awaited != nil && m.Awaited() {
			retry.Sleep(r.ctx, max(trip.Retry, 50*time.Millisecond))
			trip = &session.Trip{ID: m.CallID, EventID: trip.EventID, Retry: trip.Retry}
			err = r.do(session.WithTrip(r.ctx, trip), http.MethodGet, gjson.Result{}, trip.EventID)
		}
		if err != nil {
			reply.Trouble = "no answer from the server: " + err.Error()
		} else if trip.Status/100 != 2 {
			reply.Trouble = ""
			trip.Describe(reply, message.Get("id").Raw)
		}
		m.Failed(reply)
	}
	// Requests may overlap, but nothing may overtake the handshake.
	switch message.Get("method").Str {
	case string(mcp.MethodInitialize):
		post()
	case string(mcp.MethodNotificationInitialized):
		post()
		r.busy.Go(func() { _ = r.do(r.ctx, http.MethodGet, gjson.Result{}, "") }) // a server need not offer this stream
	default:
		r.busy.Go(post)
	}
}

func (r *remote) do(ctx context.Context, method string, message gjson.Result, lastEvent string) error {
	request, err := http.NewRequestWithContext(ctx, method, r.url, strings.NewReader(message.Raw))
	if err != nil {
		return err
	}
	r.mu.Lock()
	params := message.Get("params")
	revision := cmp.Or(params.Get("_meta."+gjson.Escape(mcp.MetaKeyProtocolVersion)).Str, r.revision)
	request.Header = session.RoutingHeaders(revision, message.Get("method").Str, json.RawMessage(params.Raw), r.definitions[params.Get("name").Str])
	session.SetHeaders(request, map[string]string{
		"Content-Type": "application/json", "Accept": "application/json, text/event-stream",
		"Mcp-Session-Id": r.sessionID, "Mcp-Protocol-Version": revision, "Last-Event-ID": lastEvent,
	})
	r.mu.Unlock()
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	r.mu.Lock()
	r.sessionID = cmp.Or(r.sessionID, response.Header.Get("Mcp-Session-Id"))
	r.mu.Unlock()
	_, err = io.Copy(io.Discard, response.Body) // reading it is what delivers its messages
	return err
}

func (r *remote) Gone() <-chan struct{} { return nil }

func (r *remote) Close() ([]int, error) {
	r.cancel()
	r.busy.Wait()
	if r.sessionID != "" {
		_ = r.do(context.WithoutCancel(r.ctx), http.MethodDelete, gjson.Result{}, "") // a courtesy
	}
	return nil, nil
}
