package drive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/expr"
	"github.com/mcpverify/mcpverify/verifier/internal/proc"
	"github.com/mcpverify/mcpverify/verifier/internal/session"
)

// open returns the session of the step's identity, or nil after saying why not.
func (t *turn) open(ctx context.Context) *link {
	k, err := t.keyOf(ctx, t.step.As)
	if err != nil {
		t.doubt(err)
		return nil
	}
	l, failure := t.linkOf(ctx, k)
	if failure != nil {
		t.doubt(failure)
	}
	return l
}

// openListed returns the identity's session with an up-to-date tool list, or nil.
func (t *turn) openListed(ctx context.Context) *link {
	known := t.links[t.step.As]
	l := t.open(ctx)
	if l == nil || l != known && l.tools != nil {
		return l // opening it has just listed them
	}
	var failure *session.Reply
	t.ledger.phase(ctx, t.setUpFor(history.PhaseList, l.key), func() {
		ctx, cancel := context.WithTimeout(ctx, t.timeout())
		defer cancel()
		failure = t.list(ctx, l)
	})
	switch {
	case failure == nil:
		return l
	case failure.Answered:
		t.fail(history.Expectation, "", fmt.Sprintf("tools/list failed with code %d: %s", failure.Code(), failure.Text))
	default:
		t.doubt(fmt.Errorf("the tools cannot be listed: %s", failure.Trouble))
	}
	return nil
}

func (t *turn) tools(ctx context.Context) {
	l := t.openListed(ctx)
	if l == nil {
		return
	}
	if want := t.step.Tools.Names; want != nil {
		got := toolNames(l.tools)
		var detail []string
		if missing := without(want, got); missing != "" {
			detail = append(detail, "The server does not offer "+missing+".")
		}
		if extra := without(got, want); extra != "" {
			detail = append(detail, "The server also offers "+extra+".")
		}
		if detail != nil {
			t.fail(history.Expectation, "", detail...)
		} else {
			t.record.Asserted++
		}
	}
	tools := make([]any, len(l.tools))
	for i, tool := range l.tools {
		tools[i], _ = expr.ParseJSON(tool.Definition)
	}
	t.assess(t.step, t.scopeFor(l.key, t.newID()).With("tools", tools), "")
}

func without(names, others []string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) }), ", ")
}

// start starts the server with a changed environment, and expects it to refuse.
func (t *turn) start(ctx context.Context) {
	k, err := t.keyOf(ctx, t.step.As)
	if err != nil {
		t.doubt(err)
		return
	}
	scope := t.scopeFor(k, t.newID())
	command, err := t.changedCommand(k, scope)
	if err != nil {
		t.doubt(err)
		return
	}
	// Stdin stays open: a server that started well would exit at its end, and look like one that refused.
	stdin, held, err := os.Pipe()
	if err != nil {
		t.doubt(err)
		return
	}
	defer held.Close()
	defer stdin.Close()
	stderr, exited := t.secrets.Stream(), false
	var process *proc.Process
	limit := t.step.Timeout
	if limit == 0 {
		limit = min(t.suite.Timeout, 2*leastHandshake)
	}
	s := t.setUpFor(history.PhaseOpen, k)
	s.subject += fmt.Sprint(" in step ", t.step.ID)
	t.ledger.phase(ctx, s, func() {
		if process, err = proc.Start(command, stdin, nil, stderr); err == nil {
			defer context.AfterFunc(ctx, process.Kill)()
			exited = process.Wait(limit)
			process.Stop(0)
		}
	})
	t.leaked(stderr.Keys(), "", "The server's stderr")
	switch {
	case err != nil || ctx.Err() != nil:
		t.doubt(errors.Join(err, ctx.Err()))
	case !exited:
		t.fail(history.Expectation, "", fmt.Sprintf("The server should have refused to start, but it was still running after %s.", limit))
	case len(t.step.Expect) == 0 && process.ExitCode() == 0:
		t.fail(history.Expectation, "", "The server should have refused to start, but it exited with status 0.")
	default:
		t.record.Asserted++
		t.assess(t.step, scope.With("process", map[string]any{"exit_code": int64(process.ExitCode()), "stderr": stderr.Tail()}), "")
	}
}

func (t *turn) changedCommand(k *key, scope *expr.Scope) (proc.Command, error) {
	e, err := t.endpoint(k)
	if err != nil {
		return proc.Command{}, err
	}
	if e.Command == nil {
		return proc.Command{}, errors.New("the server has no command to start")
	}
	for name, value := range t.step.Start.Env {
		if value == nil {
			delete(e.Command.Env, name)
		} else if e.Command.Env[name], err = value.Render(scope); err != nil {
			break
		}
	}
	return *e.Command, err
}
