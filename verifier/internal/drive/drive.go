// Package drive carries out a suite and writes down what happens. It judges
// only what cannot wait: conditions that need unmasked values, and raw frames.
package drive

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/action"
	"github.com/mcpverify/mcpverify/verifier/internal/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/protocol"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/tap"
)

// Options are the settings of one run.
type Options struct {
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
	Recordings []*Recording
	Version    string
	Reference  bool
}

// A run is the state that a suite's scenarios share.
type run struct {
	*recorder
	Options
	suite *suite.Suite
	plan  *history.Run
	// scope has the names that every expression can read.
	scope    *expr.Scope
	ledger   *ledger
	tap      *tap.Tap
	services map[string]*service
	actions  *action.Runner
	browser  *browser.Browser
	schemas  protocol.Schemas
	exits    []func()

	state    sync.Mutex
	keys     []*key
	given    map[string]*key
	listed   map[string]string
	hints    map[*suite.Server]string
	digests  map[string]string
	deferred []deferred
	// approving lets one question at a time reach the operator.
	approving sync.Mutex
}

func newRun(s *suite.Suite, o Options) *run {
	r := &run{
		recorder: newRecorder(o.History), Options: o, suite: s, browser: browser.New(s.Chromium, s.Env),
		given: map[string]*key{}, listed: map[string]string{}, hints: map[*suite.Server]string{}, digests: map[string]string{},
	}
	if r.Progress == nil {
		r.Progress = func(history.Progress) {}
	}
	r.actions = &action.Runner{Dir: s.Dir, Env: s.Env, Secrets: &r.secrets, Operator: o.Operator, Browser: r.browser}
	r.onExit(r.browser.Close)
	r.maskEnvironment()
	r.plan = r.makePlan()
	r.scope = r.scope.With("env", s.Env).With("run", map[string]any{"id": r.plan.ID})
	return r
}

// Run carries out the suite. The error is only about writing the history;
// whatever else goes wrong is in the history itself.
func Run(ctx context.Context, s *suite.Suite, o Options) (*history.History, error) {
	r := newRun(s, o)
	return r.around(ctx, func() { r.scenarios(ctx) })
}

// around brings the environment up for work, and leaves nothing behind.
func (r *run) around(ctx context.Context, work func()) (*history.History, error) {
	r.add(history.Event{Run: r.plan})
	if err := r.flush(); err != nil {
		return &r.history, err
	}
	func() {
		defer r.cleanUp(context.WithoutCancel(ctx)) // after a panic too
		if err := r.bringUp(ctx); err == nil {
			work()
		} else if ctx.Err() == nil {
			r.trouble(sentence(err.Error()))
		}
		if ctx.Err() != nil {
			r.trouble("The run was interrupted.")
		}
	}()
	end := r.now()
	r.add(history.Event{End: &end})
	return &r.history, r.flush()
}

func (r *run) onExit(stop func()) { r.exits = append(r.exits, stop) }

func (r *run) cleanUp(ctx context.Context) {
	r.revokeIssued(ctx)
	for _, stop := range slices.Backward(r.exits) {
		stop()
	}
}

func (r *run) scenarios(ctx context.Context) {
	var selected []*scenario
	for i, spec := range r.suite.Scenarios {
		if r.plan.Scenarios[i].Skipped == "" {
			selected = append(selected, r.newScenario(spec))
		}
	}
	var running sync.WaitGroup
	slots := make(chan struct{}, max(1, r.suite.Parallel))
	for i, sc := range selected {
		last := i == len(selected)-1
		if r.suite.Parallel < 2 || !sc.independent() {
			running.Wait()
			sc.play(ctx)
			if !last {
				sc.close(ctx)
			}
			continue
		}
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			sc.play(ctx)
			sc.close(ctx)
		})
	}
	running.Wait()
	// The last scenario's sessions stay open over the final read, which spares
	// a wait to tell the rows of closing them from late duplicates.
	r.conclude(ctx)
	for _, sc := range selected {
		sc.close(ctx)
	}
}

// conclude makes the final read, and judges the conditions that waited for it.
func (r *run) conclude(ctx context.Context) {
	if r.ledger == nil {
		return
	}
	r.Progress(history.Progress{Note: "reading the audit table once more"})
	var last time.Time
	for _, call := range r.history.Calls {
		last = latest(last, call.End)
	}
	for _, revocation := range r.history.Revocations {
		last = latest(last, revocation.End)
	}
	if r.ledger.finalRead(ctx, last) {
		r.judgeDeferred()
	}
	r.checkTap()
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// sentence makes an error's text into a sentence.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	text = string(unicode.ToUpper(first)) + strings.TrimRight(text[size:], ". \n")
	if strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

// Unstarted writes the history of a run that could not be begun.
func Unstarted(s *suite.Suite, o Options, cause error) (*history.History, error) {
	r := newRun(s, o)
	return r.around(context.Background(), func() { r.trouble(strings.Split(sentence(cause.Error()), "\n")...) })
}
