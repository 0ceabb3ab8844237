package cli

import (
	"context"
	"os"
	"sync"
	"time"
)

// maxBacklog is how much progress is kept for a reader that is not reading.
const maxBacklog = 1 << 20

// An output is stdout behind a buffer, so that a pipe which nobody reads holds up neither a run nor its clean-up.
type output struct {
	mu      sync.Mutex
	pending []byte
	// idle is nil, or is closed when all has been written.
	idle chan struct{}
}

var stdout = &output{}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.pending = append(o.pending, p...); o.idle == nil {
		o.idle = make(chan struct{})
		// Lines that come close together go out in one write.
		time.AfterFunc(5*time.Millisecond, o.drain)
	}
	return len(p), nil
}

func (o *output) drain() {
	for {
		o.mu.Lock()
		text := o.pending
		if o.pending = nil; len(text) == 0 {
			close(o.idle)
			o.idle = nil
			o.mu.Unlock()
			return
		}
		o.mu.Unlock()
		_, _ = os.Stdout.Write(text) // a reader that has gone changes no verdict
	}
}

func (o *output) behind() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.pending) > maxBacklog
}

// flush waits until all has been written, but only briefly once the context has ended.
func (o *output) flush(ctx context.Context) {
	o.mu.Lock()
	idle := o.idle
	o.mu.Unlock()
	if idle == nil {
		return
	}
	select {
	case <-idle:
	case <-ctx.Done():
		select {
		case <-idle:
		case <-time.After(time.Second):
		}
	}
}
