package play

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// LeastHandshake is the time that a session gets to open even under a step's shorter timeout.
const LeastHandshake = 5 * time.Second

// Endpoint evaluates the scenario's server for a key.
func (sc *Scenario) Endpoint(k *Key) (e session.Endpoint, err error) {
	server, scope := sc.Spec.Server, sc.ScopeFor(k, sc.NewID())
	e = session.Endpoint{NewID: sc.NewID, Secrets: &sc.Secrets, SSE: server.Transport == "sse", TLS: sc.Suite.TLSOf(k.Identity)}
	if a := sc.Suite.Audit; a != nil && a.Output == "server" && sc.Suite.Services["server"] == nil {
		e.Stderr = sc.Spool.Writer
	}
	perRequest := func(templates map[string]expr.Template, fixed map[string]string) func(string) (map[string]string, error) {
		if len(templates)+len(fixed) == 0 {
			return nil
		}
		return func(id string) (map[string]string, error) {
			values, err := expr.RenderMap(templates, scope.With("call", callScope(id)))
			if err == nil {
				maps.Copy(values, fixed)
			}
			return values, err
		}
	}
	e.Meta = perRequest(server.Meta, nil)
	if a := sc.Suite.Audit; a != nil && a.OTLP != nil && !sendsTraceparent(server) {
		e.Meta = adding(e.Meta, "traceparent", func(id string) (string, error) { return auditrow.Traceparent(id), nil })
	}
	command, err := sc.Command(server.Command, server.Env, scope)
	if err != nil {
		return e, err
	}
	for _, name := range server.Inherit {
		if value, isSet := sc.Suite.Env[name]; isSet && !server.Env[name].IsSet() {
			command.Env[name] = value
			sc.MaskVariable(name, value)
		}
	}
	if e.URL, err = server.URL.Render(scope); err != nil {
		return e, err
	}
	var fixed map[string]string
	if server.Client != nil {
		entry := server.Client.Entry
		sc.Spawned()
		command.Args, command.Dir, e.URL, fixed = entry.Command, entry.Dir, entry.URL, entry.Headers
		for name, value := range entry.Env {
			command.Env[name] = value
			sc.MaskVariable(name, value)
		}
		for _, name := range entry.Variables {
			sc.MaskVariable(name, sc.Suite.Env[name])
		}
		for name, value := range fixed {
			sc.Secrets.AddHeader(name, value)
		}
	}
	if command.Args != nil {
		e.Command = &command
		sc.MaskArguments(command.Args, k.Value())
		return e, nil
	}
	if e.URL == "" && !server.Page.IsSet() {
		return e, message.Errorf("the server's command or URL is empty")
	}
	if !server.URL.Uses("identity") {
		sc.Secrets.AddAddress(e.URL, server.URL.Uses("env") || server.Client != nil)
	}
	if e.Headers = perRequest(server.Headers, fixed); k.bearer && !slices.ContainsFunc(slices.Collect(maps.Values(server.Headers)), usesKey) {
		e.Headers = adding(e.Headers, "Authorization", func(string) (string, error) { return "Bearer " + k.Value(), nil })
	}
	for name, header := range server.Headers {
		if k.absent && usesKey(header) {
			e.Headers = adding(e.Headers, name, func(string) (string, error) { return "", nil })
		}
	}
	_, err = sc.actions.Headers(server.Headers, scope)
	return e, err
}

func sendsTraceparent(server *suite.Server) bool {
	names := slices.Concat(slices.Collect(maps.Keys(server.Headers)), slices.Collect(maps.Keys(server.Meta)))
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, "traceparent") })
}

func usesKey(t expr.Template) bool {
	return slices.ContainsFunc(t.Exprs, func(e *expr.Expr) bool {
		return slices.ContainsFunc(e.Refs, func(r expr.Ref) bool { return slices.Equal(r.Path, []string{"identity", "key"}) })
	})
}

// adding returns values, which may be nil, with one more.
func adding(values func(id string) (map[string]string, error), name string, value func(id string) (string, error)) func(string) (map[string]string, error) {
	return func(id string) (all map[string]string, err error) {
		if all = (map[string]string{}); values != nil {
			if all, err = values(id); err != nil {
				return nil, err
			}
		}
		all[name], err = value(id)
		return all, err
	}
}

// connect makes the link's Connection, or returns the reply that says why not.
func (t *Turn) connect(ctx context.Context, l *Link) *session.Reply {
	e, err := t.Endpoint(l.Key)
	if err != nil {
		return &session.Reply{ID: t.NewID(), Trouble: err.Error()}
	}
	var failure *session.Reply
	if t.Spec.Server.Page.IsSet() {
		failure = t.openPage(ctx, l, e)
	} else {
		l.Connection, failure = t.System.Connect(ctx, t.sessionConfig(e, l.Opening))
	}
	if failure != nil {
		return failure
	}
	server := l.Server()
	l.stdio = e.Command != nil
	t.state.Lock()
	t.hints[t.Spec.Server] = cmp.Or(t.hints[t.Spec.Server], server.Protocol)
	t.state.Unlock()
	t.RecordSession(l.Key, e, server, l.Capabilities(), "")
	return nil
}

func (t *Turn) sessionConfig(e session.Endpoint, how Opening) session.Config {
	t.state.Lock()
	defer t.state.Unlock()
	config := session.Config{
		Endpoint: e, Pin: t.Spec.Server.Protocol, Hint: cmp.Or(how.Revision, t.hints[t.Spec.Server], t.Hint),
		Listen: how.For == ForScenario, Known: how.Known, Schemas: &t.Schemas, Version: t.Version,
	}
	if p := t.Suite.Policy; p != nil {
		config.Grant, config.Roots = p.Grant, p.Roots
	}
	return config
}

func (t *Turn) RecordSession(k *Key, e session.Endpoint, server history.Server, capabilities []string, client string) {
	switch {
	case e.Command != nil:
		server.Transport, server.Address = "stdio", strings.Join(append([]string{filepath.Base(e.Command.Args[0])}, e.Command.Args[1:]...), " ")
		if program, err := e.Command.Program(); err == nil {
			server.Digest = t.digestOf(program)
		}
		t.noteScripts(e.Command)
	case e.SSE:
		server.Transport, server.Address = "sse", e.URL
	case server.Transport == "":
		server.Transport, server.Address = "http", e.URL
	}
	server.Address = withoutCredentials(server.Address)
	server.Name, server.Version, server.Address = t.Text(server.Name), t.Text(server.Version), t.Text(server.Address)
	t.Add(history.Event{Session: &history.Session{Step: t.Step.ID, Key: k.Ref, Server: server, Capabilities: t.Texts(capabilities), Client: t.Text(client)}})
}

// digestOf returns a program's SHA-256, or "" if it can be run but not read.
func (r *Run) digestOf(program string) string {
	r.state.Lock()
	defer r.state.Unlock()
	if digest, ok := r.digests[program]; ok {
		return digest
	}
	file, err := os.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err == nil {
		r.digests[program] = hex.EncodeToString(hash.Sum(nil))
	}
	return r.digests[program]
}
