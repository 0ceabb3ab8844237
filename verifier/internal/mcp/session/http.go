package session

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/host"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/retry"
)

const (
	maxErrorBody = 64 << 10
	closeTimeout = 2 * time.Second
)

// A Trip is the HTTP exchange that carried one message. mcp-go reports most
// statuses alike and drops the body of a 401, so both are noted here.
type Trip struct {
	ID     string
	Status int
	Body   string
	// RetryAfter is what the header of that name asks for.
	RetryAfter time.Duration
	// Expired is set for a 404 to a request with a session id.
	Expired bool
	// EventID is that of the last event of the reply's stream, and Retry how long to wait before resuming it.
	EventID string
	Retry   time.Duration
	// taken keeps later requests on the same context, such as our answer to
	// the server's own request, from being mistaken for this one.
	taken atomic.Bool
}

type tripKey struct{}

// WithTrip makes the next HTTP request on the context fill in the trip.
func WithTrip(ctx context.Context, trip *Trip) context.Context {
	return context.WithValue(ctx, tripKey{}, trip)
}

func (t *Trip) failed() bool { return t.Status != 0 && t.Status/100 != 2 }

// Describe fills in a reply from a status that is not 2xx.
func (t *Trip) Describe(reply *Reply, requestID string) {
	reply.Foreign, reply.Expired = gjson.Get(t.Body, "id").Raw != requestID || requestID == "", t.Expired
	reply.Answered, reply.HTTPStatus, reply.Raw, reply.RetryAfter = true, t.Status, t.Body, t.RetryAfter
	reply.Text = cmp.Or(strings.TrimSpace(t.Body), http.StatusText(t.Status))
	if body := gjson.Parse(t.Body); nesting.Valid(t.Body) && body.Get("jsonrpc").Exists() {
		reply.RPCCode, reply.Text = int(body.Get("error.code").Int()), cmp.Or(body.Get("error.message").Str, reply.Text)
	}
}

// NewHTTPClient returns a client that adds the endpoint's headers to every
// request, and shows each message of a 2xx reply to watch.
func NewHTTPClient(endpoint Endpoint, guard *Guard, watch func(frame string)) *http.Client {
	return &http.Client{Transport: &roundTripper{Transport(endpoint.TLS), endpoint, guard, watch}, CheckRedirect: SameOrigin}
}

// Transport returns a transport with connections of its own. The settings may be nil.
func Transport(settings *tls.Config) *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.IdleConnTimeout = 2 * time.Second // below servers' usual 5 s, so that no call meets a closing connection
	t.TLSClientConfig, t.DialContext = settings.Clone(), host.Dial
	return t
}

// SameOrigin follows only redirects that keep the method and the origin, so
// that a key is never sent anywhere else.
func SameOrigin(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 5 || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

// SetHeaders sets headers on a request, leaving out a credential that is empty.
func SetHeaders(request *http.Request, headers map[string]string) {
	for name, value := range headers {
		switch value = strings.TrimSpace(value); {
		case value == "" || strings.EqualFold(value, "Bearer"):
		case strings.EqualFold(name, "Host"):
			request.Host = value
		default:
			request.Header.Set(name, value)
		}
	}
}

type roundTripper struct {
	base     http.RoundTripper
	endpoint Endpoint
	guard    *Guard
	watch    func(string)
}

func (t *roundTripper) RoundTrip(original *http.Request) (*http.Response, error) {
	ctx := original.Context()
	trip, _ := ctx.Value(tripKey{}).(*Trip)
	if trip == nil || trip.taken.Swap(true) && original.Response == nil {
		trip = &Trip{ID: t.endpoint.NewID()}
	}
	if original.Method == http.MethodDelete {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, closeTimeout)
		defer cancel()
	}
	request := original.WithContext(ctx)
	if t.endpoint.Headers != nil {
		headers, err := t.endpoint.Headers(trip.ID)
		if err != nil {
			return nil, err
		}
		request.Header = original.Header.Clone()
		SetHeaders(request, headers)
	}
	if extra := ExtrasOf(ctx).Headers; extra != nil {
		request.Header = request.Header.Clone()
		for name := range extra {
			request.Header.Del(name) // an empty value takes the session's away
		}
		SetHeaders(request, extra)
	}
	if request.Header.Get("Idempotency-Key") != "" || request.Header.Get("X-Idempotency-Key") != "" {
		request.GetBody = nil // net/http would resend the call on a dropped connection
	}
	response, err := t.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	trip.Status, trip.RetryAfter = response.StatusCode, retry.After(response.Header)
	return response, t.inspect(request, response, trip)
}

func (t *roundTripper) inspect(request *http.Request, response *http.Response, trip *Trip) error {
	kind := response.Header.Get("Content-Type")
	switch {
	case trip.failed():
		body, _ := buffer(response, maxErrorBody) // the status is the answer, with or without its body
		trip.Body = body
		if request.Method == http.MethodGet && trip.Status >= 400 && !t.endpoint.SSE {
			response.StatusCode = http.StatusMethodNotAllowed // or mcp-go would knock again every second
		} else if trip.Status == http.StatusNotFound && (request.Header.Get("Mcp-Session-Id") != "" || t.endpoint.SSE && request.Method == http.MethodPost) {
			trip.Expired, response.StatusCode = true, http.StatusGone // or it would send no more, and another replica may still know the session
		}
	case strings.HasPrefix(kind, "text/event-stream"):
		response.Body = &events{ReadCloser: response.Body, watch: t.watch, trip: trip, guard: t.guard}
	case strings.HasPrefix(kind, "application/json") && request.Method == http.MethodPost && trip.Status == http.StatusOK:
		body, err := buffer(response, MaxMessage+1)
		if err := cmp.Or(t.guard.Admit(body), err); err != nil {
			return err
		}
		// Some servers acknowledge a notification with an empty object.
		if trimmed := strings.TrimSpace(body); trimmed != "{}" && trimmed != "null" {
			t.watch(body)
		}
	}
	return nil
}

// buffer reads the body and puts it back.
func buffer(response *http.Response, limit int64) (string, error) {
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, limit))
	response.Body = io.NopCloser(bytes.NewReader(body))
	return string(body), err
}

// events passes an event stream through, and shows each message event to watch.
type events struct {
	io.ReadCloser
	watch      func(string)
	trip       *Trip
	guard      *Guard
	line, data []byte
	other      bool
}

func (e *events) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	for piece := range bytes.Lines(p[:n]) {
		if e.line = append(e.line, piece...); len(e.line)+len(e.data) > MaxMessage {
			return 0, e.guard.Refuse(ErrTooLong)
		}
		if piece[len(piece)-1] == '\n' {
			e.field(bytes.TrimRight(e.line, "\r\n"))
			e.line = e.line[:0]
		}
	}
	if excess := e.guard.Refuse(nil); excess != nil {
		return 0, excess
	}
	return n, err
}

func (e *events) field(line []byte) {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch {
	case len(line) == 0:
		if frame := strings.TrimSuffix(string(e.data), "\n"); !e.other && e.guard.Admit(frame) == nil {
			e.watch(frame)
		}
		e.data, e.other = e.data[:0], false
	case string(name) == "data":
		e.data = append(append(e.data, value...), '\n')
	case string(name) == "id" && e.trip != nil:
		e.trip.EventID = string(value)
	case string(name) == "retry" && e.trip != nil:
		ms, _ := strconv.Atoi(string(value)) // anything else is to be ignored
		e.trip.Retry = time.Duration(ms) * time.Millisecond
	case string(name) == "event":
		e.other = string(value) != "message"
	}
}
