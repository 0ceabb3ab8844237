package setup

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/mcpverify/mcpverify/internal/truth"
	"github.com/mcpverify/mcpverify/verifier/internal/mcp/session"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/expr"
)

// An envelope is the field in which a server's results say how a call ended, as in {code: 0, data: …}.
// Such a server may not set isError, and its failures then look like successes.
type envelope struct {
	field string
	// Success is the JSON of the field in every success, or else failure is that in every failure.
	// If neither is set, only a failure has the field, as in {error: …}.
	success, failure string
	isLearned        bool
	// heldAnError is set once a result has been a failure by that field, and was not marked as an error.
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

// learnFromBadKey compares what a call gives for a good key with its reply to a made-up one. If that is no error, and
// yet lacks a field of the good result, it may be a failure. Then it looks for the field that says so, and marks the reply.
func (e *envelope) learnFromBadKey(good map[string]any, reply *session.Reply) {
	bad, _ := reply.Data().(map[string]any)
	lacksSome := slices.ContainsFunc(slices.Collect(maps.Keys(good)), func(name string) bool { return good[name] != nil && bad[name] == nil })
	if !reply.OK || !lacksSome || e.heldAnError.Load() {
		return
	}
	// Several fields may do, as in {error: "denied", at: …}. The user reads which one was taken.
	names := slices.Sorted(maps.Keys(bad))
	slices.SortStableFunc(names, func(a, b string) int {
		return truth.Count(errorName.MatchString(b)) - truth.Count(errorName.MatchString(a))
	})
	hasOtherWord := func(name string) bool {
		_, isWord := bad[name].(string)
		return envelopeName.MatchString(name) && isWord && good[name] != nil && good[name] != bad[name]
	}
	isAdded := func(name string) bool { return good[name] == nil && bad[name] != nil }
	if i := slices.IndexFunc(names, hasOtherWord); i >= 0 {
		e.field, e.success, e.failure = names[i], "", expr.JSON(bad[names[i]])
	} else if i := slices.IndexFunc(names, isAdded); i >= 0 {
		e.field, e.success = names[i], ""
	}
	e.mark(reply)
}

// mark makes an error of a result that is a failure by the field.
func (e *envelope) mark(reply *session.Reply) {
	fields, _ := reply.Data().(map[string]any)
	if e.field != "" && reply.OK && fields[e.field] != nil && e.isFailure(expr.JSON(fields[e.field])) {
		reply.OK = false
		e.heldAnError.Store(true)
	}
}

func (e *envelope) isFailure(value string) bool {
	if e.success != "" {
		return value != e.success && statusValue.MatchString(value)
	}
	return e.failure == "" || value == e.failure
}

func (s *survey) askAboutEnvelope() {
	e := s.envelope
	if !e.heldAnError.Load() {
		return
	}
	what, condition := "the field "+e.field, member("data", e.field)+" != null"
	if e.success != "" {
		what, condition = fmt.Sprintf("another %s than %s", e.field, e.success), member("data", e.field)+" != "+e.success
	} else if e.failure != "" {
		what, condition = fmt.Sprintf("the %s %s", e.field, e.failure), member("data", e.field)+" == "+e.failure
	}
	s.raise(question{
		text: fmt.Sprintf("Some results have %s, and are not marked as errors. Does that mean that the call failed?", what),
		key:  "server.failed", entries: []string{quoted(condition)},
	})
}
