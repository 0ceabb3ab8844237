// Package relay carries MCP messages, as they are, to a server and back.
package relay

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/mcpverify/mcpverify/internal/proc"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
)

// A Message is one line from the client.
type Message struct {
	Line string
	// CallID goes into the headers of an HTTP server.
	CallID string
	// Awaited, if set, reports whether the server has yet to reply to it.
	Awaited func() bool
	// Failed is told if the message ends without the server's reply to it.
	Failed func(*session.Reply)
}

// An Upstream is the server's side of the relay.
type Upstream interface {
	Send(Message)
	// Gone is closed when the server can answer no more.
	Gone() <-chan struct{}
	// Close ends the session. It returns the keys that the server's stderr showed,
	// and why the server had gone, if it had.
	Close() (leaks []int, err error)
}

// Dial reaches the server. Receive gets each of its messages, or whatever else it writes.
func Dial(ctx context.Context, endpoint session.Endpoint, receive func(frame string)) (Upstream, error) {
	if endpoint.SSE {
		return nil, errors.New("a recording cannot use the old HTTP+SSE transport")
	}
	if endpoint.Command == nil {
		return newHTTP(ctx, endpoint, receive), nil
	}
	theirIn, ourIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	output, theirOut := io.Pipe()
	c := &child{stdin: ourIn, stderr: endpoint.Secrets.Stream(), gone: make(chan struct{})}
	if c.process, err = proc.Start(ctx, *endpoint.Command, theirIn, theirOut, endpoint.Tee(c.stderr)); err != nil {
		return nil, errors.Join(err, ourIn.Close())
	}
	go func() {
		<-c.process.Done()
		theirOut.CloseWithError(io.EOF)
	}()
	go func() {
		defer close(c.gone)
		c.err = Lines(output, new(session.Guard).Admit, receive)
		output.CloseWithError(io.EOF)
	}()
	return c, nil
}

// Lines gives each line of a stream to visit, until admit objects to one.
func Lines(r io.Reader, admit func(string) error, visit func(string)) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, session.MaxMessage)
	for lines.Scan() {
		line := lines.Text()
		if err := admit(line); err != nil {
			return err
		}
		visit(line)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return session.ErrTooLong
	}
	return lines.Err()
}

type child struct {
	process *proc.Process
	writing sync.Mutex
	stdin   *os.File
	stderr  *secret.Stream
	gone    chan struct{}
	err     error
}

func (c *child) Send(m Message) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_, _ = io.WriteString(c.stdin, m.Line+"\n") // a server that has died shows in Gone
}

func (c *child) Gone() <-chan struct{} { return c.gone }

func (c *child) Close() ([]int, error) {
	var died error
	if c.process.Wait(0) {
		died = fmt.Errorf("the server exited with status %d. Its stderr: %s", c.process.ExitCode(), c.stderr.Excerpt())
	}
	_ = c.stdin.Close() // nothing is buffered
	c.process.Stop(500 * time.Millisecond)
	<-c.gone
	return c.stderr.Keys(), errors.Join(c.err, died)
}
