// Package play puts the parts of a run together, plays its scenarios, and hands each step a Kit of the parts that it works with.
package play

import (
	"context"
	"io"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/duty"
	"github.com/mcpverify/mcpverify/verifier/internal/run/environment"
	"github.com/mcpverify/mcpverify/verifier/internal/run/follow"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/keyring"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// Options are the settings of one run.
type Options struct {
	// Word puts a sentence that a person attests into the language of the reports.
	Word func(message.Text) string
	// Hint is the revision that the server is known to speak. Finding that out can take a second start of it.
	Hint string
	// History receives history.jsonl as it grows.
	History io.Writer
	// Attach stores a file beside the history.
	Attach   func(name string, content []byte) error
	Progress func(history.Progress)
	Operator action.Operator
	Select   *regexp.Regexp
	// Approved names the destructive tools that may be called.
	Approved   []string
	Lock       map[string][]history.Tool
	Access     map[string][]string
	Leaves     map[string]map[string]int
	Recordings []*Recording
	Version    string
	Reference  bool
	// Labels say what was tested, in the words of whoever started the run.
	Labels map[string]string
	Rows   follow.Options
	// Abandon, once closed, ends the clean-up too.
	Abandon <-chan struct{}
	// Inherited are the duties of an earlier run that could not be carried out before this one.
	Inherited []history.Duty
	// System, if set, stands in for all that is outside this process but the audit trail.
	System System
}

// A System is what a run acts on.
type System interface {
	Connect(context.Context, session.Config) (dial.Connection, *session.Reply)
	Act(context.Context, *suite.Action, *expr.Scope, time.Duration, action.Purpose) (action.Result, error)
	Restart(context.Context, *suite.Step) error
}

type realSystem struct{ r *Run }

func (realSystem) Connect(ctx context.Context, config session.Config) (dial.Connection, *session.Reply) {
	return session.Open(ctx, config)
}

func (s realSystem) Act(ctx context.Context, a *suite.Action, scope *expr.Scope, limit time.Duration, purpose action.Purpose) (action.Result, error) {
	return s.r.Servers.Runner.Run(ctx, a, scope, limit, purpose)
}

func (s realSystem) Restart(ctx context.Context, step *suite.Step) error {
	return s.r.Env.Restart(ctx, step)
}

// A Run has the parts that a suite's scenarios share.
type Run struct {
	Options
	Suite   *suite.Suite
	Plan    *history.Run
	Journal *journal.Journal
	Env     *environment.Environment
	Gate    *Gate
	Duties  *duty.Ledger
	Keys    *keyring.Ring
	Servers *dial.Servers
	Trail   *follow.Trail
	// Marks counts the texts that explore makes up, and numbers the values of ${new.number}.
	Marks, numbers atomic.Int64
	// BadKeys counts explore's requests with no key or a made-up one.
	BadKeys int

	// steps is how many the run is to take.
	steps     int
	stepsDone atomic.Int64
}

// New plans a run, and starts nothing.
func New(s *suite.Suite, o Options) *Run {
	j := journal.New(o.History, s.Dir)
	j.Digests, j.Attach, j.Secrets.Declared = s.Explores(), o.Attach, s.Secrets
	r := &Run{Options: o, Suite: s, Journal: j}
	if r.Word == nil {
		r.Word = message.Text.String
	}
	if r.Progress == nil {
		r.Progress = func(history.Progress) {}
	}
	if r.System == nil {
		r.System = realSystem{r}
	}
	r.maskEnvironment()
	r.Plan = r.makePlan()
	for _, scenario := range r.Plan.Scenarios {
		if scenario.Skipped == "" {
			r.steps += len(scenario.Steps)
		}
	}
	env, chromium := environment.New(s, j, r.Plan.ID, r.Progress), browser.New(s.Chromium, s.Env)
	r.Env, env.Abandon = env, o.Abandon
	env.OnExit(chromium.Close)
	runner := &action.Runner{Dir: s.Dir, Env: s.Env, Secrets: &j.Secrets, Operator: o.Operator, Browser: chromium, TLS: s.TLSOf("")}
	actions := &credential.Actions{Journal: j, Env: env, Timeout: s.Timeout, Act: r.System.Act}
	r.Gate = &Gate{Plan: r.Plan, Journal: j, Operator: o.Operator, Approved: o.Approved}
	r.Duties = &duty.Ledger{Suite: s, Journal: j, Env: env, Actions: actions}
	r.Keys = &keyring.Ring{Suite: s, Journal: j, Env: env, Actions: actions, Duties: r.Duties, Operator: o.Operator}
	r.Servers = &dial.Servers{Suite: s, Plan: r.Plan, Env: env, Runner: runner, Browser: chromium, Connect: r.System.Connect, Hint: o.Hint, Version: o.Version}
	r.Trail = &follow.Trail{Options: o.Rows, Suite: s, Plan: r.Plan, Journal: j, Env: env, Runner: runner, Actions: actions, Keys: r.Keys, Progress: r.Progress}
	return r
}

// Restart kills a service, as a crash would, and starts it again.
func (r *Run) Restart(ctx context.Context, step *suite.Step) error {
	r.Journal.Add(history.Event{Notice: &history.Notice{Step: step.ID, At: r.Journal.Now(), Text: r.Journal.Text(step.Restart), Restart: true}})
	r.Servers.Restarts.Add(1)
	defer r.Servers.Restarts.Add(1)
	return r.System.Restart(ctx, step)
}

// Around brings the environment up for work, and leaves nothing behind.
func (r *Run) Around(ctx context.Context, work func()) (*history.History, error) {
	r.Journal.Add(history.Event{Run: r.Plan})
	for i, d := range r.Inherited {
		d.ID, d.Failed = -1-i, false
		r.Journal.Add(history.Event{Duty: &d})
	}
	if err := r.Journal.Flush(); err != nil {
		return r.Journal.End()
	}
	func() {
		defer r.cleanUp(ctx) // after a panic too
		if err := r.bringUp(ctx); err == nil {
			work()
		} else if ctx.Err() == nil {
			r.Journal.Trouble(message.Sentence(err))
		}
		if ctx.Err() != nil {
			r.Journal.Trouble(message.New("The run was interrupted."))
		}
	}()
	return r.Journal.End()
}

// provide starts what the suite runs beside its server, and evaluates the keys that it gives.
func (r *Run) provide(ctx context.Context) error {
	if err := r.Env.Provide(ctx, r.Trail.Records()); err != nil {
		return err
	}
	if err := r.Keys.LoadGiven(); err != nil {
		return err
	}
	return r.Env.StartServices(ctx)
}

func (r *Run) bringUp(ctx context.Context) error {
	if err := r.provide(ctx); err != nil {
		return err
	}
	if err := r.Env.Identify(r.Labels); err != nil {
		return err
	}
	// A recording must not wait for the database, and a tool list needs none.
	if err := r.noteVersion(ctx); err != nil || r.Plan.Recorded || r.Plan.Audit == nil {
		return err
	}
	return r.Trail.Open(ctx)
}

// noteVersion asks the system which build it is, if the suite says how.
func (r *Run) noteVersion(ctx context.Context) error {
	spec := r.Suite.Tested
	if spec == nil || spec.Version == nil {
		return nil
	}
	done, err := r.Keys.Actions.Perform(ctx, spec.Version, nil, r.Journal.NewID(), action.Ordinary)
	if err != nil {
		return message.Errorf("tested.version failed: %w", err)
	}
	if e := spec.Version[len(spec.Version)-1].Save["version"]; e != nil {
		done.Data, _ = e.Eval(done.Scope) // it has just been saved
	}
	r.Env.NoteTested("version", "build", printable.Cap(r.Journal.Secrets.Mask(expr.Text(done.Data)), 200))
	return nil
}

func (r *Run) cleanUp(ctx context.Context) {
	ctx, stop := r.Env.Lasting(ctx)
	defer stop()
	if waits := r.Trail.Pacer.Waits(); len(waits) > 0 {
		r.Journal.Add(history.Event{Waits: &waits})
	}
	r.Undo(ctx)
	r.Env.ShutDown()
}

// Undo does every duty that is left.
func (r *Run) Undo(ctx context.Context) {
	r.Duties.UndoAll(ctx, func() { r.removeObjects(ctx) }, r.Progress)
}

// Resume does the duties that an earlier run of the suite left open, and returns how each stands.
func (r *Run) Resume(ctx context.Context, open []history.Duty) []history.Duty {
	ctx, stop := r.Env.Lasting(ctx)
	defer stop()
	defer r.Env.ShutDown()
	return r.Duties.Resume(open, sync.OnceValue(func() error { return r.provide(ctx) }), r.Keys.Describe, func() { r.Undo(ctx) })
}

// A Recording is a real client's conversation, judged, as evidence for ask steps.
type Recording struct {
	History *history.History
	Result  *history.Result
	Digest  string
	// Spent holds the calls that a step already rests on. One call answers one question.
	Spent []string
}
