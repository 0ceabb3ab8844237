package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"
)

// A wire stands between mcp-go's client and its transport, and keeps what the
// client would throw away.
type wire struct {
	transport.BidirectionalInterface
	session *Session
	// last is the reply to the handshake's latest message, and handshake the
	// raw result that settled it.
	last      atomic.Pointer[Reply]
	handshake string
}

func (w *wire) SendRequest(ctx context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	reply := &Reply{ID: w.session.config.NewID()}
	response, err := w.exchange(ctx, request, reply)
	if request.Method != string(mcp.MethodSubscriptionsListen) {
		w.last.Store(reply)
		w.handshake = reply.Raw
	}
	return response, err
}

func (w *wire) SendNotification(ctx context.Context, notification mcp.JSONRPCNotification) error {
	trip := &Trip{ID: w.session.config.NewID()}
	err := w.BidirectionalInterface.SendNotification(WithTrip(ctx, trip), notification)
	if err != nil {
		reply := &Reply{ID: trip.ID}
		w.failed(ctx, err, trip, "", reply)
		w.last.Store(reply)
	}
	return err
}

// exchange sends one request, once, and fills in the reply.
func (w *wire) exchange(ctx context.Context, request transport.JSONRPCRequest, reply *Reply) (*transport.JSONRPCResponse, error) {
	s := w.session
	id := fmt.Sprint(request.ID.Value())
	s.watcher.Sent(id)
	trip := &Trip{ID: reply.ID}
	outer, send := ctx, w.BidirectionalInterface.SendRequest
	if s.child != nil {
		defer context.AfterFunc(ctx, s.child.unblock)()
	} else {
		ctx = WithTrip(ctx, trip)
	}
	if ExtrasOf(ctx).Batch {
		send = s.inBatch
	}
	response, err := send(ctx, request)
	if err != nil && ctx.Err() != nil && s.info.Protocol != "" {
		w.cancel(outer, request.ID)
	}
	reply.HTTPStatus = trip.Status
	switch {
	case err != nil || response == nil || trip.failed():
		w.failed(ctx, err, trip, id, reply)
	case response.Error != nil:
		raw, _ := json.Marshal(response.Error) // it was JSON a moment ago
		reply.Answered, reply.RPCCode, reply.Text, reply.Raw = true, response.Error.Code, response.Error.Message, string(raw)
		reply.Structured = gjson.Get(reply.Raw, "data").Raw
	case !gjson.ParseBytes(response.Result).IsObject():
		reply.Trouble = "the server's reply has no result"
	default:
		reply.Answered, reply.OK, reply.Raw = true, true, string(response.Result)
	}
	return response, err
}

// cancel tells the server that nobody waits for a request any more. Over HTTP
// in revision 2026-07-28, closing the request's stream has said so.
func (w *wire) cancel(ctx context.Context, id mcp.RequestId) {
	if w.session.modern() && w.session.child == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 500*time.Millisecond)
	defer cancel()
	if child := w.session.child; child != nil {
		defer context.AfterFunc(ctx, child.unblock)()
	}
	notification := mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION}
	notification.Method, notification.Params.AdditionalFields = "notifications/cancelled", map[string]any{"requestId": id.Value()}
	_ = w.BidirectionalInterface.SendNotification(ctx, notification) // a server need not take it
}

func (w *wire) failed(ctx context.Context, err error, trip *Trip, id string, reply *Reply) {
	if !trip.failed() {
		w.session.trouble(ctx, err, reply)
		return
	}
	trip.Describe(reply, id)
}

// SetProtocolVersion passes the revision on to an HTTP transport, which needs it for a header.
func (w *wire) SetProtocolVersion(version string) {
	if connection, ok := w.BidirectionalInterface.(transport.HTTPConnection); ok {
		connection.SetProtocolVersion(version)
	}
}

// SetNotificationHandler installs our handler instead of the client's.
func (w *wire) SetNotificationHandler(func(mcp.JSONRPCNotification)) {
	w.BidirectionalInterface.SetNotificationHandler(func(n mcp.JSONRPCNotification) {
		if s := w.session; n.Method == mcp.MethodNotificationToolsListChanged {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.events.Notices = []string{"the server announced a changed tool list"}
		}
	})
}

// SetRequestHandler installs our handler instead of the client's.
func (w *wire) SetRequestHandler(transport.RequestHandler) {
	w.BidirectionalInterface.SetRequestHandler(func(_ context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
		if result := w.session.answer(request.Method); result != nil {
			return transport.NewJSONRPCResultResponse(request.ID, result), nil
		}
		return transport.NewJSONRPCErrorResponse(request.ID, mcp.METHOD_NOT_FOUND, "this client does not offer "+request.Method, nil), nil
	})
}

// Capability returns the client capability that a server's request needs a grant for, if any.
func Capability(method string) string {
	return map[string]string{"sampling/createMessage": "sampling", "roots/list": "roots"}[method]
}

// answer returns the result for a server's request, or nil to turn it down.
func (s *Session) answer(method string) json.RawMessage {
	capability := Capability(method)
	if capability != "" && !slices.Contains(s.config.Grant, capability) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !slices.Contains(s.events.Asked, capability) {
			s.events.Asked = append(s.events.Asked, capability)
		}
		return nil
	}
	switch cmp.Or(capability, method) {
	case "ping":
		return json.RawMessage(`{}`)
	case "sampling":
		return json.RawMessage(`{"role":"assistant","model":"none","content":{"type":"text","text":"This is a scripted client; it has no model."}}`)
	case "roots":
		result := mcp.ListRootsResult{Roots: []mcp.Root{}}
		for _, uri := range s.config.Roots {
			result.Roots = append(result.Roots, mcp.Root{URI: uri})
		}
		raw, _ := json.Marshal(result) // strings always marshal
		return raw
	}
	return nil
}
