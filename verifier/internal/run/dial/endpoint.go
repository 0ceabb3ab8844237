package dial

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/environment"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// LeastHandshake is the time that a session gets to open even under a step's shorter timeout.
const LeastHandshake = 5 * time.Second

// Endpoint evaluates the scenario's server for a key.
func (d *Dialer) Endpoint(k *credential.Key) (e session.Endpoint, err error) {
	server, scope := d.Scenario.Server, d.Scopes.For(k, d.Log.NewID())
	e = session.Endpoint{NewID: d.Log.NewID, Secrets: &d.Log.Secrets, SSE: server.Transport == "sse", TLS: d.Suite.TLSOf(k.Identity)}
	if a := d.Suite.Audit; a != nil && a.Output == "server" && d.Suite.Services["server"] == nil {
		e.Stderr = d.Env.Spool.Writer
	}
	isTraced := d.Suite.Audit != nil && d.Suite.Audit.OTLP != nil && !sendsTraceparent(server)
	if len(server.Meta) > 0 || isTraced {
		e.Meta = func(id string) (map[string]string, error) {
			fields, err := expr.RenderMap(server.Meta, scope.With("call", credential.CallScope(id)))
			if err == nil && isTraced {
				fields["traceparent"] = auditrow.Traceparent(id)
			}
			return fields, err
		}
	}
	command, err := d.Env.Command(server.Command, server.Env, scope)
	if err != nil {
		return e, err
	}
	for _, name := range server.Inherit {
		if value, isSet := d.Suite.Env[name]; isSet && !server.Env[name].IsSet() {
			command.Env[name] = value
			d.Log.MaskVariable(name, value)
		}
	}
	if e.URL, err = server.URL.Render(scope); err != nil {
		return e, err
	}
	var fixed map[string]string
	if server.Client != nil {
		entry := server.Client.Entry
		d.Env.Spawned()
		command.Args, command.Dir, e.URL, fixed = entry.Command, entry.Dir, entry.URL, entry.Headers
		for name, value := range entry.Env {
			command.Env[name] = value
			d.Log.MaskVariable(name, value)
		}
		for _, name := range entry.Variables {
			d.Log.MaskVariable(name, d.Suite.Env[name])
		}
		for name, value := range fixed {
			d.Log.Secrets.AddHeader(name, value)
		}
	}
	if command.Args != nil {
		e.Command = &command
		d.Log.MaskArguments(command.Args, k.Value())
		return e, nil
	}
	if e.URL == "" && !server.Page.IsSet() {
		return e, message.Errorf("the server's command or URL is empty")
	}
	if !server.URL.Uses("identity") {
		d.Log.Secrets.AddAddress(e.URL, server.URL.Uses("env") || server.Client != nil)
	}
	needsBearer := k.Bearer && !slices.ContainsFunc(slices.Collect(maps.Values(server.Headers)), usesKey)
	if len(server.Headers)+len(fixed) == 0 && !needsBearer {
		return e, nil // a page's requests then need not be held up
	}
	e.Headers = func(id string) (map[string]string, error) {
		headers, err := expr.RenderMap(server.Headers, scope.With("call", credential.CallScope(id)))
		if err != nil {
			return nil, err
		}
		if maps.Copy(headers, fixed); needsBearer {
			headers["Authorization"] = "Bearer " + k.Value()
		}
		for name, header := range server.Headers {
			if k.Absent && usesKey(header) {
				headers[name] = ""
			}
		}
		return headers, nil
	}
	_, err = d.Runner.Headers(server.Headers, scope)
	return e, err
}

func sendsTraceparent(server *suite.Server) bool {
	names := slices.Concat(slices.Collect(maps.Keys(server.Headers)), slices.Collect(maps.Keys(server.Meta)))
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, "traceparent") })
}

func usesKey(t expr.Template) bool { return t.Uses("identity", "key") }

// SendsKey reports whether the scenario's server is given the key at all.
func (d *Dialer) SendsKey(k *credential.Key) bool {
	server := d.Scenario.Server
	return k.Value() != "" && !server.Page.IsSet() && (k.Bearer || usesKey(server.URL) || slices.ContainsFunc(server.Command, usesKey) ||
		slices.ContainsFunc(slices.Concat(slices.Collect(maps.Values(server.Headers)), slices.Collect(maps.Values(server.Env)), slices.Collect(maps.Values(server.Meta))), usesKey))
}

// connect makes the link's Connection, or returns the reply that says why not.
func (d *Dialer) connect(ctx context.Context, l *Link) *session.Reply {
	e, err := d.Endpoint(l.Key)
	if err != nil {
		return &session.Reply{ID: d.Log.NewID(), Trouble: err.Error()}
	}
	var failure *session.Reply
	if d.Scenario.Server.Page.IsSet() {
		failure = d.openPage(ctx, l, e)
	} else {
		l.Connection, failure = d.Connect(ctx, d.sessionConfig(e, l.Opening))
	}
	if failure != nil {
		return failure
	}
	server := l.Server()
	l.Stdio = e.Command != nil
	if server.Protocol != "" {
		d.hints.LoadOrStore(d.Scenario.Server, server.Protocol)
	}
	d.RecordSession(l.Key, e, server, l.Capabilities(), "")
	return nil
}

func (d *Dialer) sessionConfig(e session.Endpoint, how Opening) session.Config {
	known, _ := d.hints.Load(d.Scenario.Server)
	hint, _ := known.(string)
	config := session.Config{
		Endpoint: e, Pin: d.Scenario.Server.Protocol, Hint: cmp.Or(how.Revision, hint, d.Hint),
		Listen: how.For == ForScenario, Known: how.Known, Schemas: &d.Schemas, Version: d.Version,
	}
	if p := d.Suite.Policy; p != nil {
		config.Grant, config.Roots = p.Grant, p.Roots
	}
	return config
}

// RecordSession writes down which server a key has reached.
func (d *Dialer) RecordSession(k *credential.Key, e session.Endpoint, server history.Server, capabilities []string, client string) {
	switch {
	case e.Command != nil:
		server.Transport, server.Address = "stdio", strings.Join(append([]string{filepath.Base(e.Command.Args[0])}, e.Command.Args[1:]...), " ")
		if program, err := e.Command.Program(); err == nil {
			server.Digest = d.Env.DigestOf(program)
		}
		d.Env.NoteScripts(e.Command)
	case e.SSE:
		server.Transport, server.Address = "sse", e.URL
	case server.Transport == "":
		server.Transport, server.Address = "http", e.URL
	}
	server.Address = environment.WithoutCredentials(server.Address)
	server.Name, server.Version, server.Address = d.Log.Text(server.Name), d.Log.Text(server.Version), d.Log.Text(server.Address)
	d.Log.Add(history.Event{Session: &history.Session{Step: d.Step.ID, Key: k.Ref, Server: server, Capabilities: d.Log.Texts(capabilities), Client: d.Log.Text(client)}})
}
