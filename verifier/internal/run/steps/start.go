package steps

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// start starts the server with a changed environment, and expects it to refuse.
func (t actor) start(ctx context.Context) {
	k, err := t.KeyOf(ctx, t.Step.As)
	if err != nil {
		t.Doubt(err)
		return
	}
	scope := t.ScopeFor(k, t.NewID())
	command, err := t.changedCommand(k, scope)
	if err != nil {
		t.Doubt(err)
		return
	}
	stderr, exited := t.Secrets.Stream(), false
	var process *proc.Process
	limit := t.Step.Timeout
	if limit == 0 {
		limit = min(t.Suite.Timeout, 2*play.LeastHandshake)
	}
	s := t.SetUpFor(history.PhaseOpen, k)
	s.Variant = fmt.Sprint("step ", t.Step.ID)
	t.Pacer.Phase(ctx, s, func() bool {
		var stdin io.Closer
		var stdout io.ReadCloser
		if process, stdin, stdout, err = proc.StartPiped(ctx, command, stderr); err == nil {
			defer stdin.Close() // only afterwards: a server that started well would exit at its end, and look like one that refused
			defer stdout.Close()
			go func() { _, _ = io.Copy(io.Discard, stdout) }() // it ends with the process
			defer context.AfterFunc(ctx, process.Kill)()
			exited = process.Wait(limit)
			process.Stop(0)
		}
		return err == nil
	})
	t.Leaked(stderr.Keys(), "", message.New("The server's stderr"))
	switch {
	case err != nil || ctx.Err() != nil:
		t.Doubt(errors.Join(err, ctx.Err()))
	case !exited:
		t.Fail(history.Expectation, "", message.New("The server should have refused to start, but it was still running after %s.", limit))
	case len(t.Step.Expect) == 0 && process.ExitCode() == 0:
		t.Fail(history.Expectation, "", message.New("The server should have refused to start, but it exited with status 0."))
	default:
		t.Record.Asserted++
		t.Assess(t.Step, scope.With("process", map[string]any{"exit_code": int64(process.ExitCode()), "stderr": stderr.Tail()}), "")
	}
}

func (t actor) changedCommand(k *play.Key, scope *expr.Scope) (proc.Command, error) {
	e, err := t.Endpoint(k)
	if err != nil {
		return proc.Command{}, err
	}
	if e.Command == nil {
		return proc.Command{}, message.Errorf("the server has no command to start")
	}
	for name, value := range t.Step.Start.Env {
		if value == nil {
			delete(e.Command.Env, name)
		} else if e.Command.Env[name], err = value.Render(scope); err != nil {
			break
		}
	}
	return *e.Command, err
}
