// Package tap stands between an MCP server and its backend, as a proxy or a
// mock, and notes the requests that pass during a call.
package tap

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/mcpverify/mcpverify/internal/host"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Limits on what is kept of one call's requests. Longer bodies still pass whole.
const (
	maxBody     = 16 << 20
	maxRequests = 10_000
)

// A Request is a backend request with its reply.
type Request struct {
	Method, URL string
	Status      int

	url         *url.URL
	header      http.Header
	body, reply []byte
}

// A Tap is a running proxy or mock.
type Tap struct {
	URL   string
	stop  func()
	mocks []mock
	proxy *httputil.ReverseProxy

	mu sync.Mutex
	// current is nil outside a call.
	current []*Request
	// relied is set once rows were counted by request, and used once any came.
	relied, used bool
}

type mock struct {
	*suite.Mock
	body string
}

// Start listens on loopback. Of the settings, which may be nil, it takes the authorities: it passes requests on as they came, and under no certificate of ours.
func Start(ctx context.Context, spec *suite.Tap, scope *expr.Scope, settings *tls.Config) (*Tap, error) {
	t := &Tap{}
	for _, m := range spec.Mock {
		body, err := m.Body.Fill(scope)
		if err != nil {
			return nil, err
		}
		if t.mocks = append(t.mocks, mock{Mock: m}); m.Body.IsSet() {
			t.mocks[len(t.mocks)-1].body = expr.Text(body)
		}
	}
	if spec.Target.IsSet() {
		text, err := spec.Target.Render(scope)
		if err != nil {
			return nil, err
		}
		target, err := url.Parse(text)
		if err != nil || target.Host == "" {
			return nil, errors.New("its target is not a URL such as http://host:port")
		}
		t.proxy = newProxy(target, settings)
	}
	listener, err := host.Listen(ctx, fmt.Sprintf("127.0.0.1:%d", spec.Port))
	if err != nil {
		return nil, err
	}
	t.URL = "http://" + listener.Addr().String()
	server := host.Server(ctx, http.HandlerFunc(t.serve))
	server.ErrorLog = log.New(io.Discard, "", 0)
	t.stop = host.Serve(server, listener)
	return t, nil
}

func newProxy(target *url.URL, settings *tls.Config) *httputil.ReverseProxy {
	transport := session.Transport(settings)
	if settings != nil {
		transport.TLSClientConfig.Certificates = nil
	}
	transport.DisableKeepAlives = true // on a reused connection net/http may send a GET twice, and that would be logged twice
	return &httputil.ReverseProxy{
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			// ReverseProxy has dropped these by now. The backend must get what the server sent, forged or not.
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values := r.In.Header[name]; values != nil {
					r.Out.Header[name] = values
				}
			}
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding") // the transport then unpacks the reply, and it can be read
		},
		// A redirect to the backend's own address would lead the server past the tap, and cost it its Authorization header.
		ModifyResponse: func(reply *http.Response) error {
			if to, err := reply.Location(); err == nil && reply.StatusCode/100 == 3 && to.Scheme == target.Scheme && to.Host == target.Host {
				if rest, isUnder := strings.CutPrefix(to.RequestURI(), strings.TrimSuffix(target.EscapedPath(), "/")+"/"); isUnder {
					reply.Header.Set("Location", "/"+rest)
				}
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "the tap cannot reach its target: "+err.Error(), http.StatusBadGateway)
		},
	}
}

// Close stops the tap.
func (t *Tap) Close() { t.stop() }

// Begin starts noting requests.
func (t *Tap) Begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current = []*Request{}
}

// End returns the requests since Begin, in the order of their arrival. Counted
// says that the call's rows are counted by them.
func (t *Tap) End(counted bool) (requests []Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, request := range t.current {
		requests = append(requests, *request)
	}
	t.current, t.relied = nil, t.relied || counted
	t.used = t.used || len(requests) > 0
	return requests
}

// Bypassed reports whether rows were counted by requests though no call made any.
func (t *Tap) Bypassed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.relied && !t.used
}

func (t *Tap) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxBody)) // a broken body fails again when it is passed on
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body))
	t.mu.Lock()
	if t.current != nil && len(t.current) < maxRequests {
		request := &Request{Method: r.Method, URL: r.URL.RequestURI(), url: r.URL, header: r.Header.Clone(), body: body}
		t.current, w = append(t.current, request), &notingWriter{w, t, request}
	}
	t.mu.Unlock()
	for _, m := range t.mocks {
		if m.fits(r) {
			m.answer(w)
			return
		}
	}
	if t.proxy == nil {
		http.Error(w, fmt.Sprintf("the tap has no mock for %s %s", r.Method, r.URL.Path), http.StatusNotImplemented)
		return
	}
	t.proxy.ServeHTTP(w, r)
}

func (m mock) fits(r *http.Request) bool {
	for name, value := range m.Headers {
		if r.Header.Get(name) != value {
			return false
		}
	}
	matched, _ := path.Match(m.Path, r.URL.Path) // a malformed pattern matches nothing
	return matched && (m.Method == "" || strings.EqualFold(m.Method, r.Method))
}

func (m mock) answer(w http.ResponseWriter) {
	if json.Valid([]byte(m.body)) {
		w.Header().Set("Content-Type", "application/json")
	}
	for name, value := range m.ReplyHeaders {
		w.Header().Set(name, value)
	}
	w.WriteHeader(cmp.Or(m.Status, http.StatusOK))
	_, _ = io.WriteString(w, m.body) // a server that hung up shows in its call
}

// A notingWriter notes a reply before passing it on, so that it is complete when the call ends.
type notingWriter struct {
	http.ResponseWriter
	tap     *Tap
	request *Request
}

func (w *notingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *notingWriter) WriteHeader(status int) {
	w.tap.mu.Lock()
	w.request.Status = status
	w.tap.mu.Unlock()
	w.ResponseWriter.WriteHeader(status)
}

func (w *notingWriter) Write(p []byte) (int, error) {
	w.tap.mu.Lock()
	if len(w.request.reply) < maxBody {
		w.request.reply = append(w.request.reply, p...)
	}
	w.tap.mu.Unlock()
	return w.ResponseWriter.Write(p)
}

// Values returns the requests as expressions see them.
func Values(requests []Request) []any {
	values := make([]any, len(requests))
	for i, r := range requests {
		query, headers := map[string]any{}, map[string]any{}
		for name, list := range r.url.Query() {
			query[name] = strings.Join(list, ",")
		}
		for name, list := range r.header {
			headers[strings.ToLower(name)] = strings.Join(list, ", ")
		}
		values[i] = map[string]any{
			"method": r.Method, "path": r.url.Path, "query": query, "headers": headers, "body": expr.JSONOrText(string(r.body)),
			"status": int64(r.Status), "reply": expr.JSONOrText(string(r.reply)),
		}
	}
	return values
}
