package session

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"
)

// Extras are what one request carries besides the session's own values.
type Extras struct {
	Headers map[string]string
	Meta    map[string]any
	// Batch sends it in a JSON array, which mcp-go cannot.
	Batch bool
}

type extrasKey struct{}

// WithExtras adds them to the requests that are made with the context.
func WithExtras(ctx context.Context, e Extras) context.Context {
	return context.WithValue(ctx, extrasKey{}, e)
}

// ExtrasOf returns what WithExtras has added.
func ExtrasOf(ctx context.Context) Extras {
	e, _ := ctx.Value(extrasKey{}).(Extras)
	return e
}

// batchPatience is how long a server gets to answer a batch. Most drop one without a word.
const batchPatience = 2 * time.Second

// inBatch sends a request and a ping in one array, and picks the request's reply from what comes back.
func (s *Session) inBatch(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	ping := transport.JSONRPCRequest{JSONRPC: mcp.JSONRPC_VERSION, ID: mcp.NewRequestId(s.nextID.Add(1)), Method: string(mcp.MethodPing)}
	s.watcher.Sent(fmt.Sprint(ping.ID.Value()))
	s.watcher.SentBatch()
	line, err := json.Marshal([]transport.JSONRPCRequest{request, ping})
	if err != nil {
		return nil, err
	}
	replies, id := make(chan string, 1), fmt.Sprint(request.ID.Value())
	s.overhear.Store(new(func(frame string) {
		for _, m := range gjson.Parse(frame).Array() {
			if (m.Get("id").Raw == id || m.Get("id").Type == gjson.Null) && !m.Get("method").Exists() && len(replies) == 0 {
				replies <- m.Raw
			}
		}
	}))
	defer s.overhear.Store(nil)
	ctx, cancel := context.WithTimeout(ctx, batchPatience)
	defer cancel()
	if err := s.sendRaw(ctx, line); err != nil && len(replies) == 0 {
		return nil, err
	}
	if s.child == nil && len(replies) == 0 {
		return nil, errors.New("the reply to the batch has no answer to the call")
	}
	select {
	case raw := <-replies:
		response := &transport.JSONRPCResponse{}
		return response, json.Unmarshal([]byte(raw), response)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Session) sendRaw(ctx context.Context, line []byte) error {
	if s.child != nil {
		_, err := s.child.Write(append(line, '\n'))
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.config.URL, bytes.NewReader(line))
	if err != nil {
		return err
	}
	SetHeaders(request, map[string]string{"Content-Type": "application/json", "Accept": "application/json, text/event-stream", "Mcp-Session-Id": s.wire.GetSessionId()})
	response, err := s.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body) // reading it is what delivers its messages
	return err
}
