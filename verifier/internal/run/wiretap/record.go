// Package wiretap records a real client's conversation with the server, as it passes.
package wiretap

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/protocol"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/relay"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
)

// connectLimit is how long a person's conversation waits for the audit database.
const connectLimit = 3 * time.Second

// Record relays between a client and the suite's server, as the identity,
// until the client's input or the context ends. Both are a normal end.
func Record(ctx context.Context, s *suite.Suite, o play.Options, identity string, in io.Reader, out io.Writer) (*history.History, error) {
	r := play.New(s, o)
	step := &suite.Step{ID: 1, Name: "conversation", Verb: "record", As: identity}
	spec := &suite.Scenario{Name: "recording as " + identity, Server: s.Server, Steps: []*suite.Step{step}}
	r.Plan.Recorded, r.Plan.Checklist = true, nil
	r.Plan.Scenarios = []history.PlannedScenario{{
		Name: spec.Name, Place: r.Plan.SuiteFile,
		Steps: []history.PlannedStep{{ID: step.ID, Name: step.Name, Verb: step.Verb, Place: r.Plan.SuiteFile}},
	}}
	// The client's messages pass unchanged, so only a header can carry a marker.
	if a := r.Plan.Audit; a != nil && !markedByHeader(s.Server) {
		a.Mapped = slices.DeleteFunc(a.Mapped, func(f history.Field) bool { return f == history.FieldMarker })
	}
	return r.Around(context.WithoutCancel(ctx), func() {
		t := r.NewScenario(spec).NewTurn(step)
		t.Hurried = true
		converse(ctx, t, in, out)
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

func converse(signalled context.Context, t *play.Turn, in io.Reader, out io.Writer) {
	ctx := context.WithoutCancel(signalled)
	limited, cancel := context.WithTimeout(ctx, connectLimit)
	if err := t.ConnectAudit(limited); err != nil {
		t.Trouble(message.Sentence(err))
	}
	cancel()
	if err := pass(signalled, t, in, out); err != nil {
		t.Doubt(err)
	}
	calls := 0
	if t.View(func(h *history.History) { calls = len(h.Calls) }); calls == 0 {
		t.Doubt(message.Errorf("the client called no tool"))
	}
	t.Record.End = t.Now()
	t.Add(history.Event{Step: t.Record})
	// A client kills its server within seconds, so the key goes before the wait for rows.
	if k := t.Current(t.Step.As); k != nil && k.Issued {
		t.Pacer.Phase(ctx, t.SetUpFor(history.PhaseRevoke, k), func() bool {
			t.Undo(ctx)
			return true
		})
	}
	_ = t.Flush() // the error stays, and the run's end reports it
	t.Conclude(ctx)
}

func pass(signalled context.Context, t *play.Turn, in io.Reader, out io.Writer) error {
	ctx := context.WithoutCancel(signalled)
	k, err := t.KeyOf(ctx, t.Step.As)
	if err != nil {
		return err
	}
	endpoint, err := t.Endpoint(k)
	if err != nil {
		return err
	}
	waiting, abandon := context.WithCancel(signalled)
	defer abandon()
	w := &wiretap{
		Turn: t, link: &play.Link{Key: k, Subject: k.Identity}, endpoint: endpoint, out: newOutbox(out),
		watcher: protocol.NewWatcher(&t.Schemas), pending: map[string]*relayed{}, tasks: map[string]*relayed{}, opened: t.Now(),
	}
	if w.upstream, err = relay.Dial(ctx, endpoint, w.fromServer); err != nil {
		return err
	}
	stopFollowing := w.follow(ctx)
	defer stopFollowing()
	ended := make(chan error, 1)
	go func() { ended <- relay.Lines(in, shallow, func(line string) { w.fromClient(ctx, line) }) }()
	select {
	case err = <-ended:
		defer time.AfterFunc(t.Suite.Timeout, abandon).Stop()
		w.awaitReplies(waiting)
	case <-w.out.full:
		err = message.Errorf("the client has stopped reading")
	case <-signalled.Done():
	case <-w.upstream.Gone():
	}
	return errors.Join(err, w.close())
}

func shallow(line string) error {
	if nesting.TooDeep(line) {
		return errors.New("a message of the client is " + nesting.Excess)
	}
	return nil
}

// follow reads the table while calls are settling, and all of it once they
// have, so that a recording that is killed can be judged up to there.
func (w *wiretap) follow(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		var judged time.Time
		for ; ctx.Err() == nil; retry.Sleep(ctx, 50*time.Millisecond) {
			last, busy := w.activity()
			switch {
			case w.Pacer == nil || !busy && last.Equal(judged):
			case busy || !w.Now().After(last.Add(w.Plan.Audit.Settle)):
				w.Pacer.Read(ctx, false, judged)
			default:
				judged = last
				w.Pacer.FinalRead(ctx, last)
			}
			_ = w.Flush() // the error stays, and the run's end reports it
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
