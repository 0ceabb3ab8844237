package outcome

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// Rows says which rows a call should leave.
type Rows struct {
	// Least is how many it must leave. Unless Open is set, it must leave no more.
	Least int
	Open  bool
	// ForRefusal is set if it is audit.refusals that asks for the row.
	ForRefusal bool
	// Usual is what the call would leave by succeeding.
	Usual history.Count
	// Unmarked is how many rows a refused call may leave besides those that are marked as failures.
	Unmarked history.Count
	// Due is when the last of them must have come.
	Due time.Time
}

// RowsOf says which rows a call that ended so should leave. Others may be nil.
func RowsOf(audit *history.Audit, c *history.Call, ending Ending, others *Others) Rows {
	r := Rows{Usual: usual(audit, c), Due: c.End.Add(audit.Settle)}
	count, isAsked := asked(c)
	switch {
	case c.Lost, IsUnclearResult(c, ending):
		count = history.Count{Open: true}
	case isAsked:
	case ending == Refused:
	case c.BadKey, c.Handshake || c.Outage != nil && (ending != Succeeded || c.Outage.Failed || slices.Contains(audit.Unlogged, "outage")):
		count = history.Count{Open: true}
	case c.Situation != "" && !audit.Attempts && mayHaveStayedLocal(c, ending) && !others.isRelayed(c):
		count = history.Count{Open: true}
	case c.Situation != "":
		count = explored(audit, c, ending, r.Usual)
	case ending == Succeeded:
		count = r.Usual
	case audit.Attempts && c.Probe == "" && r.Usual != (history.Count{}) && reached(c, ending) && !exempt(audit, c, ending):
		count = history.Count{Min: 1, Open: true}
	default:
		count = history.Count{Open: true}
	}
	r.Least, r.Open = count.Min, count.Open || c.Rounds > 0 && ending != Refused // each round may be logged

	if ending == Refused {
		r.Unmarked = count
		if c.Asks != nil && c.Asks.RefusalRows != nil {
			r.Unmarked = *c.Asks.RefusalRows
		} else if !isAsked && audit.Refusals && !audit.Has(history.FieldOutcome) {
			r.Unmarked.Open = true
		}
	}
	if audit.Refusals && r.Least == 0 && (ending == Refused || c.Code == http.StatusForbidden && ending == Denied && c.Situation == "" && !Excused(c)) {
		r.Least, r.ForRefusal = 1, true
	}
	if c.Outage != nil {
		r.Due = c.Outage.End.Add(audit.Settle)
	} else if c.Cancelled {
		r.Due = r.Due.Add(3 * c.Duration()) // the tool may run on to its end, of which this was about the middle
	}
	if c.AwaitedUntil.After(r.Due) {
		r.Due = c.AwaitedUntil
	}
	return r
}

// usual returns the rows of a success.
func usual(audit *history.Audit, c *history.Call) history.Count {
	count, named := audit.Rows[c.Tool]
	if !named && c.NoTool {
		count = history.Count{Open: true} // "*" speaks of tools
	} else if !named {
		count = audit.Rows["*"]
	}
	if a := c.Asks; a != nil && a.Rows != nil && (a.RowsFor == history.OutcomeOK || a.RowsFor == "" || a.Rows.Min > count.Min) {
		count = *a.Rows
	}
	if count.PerRequest && c.Concurrent {
		return history.Count{Min: 1, Open: true} // calls that overlap share the tap
	}
	if count.PerRequest {
		return history.Count{Min: c.Tapped, Open: c.Tapped == 0 && c.Outcome != history.OutcomeOK}
	}
	return count
}

// asked returns the rows that the call's own step gives for the way in which it ended.
func asked(c *history.Call) (history.Count, bool) {
	a := c.Asks
	switch {
	case a == nil || a.Rows == nil || c.Handshake && c.Outcome != history.OutcomeRefused:
		return history.Count{}, false
	case a.RowsFor == c.Outcome, a.RowsFor == "" && c.Outage == nil && (c.Outcome != history.OutcomeUnknown || c.Cancelled):
		if a.Rows.PerRequest {
			return history.Count{Min: c.Tapped}, true
		}
		return *a.Rows, true
	}
	return history.Count{}, false
}

// explored has every call that reached the system leave a row, unless the suite promises none.
// It does not know how many more a tool leaves for arguments that nobody has tried.
func explored(audit *history.Audit, c *history.Call, ending Ending, usual history.Count) history.Count {
	given, named := audit.Rows[c.Tool]
	if !named && !c.NoTool {
		given = audit.Rows["*"]
	}
	switch promisesNone := given.Min == 0 && !given.PerRequest && (named || !c.NoTool); {
	case promisesNone || !reached(c, ending) || exempt(audit, c, ending):
		return history.Count{Open: true}
	case named && c.Situation == history.Plain && ending == Succeeded:
		return history.Count{Min: usual.Min, Open: usual.Open || !audit.Has(history.FieldMarker)}
	case given.PerRequest && ending == Succeeded:
		return history.Count{Min: usual.Min, Open: true}
	case c.AsPlain && ending == Succeeded:
		return history.Count{Min: max(1, usual.Min), Open: true}
	}
	return history.Count{Min: 1, Open: true}
}

// reached reports whether the call is known to have got to the system.
func reached(c *history.Call, ending Ending) bool {
	switch {
	case ending == Succeeded || c.Cancelled:
		return true
	case ending == Unanswered:
		return IsBareError(c)
	case ending == Throttled:
		return c.Explored() && !c.Concurrent || !c.Explored() && !c.Foreign // in a burst, it is we who overran the limit
	}
	return !Excused(c) && !c.Disturbed
}

// mayHaveStayedLocal reports whether a server on the caller's side may have turned the call down itself, so that the system never saw it.
func mayHaveStayedLocal(c *history.Call, ending Ending) bool {
	// An HTTP status in the error would have come from the system.
	isItsOwnError := c.Code <= 0 && (ending == Throttled || ending == Failed && c.Garbled)
	return c.Stdio && c.Tapped == 0 && ending != Succeeded && (c.Hidden || ending == Invalid || isItsOwnError)
}

// exempt reports whether audit.unlogged names the call's kind. A denial is a kind of its own: it is what an audit is for.
func exempt(audit *history.Audit, c *history.Call, ending Ending) bool {
	return audit.Unlogged != nil && slices.ContainsFunc(kindsOf(c, ending), func(kind string) bool { return slices.Contains(audit.Unlogged, kind) })
}

func kindsOf(c *history.Call, ending Ending) []string {
	kinds := []string{string(c.Situation), string(c.With)}
	if feature, _, _ := strings.Cut(c.Tool, "/"); c.NoTool {
		kinds = append(kinds, feature)
	}
	if c.OnlyReads() {
		kinds = append(kinds, "reads")
	}
	switch {
	case c.Cancelled:
		kinds = append(kinds, "cancelled")
	case ending == Succeeded && (c.Duplicate && c.Intent == history.Created || c.MadeUpID && c.Intent != "" && !c.MixesIDs()):
		kinds = append(kinds, "unchanged", "failed") // it made or met no object, and may have said no in an ordinary result
	case ending == Denied:
		kinds = append(kinds, "denied")
	case ending == Invalid:
		kinds = append(kinds, "failed", "invalid")
	case (ending == Failed || ending == Unanswered) && c.Code == http.StatusNotFound:
		kinds = append(kinds, "failed", "unknown-id")
	case ending == Throttled:
		kinds = append(kinds, "failed", "throttled")
	case ending == Unanswered && c.Code == http.StatusUnprocessableEntity:
		kinds = append(kinds, "failed", "invalid")
	case ending == Failed, ending == Unanswered:
		kinds = append(kinds, "failed")
	}
	return kinds
}

// ChildHasNoRead is explore's reason when it cannot know which rows a deletion should leave.
var ChildHasNoRead = message.Fixed("a kind of child has no read, which could show that it went along")
