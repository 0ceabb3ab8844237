package history

import "time"

// Store describes the audit database that was reached.
type Store struct {
	Product string `json:"product"`
	Version string `json:"version"`
	Address string `json:"address"`
}

// A Key is a credential that the run used, without its value. Refs start at 1.
type Key struct {
	Ref      int    `json:"ref"`
	Identity string `json:"identity"`
	ID       string `json:"id,omitempty"`
	UserID   string `json:"user_id,omitempty"`
	Email    string `json:"email,omitempty"`
	Issued   bool   `json:"issued,omitempty"`
	// Literal is set when the value is written out in the suite.
	Literal bool `json:"literal,omitempty"`
	// Unwatched is set when there is no value long enough to look for in output.
	Unwatched bool `json:"unwatched,omitempty"`
}

// A Session is an MCP session whose handshake succeeded.
type Session struct {
	Step int `json:"step"`
	Key  int `json:"key"`
	Server
	Capabilities []string `json:"capabilities,omitempty"`
}

// Server identifies the system under test.
type Server struct {
	Name      string `json:"name,omitempty"`
	Version   string `json:"version,omitempty"`
	Transport string `json:"transport"`
	Address   string `json:"address"`
	Protocol  string `json:"protocol,omitempty"`
	// Digest is the SHA-256 of the program that was started, for stdio.
	Digest string `json:"sha256,omitempty"`
}

// PhaseKind says what a set-up phase did.
type PhaseKind string

// The kinds of set-up phase.
const (
	PhaseIssue  PhaseKind = "issue"
	PhaseRevoke PhaseKind = "revoke"
	PhaseOpen   PhaseKind = "open"
	PhaseList   PhaseKind = "list"
	PhaseClose  PhaseKind = "close"
	PhaseAction PhaseKind = "action"
)

// A Phase is set-up work. Its rows satisfy no call and accuse none.
type Phase struct {
	Kind PhaseKind `json:"kind"`
	// Variant tells apart work of one kind and identity that may write different rows.
	Variant string `json:"variant,omitempty"`
	// Failed is set when the work did not get to its end.
	Failed bool `json:"failed,omitempty"`
	Step   int  `json:"step"`
	// Key is 0 when the work may have used any key.
	Key int `json:"key,omitempty"`
	Interval
	// Quiet is set when the same work was watched earlier in the run and left
	// no row. Such a phase explains no row, so it cannot hide a duplicate.
	Quiet bool `json:"quiet,omitempty"`
	// Keyed is set for an action that was carried out as one of the identities.
	Keyed bool `json:"keyed,omitempty"`
}

// Outcome is how a call ended.
type Outcome string

// The outcomes of a call.
const (
	OutcomeOK      Outcome = "ok"
	OutcomeError   Outcome = "error"
	OutcomeRefused Outcome = "refused"
	// OutcomeUnknown means that no answer came: the call may have taken effect.
	OutcomeUnknown Outcome = "unknown"
)

// A Count is a number of rows, or a least number.
type Count struct {
	Min  int  `json:"min"`
	Open bool `json:"open,omitempty"`
}

// Probe says which part a call plays in proving a revocation.
type Probe string

// The probes of a revocation.
const (
	ProbeBefore Probe = "before" // shows that the key worked
	ProbeOpen   Probe = "open"   // on the session that was already open
	ProbeNew    Probe = "new"    // on a new session
)

// A Call is one request made for an identity.
type Call struct {
	ID   string `json:"id"`
	Step int    `json:"step"`
	Key  int    `json:"key"`
	// Tool is the tool's name, or the method of a request that calls no tool.
	Tool string `json:"tool"`
	Args string `json:"args,omitempty"`
	Interval
	Outcome Outcome `json:"outcome"`
	// Expected is empty when any definite outcome will do.
	Expected Outcome `json:"expected,omitempty"`
	Code     int     `json:"code,omitempty"`
	Text     string  `json:"text,omitempty"`
	// Rows is how many rows the call, given its outcome, has to leave.
	Rows Count `json:"rows"`
	// Usual is how many rows a call that failed would have left by succeeding.
	Usual Count `json:"usual,omitzero"`
	// Allowed is how many rows a refused call may leave besides those that are
	// marked as failures.
	Allowed Count `json:"allowed,omitzero"`
	Probe   Probe `json:"probe,omitempty"`
	// Concurrent is set when other calls were, or may have been, in flight.
	Concurrent bool `json:"concurrent,omitempty"`
	// Excused is set when the suite itself disturbed the call, or allows its failure.
	Excused bool `json:"excused,omitempty"`
	// Handshake is set when the session failed before the request could be sent.
	Handshake bool      `json:"handshake,omitempty"`
	Requests  []Request `json:"requests,omitempty"`
}

// A Request is a backend request that the tap saw during a call.
type Request struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	Status int    `json:"status"`
}

// A Revocation is the revoking of a key by a step.
type Revocation struct {
	// ID is the call id of the revoking action.
	ID   string `json:"id"`
	Step int    `json:"step"`
	Key  int    `json:"key"`
	Interval
}

// A Listing is the whole tool list that a session was offered.
type Listing struct {
	Step int       `json:"step"`
	Key  int       `json:"key"`
	At   time.Time `json:"at"`
	// Subject is the list's name in the lock file: the identity, and the server
	// or page where that is not the suite's own.
	Subject string `json:"subject"`
	// Tools is nil when the list equals the one before it for that subject.
	Tools []Tool `json:"tools"`
}

// A Notice is something that the server announced, such as a changed tool list.
type Notice struct {
	Step int       `json:"step"`
	Key  int       `json:"key"`
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// RowOutcome is what a row says about its call's success.
type RowOutcome string

// What the outcome column can say. It is empty when unmapped or NULL.
const (
	RowSuccess RowOutcome = "success"
	RowFailure RowOutcome = "failure"
)

// A Row is an audit row as it was first read. NULL reads as empty.
type Row struct {
	Ref  int       `json:"ref"`
	ID   string    `json:"id,omitempty"`
	Time time.Time `json:"time,omitzero"`
	// BadTime is the time column's text when that is not a time.
	BadTime   string     `json:"bad_time,omitempty"`
	ActorType string     `json:"actor_type,omitempty"`
	UserID    string     `json:"user_id,omitempty"`
	Email     string     `json:"email,omitempty"`
	Action    string     `json:"action,omitempty"`
	Resource  string     `json:"resource,omitempty"`
	Metadata  string     `json:"metadata,omitempty"`
	KeyID     string     `json:"key_id,omitempty"`
	Marker    string     `json:"marker,omitempty"`
	Outcome   RowOutcome `json:"outcome,omitempty"`
	// The row became visible between Absent and Seen. Absent is the start of the
	// last read that would have found it.
	Absent time.Time `json:"absent,omitzero"`
	Seen   time.Time `json:"seen,omitzero"`
	// Leaks lists the keys that were masked in the row.
	Leaks []int `json:"leaks,omitempty"`
}

// A Change is a row that read differently later.
type Change struct {
	Ref int `json:"ref"`
	// Now is nil when the row is gone. Its Absent is the start of the last read
	// that found the row as it was.
	Now *Row `json:"now,omitempty"`
	// Found is the start of the first read that found the row as it was.
	Found time.Time `json:"found,omitzero"`
	// Fields are those that differ, compared before masking and capping.
	Fields []Field `json:"fields,omitempty"`
}

// An Observation is a judgement that had to be made while driving, because it
// needs unmasked values, raw frames or more rows than a history holds.
type Observation struct {
	Step    int     `json:"step"`
	Rule    Rule    `json:"rule"`
	Verdict Verdict `json:"verdict"`
	// Count is how many things were examined, for a pass, or found, otherwise.
	Count  int      `json:"count"`
	Detail []string `json:"detail,omitempty"`
	Call   string   `json:"call,omitempty"`
	Row    *Row     `json:"row,omitempty"`
	// Key is the key that leaked, for secret-leak.
	Key int `json:"key,omitempty"`
}

// A Step is a step that was carried out, or attempted.
type Step struct {
	ID int `json:"id"`
	Interval
	// Asserted is the number of the step's conditions that held.
	Asserted int `json:"asserted,omitempty"`
	// Stopped is set when the step did not go as it should, and ended its scenario.
	Stopped bool `json:"stopped,omitempty"`
	// Vacuous lists conditions that held only because a list was empty.
	Vacuous []string `json:"vacuous,omitempty"`
	StepEvidence
}

// StepEvidence is what a step leaves for the report besides calls and rows.
type StepEvidence struct {
	Attestation *Attestation `json:"attestation,omitempty"`
	Trials      []Trial      `json:"trials,omitempty"`
	Recording   *Recording   `json:"recording,omitempty"`
	// Screenshot names a file in the run's folder.
	Screenshot string   `json:"screenshot,omitempty"`
	Console    []string `json:"console,omitempty"`
}

// An Attestation is a person's word that something holds.
type Attestation struct {
	By        string    `json:"by"`
	At        time.Time `json:"at"`
	Statement string    `json:"statement"`
}

// A Trial is one conversation with a model.
type Trial struct {
	Model        string   `json:"model"`
	Turns        []Turn   `json:"turns"`
	InputTokens  int      `json:"input_tokens"`
	OutputTokens int      `json:"output_tokens"`
	Faults       []string `json:"faults,omitempty"`
}

// A Turn is one message of a conversation.
type Turn struct {
	Role string `json:"role"`
	Text string `json:"text"`
}

// A Recording identifies the recorded conversation that a step rests on.
type Recording struct {
	RunID   string    `json:"run_id"`
	Started time.Time `json:"started"`
	// Digest is the SHA-256 of the recording's history.jsonl.
	Digest string `json:"sha256"`
	// Calls are the recorded calls that met the step's assertions.
	Calls []string `json:"calls,omitempty"`
}
