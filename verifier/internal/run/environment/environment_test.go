package environment

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpverify/mcpverify/internal/testkit"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/run/journal"
	"github.com/mcpverify/mcpverify/verifier/internal/suite"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/source"
)

func TestWhatIsProvidedIsInScopeAndEndsWithTheRun(t *testing.T) {
	s, err := suite.Parse("s.yaml", []byte(`version: 1
server: {url: "${audit.url} ${services.a.url} ${services.b.url}"}
services: {a: {command: [x]}, b: {command: [x]}}
audit: {webhook: {}, columns: {action: record.tool}}
scenarios: [{name: s, steps: [call: x]}]`), nil)
	testkit.Must(t, err)
	e := New(s, journal.New(io.Discard, "."), "run", func(history.Progress) {})
	testkit.Must(t, e.Provide(t.Context(), source.Config{Audit: s.Audit, Now: time.Now}))
	text, err := s.Server.URL.Render(e.Scope)
	urls := strings.Fields(text)
	if err != nil || strings.Count(text, "http://127.0.0.1:") != 3 || urls[1] == urls[2] {
		t.Fatalf("got %s, %v", text, err)
	}
	listens := func() bool {
		connection, err := net.Dial("tcp", strings.TrimPrefix(urls[0], "http://"))
		return err == nil && connection.Close() == nil
	}
	if !listens() {
		t.Error("the receiver does not listen")
	}
	var order []int
	e.OnExit(func() { order = append(order, 1) })
	e.OnExit(func() { order = append(order, 2) })
	if e.ShutDown(); listens() || !slices.Equal(order, []int{2, 1}) {
		t.Errorf("after the end it listens: %t, and the order was %v", listens(), order)
	}
}

func TestAServiceThatOutlivesItsCommandIsNotRestarted(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer listener.Close()
	s, err := suite.Parse("s.yaml", []byte(`version: 1
services: {a: {command: [x], ready: "tcp://`+listener.Addr().String()+`"}}
scenarios: [{name: s, steps: [restart: a]}]`), nil)
	testkit.Must(t, err)
	e := New(s, journal.New(io.Discard, "."), "run", func(history.Progress) {})
	testkit.Must(t, e.reservePorts(t.Context()))
	e.services["a"].isReadyOwn = true
	if err := e.Restart(t.Context(), s.Scenarios[0].Steps[0]); err == nil || !strings.Contains(err.Error(), "nothing was restarted") {
		t.Errorf("got %v", err)
	}
	if testkit.Must(t, listener.Close()); e.survives(t.Context(), e.services["a"]) {
		t.Error("it no longer listens")
	}
}
