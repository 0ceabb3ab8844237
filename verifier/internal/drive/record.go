package drive

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/protocol"
	"github.com/mcpverify/mcpverify/verifier/internal/relay"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// connectLimit is how long a person's conversation waits for the audit database.
const connectLimit = 3 * time.Second

// Record relays between a client and the suite's server, as the identity,
// until the client's input or the context ends. Both are a normal end.
func Record(ctx context.Context, s *suite.Suite, o Options, identity string, in io.Reader, out io.Writer) (*history.History, error) {
	r := newRun(s, o)
	step := &suite.Step{ID: 1, Name: "conversation", Verb: "record", As: identity}
	spec := &suite.Scenario{Name: "recording as " + identity, Server: s.Server, Steps: []*suite.Step{step}}
	r.plan.Recorded, r.plan.Checklist = true, nil
	r.plan.Scenarios = []history.PlannedScenario{{
		Name: spec.Name, Place: r.plan.SuiteFile,
		Steps: []history.PlannedStep{{ID: step.ID, Name: step.Name, Verb: step.Verb, Place: r.plan.SuiteFile}},
	}}
	// The client's messages pass unchanged, so only a header can carry a marker.
	if a := r.plan.Audit; a != nil && !markedByHeader(s.Server) {
		a.Mapped = slices.DeleteFunc(a.Mapped, func(f history.Field) bool { return f == history.FieldMarker })
	}
	return r.around(context.WithoutCancel(ctx), func() {
		t := r.newScenario(spec).newTurn(step)
		t.hurried = true
		t.converse(ctx, in, out)
	})
}

func markedByHeader(server *suite.Server) bool {
	for _, header := range server.Headers {
		if header.Uses("call") {
			return true
		}
	}
	return false
}

func (t *turn) converse(signalled context.Context, in io.Reader, out io.Writer) {
	ctx := context.WithoutCancel(signalled)
	limited, cancel := context.WithTimeout(ctx, connectLimit)
	if err := t.connectAudit(limited); err != nil {
		t.trouble(sentence(err.Error()))
	}
	cancel()
	if err := t.relay(signalled, in, out); err != nil {
		t.doubt(err)
	}
	if len(t.history.Calls) == 0 {
		t.doubt(errors.New("the client called no tool"))
	}
	t.record.End = t.now()
	t.add(history.Event{Step: t.record})
	// A client kills its server within seconds, so the key goes before the wait for rows.
	if k := t.current(t.step.As); k != nil && k.Issued {
		t.ledger.phase(ctx, t.setUpFor(history.PhaseRevoke, k), func() { t.revokeIssued(ctx) })
		k.revoked.Store(true)
	}
	_ = t.flush() // the error stays, and the run's end reports it
	t.conclude(ctx)
}

func (t *turn) relay(signalled context.Context, in io.Reader, out io.Writer) error {
	ctx := context.WithoutCancel(signalled)
	k, err := t.keyOf(ctx, t.step.As)
	if err != nil {
		return err
	}
	endpoint, err := t.endpoint(k)
	if err != nil {
		return err
	}
	patience, abandon := context.WithCancel(signalled)
	defer abandon()
	w := &wiretap{
		abandoned: patience.Done(), turn: t, link: &link{key: k, subject: k.Identity}, endpoint: endpoint, out: out,
		watcher: protocol.NewWatcher(&t.schemas), pending: map[string]*relayed{}, opened: t.now(),
	}
	if w.upstream, err = relay.Dial(ctx, endpoint, w.fromServer); err != nil {
		return err
	}
	stopFollowing := w.follow(ctx)
	defer stopFollowing()
	ended := make(chan error, 1)
	go func() { ended <- relay.Lines(in, func(line string) { w.fromClient(ctx, line) }) }()
	select {
	case err = <-ended:
		defer time.AfterFunc(t.suite.Timeout, abandon).Stop()
		w.awaitReplies(patience)
	case <-signalled.Done():
	case <-w.upstream.Gone():
	}
	return errors.Join(err, w.close())
}

// follow reads the table while calls are settling, and all of it once they
// have, so that a recording that is killed can be judged up to there.
func (w *wiretap) follow(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		var judged time.Time
		for ; ctx.Err() == nil; sleep(ctx, 50*time.Millisecond) {
			last, busy := w.activity()
			switch {
			case w.ledger == nil || !busy && last.Equal(judged):
			case busy || !w.now().After(last.Add(w.ledger.settle())):
				w.ledger.read(ctx, false, judged)
			default:
				judged = last
				w.ledger.finalRead(ctx, last)
			}
			_ = w.flush() // the error stays, and the run's end reports it
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
