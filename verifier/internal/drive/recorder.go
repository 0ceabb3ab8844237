package drive

import (
	"bufio"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/secret"
)

// maxText is how much of any one text a history keeps.
const maxText = 2048

// A recorder is the only way into the history. It is safe for concurrent use.
type recorder struct {
	secrets secret.Set
	started time.Time
	elapsed atomic.Int64
	prefix  string

	// stated holds the values that rules compare rows with.
	stated sync.Map

	mu      sync.Mutex
	history history.History
	out     *bufio.Writer
	encoder *json.Encoder
}

func newRecorder(out io.Writer) *recorder {
	r := &recorder{started: time.Now(), prefix: "mv" + randomHex(3), out: bufio.NewWriterSize(out, 64<<10)}
	r.encoder = json.NewEncoder(r.out)
	r.encoder.SetEscapeHTML(false)
	return r
}

func randomHex(bytes int) string {
	b := make([]byte, bytes)
	_, _ = rand.Read(b) // never fails
	return hex.EncodeToString(b)
}

// newID returns a call id. All have one length, so none lies inside another.
func (r *recorder) newID() string { return r.prefix + randomHex(8) }

// now never goes back and never repeats, so that times order events even when
// the system's clock is coarse or is stepped.
func (r *recorder) now() time.Time {
	for {
		last := r.elapsed.Load()
		if next := max(last+1, int64(time.Since(r.started))); r.elapsed.CompareAndSwap(last, next) {
			return r.started.Round(0).Add(time.Duration(next)).UTC()
		}
	}
}

// text masks before it caps: a secret cut in half would escape its mask.
func (r *recorder) text(s string) string { return printable.Cap(r.secrets.Mask(s), maxText) }

func (r *recorder) texts(lines []string) []string {
	masked := make([]string, len(lines))
	for i, line := range lines {
		masked[i] = r.text(line)
	}
	return masked
}

// expectValues notes values that are in the history as they stand. A later mask, of a
// password such as "example", must not make a row differ from them.
func (r *recorder) expectValues(values ...string) {
	for _, value := range values {
		r.stated.Store(value, true)
	}
}

func (r *recorder) isStated(value string) bool {
	_, stated := r.stated.Load(value)
	return stated
}

func (r *recorder) add(e history.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Add(e)
	_ = r.encoder.Encode(e) // a write error sticks to the buffer, and flush reports it
}

func (r *recorder) observe(o history.Observation) {
	o.Detail, o.Count = r.texts(o.Detail), max(1, o.Count)
	r.add(history.Event{Observation: &o})
}

// trouble notes something that kept the run as a whole from being conclusive.
func (r *recorder) trouble(detail ...string) {
	r.observe(history.Observation{Rule: history.Incomplete, Detail: detail})
}

func (r *recorder) flush() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.out.Flush()
}
