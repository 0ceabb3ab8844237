package acceptance

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	sc "github.com/mcpverify/mcpverify/cmd/mcpverify/internal/securitycenter"
	"github.com/mcpverify/mcpverify/internal/host"
	"github.com/mcpverify/mcpverify/internal/testkit"
)

// Most of a run is waiting, and most of the rest is starting processes. So tests that are about
// verdicts run the same code in this process, on a network in memory and on a fake clock.

// machines has the context of each such test.
var machines sync.Map

func contextOf(t testing.TB) context.Context {
	if ctx, ok := machines.Load(t); ok {
		return ctx.(context.Context)
	}
	skipIfShort(t)
	return t.Context()
}

func onFakeClock(t *testing.T, test func(*testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)))
		machines.Store(testing.TB(t), host.With(t.Context(), &testkit.Machine{Programs: referencePrograms}))
		t.Cleanup(func() {
			machines.Delete(testing.TB(t))
			time.Sleep(time.Hour) // idle connections and timers end
		})
		test(t)
	})
}

// runOnFakeClock is t.Run for a parallel test of that kind.
func runOnFakeClock(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		onFakeClock(t, test)
	})
}

// sample is runOnFakeClock for a case of a large table, of which only the quick ones run outside .ci/full.
func sample(t *testing.T, quick bool, name string, test func(*testing.T)) {
	if quick || testkit.Full() {
		runOnFakeClock(t, name, test)
	}
}

// listen serves HTTP for the length of the test.
func listen(t testing.TB, handler http.Handler) string {
	listener, err := host.Listen(contextOf(t), "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(host.Serve(host.Server(contextOf(t), handler), listener))
	return "http://" + listener.Addr().String()
}

// referencePrograms stands in for "mcpverify reference …".
func referencePrograms(args []string) host.Program {
	if len(args) < 3 || args[1] != "reference" {
		return nil
	}
	return func(ctx context.Context, env map[string]string, stdin io.Reader, stdout, stderr io.Writer) int {
		time.Sleep(20 * time.Millisecond) // a process takes a while to start
		part := sc.Part{Name: args[2], Getenv: func(name string) string { return env[name] }, Stdout: stdout, Stderr: stderr}
		flags := flag.NewFlagSet("reference", flag.PanicOnError)
		flags.StringVar(&part.Listen, "listen", "", "")
		flags.StringVar((*string)(&part.Switch), "switch", "", "")
		flags.Bool("attached", false, "")
		err := flags.Parse(args[3:])
		if part.IsStdio() {
			err = serveStdio(ctx, part, stdin)
		} else if err == nil {
			err = part.Serve(ctx)
		}
		if err != nil {
			fmt.Fprintln(stderr, err)
			return 1
		}
		return 0
	}
}

// A stdioSession is one server's own. That of mcp-go's stdio server is a global variable, which servers in one process would share.
type stdioSession struct {
	notifications chan mcp.JSONRPCNotification
	initialized   atomic.Bool
}

func (s *stdioSession) Initialize()                                         { s.initialized.Store(true) }
func (s *stdioSession) Initialized() bool                                   { return s.initialized.Load() }
func (s *stdioSession) SessionID() string                                   { return "stdio" }
func (s *stdioSession) NotificationChannel() chan<- mcp.JSONRPCNotification { return s.notifications }

func serveStdio(ctx context.Context, part sc.Part, stdin io.Reader) error {
	s, err := part.NewStdioServer(ctx)
	if err != nil {
		return err
	}
	session := &stdioSession{notifications: make(chan mcp.JSONRPCNotification, 100)}
	if err := s.RegisterSession(ctx, session); err != nil {
		return err
	}
	ctx = s.WithContext(ctx, session)
	send := func(message any) { _ = json.NewEncoder(part.Stdout).Encode(message) } // a client that has gone needs no answer
	go func() {
		for {
			select {
			case n := <-session.notifications:
				send(n)
			case <-ctx.Done():
				return
			}
		}
	}()
	lines := bufio.NewScanner(stdin)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		go func(line string) {
			if reply := s.HandleMessage(ctx, json.RawMessage(line)); reply != nil {
				send(reply)
			}
		}(lines.Text())
	}
	return nil
}
