package environment

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/host"
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// A service is a program that runs beside the scenarios.
type service struct {
	name    string
	spec    *suite.Service
	process *proc.Process
	output  *secret.Stream
	// isReadyOwn is set if its ready URL did not answer before it was started, and so is no other program's.
	isReadyOwn bool
}

// reservePorts picks all ports first, so that services can name each other's.
func (e *Environment) reservePorts(ctx context.Context) error {
	e.services = map[string]*service{}
	values := map[string]any{}
	for name, spec := range e.suite.Services {
		listener, err := host.Listen(ctx, "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close() // held until all are picked, so that no two are the same
		e.services[name] = &service{name: name, spec: spec}
		values[name] = map[string]any{"port": int64(listener.Addr().(*net.TCPAddr).Port), "url": "http://" + listener.Addr().String()}
	}
	e.Scope = e.Scope.With("services", values)
	return nil
}

func (e *Environment) startService(ctx context.Context, s *service) error {
	command, err := e.Command(s.spec.Command, s.spec.Env, e.Scope)
	if err != nil {
		return err
	}
	ready, err := s.spec.Ready.Render(e.Scope)
	if err != nil {
		return err
	}
	limit := cmp.Or(s.spec.Timeout, e.suite.Timeout)
	glance, stop := context.WithTimeout(ctx, min(limit, time.Second))
	s.isReadyOwn = ready != "" && e.answers(glance, ready) != nil
	stop()
	s.output = e.journal.Secrets.Stream()
	var stdout, stderr io.Writer = s.output, s.output
	if a := e.suite.Audit; a != nil && a.Output == s.name {
		stdout, stderr = io.MultiWriter(s.output, e.Spool.Writer()), io.MultiWriter(s.output, e.Spool.Writer())
	}
	if s.process, err = proc.Start(ctx, command, nil, stdout, stderr); err != nil {
		return message.Errorf("the service %s: %w", s.name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for ready != "" {
		if err = e.answers(ctx, ready); err == nil {
			break
		}
		if s.process.Wait(10 * time.Millisecond) {
			defer func() { s.process = nil }()
			return message.Errorf("the service %s exited with status %d before it was ready. Its output: %s", s.name, s.process.ExitCode(), s.output.Excerpt())
		}
		if ctx.Err() != nil {
			return message.Errorf("the service %s was not ready within %s (%w); check its ready URL, or raise its timeout. Its output: %s", s.name, limit, err, s.output.Excerpt())
		}
	}
	return nil
}

func (e *Environment) answers(ctx context.Context, url string) error {
	if address, ok := strings.CutPrefix(url, "tcp://"); ok {
		connection, err := host.Dial(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := (&http.Client{Transport: session.Transport(e.suite.TLSOf(""))}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return message.Errorf("it answers %s", response.Status)
	}
	return nil
}

func (e *Environment) stopService(s *service) {
	if s.process == nil {
		return
	}
	if s.process.Wait(0) && s.process.ExitCode() != 0 {
		e.journal.Trouble(message.New("The service %s exited during the run, with status %d. Its output: %s", s.name, s.process.ExitCode(), s.output.Excerpt()))
	}
	s.process.Stop(0)
	e.journal.LeakedAt(0, s.output.Keys(), "", message.New("The output of the service %s", s.name))
}

// Restart kills a service, as a crash would, and starts it again.
func (e *Environment) Restart(ctx context.Context, step *suite.Step) error {
	s := e.services[step.Restart]
	if s.process != nil {
		s.process.Kill()
		<-s.process.Done()
		s.process = nil
		e.journal.LeakedAt(step.ID, s.output.Keys(), "", message.New("The output of the service %s", s.name))
	}
	if e.survives(ctx, s) {
		return message.Errorf("the service %s still answers after its command was killed, so nothing was restarted; let the command be the program itself, and no launcher", s.name)
	}
	if !retry.Sleep(ctx, step.Down) {
		return nil
	}
	return e.startService(ctx, s)
}

// survives reports whether a service that was killed stays ready, as one does that docker compose has started.
func (e *Environment) survives(ctx context.Context, s *service) bool {
	if !s.isReadyOwn {
		return false
	}
	ready, _ := s.spec.Ready.Render(e.Scope) // it was started with that
	ctx, cancel := context.WithTimeout(ctx, e.suite.Timeout)
	defer cancel()
	for range 20 {
		if e.answers(ctx, ready) != nil || !retry.Sleep(ctx, 100*time.Millisecond) {
			return false
		}
	}
	return true
}
