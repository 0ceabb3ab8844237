package session

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/nesting"
)

// Limits on the requests that a server may send in requestWindow. Each holds memory until the server reads its answer.
const (
	maxRequests   = 1000
	requestWindow = 10 * time.Second
)

// A Guard holds one connection's incoming messages to the limits. The zero value is ready.
type Guard struct {
	mu             sync.Mutex
	since          time.Time
	requests, size int
	// excess is the first limit that was passed.
	excess error
}

// ErrTooLong is the excess of a message above MaxMessage.
var ErrTooLong = fmt.Errorf("a message is above the limit of %d MiB", MaxMessage>>20)

// Admit returns the limit that the message, or one before it, has passed.
func (g *Guard) Admit(frame string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.excess != nil:
	case len(frame) > MaxMessage:
		g.excess = ErrTooLong
	case nesting.TooDeep(frame):
		g.excess = errors.New("a message is " + nesting.Excess)
	case strings.Contains(frame, `"method"`) && gjson.Get(frame, "method").Exists() && gjson.Get(frame, "id").Exists():
		if time.Since(g.since) > requestWindow {
			g.since, g.requests, g.size = time.Now(), 0, 0
		}
		if g.requests, g.size = g.requests+1, g.size+len(frame); g.requests > maxRequests || g.size > 2*MaxMessage {
			g.excess = fmt.Errorf("its requests are above the limit of %d, or %d MiB, in %s", maxRequests, 2*MaxMessage>>20, requestWindow)
		}
	}
	return g.excess
}

// Refuse notes an excess that was found before there was a whole message, and returns the first.
func (g *Guard) Refuse(excess error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.excess = cmp.Or(g.excess, excess)
	return g.excess
}
