// Package journal is the only way into a run's history, and masks secrets on the way.
package journal

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// maxText is how much of any one text a history keeps.
const maxText = 2048

// A Journal writes a history. It is safe for concurrent use.
type Journal struct {
	Secrets secret.Set
	started time.Time
	elapsed atomic.Int64
	Prefix  string
	// Digests has each row's unmapped columns digested, which only explore's rows need.
	Digests bool
	// digested counts the rows that got digests although it is not set.
	digested atomic.Int64
	// Attach, if set, stores a file beside the history.
	Attach func(name string, content []byte) error
	dir    string

	// stated holds the values that rules compare rows with.
	stated   sync.Map
	keyNames sync.Map
	// watched has the names of each watched object.
	watched sync.Map

	mu      sync.Mutex
	history history.History
	others  outcome.Others
	// alike counts other people's rows since the history had this much work in it.
	alike         map[look]int
	work, omitted int
	// unsettled is how many more of them are kept than usual.
	unsettled int

	out     *bufio.Writer
	encoder *json.Encoder
	// The offsets say where the file has each of the history's calls and rows.
	file                    counter
	callOffsets, rowOffsets []int64
}

// New returns a journal that writes to out. Relative paths in secrets start at dir.
func New(out io.Writer, dir string) *Journal {
	r := &Journal{dir: dir, started: time.Now(), Prefix: auditrow.NewPrefix(), out: bufio.NewWriterSize(out, 64<<10)}
	r.file.Writer = r.out
	r.encoder = json.NewEncoder(&r.file)
	r.encoder.SetEscapeHTML(false)
	return r
}

// NewID returns a call id.
func (r *Journal) NewID() string { return auditrow.NewID(r.Prefix) }

// Now never goes back and never repeats, so that times order events even when
// the system's clock is coarse or is stepped.
func (r *Journal) Now() time.Time {
	for {
		last := r.elapsed.Load()
		if next := max(last+1, int64(time.Since(r.started))); r.elapsed.CompareAndSwap(last, next) {
			return r.started.Round(0).Add(time.Duration(next)).UTC()
		}
	}
}

// Text masks before it caps: a secret cut in half would escape its mask.
func (r *Journal) Text(s string) string { return printable.Cap(r.Secrets.Mask(s), maxText) }

// Value is Text for a value that is only compared with others. A long one is cut, and gets a digest of the whole.
func (r *Journal) Value(s string) string {
	const most = 120
	if s = strings.ToValidUTF8(r.Secrets.Mask(s), "\uFFFD"); len(s) > most {
		return fmt.Sprintf("%s %.4x", printable.Cap(s, most), sha256.Sum256([]byte(s)))
	}
	return s
}

// Content is Text for what a server or an action answered, which may hold secrets that the run knows nothing of.
func (r *Journal) Content(s string) string {
	r.Secrets.AddFields(s)
	return printable.Cap(r.Secrets.MaskNamed(printable.Cap(r.Secrets.Mask(s), 4*maxText)), maxText)
}

// AddEdit writes an edit down at once, so that a run which is killed still says what it did.
func (r *Journal) AddEdit(edit history.Edit) {
	edit.Object = r.Text(edit.Object)
	r.Add(history.Event{Edit: &edit})
	_ = r.Flush() // the error stays, and the run's end reports it
}

// Messages masks and caps what the messages quote.
func (r *Journal) Messages(texts []message.Text) (masked []message.Text) {
	for _, t := range texts {
		masked = append(masked, t.Map(r.Text))
	}
	return masked
}

func (r *Journal) Texts(lines []string) []string {
	masked := make([]string, len(lines))
	for i, line := range lines {
		masked[i] = r.Text(line)
	}
	return masked
}

// ExpectValues notes values that are in the history as they stand. A later mask, of a
// password such as "example", must not make a row differ from them.
func (r *Journal) ExpectValues(values ...string) {
	for _, value := range values {
		r.stated.Store(value, true)
	}
}

func (r *Journal) IsStated(value string) bool {
	_, stated := r.stated.Load(value)
	return stated
}

func (r *Journal) Add(e history.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history.Add(e)
	r.others.Add(e)
	if e.Call != nil {
		r.callOffsets = append(r.callOffsets, r.file.written)
	} else if e.Row != nil {
		r.rowOffsets = append(r.rowOffsets, r.file.written)
	}
	_ = r.encoder.Encode(e) // a write error sticks to the buffer, and flush reports it
}

// Ending says what became of a call, as far as the calls so far show.
func (r *Journal) Ending(call *history.Call) outcome.Ending {
	r.mu.Lock()
	defer r.mu.Unlock()
	return outcome.Of(call, &r.others)
}

// RowsOf says which rows a call should leave, as far as the calls so far show.
func (r *Journal) RowsOf(audit *history.Audit, call *history.Call) outcome.Rows {
	r.mu.Lock()
	defer r.mu.Unlock()
	return outcome.RowsOf(audit, call, outcome.Of(call, &r.others), &r.others)
}

func (r *Journal) Observe(o history.Observation) {
	o.Detail, o.Count = r.Messages(o.Detail), max(1, o.Count)
	r.Add(history.Event{Observation: &o})
}

// Trouble notes something that kept the run as a whole from being conclusive.
func (r *Journal) Trouble(detail ...message.Text) {
	r.Observe(history.Observation{Rule: history.Incomplete, Detail: detail})
}

// NoteLoss records that the answer to a request other than a call was lost, and that the run went on. The key's ref may be 0.
func (r *Journal) NoteLoss(key int) {
	r.Add(history.Event{Notice: &history.Notice{Key: key, At: r.Now(), Text: "an answer was lost", Lost: true}})
}

func (r *Journal) Flush() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.out.Flush()
}

// AddKey writes down a key, whose value is masked from now on unless it is unwatched.
func (r *Journal) AddKey(key *history.Key, value string) {
	if !key.Unwatched {
		r.Secrets.AddKey(value, key.Ref)
		r.Secrets.AddParts(value, key.Ref, key.ID, key.UserID, key.Email, key.Tenant)
	}
	r.ExpectValues(key.ID, key.UserID, key.Email, key.Tenant)
	r.keyNames.Store(key.Ref, auditrow.KeyName(key))
	r.Add(history.Event{Key: key})
}

// LeakedAt notes that keys were found where they must not be.
func (r *Journal) LeakedAt(step int, refs []int, call string, where message.Text) {
	for _, ref := range refs {
		name, isKey := r.keyNames.Load(ref)
		if !isKey {
			continue // a server may echo an argument
		}
		r.Observe(history.Observation{Step: step, Rule: history.SecretLeak, Verdict: history.Fail, Key: ref, Call: call, Detail: []message.Text{
			message.New("%s contains %s, plain or encoded.", where, message.New("the value of %s", name)),
		}})
	}
}

// View shows look the history so far, which it must neither change nor keep.
func (r *Journal) View(look func(*history.History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	look(&r.history)
}

// End closes the history, and returns it.
func (r *Journal) End() (*history.History, error) {
	r.Add(history.Event{End: new(r.Now())})
	return &r.history, r.Flush()
}
