package history

import (
	"cmp"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
)

// Store describes the audit store that was reached.
type Store struct {
	Product string `json:"product"`
	Version string `json:"version"`
	Address string `json:"address"`
	// Whole is set if the columns that are not mapped were searched for keys too.
	Whole bool `json:"whole,omitempty"`
	// Stream is set for a source that cannot show whether a row is changed or deleted.
	Stream bool `json:"stream,omitempty"`
	// Skipped counts what it gave that was no audit record.
	Skipped int `json:"skipped,omitempty"`
	// Omitted counts the rows of other people that the history does not hold.
	Omitted int `json:"omitted,omitempty"`
}

// A Gap is a time in which the audit store was out of reach, or may have lost rows on their way to us.
type Gap struct {
	Interval
	Why Message `json:"why"`
}

// A Key is a credential that the run used, without its value. Refs start at 1.
type Key struct {
	Ref      int    `json:"ref"`
	Identity string `json:"identity"`
	ID       string `json:"id,omitempty"`
	UserID   string `json:"user_id,omitempty"`
	Email    string `json:"email,omitempty"`
	Tenant   string `json:"tenant,omitempty"`
	Issued   bool   `json:"issued,omitempty"`
	// IssuedBy is the ${call.id} of the action that issued it, which a suite may have put into its name.
	IssuedBy string `json:"issued_by,omitempty"`
	// Bogus is set for a key that explore made up, or for the lack of one.
	Bogus bool `json:"bogus,omitempty"`
	// Like is the ref of the key that it stands in for. Its requests may have that key's session and user name.
	Like int `json:"like,omitempty"`
	// Literal is set when the value is written out in the suite.
	Literal bool `json:"literal,omitempty"`
	// Wordlike is set for a literal value that a row may hold by chance, such as "invalid-key".
	Wordlike bool `json:"wordlike,omitempty"`
	// Unwatched is set when there is no value long enough to look for in output.
	Unwatched bool `json:"unwatched,omitempty"`
}

// A Session is an MCP session whose handshake succeeded.
type Session struct {
	Step int `json:"step"`
	Key  int `json:"key"`
	Server
	Capabilities []string `json:"capabilities,omitempty"`
	// Client is the name and version that a recorded client gave.
	Client string `json:"client,omitempty"`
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

// A Revocation is the revoking of a key by a step.
type Revocation struct {
	// ID is the call id of the revoking action.
	ID   string `json:"id"`
	Step int    `json:"step"`
	Key  int    `json:"key"`
	Interval
	// Way is "rotate", "expire", "lifetime" or the name of one of keys.endings, if the key was ended so.
	Way string `json:"way,omitempty"`
	// Disabled is set if the key's owner was disabled, and the key itself left alone.
	Disabled bool `json:"disabled,omitempty"`
	// Reply is what the action answered. Suspect is set if that reads like an error.
	Reply   string `json:"reply,omitempty"`
	Suspect bool   `json:"suspect,omitempty"`
	// SameKey is set if a rotation gave the old key back.
	SameKey bool `json:"same_key,omitempty"`
	// Roundabout is set if the action was more than one request, so that it may have looked at the key too.
	Roundabout bool `json:"roundabout,omitempty"`
	// Expires is set for a token that its issuer cannot revoke.
	Expires time.Time `json:"expires,omitzero"`
	// Connections is how many had used the key by then.
	Connections int `json:"connections,omitempty"`
}

// A Duty is something that the run has changed and has to undo. A later event with the same ID replaces it.
type Duty struct {
	ID       int      `json:"id"`
	Kind     DutyKind `json:"kind"`
	Identity string   `json:"identity,omitempty"`
	KeyID    string   `json:"key_id,omitempty"`
	// Ending names the entry of keys.endings that took the person's access away, if it was not keys.disable.
	Ending string `json:"ending,omitempty"`
	// Vars is JSON with what the undoing action may need, without secrets.
	Vars string `json:"vars,omitempty"`
	// Object is set for an object that the run has made.
	Object *MadeObject `json:"object,omitempty"`
	// Unsure is set while it is not known whether the key or the object has been made.
	Unsure bool `json:"unsure,omitempty"`
	// System is a digest of the addresses that its action goes to, so that it is not undone on another system.
	System string `json:"system,omitempty"`
	// From is the id of the earlier run that left it, if it is not this run's own.
	From string `json:"from,omitempty"`
	Done bool   `json:"done,omitempty"`
	// Message is Why in a form that can be worded in another language.
	Message Message `json:"message,omitzero"`
	// Why says what kept it from being done. Failed is set if that was the action itself.
	Why    string `json:"why,omitempty"`
	Failed bool   `json:"failed,omitempty"`
}

// A MadeObject is what a later run needs in order to delete an object.
type MadeObject struct {
	Kind     string `json:"kind"`
	Scenario string `json:"scenario,omitempty"`
	// Text is the unique text that it was made with.
	Text string `json:"text,omitempty"`
	// IDs has, by kind, its own id once that is known, and those of its parents. Each is JSON.
	IDs map[string]string `json:"ids,omitempty"`
}

// Name is the object's id or, failing that, its text.
func (o *MadeObject) Name() string { return strings.Trim(cmp.Or(o.IDs[o.Kind], o.Text), `"`) }

// DutyKind says what a run may leave behind.
type DutyKind string

// The kinds of duty.
const (
	LiveKey        DutyKind = "key"
	DisabledPerson DutyKind = "disabled-person"
	AuditOutage    DutyKind = "outage"
	OwnObject      DutyKind = "object"
)

// Name reads "alice's key 7".
func (d Duty) Name() Message {
	switch {
	case d.Object != nil && d.Object.IDs[d.Object.Kind] == "":
		return message.New("the %s with the text %s", d.Object.Kind, d.Object.Text)
	case d.Object != nil:
		return message.Of(d.Object.Kind + " " + d.Object.Name())
	case d.Unsure:
		return message.New("a key for %s", d.Identity)
	case d.Kind == LiveKey && d.KeyID == "":
		return message.New("%s's key", d.Identity)
	case d.Kind == LiveKey:
		return message.New("%s's key %s", d.Identity, d.KeyID)
	case d.Ending != "":
		return message.New("the end of %s's access (%s)", d.Identity, d.Ending)
	case d.Kind == DisabledPerson:
		return message.New("the disabling of %s", d.Identity)
	}
	return message.New("the outage of the audit store")
}

func (d Duty) String() string { return d.Name().String() }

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
	// Restart is set if it is about a service that the suite killed.
	Restart bool `json:"restart,omitempty"`
	// Lost is set if it says that the network lost the answer to a request other than a call.
	Lost bool `json:"lost,omitempty"`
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
	BadTime   string `json:"bad_time,omitempty"`
	ActorType string `json:"actor_type,omitempty"`
	UserID    string `json:"user_id,omitempty"`
	Email     string `json:"email,omitempty"`
	Action    string `json:"action,omitempty"`
	Resource  string `json:"resource,omitempty"`
	// ResourceID names the object, where Resource is its kind.
	ResourceID string     `json:"resource_id,omitempty"`
	Tenant     string     `json:"tenant,omitempty"`
	Metadata   string     `json:"metadata,omitempty"`
	KeyID      string     `json:"key_id,omitempty"`
	Marker     string     `json:"marker,omitempty"`
	Outcome    RowOutcome `json:"outcome,omitempty"`
	// Address is where the call came from. Hash and PreviousHash are the links of a log that is a chain.
	Address      string `json:"address,omitempty"`
	Hash         string `json:"hash,omitempty"`
	PreviousHash string `json:"previous_hash,omitempty"`
	// Before and After are an object's old and new values, as JSON objects. In a log with a row for
	// each field, they are that Field's. Changes has both at once, as {field: [old, new]}.
	Before  string `json:"before,omitempty"`
	After   string `json:"after,omitempty"`
	Field   string `json:"field,omitempty"`
	Changes string `json:"changes,omitempty"`
	// The row became visible between Absent and Seen. Absent is the start of the
	// last read that would have found it.
	Absent time.Time `json:"absent,omitzero"`
	Seen   time.Time `json:"seen,omitzero"`
	// Leaks lists the keys that were found in the row, or MadeUpSecret.
	Leaks []int `json:"leaks,omitempty"`
	// Unmapped has a digest of each field in the columns that are not mapped, by its path. It is set in runs that explore.
	Unmapped map[string]uint32 `json:"unmapped,omitempty"`
	// PasswordHash names a column that held one.
	PasswordHash string `json:"password_hash,omitempty"`
	// Objects are the ids of the objects that explore was watching, and that some column names.
	Objects []string `json:"objects,omitempty"`
	// UnmappedIDs are those of them whose id, and not just whose text, is in a column that is not mapped.
	UnmappedIDs []string `json:"unmapped_ids,omitempty"`
	// LeakedIn names the columns that are not mapped and held one of them.
	LeakedIn []string `json:"leaked_in,omitempty"`
}

// MadeUpSecret stands among key refs for the secret that a run passes in arguments.
const MadeUpSecret = -1

// ResultSecret stands there for a secret that a tool's result held.
const ResultSecret = -2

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
	// Columns are those that differ and are not mapped.
	Columns []string `json:"columns,omitempty"`
}

// An Observation is a judgement that had to be made while driving, because it
// needs unmasked values, raw frames or more rows than a history holds.
type Observation struct {
	Step    int     `json:"step"`
	Rule    Rule    `json:"rule"`
	Verdict Verdict `json:"verdict"`
	// Count is how many things were examined, for a pass, or found, otherwise.
	Count  int       `json:"count"`
	Detail []Message `json:"detail,omitempty"`
	Call   string    `json:"call,omitempty"`
	Row    *Row      `json:"row,omitempty"`
	// Aspect tells it from other ways of breaking the rule, if its first message's id does not.
	Aspect string `json:"aspect,omitempty"`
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
	// Reply is what the step's action answered, if the step went wrong.
	Reply       string       `json:"reply,omitempty"`
	Survey      *Survey      `json:"survey,omitempty"`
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
	// Message is the Statement in a form that can be worded in another language, if it is ours.
	Message Message `json:"message,omitzero"`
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
	// Client is the name and version that the client gave.
	Client string `json:"client,omitempty"`
	// Calls are the recorded calls that met the step's assertions.
	Calls []string `json:"calls,omitempty"`
}
