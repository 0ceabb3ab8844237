// Package play holds the state of a run under way: its keys, sessions and
// calls. Steps are written against its Turn.
package play

import (
	"context"
	"io"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/browser"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/oauth"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/protocol"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/run/action"
	"github.com/mcpverify/mcpverify/verifier/internal/run/environment"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/run/objects"
	"github.com/mcpverify/mcpverify/verifier/internal/run/pace"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/audit"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Options are the settings of one run.
type Options struct {
	// Word puts a sentence that a person attests into the language of the reports.
	Word func(message.Text) string
	// Hint is the revision that the server is known to speak. Finding that out can take a second start of it.
	Hint string
	// History receives history.jsonl as it grows.
	History io.Writer
	// Shelf, if set, takes the settled calls of loads. The history that the run returns then lacks those.
	Shelf *journal.Shelf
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
	// Suspects returns the calls that the findings of a step name first, as the history stands.
	Suspects func(h *history.History, step int) []*history.Call
	// LacksRows reports whether a call has fewer rows than it should, as the history stands.
	LacksRows func(*history.History) bool
	// Share says which rows are whose, for the conditions that read them.
	Share func(*history.History) []auditrow.Share
	// Abandon, once closed, ends the clean-up too.
	Abandon <-chan struct{}
	// Inherited are the duties of an earlier run that could not be carried out before this one.
	Inherited []history.Duty
	// System and Table, if set, stand in for all that is outside this process.
	System System
	Table  pace.Table
}

// A System is what a run acts on.
type System interface {
	Connect(context.Context, session.Config) (Connection, *session.Reply)
	Act(context.Context, *suite.Action, *expr.Scope, time.Duration, action.Purpose) (action.Result, error)
	Restart(context.Context, *suite.Step) error
}

type realSystem struct{ r *Run }

func (realSystem) Connect(ctx context.Context, config session.Config) (Connection, *session.Reply) {
	return session.Open(ctx, config)
}

func (s realSystem) Act(ctx context.Context, a *suite.Action, scope *expr.Scope, limit time.Duration, purpose action.Purpose) (action.Result, error) {
	return s.r.actions.Run(ctx, a, scope, limit, purpose)
}

func (s realSystem) Restart(ctx context.Context, step *suite.Step) error {
	return s.r.Environment.Restart(ctx, step)
}

// A Run is the state that a suite's scenarios share.
type Run struct {
	*journal.Journal
	Options
	Suite *suite.Suite
	Plan  *history.Run
	*environment.Environment
	Pacer *pace.Pacer
	// Source is where rows come from, and Database the same if that is an SQL table.
	Source   audit.Source
	Database *audit.Table
	// AlsoLeaks, during a sweep, finds keys that are not the run's. ExploredAt is the latest explore step.
	AlsoLeaks  func(string) bool
	ExploredAt int
	actions    *action.Runner
	browser    *browser.Browser
	Schemas    protocol.Schemas

	// life ends at the first signal.
	life   context.Context
	someID string
	// era counts the starts and ends of restarts.
	era atomic.Int64
	// Marks counts the texts that explore makes up, and numbers the values of ${new.number}.
	Marks, numbers atomic.Int64
	// BadKeys counts explore's requests with no key or a made-up one.
	BadKeys int
	// results has the start of each result that explore got, by call id. It is never written out.
	results sync.Map
	// keyless has the tools that need no key.
	keyless sync.Map

	state    sync.Mutex
	keys     []*Key
	duties   []*duty
	objects  map[*objects.Object]*duty
	given    map[string]*Key
	clients  map[string]*oauth.Client
	listed   map[string]string
	hints    map[*suite.Server]string
	digests  map[string]string
	noted    sync.Map
	deferred []deferred
	earlier  *audit.Snapshot
	// wholeTable follows the audit table without audit.where.
	wholeTable *audit.Follower
	shelving   shelving
	// steps is how many the run is to take.
	steps     int
	stepsDone atomic.Int64
	// Approving lets one question at a time reach the operator.
	Approving sync.Mutex
}

// Restart kills a service, as a crash would, and starts it again.
func (r *Run) Restart(ctx context.Context, step *suite.Step) error {
	r.Add(history.Event{Notice: &history.Notice{Step: step.ID, At: r.Now(), Text: r.Text(step.Restart), Restart: true}})
	r.era.Add(1)
	defer r.era.Add(1)
	return r.System.Restart(ctx, step)
}

// New plans a run, and starts nothing.
func New(s *suite.Suite, o Options) *Run {
	r := &Run{
		Journal: journal.New(o.History, s.Dir), Options: o, Suite: s, life: context.Background(), browser: browser.New(s.Chromium, s.Env),
		objects: map[*objects.Object]*duty{}, given: map[string]*Key{}, clients: map[string]*oauth.Client{}, listed: map[string]string{}, hints: map[*suite.Server]string{}, digests: map[string]string{},
	}
	if r.Word == nil {
		r.Word = message.Text.String
	}
	if r.Progress == nil {
		r.Progress = func(history.Progress) {}
	}
	r.actions = &action.Runner{Dir: s.Dir, Env: s.Env, Secrets: &r.Secrets, Operator: o.Operator, Browser: r.browser, TLS: s.TLSOf("")}
	r.maskEnvironment()
	r.Digests = s.Explores()
	r.Plan, r.someID = r.makePlan(), r.NewID()
	for _, scenario := range r.Plan.Scenarios {
		if scenario.Skipped == "" {
			r.steps += len(scenario.Steps)
		}
	}
	r.Environment = environment.New(s, r.Journal, r.Plan.ID, r.Progress)
	r.OnExit(r.browser.Close)
	if r.System == nil {
		r.System = realSystem{r}
	}
	return r
}

// Around brings the environment up for work, and leaves nothing behind.
func (r *Run) Around(ctx context.Context, work func()) (*history.History, error) {
	r.life = ctx
	r.Add(history.Event{Run: r.Plan})
	for i, d := range r.Inherited {
		d.ID, d.Failed = -1-i, false
		r.Add(history.Event{Duty: &d})
	}
	if err := r.Flush(); err != nil {
		return r.End()
	}
	func() {
		defer r.cleanUp(ctx) // after a panic too
		if err := r.bringUp(ctx); err == nil {
			work()
		} else if ctx.Err() == nil {
			r.Trouble(message.Sentence(err))
		}
		if ctx.Err() != nil {
			r.Trouble(message.New("The run was interrupted."))
		}
	}()
	return r.End()
}

func (r *Run) bringUp(ctx context.Context) error {
	if err := r.Provide(ctx, r.records()); err != nil {
		return err
	}
	if err := r.loadGiven(); err != nil {
		return err
	}
	// A recording must not wait for the database, and a tool list needs none.
	if err := r.StartServices(ctx); err != nil {
		return err
	}
	if err := r.identify(ctx); err != nil || r.Plan.Recorded || r.Plan.Audit == nil {
		return err
	}
	return r.ConnectAudit(ctx)
}

// Lasting returns a context for work that must outlast Ctrl-C. It ends only if the clean-up is abandoned.
func (r *Run) Lasting(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	select {
	case <-r.Abandon:
		cancel()
	default:
		go func() {
			select {
			case <-r.Abandon:
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	return ctx, cancel
}

func (r *Run) cleanUp(ctx context.Context) {
	ctx, stop := r.Lasting(ctx)
	defer stop()
	if waits := r.Pacer.Waits(); len(waits) > 0 {
		r.Add(history.Event{Waits: &waits})
	}
	r.Undo(ctx)
	r.ShutDown()
}

// Conclude makes the final read, and judges the conditions that waited for it.
func (r *Run) Conclude(ctx context.Context) {
	if r.Pacer == nil {
		return
	}
	r.Progress(history.Progress{Note: "reading the audit table once more"})
	var last time.Time
	r.View(func(h *history.History) {
		for _, call := range h.Calls {
			last = latest(last, outcome.RowsOf(r.Plan.Audit, call, outcome.Unanswered).Due.Add(-r.Suite.Audit.Settle))
		}
		for _, revocation := range h.Revocations {
			last = latest(last, revocation.End)
		}
	})
	if r.Pacer.FinalRead(ctx, last) {
		r.shelveRest()
		r.lookOnceMore(ctx, last)
		r.judgeRows()
		r.checkEarlierRows(ctx)
		r.checkChain()
		r.searchLeftOutRows(ctx)
	}
	r.CheckTap()
	r.sumUpSource()
}

// lookOnceMore waits for rows that are missing. If the suite states a settling time, they get three more of those, so
// that a late row is reported as late and not as lost. If not, a row that comes is no fault.
func (r *Run) lookOnceMore(ctx context.Context, lastCall time.Time) {
	isLacking := func() (lacking bool) {
		r.View(func(h *history.History) { lacking = r.LacksRows(h) })
		return lacking
	}
	if r.LacksRows == nil || !isLacking() {
		return
	}
	r.Progress(history.Progress{Note: "rows are missing; waiting to see whether they are only late"})
	audit := r.Plan.Audit
	if audit.Patience == 0 || r.Pacer.IsByWindow() { // by window, each call has had its wait
		r.Pacer.FinalRead(ctx, r.Now().Add(2*audit.Settle))
		return
	}
	for rows := r.Pacer.Position(); r.Now().Before(lastCall.Add(audit.Patience)) && r.Pacer.FinalRead(ctx, r.Now()); {
		if now := r.Pacer.Position(); now > rows {
			if rows = now; !isLacking() {
				return
			}
		}
	}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// A Recording is a real client's conversation, judged, as evidence for ask steps.
type Recording struct {
	History *history.History
	Result  *history.Result
	Digest  string
	// Spent holds the calls that a step already rests on. One call answers one question.
	Spent []string
}
