// Package protocol finds what a server does against a MUST of the MCP revision
// that it negotiated. It reads raw frames, because a client library drops or
// repairs exactly the ones that matter.
package protocol

import (
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/nesting"
)

// Revisions that changed a rule. They sort as text.
const (
	batches          = "2025-03-26"
	structuredOutput = "2025-06-18"
	fixedDialect     = "2025-11-25"
	stateless        = "2026-07-28"
)

// mostViolations bounds the memory that a chatty server can take.
const mostViolations = 100

// A Violation is a broken MUST. Frame is the raw evidence, if there is any.
type Violation struct {
	Text  message.Text
	Frame string
	// Undecided is set if a limit of ours kept the rule from being judged.
	Undecided bool
	// Provoked is set if it came after a batch, which hardly any client sends and few servers take.
	Provoked bool
}

// A Watcher follows one session. It is safe for concurrent use.
type Watcher struct {
	schemas *Schemas

	mu           sync.Mutex
	revision     string
	capabilities gjson.Result
	// elicits is set if the client declared that it takes elicitation requests.
	elicits  bool
	pending  map[string]bool
	provoked bool
	// early holds notifications that came before the capabilities were known.
	early      []string
	served     map[string]bool
	outputs    map[string]*compiled
	frames     int
	violations []Violation
}

// NewWatcher starts following a session.
func NewWatcher(schemas *Schemas) *Watcher {
	return &Watcher{schemas: schemas, pending: map[string]bool{}, served: map[string]bool{}}
}

// Drain returns the number of frames and the violations since it was last called.
func (w *Watcher) Drain() (frames int, violations []Violation) {
	w.mu.Lock()
	defer w.mu.Unlock()
	frames, violations = w.frames, w.violations
	w.frames, w.violations = 0, nil
	return frames, violations
}

func (w *Watcher) flag(frame, format string, args ...any) {
	if len(w.violations) < mostViolations {
		w.violations = append(w.violations, Violation{Text: message.New(format, args...), Provoked: w.provoked, Frame: strings.Clone(frame[:min(len(frame), 64<<10)])})
	}
}

// SentBatch notes that the session has carried a batch.
func (w *Watcher) SentBatch() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.provoked = true
}

// Sent notes a request whose id is the given JSON.
func (w *Watcher) Sent(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending[idKey(gjson.Parse(id))] = true
}

func idKey(id gjson.Result) string { return id.Type.String() + id.String() }

// Negotiated notes the handshake's outcome.
func (w *Watcher) Negotiated(revision string, capabilities gjson.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.revision, w.capabilities = revision, capabilities
	for _, method := range w.early {
		w.notification(method)
	}
	w.early = nil
}

// Declared notes the capabilities of a client that is not ours.
func (w *Watcher) Declared(capabilities gjson.Result) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.elicits = w.elicits || capabilities.Get("elicitation").IsObject()
}

// Frame checks one message from the server: a line of stdout, an HTTP body or an event.
func (w *Watcher) Frame(frame string) {
	if strings.TrimSpace(frame) == "" {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.frames++
	message := gjson.Parse(frame)
	switch {
	case !nesting.Valid(frame) || !message.IsObject() && !message.IsArray():
		w.flag(frame, "The server wrote something that is not an MCP message; logs belong on stderr.")
	case !utf8.ValidString(frame):
		w.flag(frame, "The server sent a message that is not UTF-8.")
	case message.IsObject():
		w.message(message)
	case w.revision == batches:
		for _, item := range message.Array() {
			w.message(item)
		}
	default:
		w.flag(frame, "The server sent a JSON array; only revision %s has batches.", batches)
	}
}

func (w *Watcher) message(m gjson.Result) {
	var version, id, method, result, failure gjson.Result
	m.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "jsonrpc":
			version = value
		case "id":
			id = value
		case "method":
			method = value
		case "result":
			result = value
		case "error":
			failure = value
		}
		return true
	})
	switch {
	case version.Str != "2.0":
		w.flag(m.Raw, `The server wrote JSON that is not an MCP message: it lacks "jsonrpc": "2.0".`)
	case method.Exists() && !id.Exists():
		w.notification(method.Str)
	case method.Exists():
		if id.Type != gjson.String && id.Type != gjson.Number {
			w.flag(m.Raw, "The server sent a request whose id is neither a string nor a number.")
		}
		if w.revision >= stateless {
			w.flag(m.Raw, "The server sent the request %s; in revision %s only clients send requests.", method.Str, w.revision)
		} else {
			w.asked(m)
		}
	case result.Exists() == failure.Exists():
		w.flag(m.Raw, "A reply must have exactly one of result and error.")
	case result.Exists() && !result.IsObject():
		w.flag(m.Raw, "A reply's result must be an object.")
	case failure.Exists() && !wellFormed(failure):
		w.flag(m.Raw, "A reply's error must have an integer code and a message.")
	case failure.Exists() && id.Type == gjson.Null:
		// An error about a request that could not be read has no id to give.
	case !w.pending[idKey(id)]:
		w.flag(m.Raw, "The server replied to id %s, which is no request that awaits a reply.", id.Raw)
	default:
		delete(w.pending, idKey(id))
		if result.Exists() && w.revision >= stateless {
			w.resultType(result)
		}
	}
}

func (w *Watcher) asked(request gjson.Result) {
	if request.Get("method").Str == "elicitation/create" && !w.elicits {
		w.flag(request.Raw, "The server asked for elicitation, which the client did not declare.")
	}
}

func (w *Watcher) resultType(result gjson.Result) {
	switch kind := result.Get("resultType"); {
	case kind.Type != gjson.String:
		w.flag(result.Raw, "A result has no resultType, which revision %s requires.", w.revision)
	case kind.Str != "input_required":
	case !result.Get("inputRequests").Exists() && !result.Get("requestState").Exists():
		w.flag(result.Raw, "An input_required result must have inputRequests or requestState.")
	default:
		for _, request := range result.Get("inputRequests").Map() {
			w.asked(request)
		}
	}
}

// Served notes that a request succeeded, which a server may let it do only under a capability that it declared.
func (w *Watcher) Served(method string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	feature, _, _ := strings.Cut(method, "/")
	if (feature == "tools" || feature == "resources" || feature == "prompts") && w.revision != "" && !w.served[feature] {
		if w.served[feature] = true; !w.capabilities.Get(feature).IsObject() {
			w.flag("", "The server serves %s without declaring that capability.", feature)
		}
	}
}

func wellFormed(failure gjson.Result) bool {
	code := failure.Get("code")
	return code.Type == gjson.Number && code.Num == float64(code.Int()) && failure.Get("message").Type == gjson.String
}

// declares maps a notification to the capability that it needs.
var declares = map[string]string{
	"notifications/message":                "logging",
	"notifications/tools/list_changed":     "tools.listChanged",
	"notifications/prompts/list_changed":   "prompts.listChanged",
	"notifications/resources/list_changed": "resources.listChanged",
	"notifications/resources/updated":      "resources.subscribe",
}

func (w *Watcher) notification(method string) {
	needed, ok := declares[method]
	if !ok {
		return
	}
	if w.revision == "" {
		w.early = append(w.early[:min(len(w.early), mostViolations)], method)
		return
	}
	if w.revision < structuredOutput {
		// Until then, keeping to the negotiated sub-capabilities was only a SHOULD.
		needed, _, _ = strings.Cut(needed, ".")
	}
	if declared := w.capabilities.Get(needed); !declared.IsObject() && !declared.Bool() {
		w.flag("", "The server sent %s without declaring the capability %s.", method, needed)
	}
}
