package session

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/secret"
)

// A child is a stdio server. Reading it gives its stdout, a line at a time,
// after each line has been shown to the protocol's watcher.
type child struct {
	process *proc.Process
	stdin   io.WriteCloser
	stdout  io.ReadCloser
	stderr  *secret.Stream

	lines   *bufio.Scanner
	unread  []byte
	watch   func(string)
	guard   *Guard
	writing atomic.Int32
}

func startChild(ctx context.Context, e Endpoint, guard *Guard, watch func(string)) (c *child, err error) {
	c = &child{stderr: e.Secrets.Stream(), watch: watch, guard: guard}
	if c.process, c.stdin, c.stdout, err = proc.StartPiped(ctx, *e.Command, e.Tee(c.stderr)); err != nil {
		return nil, err
	}
	c.lines = bufio.NewScanner(c.stdout)
	c.lines.Buffer(nil, MaxMessage)
	return c, nil
}

// Tee returns where a child's stderr goes: to the stream, and to the audit source if that is it.
func (e Endpoint) Tee(stream io.Writer) io.Writer {
	if e.Stderr == nil {
		return stream
	}
	return io.MultiWriter(stream, e.Stderr())
}

func (c *child) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if !c.lines.Scan() {
			if errors.Is(c.lines.Err(), bufio.ErrTooLong) {
				_ = c.guard.Refuse(ErrTooLong) // the reply will say so
			}
			return 0, io.EOF
		}
		line := c.lines.Text()
		if c.guard.Admit(line) != nil {
			c.process.Kill()
			return 0, io.EOF
		}
		c.watch(line)
		c.unread = append(append(make([]byte, 0, len(line)+1), line...), '\n')
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *child) Write(p []byte) (int, error) {
	c.writing.Add(1)
	defer c.writing.Add(-1)
	return c.stdin.Write(p)
}

// Close closes stdin, which asks the server to exit.
func (c *child) Close() error { return c.stdin.Close() }

// unblock ends a child that has stopped reading: nothing else interrupts a write to a full pipe.
func (c *child) unblock() {
	if c.writing.Load() > 0 {
		c.process.Kill()
	}
}

func (c *child) stop() {
	c.process.Stop(time.Second)
	_ = c.stdout.Close() // a read end has nothing to flush
}

// explain says why the pipes closed.
func (c *child) explain(err error, reply *Reply) {
	switch {
	case c.process.Wait(3 * time.Second):
		reply.Exited, reply.Text = true, c.stderr.Tail()
		reply.Trouble = fmt.Sprintf("the server exited with status %d", c.process.ExitCode())
		if excerpt := c.stderr.Excerpt(); excerpt != "" {
			reply.Trouble += ". Its stderr: " + excerpt
		}
	default:
		reply.Trouble = fmt.Sprintf("the server closed its stdin or stdout (%v)", err)
	}
}
