// Package environment starts and stops what a suite runs beside its server: a database, a tap and services.
package environment

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/tap"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/source"
)

// An Environment is what a suite has started for its run.
type Environment struct {
	// Scope has the names that every expression can read.
	Scope *expr.Scope
	// Secret is ${run.secret}, which no row may hold.
	Secret string
	// SecretNumber stands in for it where a secret is a number.
	SecretNumber int64
	// Spool is set for an audit source that pushes its records.
	Spool *source.Spool
	// Tap is nil if the suite has none.
	Tap *tap.Tap
	// SomeID stands for ${call.id} in the arguments that explore drafts. Each call gets its own id in its place.
	SomeID string
	// Abandon, once closed, ends the clean-up too.
	Abandon <-chan struct{}

	journal  *journal.Journal
	suite    *suite.Suite
	progress func(history.Progress)
	services map[string]*service
	exits    []func()
	runID    string
	spawned  atomic.Bool
	// noted has the facts about what is tested, and digests those of files, by path.
	noted   sync.Map
	mu      sync.Mutex
	digests map[string]string
}

// New starts nothing yet.
func New(s *suite.Suite, j *journal.Journal, runID string, progress func(history.Progress)) *Environment {
	e := &Environment{journal: j, suite: s, progress: progress, runID: runID, SomeID: j.NewID(), digests: map[string]string{}}
	e.Secret = "made-up-" + strings.ToLower(rand.Text())
	if s.Uses("run") || s.Explores() {
		j.Secrets.AddKey(e.Secret, history.MadeUpSecret)
		j.Secrets.AddParts(e.Secret, history.MadeUpSecret)
	}
	e.SecretNumber = 7e11 + mathrand.Int64N(1e11) // too long to turn up by chance
	if s.Explores() {
		j.Secrets.AddKey(strconv.FormatInt(e.SecretNumber, 10), history.MadeUpSecret)
	}
	e.Scope = e.Scope.With("env", s.Env).With("run", map[string]any{"id": runID, "secret": e.Secret})
	return e
}

// OnExit has stop called by shutDown, before whatever was started earlier is stopped.
func (e *Environment) OnExit(stop func()) { e.exits = append(e.exits, stop) }

// ShutDown stops all that was started.
func (e *Environment) ShutDown() {
	for _, stop := range slices.Backward(e.exits) {
		stop()
	}
	if e.spawned.Load() {
		proc.EndTagged(e.runID)
	}
}

// Provide starts the database, the tap and the audit receiver, and completes the scope.
func (e *Environment) Provide(ctx context.Context, records source.Config) error {
	if err := e.startReceiver(ctx, records); err != nil {
		return err
	}
	if err := e.startDatabase(ctx); err != nil {
		return err
	}
	if err := e.reservePorts(ctx); err != nil {
		return err
	}
	return e.startTap(ctx)
}

// StartServices starts the services in the suite's order, and waits for each.
func (e *Environment) StartServices(ctx context.Context) error {
	for _, name := range suite.InFileOrder(e.suite.Services) {
		e.progress(history.Progress{Note: "starting the service " + name})
		s := e.services[name]
		e.OnExit(func() { e.stopService(s) })
		if err := e.startService(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (e *Environment) startReceiver(ctx context.Context, c source.Config) (err error) {
	if !source.IsPushed(c.Audit) {
		return nil
	}
	if e.Spool, err = source.NewSpool(c, c.Kind, "audit."+c.Kind); err != nil {
		return err
	}
	e.OnExit(func() { _ = e.Spool.Close() }) // nothing of it is kept
	url, stop, err := e.Spool.Listen(ctx)
	if url != "" {
		e.OnExit(stop)
		e.Scope = e.Scope.With("audit", map[string]any{"url": url})
	}
	return err
}

func (e *Environment) startTap(ctx context.Context) (err error) {
	spec := e.suite.Tap
	if spec == nil {
		return nil
	}
	if e.Tap, err = tap.Start(ctx, spec, e.Scope, e.suite.TLSOf("")); err != nil {
		return message.Errorf("cannot start the tap: %w", err)
	}
	e.OnExit(e.Tap.Close)
	e.Scope = e.Scope.With("tap", map[string]any{"url": e.Tap.URL})
	return nil
}

// CheckTap keeps "one row for each request" from passing because the server went around the tap.
func (e *Environment) CheckTap() {
	if e.Tap != nil && e.Tap.Bypassed() {
		e.journal.Trouble(message.New("Rows are counted by backend request, but no request came through the tap; give the server %s as its backend.", "${tap.url}"))
	}
}

// Spawned notes that a program may have been started, whose descendants have to be looked for at the end.
func (e *Environment) Spawned() { e.spawned.Store(true) }

// Command evaluates a command and its environment.
func (e *Environment) Command(args []expr.Template, env map[string]expr.Template, scope *expr.Scope) (c proc.Command, err error) {
	c.Dir, c.Tag = e.suite.Dir, e.runID
	if args != nil {
		e.Spawned()
	}
	if c.Args, err = expr.RenderList(args, scope); err != nil {
		return c, err
	}
	c.Env, err = expr.RenderMap(env, scope)
	for name, value := range c.Env {
		if t := env[name]; !t.Uses("identity") && !t.Uses("call") {
			e.journal.MaskVariable(name, value)
		}
	}
	return c, err
}

// Lasting returns a context for work that must outlast Ctrl-C. It ends only if the clean-up is abandoned.
func (e *Environment) Lasting(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	select {
	case <-e.Abandon:
		cancel()
	default:
		go func() {
			select {
			case <-e.Abandon:
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	return ctx, cancel
}

// Tell shows the operator a line that stays.
func (e *Environment) Tell(line string) { e.progress(history.Progress{Note: line, Stays: true}) }
