// Package outcome answers two questions from the facts that a history holds about a call: what
// became of it, and which rows it should leave. The judge and the driver's pacing both ask here.
//
// It goes by codes, by what we know we sent, and by comparison with other calls. It never reads an
// error's words: "admin role required" is a denial, though it sounds like a missing argument.
package outcome

import (
	"net/http"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// An Ending is what became of a call.
type Ending uint8

// The endings.
const (
	// Unanswered means that the tool is not known to have answered: nothing came, or a proxy's error, or what may be a refusal.
	Unanswered Ending = iota
	Succeeded
	Failed
	// Denied means that the key is good, and its owner may not make this call.
	Denied
	// Invalid means that the arguments were wrong.
	Invalid
	// Refused means that the key was not accepted.
	Refused
	Throttled
)

func (e Ending) String() string { return history.Endings[e] }

const invalidParams = -32602

// Of says what became of a call. Others has what the run's other calls have shown.
func Of(c *history.Call, others *Others) Ending {
	switch {
	case c.Outcome == history.OutcomeOK && others.mayBeARefusal(c):
		return Unanswered
	case c.Outcome == history.OutcomeOK:
		return Succeeded
	case c.Outcome == history.OutcomeUnknown:
		return Unanswered
	case c.Outcome == history.OutcomeRefused && others.keyWasGood(c):
		return Denied // some systems say 401 for a lack of rights too
	case c.Outcome == history.OutcomeRefused:
		return Refused
	case c.IsThrottled() && c.Foreign && (strings.HasPrefix(c.Text, "<") || others != nil && others.limitsAnybody):
		return Unanswered // a proxy's page, or a limit that comes before anybody looks at the key
	case c.IsThrottled():
		return Throttled
	case others.isBogus(c.Key) && !InTransit(c):
		return Refused // in whatever words
	case c.Code == http.StatusForbidden || c.Code == http.StatusUnauthorized:
		return Denied
	case c.Foreign || c.Handshake:
		return Unanswered
	case c.Code == http.StatusNotFound:
		return Failed
	case others.workedForAnother(c):
		return Denied
	case others.argumentsWorked(c):
		return Failed // whatever its code says
	case c.Malformed, c.Code == invalidParams || c.Code == http.StatusBadRequest || c.Code == http.StatusUnprocessableEntity:
		return Invalid
	}
	return Failed
}

// IsUnclearResult reports whether a call that ended so got a result that is no error, and may be a refusal all the same.
func IsUnclearResult(c *history.Call, ending Ending) bool {
	return c.Outcome == history.OutcomeOK && ending == Unanswered
}

// Excused reports whether the suite itself caused the way in which the call ended, or allows it.
func Excused(c *history.Call) bool {
	switch {
	case c.Outcome == history.OutcomeOK:
		return c.Expected != history.OutcomeOK && allowed(c)
	case c.Lost:
		return true
	case c.BadKey:
		return c.Handshake // a stdio server may refuse by exiting
	case c.Cancelled || c.Outage != nil:
		return true // a backend may well hold a call until it can write the row
	case (c.Outcome != c.Expected || ShowsNothing(c)) && allowed(c):
		return true
	case c.Outcome == history.OutcomeRefused:
		return false
	case c.Again:
		return true // the session may have idled out since the key was first refused
	case c.Outcome == history.OutcomeUnknown:
		return c.Batched && c.With == "" || c.Explored() && c.NeedsInput
	}
	// Turning down a whole batch, or a key that is not the session's, is the transport's business.
	// A call that is crossed with such a path is known to fail by itself, on a path that is known to work.
	return (c.Batched || c.Borrowed) && c.With == ""
}

// SurelyFailed reports whether a call that ended so is known to have failed. One whose error is excused may have been
// carried out all the same, as when a restart takes its answer. But no restart or overload turns a caller away for their key.
func SurelyFailed(c *history.Call, ending Ending) bool {
	isTurnedAway := ending == Refused || ending == Denied && (c.Code == http.StatusUnauthorized || c.Code == http.StatusForbidden)
	return isTurnedAway || c.Outcome != history.OutcomeOK && c.Outcome != history.OutcomeUnknown && !Excused(c)
}

func allowed(c *history.Call) bool {
	return c.Disturbed || c.Asks != nil && slices.Contains(c.Asks.Allow, c.Outcome)
}

// ShowsNothing reports whether a call says nothing about the tool, though its step wanted to hear from
// the tool: no answer came, or a proxy's error or a rate limit did and the step does not expect that status.
func ShowsNothing(c *history.Call) bool {
	if c.Outcome != history.OutcomeError {
		return c.Outcome == history.OutcomeUnknown
	}
	ending := Of(c, nil)
	switch notTheTools := ending == Unanswered || ending == Throttled; c.Expected {
	case history.OutcomeOK:
		return notTheTools || c.Handshake
	case history.OutcomeError:
		return notTheTools && (c.Asks == nil || !c.Asks.Status || c.Handshake && ending != Throttled)
	case history.OutcomeRefused:
		return InTransit(c) // any other answer is how the server takes a bad key
	}
	return false
}

// InTransit reports whether a call was turned back on its way, by a rate limit or for want of a server behind a gateway.
func InTransit(c *history.Call) bool {
	return c.Lost || c.IsThrottled() || c.Outcome == history.OutcomeError && c.Foreign && c.Code >= http.StatusBadGateway && c.Code <= http.StatusGatewayTimeout
}

// IsBareError reports whether explore's call got, in place of a reply, an HTTP status that takes reading the call: its handler
// crashed, or did not find the object. A proxy has other statuses, unless it routes by a header that the call has forged.
func IsBareError(c *history.Call) bool {
	return c.Foreign && c.Explored() && c.Outcome == history.OutcomeError && !c.Handshake && !c.Concurrent && !c.Batched && !c.Borrowed && !c.Claims && !Excused(c) &&
		slices.Contains(statusesOfHandlers, c.Code)
}

var statusesOfHandlers = []int{http.StatusInternalServerError, http.StatusNotFound, http.StatusConflict, http.StatusGone, http.StatusUnprocessableEntity}
