package wiretap

import (
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// Limits on waiting for a client that has stopped reading.
const (
	maxBacklog = 64 << 20
	patience   = time.Second
)

// An outbox writes to the client without ever keeping us from reading what it sends.
type outbox struct {
	frames  chan string
	backlog atomic.Int64
	// full is closed once the client is too far behind.
	full     chan struct{}
	overflow func()
}

func newOutbox(out io.Writer) *outbox {
	o := &outbox{frames: make(chan string, 10_000), full: make(chan struct{})}
	o.overflow = sync.OnceFunc(func() { close(o.full) })
	go func() {
		for frame := range o.frames {
			_, _ = io.WriteString(out, frame) // a client that has gone shows in the end of its input
			o.backlog.Add(-int64(len(frame)))
		}
	}()
	return o
}

// put is not safe for concurrent use.
func (o *outbox) put(frame string) {
	if o.backlog.Load() > maxBacklog || len(o.frames) == cap(o.frames) {
		o.overflow()
		return
	}
	o.backlog.Add(int64(len(frame)))
	o.frames <- frame
}

// close waits for as long as the client goes on reading.
func (o *outbox) close() {
	close(o.frames)
	for left, since := o.backlog.Load(), time.Now(); left > 0 && time.Since(since) < patience; time.Sleep(time.Millisecond) {
		if now := o.backlog.Load(); now != left {
			left, since = now, time.Now()
		}
	}
}
