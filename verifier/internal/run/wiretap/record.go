// Package wiretap records a real client's conversation with the server, as it passes.
package wiretap

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
	"github.com/mcpverify/mcpverify/internal/retry"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/protocol"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/relay"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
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
	isMarked := slices.ContainsFunc(slices.Collect(maps.Values(s.Server.Headers)), func(header expr.Template) bool { return header.Uses("call") })
	if a := r.Plan.Audit; a != nil && !isMarked {
		a.Mapped = slices.DeleteFunc(a.Mapped, func(f history.Field) bool { return f == history.FieldMarker })
	}
	return r.Around(context.WithoutCancel(ctx), func() {
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), connectLimit)
		if err := r.Trail.Open(limited); err != nil {
			r.Journal.Trouble(message.Sentence(err))
		}
		cancel()
		kit := r.NewScenario(spec).Begin(step)
		kit.Sessions.Hurried = true
		converse(ctx, kit, in, out)
	})
}

func converse(signalled context.Context, kit *play.Kit, in io.Reader, out io.Writer) {
	ctx := context.WithoutCancel(signalled)
	if err := pass(signalled, kit, in, out); err != nil {
		kit.Log.Doubt(err)
	}
	calls := 0
	if kit.Log.View(func(h *history.History) { calls = len(h.Calls) }); calls == 0 {
		kit.Log.Doubt(message.Errorf("the client called no tool"))
	}
	kit.Log.Record.End = kit.Log.Now()
	kit.Log.Add(history.Event{Step: kit.Log.Record})
	// A client kills its server within seconds, so the key goes before the wait for rows.
	if k := kit.Keys.Current(kit.Step.As); k != nil && k.Issued {
		kit.Pacer.Phase(ctx, kit.Sessions.SetUpFor(history.PhaseRevoke, k), func() bool {
			kit.Run.Undo(ctx)
			return true
		})
	}
	_ = kit.Log.Flush() // the error stays, and the run's end reports it
	kit.Run.Trail.Conclude(ctx)
}

func pass(signalled context.Context, kit *play.Kit, in io.Reader, out io.Writer) error {
	ctx := context.WithoutCancel(signalled)
	k, err := kit.Keys.Of(ctx, kit.Step.As)
	if err != nil {
		return err
	}
	endpoint, err := kit.Sessions.Endpoint(k)
	if err != nil {
		return err
	}
	waiting, abandon := context.WithCancel(signalled)
	defer abandon()
	w := &wiretap{
		kit: kit, log: kit.Log, link: &dial.Link{Key: k, Subject: k.Identity}, endpoint: endpoint, out: newOutbox(out),
		watcher: protocol.NewWatcher(&kit.Sessions.Schemas), pending: map[string]*relayed{}, tasks: map[string]*relayed{}, opened: kit.Log.Now(),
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
		defer time.AfterFunc(kit.Suite.Timeout, abandon).Stop()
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
			case w.kit.Pacer == nil || !busy && last.Equal(judged):
			case busy || !w.log.Now().After(last.Add(w.kit.Run.Plan.Audit.Settle)):
				w.kit.Pacer.Read(ctx, false, judged)
			default:
				judged = last
				w.kit.Pacer.FinalRead(ctx, last)
			}
			_ = w.log.Flush() // the error stays, and the run's end reports it
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
