package history

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
)

// Run opens a history. It states what was planned and every setting that the
// rules need, so that the history can be judged without the suite.
type Run struct {
	Version int `json:"version"`
	About
	// CallPrefix starts every request id of the run; CallIDLength is the
	// length of a whole id.
	CallPrefix   string `json:"call_prefix"`
	CallIDLength int    `json:"call_id_length"`

	Scenarios []PlannedScenario `json:"scenarios"`
	Audit     *Audit            `json:"audit,omitempty"`
	Grace     time.Duration     `json:"grace_ns,omitempty"`
	Policy    *Policy           `json:"policy,omitempty"`
	// Lock holds the approved tools by Listing.Subject; nil without a lock file.
	Lock   map[string][]Tool `json:"lock,omitempty"`
	Titles map[string]string `json:"titles_zh,omitempty"`
	// Access holds the tools that each identity is approved to succeed with; nil if that is not locked.
	Access map[string][]string `json:"access,omitempty"`
	// Leaves counts, by tool and action, the rows that the lock file says a plain success leaves.
	Leaves map[string]map[string]int `json:"leaves,omitempty"`
	// EndsKeys is set if the suite has keys.issue and keys.revoke.
	EndsKeys  bool     `json:"ends_keys,omitempty"`
	Waivers   []Waiver `json:"waivers,omitempty"`
	Checklist []Item   `json:"checklist,omitempty"`
	// Asked has the questions of the suite's ask steps, as it writes them. A recording stands only for those.
	Asked []string `json:"asked,omitempty"`
	// Public has the tools that were said to need no key only after they had been tried without one.
	Public []string `json:"public,omitempty"`
	// Questions are those of init's that are open. The other settings are as if each had been answered with yes.
	Questions []string `json:"questions,omitempty"`
	// ActionsWritten is set if init has taken audit.actions from this run, which therefore cannot check them.
	ActionsWritten bool `json:"actions_written,omitempty"`
}

// About identifies a run.
type About struct {
	ID          string    `json:"id"`
	Started     time.Time `json:"started"`
	Verifier    string    `json:"verifier"`
	Suite       string    `json:"suite"`
	SuiteFile   string    `json:"suite_file"`
	SuiteDigest string    `json:"suite_sha256"`
	// UTCOffset is that of the people who read the report, in seconds: this machine's or, where that is UTC, the trail's.
	UTCOffset int `json:"utc_offset,omitempty"`
	// Reference is set when the system under test was the built-in stand-in.
	Reference bool `json:"reference_system,omitempty"`
	// Recorded is set when a real client made the calls.
	Recorded bool `json:"recorded,omitempty"`
}

// A PlannedScenario is a scenario as the suite declared it.
type PlannedScenario struct {
	Name   string        `json:"name"`
	Place  string        `json:"place"`
	Covers []string      `json:"covers,omitempty"`
	Steps  []PlannedStep `json:"steps"`
	// FromClientConfig is set if its server is an entry of an MCP client's configuration.
	FromClientConfig bool `json:"from_client_config,omitempty"`
	// Skipped says why the scenario was left out, if it was.
	Skipped string `json:"skipped,omitempty"`
}

// A PlannedStep is a step as the suite declared it. IDs start at 1 and are
// unique in the run; events that belong to no step carry 0.
type PlannedStep struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Verb  string `json:"verb"`
	Place string `json:"place"`
}

// A Field is something that an audit row can say.
type Field string

// The fields that a suite can map to columns.
const (
	FieldID           Field = "id"
	FieldTime         Field = "time"
	FieldActorType    Field = "actor_type"
	FieldUserID       Field = "user_id"
	FieldEmail        Field = "email"
	FieldAction       Field = "action"
	FieldResource     Field = "resource"
	FieldResourceID   Field = "resource_id"
	FieldTenant       Field = "tenant"
	FieldMetadata     Field = "metadata"
	FieldKeyID        Field = "key_id"
	FieldMarker       Field = "marker"
	FieldOutcome      Field = "outcome"
	FieldAddress      Field = "address"
	FieldHash         Field = "hash"
	FieldPreviousHash Field = "previous_hash"
	FieldBefore       Field = "before"
	FieldAfter        Field = "after"
	FieldField        Field = "field"
	FieldChanges      Field = "changes"
)

// Audit is what the suite says about the audit table.
type Audit struct {
	Table     string              `json:"table"`
	Where     string              `json:"where,omitempty"`
	Mapped    []Field             `json:"mapped"`
	Mutable   []Field             `json:"mutable,omitempty"`
	ActorType string              `json:"actor_type"`
	Metadata  []string            `json:"metadata,omitempty"`
	Actions   map[string][]string `json:"actions,omitempty"`
	// Rows is the rows of a successful call, by tool or under "*".
	Rows map[string]Count `json:"rows,omitempty"`
	// Attempts requires a row for each scripted call that fails.
	Attempts bool `json:"attempts,omitempty"`
	// NamesNobody is set if the suite says on purpose that no column names a row's owner.
	NamesNobody bool          `json:"names_nobody,omitempty"`
	Settle      time.Duration `json:"settle_ns"`
	Skew        time.Duration `json:"skew_ns"`
	// Patience is how late a row may come without fault. It is set if the suite does not state a settling time.
	Patience time.Duration `json:"patience_ns,omitempty"`
	// Expect holds the conditions on every row, and Compared the metadata fields that they
	// read. A field that a column is taken from is there too, as key_id=agent_id.
	Expect   []string `json:"expect,omitempty"`
	Compared []string `json:"compared,omitempty"`
	// Unlogged lists the attempts that the suite does not promise a row for.
	Unlogged []string `json:"unlogged,omitempty"`
	// SideEffects are the actions of what the system does by itself after a call, such as sending a notification.
	SideEffects []string `json:"side_effects,omitempty"`
	// Revoked are the actions that say that a key was revoked.
	Revoked []string `json:"revoked,omitempty"`
	// Refusals turns the rule unlogged-refusal on.
	Refusals bool `json:"refusals,omitempty"`
	// MinCoverage is the percentage of offered tools whose rows must be verified.
	MinCoverage int `json:"min_coverage,omitempty"`
}

// Has reports whether the field is mapped to a column.
func (a *Audit) Has(f Field) bool { return slices.Contains(a.Mapped, f) }

// Policy is the suite's policy for the environment under test. Tool names are
// glob patterns.
type Policy struct {
	Environment string `json:"environment,omitempty"`
	// Allow holds one list for each level of the policy that has one; a tool
	// must be on all of them.
	Allow       [][]string `json:"allow,omitempty"`
	Deny        []string   `json:"deny,omitempty"`
	Destructive []string   `json:"destructive,omitempty"`
	// Capabilities is nil when any server capability is allowed.
	Capabilities []string `json:"capabilities"`
}

// A Tool is a tool as a server listed it.
type Tool struct {
	Name string `json:"name"`
	// Definition is the whole entry, as JSON with sorted keys.
	Definition json.RawMessage `json:"definition"`
}

// A Waiver sets findings aside for a stated reason.
type Waiver struct {
	Rule Rule `json:"rule"`
	// Match, if set, is whole words that the finding's detail must contain.
	Match string `json:"match,omitempty"`
	// Tool, a glob pattern, and the other traits are those of the finding's call, if set.
	Ending    string    `json:"ending,omitempty"`
	Identity  string    `json:"identity,omitempty"`
	Argument  string    `json:"argument,omitempty"`
	Tool      string    `json:"tool,omitempty"`
	Situation Situation `json:"situation,omitempty"`
	// Until is when it lapses, if it does.
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason"`
}

// An Item is one box of the sign-off checklist.
type Item struct {
	ID       string `json:"id"`
	Title    string `json:"title"`
	TitleZH  string `json:"title_zh,omitempty"`
	Rules    []Rule `json:"rules,omitempty"`
	Optional bool   `json:"optional,omitempty"`
	// Summary marks an item that holds when all other required items do.
	Summary bool `json:"summary,omitempty"`
}

// Why a scenario can be left out.
var (
	NotSelected = message.Fixed("not selected")
	NoModel     = message.Fixed("needs a model or a recording")
)
