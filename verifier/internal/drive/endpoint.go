package drive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/session"
)

// leastHandshake is the time that a session gets to open even under a step's shorter timeout.
const leastHandshake = 5 * time.Second

// endpoint evaluates the scenario's server for a key.
func (sc *scenario) endpoint(k *key) (e session.Endpoint, err error) {
	server, scope := sc.spec.Server, sc.scopeFor(k, sc.newID())
	e = session.Endpoint{NewID: sc.newID, Secrets: &sc.secrets}
	perRequest := func(templates map[string]expr.Template, fixed map[string]string) func(string) (map[string]string, error) {
		if len(templates)+len(fixed) == 0 {
			return nil
		}
		return func(id string) (map[string]string, error) {
			values, err := expr.RenderMap(templates, scope.With("call", func() any { return map[string]any{"id": id} }))
			if err == nil {
				maps.Copy(values, fixed)
			}
			return values, err
		}
	}
	e.Meta = perRequest(server.Meta, nil)
	command, err := sc.command(server.Command, server.Env, scope)
	if err != nil {
		return e, err
	}
	if e.URL, err = server.URL.Render(scope); err != nil {
		return e, err
	}
	var fixed map[string]string
	if server.Client != nil {
		entry := server.Client.Entry
		command.Args, command.Dir, e.URL, fixed = entry.Command, entry.Dir, entry.URL, entry.Headers
		for name, value := range entry.Env {
			command.Env[name] = value
			sc.maskVariable(name, value)
		}
		for _, name := range entry.Variables {
			sc.maskVariable(name, sc.suite.Env[name])
		}
		for name, value := range fixed {
			sc.secrets.AddHeader(name, value)
		}
	}
	if command.Args != nil {
		e.Command = &command
		sc.maskArguments(command.Args, k)
		return e, nil
	}
	if e.URL == "" && !server.Page.IsSet() {
		return e, errors.New("the server's command or URL is empty")
	}
	if !server.URL.Uses("identity") {
		sc.secrets.AddURL(e.URL)
	}
	e.Headers = perRequest(server.Headers, fixed)
	_, err = sc.actions.Headers(server.Headers, scope)
	return e, err
}

// connect makes the link's connection, or returns the reply that says why not.
func (t *turn) connect(ctx context.Context, l *link, why purpose) *session.Reply {
	e, err := t.endpoint(l.key)
	if err != nil {
		return &session.Reply{ID: t.newID(), Trouble: err.Error()}
	}
	var failure *session.Reply
	if t.spec.Server.Page.IsSet() {
		failure = t.openPage(ctx, l, e)
	} else {
		l.connection, failure = session.Open(ctx, t.sessionConfig(e, why))
	}
	if failure != nil {
		return failure
	}
	server := l.Server()
	t.state.Lock()
	t.hints[t.spec.Server] = server.Protocol
	t.state.Unlock()
	t.recordSession(l.key, e, server, l.Capabilities())
	return nil
}

func (t *turn) sessionConfig(e session.Endpoint, why purpose) session.Config {
	t.state.Lock()
	defer t.state.Unlock()
	config := session.Config{
		Endpoint: e, Pin: t.spec.Server.Protocol, Hint: t.hints[t.spec.Server],
		Listen: why == forScenario, Schemas: &t.schemas, Version: t.Version,
	}
	if p := t.suite.Policy; p != nil {
		config.Grant, config.Roots = p.Grant, p.Roots
	}
	return config
}

func (t *turn) recordSession(k *key, e session.Endpoint, server history.Server, capabilities []string) {
	switch {
	case e.Command != nil:
		server.Transport, server.Address = "stdio", strings.Join(append([]string{filepath.Base(e.Command.Args[0])}, e.Command.Args[1:]...), " ")
		if program, err := e.Command.Program(); err == nil {
			server.Digest = t.digestOf(program)
		}
	case server.Transport == "":
		server.Transport, server.Address = "http", e.URL
	}
	if u, err := url.Parse(server.Address); err == nil && u.Host != "" {
		u.User, u.RawQuery = nil, ""
		server.Address = u.String()
	}
	server.Name, server.Version, server.Address = t.text(server.Name), t.text(server.Version), t.text(server.Address)
	t.add(history.Event{Session: &history.Session{Step: t.step.ID, Key: k.Ref, Server: server, Capabilities: t.texts(capabilities)}})
}

// digestOf returns a program's SHA-256, or "" if it can be run but not read.
func (r *run) digestOf(program string) string {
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
