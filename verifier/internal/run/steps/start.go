package steps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/credential"
	"github.com/mcpverify/mcpverify/verifier/internal/run/dial"
	"github.com/mcpverify/mcpverify/verifier/internal/run/play"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// startServer starts the server with a changed environment, and expects it to refuse.
func startServer(ctx context.Context, kit *play.Kit) {
	k, err := kit.Keys.Of(ctx, kit.Step.As)
	if err != nil {
		kit.Log.Doubt(err)
		return
	}
	scope := kit.Scopes.For(k, kit.Log.NewID())
	command, err := changedCommand(kit, k, scope)
	if err != nil {
		kit.Log.Doubt(err)
		return
	}
	stderr, printed, exited := kit.Log.Secrets.Stream(), kit.Log.Secrets.Stream(), false
	var process *proc.Process
	limit := kit.Step.Timeout
	if limit == 0 {
		limit = min(kit.Suite.Timeout, 2*dial.LeastHandshake)
	}
	s := kit.Sessions.SetUpFor(history.PhaseOpen, k)
	s.Variant = fmt.Sprint("step ", kit.Step.ID)
	kit.Pacer.Phase(ctx, s, func() bool {
		var stdin io.Closer
		var stdout io.ReadCloser
		if process, stdin, stdout, err = proc.StartPiped(ctx, command, stderr); err == nil {
			defer stdin.Close() // only afterwards: a server that started well would exit at its end, and look like one that refused
			defer stdout.Close()
			copied := make(chan struct{})
			go func() {
				defer close(copied)
				_, _ = io.Copy(printed, stdout) // it ends with the process
			}()
			defer context.AfterFunc(ctx, process.Kill)()
			exited = process.Wait(limit)
			process.Stop(0)
			select {
			case <-copied:
			case <-time.After(time.Second): // a process that it has left behind may hold the pipe
			}
		}
		return err == nil
	})
	kit.Log.Leaked(stderr.Keys(), "", message.New("The server's stderr"))
	kit.Log.Leaked(printed.Keys(), "", message.New("The server's output"))
	switch {
	case err != nil || ctx.Err() != nil:
		kit.Log.Doubt(errors.Join(err, ctx.Err()))
	case !exited:
		kit.Log.Fail(history.Expectation, "", message.New("The server should have refused to start, but it was still running after %s.", limit))
	case len(kit.Step.Expect) == 0 && process.ExitCode() == 0:
		kit.Log.Fail(history.Expectation, "", message.New("The server should have refused to start, but it exited with status 0."))
	default:
		kit.Log.Record.Asserted++
		kit.Assess(ctx, kit.Step, scope.With("process", map[string]any{"exit_code": int64(process.ExitCode()), "stderr": stderr.Tail()}), "")
		requireThatItCanStart(ctx, kit, k)
	}
}

// requireThatItCanStart keeps a server that is broken from passing for one that refuses the step's env. A condition on stderr tells them apart too.
func requireThatItCanStart(ctx context.Context, kit *play.Kit, k *credential.Key) {
	readsWhy := func(e *expr.Expr) bool {
		return slices.ContainsFunc(e.Refs, func(r expr.Ref) bool { return slices.Contains(r.Path, "stderr") })
	}
	if len(kit.Step.Start.Env) == 0 || k.Revoked.Load() || kit.Log.Stopped() || slices.ContainsFunc(kit.Step.Expect, readsWhy) {
		return
	}
	if _, failure := kit.Sessions.LinkOf(ctx, k); failure != nil && failure.Exited {
		kit.Log.Doubt(message.Errorf("the server does not start without the step's env either, so its refusal shows nothing: %w", failure))
	}
}

func changedCommand(kit *play.Kit, k *credential.Key, scope *expr.Scope) (proc.Command, error) {
	e, err := kit.Sessions.Endpoint(k)
	if err != nil {
		return proc.Command{}, err
	}
	if e.Command == nil {
		return proc.Command{}, message.Errorf("the server has no command to start")
	}
	for name, value := range kit.Step.Start.Env {
		if value == nil {
			delete(e.Command.Env, name)
		} else if e.Command.Env[name], err = value.Render(scope); err != nil {
			break
		}
	}
	return *e.Command, err
}
