// Package proc runs child processes so that neither they nor their own
// children outlive the run, and so that they see little of our environment.
package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/internal/host"
)

// base names the variables that every child inherits. Programs need them to
// find files and a locale, and none holds a credential.
var base = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TZ", "TMPDIR", "TERM",
	"APPDATA", "LOCALAPPDATA", "USERPROFILE", "USERNAME", "HOMEDRIVE", "HOMEPATH",
	"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "PROGRAMFILES", "TEMP", "TMP",
}

// IsAlwaysPassed reports whether every child gets the variable.
func IsAlwaysPassed(name string) bool { return slices.Contains(base, name) }

// A Command says what to start.
type Command struct {
	Args []string
	// Dir is the working directory, and where a relative program path starts.
	Dir string
	Env map[string]string
	// Tag, if set, is inherited by the descendants, so that EndTagged finds those that leave the process group.
	Tag string
}

const tagVariable = "MCPVERIFY_RUN"

// Program returns the file that the command would execute.
func (c Command) Program() (string, error) {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return "", errors.New("the command is empty")
	}
	name := c.Args[0]
	if strings.ContainsAny(name, `/`+string(filepath.Separator)) && !filepath.IsAbs(name) {
		name = filepath.Join(c.Dir, name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("cannot start %s: %w; check the command, whose paths start at the suite's folder", c.Args[0], errors.Unwrap(err))
	}
	return path, nil
}

// A Process is a started child, in a process group of its own.
type Process struct {
	// terminate asks it to end, and kill ends it with all its children.
	terminate, kill func()
	exitCode        int
	done            chan struct{}
	endOnce         sync.Once
}

// Start starts the command. A nil stream is the null device.
// The context says on which machine; the process outlasts it.
func Start(ctx context.Context, c Command, stdin io.Reader, stdout, stderr io.Writer) (*Process, error) {
	if program := host.ProgramFor(ctx, c.Args); program != nil {
		return startStandIn(ctx, program, c, stdin, stdout, stderr), nil
	}
	program, err := c.Program()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, c.Args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, stdin, stdout, stderr
	cmd.Env = []string{}
	for _, name := range base {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range c.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if c.Tag != "" {
		cmd.Env = append(cmd.Env, tagVariable+"="+c.Tag)
	}
	// A grandchild may hold the output pipes open after the child has gone.
	cmd.WaitDelay = 500 * time.Millisecond
	Isolate(cmd)
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", c.Args[0], err)
	}
	p := &Process{terminate: func() { terminateGroup(cmd.Process) }, kill: func() { KillGroup(cmd.Process) }, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the exit code says how it went
		p.exitCode = cmd.ProcessState.ExitCode()
		p.Kill()
		close(p.done)
	}()
	return p, nil
}

func startStandIn(ctx context.Context, program host.Program, c Command, stdin io.Reader, stdout, stderr io.Writer) *Process {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p := &Process{terminate: cancel, kill: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer cancel()
		p.exitCode = program(ctx, c.Env, cmp.Or[io.Reader](stdin, strings.NewReader("")), cmp.Or(stdout, io.Discard), cmp.Or(stderr, io.Discard))
	}()
	return p
}

// StartPiped starts the command with pipes to its stdin and from its stdout.
func StartPiped(ctx context.Context, c Command, stderr io.Writer) (p *Process, stdin io.WriteCloser, stdout io.ReadCloser, err error) {
	if program := host.ProgramFor(ctx, c.Args); program != nil {
		theirIn, ourIn := io.Pipe()
		ourOut, theirOut := io.Pipe()
		return startStandIn(ctx, func(ctx context.Context, env map[string]string, in io.Reader, out, stderr io.Writer) int {
			context.AfterFunc(ctx, func() { _, _ = theirIn.Close(), theirOut.Close() }) // as at a process's end
			return program(ctx, env, in, out, stderr)
		}, c, theirIn, theirOut, stderr), ourIn, ourOut, nil
	}
	theirIn, ourIn, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	defer theirIn.Close()
	ourOut, theirOut, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, errors.Join(err, ourIn.Close())
	}
	defer theirOut.Close()
	if p, err = Start(ctx, c, theirIn, theirOut, stderr); err != nil {
		return nil, nil, nil, errors.Join(err, ourIn.Close(), ourOut.Close())
	}
	return p, ourIn, ourOut, nil
}

// Done is closed when the child has exited and its output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// ExitCode is valid once Done is closed. It is -1 if a signal ended the child.
func (p *Process) ExitCode() int { return p.exitCode }

// Kill ends the child and its group at once, and does not wait.
func (p *Process) Kill() { p.endOnce.Do(p.kill) }

// Wait waits up to limit for the child to exit, and reports whether it has.
func (p *Process) Wait(limit time.Duration) bool {
	select {
	case <-p.done:
		return true
	default:
	}
	select {
	case <-p.done:
		return true
	case <-time.After(limit):
		return false
	}
}

// Stop gives the child patience to exit by itself, then asks it to, then kills it.
func (p *Process) Stop(patience time.Duration) {
	if p.Wait(patience) {
		return
	}
	p.terminate()
	if !p.Wait(2 * time.Second) {
		p.Kill()
		<-p.done
	}
}

// Environment returns all of our own variables.
func Environment() map[string]string {
	env := map[string]string{}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); name != "" {
			env[name] = value
		}
	}
	return env
}
