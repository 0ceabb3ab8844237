package history

import (
	"net/http"
	"time"
)

// Outcome is what came back for a call.
type Outcome string

// The outcomes of a call.
const (
	OutcomeOK    Outcome = "ok"
	OutcomeError Outcome = "error"
	// OutcomeRefused is an answer that meets the suite's keys.refused.
	OutcomeRefused Outcome = "refused"
	// OutcomeUnknown means that no answer came: the call may have taken effect.
	OutcomeUnknown Outcome = "unknown"
)

// A Count is a number of rows as a suite writes it: 3, "1+" or requests.
type Count struct {
	Min  int  `json:"min"`
	Open bool `json:"open,omitempty"`
	// PerRequest means one row for each backend request that the tap saw.
	PerRequest bool `json:"per_request,omitempty"`
}

// Probe says which part a call plays in proving a revocation.
type Probe string

// The probes of a revocation.
const (
	ProbeBefore Probe = "before" // shows that the key worked
	ProbeWarm   Probe = "warm"   // lets another replica see the key while it works
	ProbeOpen   Probe = "open"   // on the session that was already open
	ProbeNew    Probe = "new"    // on a new session
)

// A Call is one request made for an identity. It holds facts only. What became
// of the call, and which rows it should leave, are worked out from these.
type Call struct {
	// What was sent, with which key, and when.
	ID   string `json:"id"`
	Step int    `json:"step"`
	Key  int    `json:"key"`
	// Tool is the tool's name or, with NoTool, the request's method.
	Tool   string `json:"tool"`
	NoTool bool   `json:"no_tool,omitempty"`
	Args   string `json:"args,omitempty"`
	Interval

	// What its step says. Expected is empty when any definite outcome will do.
	Expected Outcome `json:"expected,omitempty"`
	Asks     *Asks   `json:"asks,omitempty"`

	// How it was sent.
	Probe Probe `json:"probe,omitempty"`
	// Again is set for a probe of a key that has been refused before.
	Again bool `json:"again,omitempty"`
	// Revision is that of a probe's session.
	Revision string `json:"revision,omitempty"`
	// Situation is set for a call that explore made, and Repeat is the step that makes it again.
	Situation Situation `json:"situation,omitempty"`
	Repeat    string    `json:"repeat,omitempty"`
	// With is a second situation that it was crossed with, as an invalid call in a batch is.
	With Situation `json:"with,omitempty"`
	// Argument says what explore varied: an argument's name and, for a choice, its value.
	Argument string `json:"argument,omitempty"`
	// AsPlain is set if it has the arguments of a plain call, and differs at most in how it was sent.
	AsPlain bool `json:"as_plain,omitempty"`
	// Secret is set if its arguments held the run's made-up secret.
	Secret bool `json:"secret,omitempty"`
	// RepeatOf is the id of the call that it repeats, to see whether a finding does too.
	RepeatOf string `json:"repeat_of,omitempty"`
	Manner
	// Intent is set for a writing call of explore, and Mark is the text that is unique to it.
	Intent EditKind `json:"intent,omitempty"`
	Mark   string   `json:"mark,omitempty"`
	// Recipe is the same for writing calls that differ only in what is fresh for each.
	Recipe string `json:"recipe,omitempty"`
	// Objects are the ids of the run's own objects that it names, the one that it acts on first.
	Objects []string `json:"objects,omitempty"`
	// Kind is set if it is a call under objects. Parents are then the ids of the objects above those that it names.
	Kind    string   `json:"kind,omitempty"`
	Parents []string `json:"parents,omitempty"`
	// Prose is set if an explored call got a result that is plain text, which may be an error in words.
	Prose bool `json:"prose,omitempty"`
	// Stdio is set if the server runs on the caller's side.
	Stdio bool `json:"stdio,omitempty"`
	// Hidden is set if explore called a tool that its identity was not offered.
	Hidden bool `json:"hidden,omitempty"`
	// Concurrent is set when other calls were, or may have been, in flight.
	Concurrent bool `json:"concurrent,omitempty"`
	// Cancelled is set if we cancelled it half-way.
	Cancelled bool `json:"cancelled,omitempty"`
	// Disturbed is set if the suite restarted something meanwhile, or a recorded client gave the call up.
	Disturbed bool `json:"disturbed,omitempty"`
	// Outage is set if the suite had made the audit store unwritable.
	Outage *StoreOutage `json:"outage,omitempty"`
	// WentOn is when the run had seen a row for the call and made the next, if it did not wait out the settling time.
	WentOn time.Time `json:"went_on,omitzero"`
	// AwaitedUntil is set if its rows came after the settling time, and the run waited for them.
	AwaitedUntil time.Time `json:"awaited_until,omitzero"`
	// Actions is set if other calls waited for their rows at the same time. The run knew its rows by these.
	Actions []string `json:"actions,omitempty"`
	// MixedUp is set if a row then came that none of those calls usually leaves. Each was made
	// again alone, and so was each call that had waited beside it earlier.
	MixedUp bool `json:"crowded,omitempty"`

	// What came back.
	Outcome Outcome `json:"outcome"`
	Code    int     `json:"code,omitempty"`
	// Foreign is set for an HTTP status that came without a JSON-RPC reply, and so may be a proxy's.
	Foreign bool `json:"foreign,omitempty"`
	// Limited is set if the answer is a rate limit that the suite declares, whatever its code.
	Limited bool `json:"limited,omitempty"`
	// Lost is set if the network lost it or its answer, and the run made its case again. It may or may not have a row.
	Lost bool `json:"lost,omitempty"`
	// Handshake is set when the session failed before the request could be sent.
	Handshake bool `json:"handshake,omitempty"`
	// Rounds counts the further requests that it took, to give input or to fetch a task's result.
	Rounds int `json:"rounds,omitempty"`
	// NeedsInput is set if the server asked for what only a person or a model can give.
	NeedsInput bool `json:"needs_input,omitempty"`
	// Text is the start of the result, or of the error. Of a result that explore got, only the
	// Size in bytes and the SHA-256 Digest are kept.
	Text   string `json:"text,omitempty"`
	Size   int    `json:"size,omitempty"`
	Digest string `json:"sha256,omitempty"`
	// Form is the same for results that are built alike, whatever their values. A load's calls have none.
	Form string `json:"form,omitempty"`
	// Tapped counts the backend requests that the tap saw, and Requests has the first hundred.
	Tapped   int       `json:"tapped,omitempty"`
	Requests []Request `json:"requests,omitempty"`
}

// IsThrottled reports whether the call met a rate limit.
func (c *Call) IsThrottled() bool {
	return c.Outcome == OutcomeError && (c.Limited || c.Code == http.StatusTooManyRequests)
}

// Asks is what a step says of its call besides the outcome, copied from the suite.
type Asks struct {
	// Rows is the step's rows, which are for the outcome RowsFor or, if that is empty, for any.
	Rows    *Count  `json:"rows,omitempty"`
	RowsFor Outcome `json:"rows_for,omitempty"`
	// RefusalRows is the rows of the revoke step that the call is a probe of.
	RefusalRows *Count `json:"refusal_rows,omitempty"`
	// Allow is the allow of the load that the call is part of.
	Allow []Outcome `json:"allow,omitempty"`
	// Status is set if the step's conditions name the HTTP status or the code.
	Status bool `json:"status,omitempty"`
}

// A StoreOutage is the time for which the suite kept the audit store unwritable.
type StoreOutage struct {
	End time.Time `json:"end"`
	// Failed is set if an action that begins or ends it did.
	Failed bool `json:"failed,omitempty"`
}

// A Request is a backend request that the tap saw during a call.
type Request struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	Status int    `json:"status"`
}

// OnlyReads reports whether explore made the call as one that changes nothing. One tool may both read and write, by its arguments.
func (c *Call) OnlyReads() bool { return c.Explored() && c.Intent == "" }
