package testkit

import (
	"context"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/mcpverify/mcpverify/internal/host"
)

// A Machine is a host.Machine whose network is in memory, as testing/synctest needs it to be.
type Machine struct {
	// Programs returns what runs in place of a command, or nil.
	Programs func(args []string) host.Program

	mu        sync.Mutex
	listeners map[string]*listener
	ports     int
}

// Program implements host.Machine.
func (m *Machine) Program(args []string) host.Program { return m.Programs(args) }

func (m *Machine) newAddress() *net.TCPAddr {
	m.ports++
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 10_000 + m.ports}
}

// Listen implements host.Machine.
func (m *Machine) Listen(address string) (net.Listener, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	at, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if at.Port == 0 {
		at = m.newAddress()
	}
	if m.listeners == nil {
		m.listeners = map[string]*listener{}
	}
	m.listeners[at.String()] = &listener{address: at, incoming: make(chan net.Conn), closed: make(chan struct{})}
	return m.listeners[at.String()], nil
}

// Dial implements host.Machine.
func (m *Machine) Dial(_ context.Context, address string) (net.Conn, error) {
	m.mu.Lock()
	l, from := m.listeners[address], m.newAddress()
	m.mu.Unlock()
	if l != nil {
		ours, theirs := net.Pipe()
		select {
		case l.incoming <- connection{theirs, from}:
			return connection{ours, l.address}, nil
		case <-l.closed:
		}
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
}

type listener struct {
	address  net.Addr
	incoming chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.incoming:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return l.address }

// latency makes work take time on a fake clock, on which computing takes none.
const latency = 200 * time.Microsecond

type connection struct {
	net.Conn
	remote net.Addr
}

func (c connection) RemoteAddr() net.Addr { return c.remote }

func (c connection) Write(p []byte) (int, error) {
	time.Sleep(latency)
	return c.Conn.Write(p)
}
