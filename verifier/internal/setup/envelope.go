package setup

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// An envelope is the field in which a server's results say how a call ended, as in {code: 0, data: …}.
// Such a server may not set isError, and its failures then look like successes.
type envelope struct {
	field, success string
	isLearned      bool
	// heldAnError is set once a result has had another value there, and was not marked as an error.
	heldAnError atomic.Bool
}

var (
	envelopeName = regexp.MustCompile(`(?i)code$|^(status|success|ok|ret|errno)$|码$`)
	// statusValue is JSON for a code or a flag. A job's status, such as "done", is none.
	statusValue = regexp.MustCompile(`^(false|"?[A-Z]?-?\d+"?)$`)
)

// learn looks for the field in the first result that is taken for a success. The others must have it too.
func (e *envelope) learn(reply *session.Reply) {
	fields, _ := reply.Data().(map[string]any)
	if e.isLearned {
		if fields[e.field] == nil && !e.heldAnError.Load() {
			e.field = "" // it is one tool's own
		}
		return
	}
	e.isLearned = true
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if value := expr.JSON(fields[name]); e.field == "" && envelopeName.MatchString(name) && slices.Contains([]string{"0", "200", "true", `"0"`, `"200"`}, value) {
			e.field, e.success = name, value
		}
	}
}

// mark makes an error of a result that has another value in the field.
func (e *envelope) mark(reply *session.Reply) {
	fields, _ := reply.Data().(map[string]any)
	if value := expr.JSON(fields[e.field]); e.field != "" && reply.OK && value != e.success && statusValue.MatchString(value) {
		reply.OK = false
		e.heldAnError.Store(true)
	}
}

func (s *survey) askAboutEnvelope() {
	if e := s.envelope; e.heldAnError.Load() {
		s.raise(question{
			text: fmt.Sprintf("Some results have another %s than %s, and are not marked as errors. Does that mean that the call failed?", e.field, e.success),
			key:  "server.failed", entries: []string{quoted(member("data", e.field) + " != " + e.success)},
		})
	}
}
