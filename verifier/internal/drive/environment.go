package drive

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/containers"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/proc"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/tap"
)

// bringUp starts the database, the tap and the services, and reaches the audit table.
func (r *run) bringUp(ctx context.Context) error {
	if err := r.startSystem(ctx); err != nil {
		return err
	}
	// A recording must not wait for the database, and a tool list needs none.
	if r.plan.Recorded || r.plan.Audit == nil {
		return nil
	}
	return r.connectAudit(ctx)
}

func (r *run) startSystem(ctx context.Context) error {
	if err := r.startDatabase(ctx); err != nil {
		return err
	}
	if err := r.reservePorts(); err != nil {
		return err
	}
	if err := r.startTap(); err != nil {
		return err
	}
	if err := r.loadGiven(); err != nil {
		return err
	}
	for _, name := range suite.InFileOrder(r.suite.Services) {
		r.Progress(history.Progress{Note: "starting the service " + name})
		s := r.services[name]
		r.onExit(func() { r.stopService(s) })
		if err := r.startService(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) startDatabase(ctx context.Context) error {
	d := r.suite.Database
	if d == nil {
		return nil
	}
	r.Progress(history.Progress{Note: "starting MySQL in a container"})
	var files []string
	for _, file := range d.Init {
		files = append(files, r.suite.Path(file))
	}
	db, err := containers.StartMySQL(ctx, d.Container, files...)
	if err != nil {
		return err
	}
	r.onExit(func() {
		if err := db.Stop(); err != nil {
			r.trouble(sentence(err.Error()))
		}
	})
	r.secrets.Add(db.Password)
	r.scope = r.scope.With("database", map[string]any{
		"dsn": db.DSN, "host": db.Host, "port": int64(db.Port), "name": db.Name, "user": db.User, "password": db.Password,
	})
	return nil
}

func (r *run) startTap() (err error) {
	spec := r.suite.Tap
	if spec == nil {
		return nil
	}
	if r.tap, err = tap.Start(spec, r.scope); err != nil {
		return fmt.Errorf("cannot start the tap: %w", err)
	}
	r.onExit(r.tap.Close)
	r.scope = r.scope.With("tap", map[string]any{"url": r.tap.URL})
	return nil
}

// checkTap keeps "one row for each request" from passing because the server went around the tap.
func (r *run) checkTap() {
	if r.tap != nil && r.tap.Bypassed() {
		r.trouble("Rows are counted by backend request, but no request came through the tap; give the server ${tap.url} as its backend.")
	}
}

// A service is a program that runs beside the scenarios.
type service struct {
	name    string
	spec    *suite.Service
	process *proc.Process
	output  *secret.Stream
}

// reservePorts picks all ports first, so that services can name each other's.
func (r *run) reservePorts() error {
	r.services = map[string]*service{}
	values := map[string]any{}
	for name, spec := range r.suite.Services {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close() // held until all are picked, so that no two are the same
		r.services[name] = &service{name: name, spec: spec}
		values[name] = map[string]any{"port": int64(listener.Addr().(*net.TCPAddr).Port), "url": "http://" + listener.Addr().String()}
	}
	r.scope = r.scope.With("services", values)
	return nil
}

func (r *run) startService(ctx context.Context, s *service) error {
	command, err := r.command(s.spec.Command, s.spec.Env, r.scope)
	if err != nil {
		return err
	}
	ready, err := s.spec.Ready.Render(r.scope)
	if err != nil {
		return err
	}
	s.output = r.secrets.Stream()
	if s.process, err = proc.Start(command, nil, s.output, s.output); err != nil {
		return fmt.Errorf("the service %s: %w", s.name, err)
	}
	limit := cmp.Or(s.spec.Timeout, r.suite.Timeout)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for ready != "" {
		if err = answers(ctx, ready); err == nil {
			break
		}
		if s.process.Wait(10 * time.Millisecond) {
			defer func() { s.process = nil }()
			return fmt.Errorf("the service %s exited with status %d before it was ready. Its output: %s", s.name, s.process.ExitCode(), s.output.Excerpt())
		}
		if ctx.Err() != nil {
			return fmt.Errorf("the service %s was not ready within %s (%w); check its ready URL, or raise its timeout. Its output: %s", s.name, limit, err, s.output.Excerpt())
		}
	}
	return nil
}

func answers(ctx context.Context, url string) error {
	if address, ok := strings.CutPrefix(url, "tcp://"); ok {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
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
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answers %s", response.Status)
	}
	return nil
}

func (r *run) stopService(s *service) {
	if s.process == nil {
		return
	}
	if s.process.Wait(0) && s.process.ExitCode() != 0 {
		r.trouble(fmt.Sprintf("The service %s exited during the run, with status %d. Its output: %s", s.name, s.process.ExitCode(), s.output.Excerpt()))
	}
	s.process.Stop(0)
	r.leakedAt(0, s.output.Keys(), "", "The output of the service "+s.name)
}

// restart kills a service, as a crash would, and starts it again.
func (t *turn) restart(ctx context.Context) {
	s := t.services[t.step.Restart]
	if s.process != nil {
		s.process.Kill()
		<-s.process.Done()
		s.process = nil
		t.leaked(s.output.Keys(), "", "The output of the service "+s.name)
	}
	if sleep(ctx, t.step.Down); ctx.Err() != nil {
		return
	}
	if err := t.startService(ctx, s); err != nil {
		t.doubt(err)
	}
}

// command evaluates a command and its environment.
func (r *run) command(args []expr.Template, env map[string]expr.Template, scope *expr.Scope) (c proc.Command, err error) {
	c.Dir = r.suite.Dir
	if c.Args, err = expr.RenderList(args, scope); err != nil {
		return c, err
	}
	c.Env, err = expr.RenderMap(env, scope)
	for name, value := range c.Env {
		if t := env[name]; !t.Uses("identity") && !t.Uses("call") {
			r.maskVariable(name, value)
		}
	}
	return c, err
}
