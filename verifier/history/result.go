package history

import (
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
)

// A Message is a sentence as data: an id and its arguments. Its String method words it in English.
type Message = message.Text

// A Result is the judgement of a History. Every report is rendered from it.
type Result struct {
	Version int     `json:"version"`
	Verdict Verdict `json:"verdict"`
	Run     About   `json:"run"`
	// Seconds is how long the run took.
	Seconds float64  `json:"seconds"`
	Servers []Server `json:"servers,omitempty"`
	Tested  []Fact   `json:"tested,omitempty"`
	// Titles has the Chinese for the names of scenarios and steps.
	Titles   map[string]string `json:"titles_zh,omitempty"`
	Store    *Store            `json:"database,omitempty"`
	Audit    *Audit            `json:"audit,omitempty"`
	Matching Matching          `json:"matching,omitempty"`
	// Strengths is what the self-test measured.
	Strengths []Strength `json:"strengths,omitempty"`
	// Assumptions are what the verdict takes on trust.
	Assumptions []Remark `json:"assumptions,omitempty"`
	Totals      Totals   `json:"totals"`
	// Waits says how many seconds the run spent waiting, by what for.
	Waits map[string]float64 `json:"waits,omitempty"`
	// OnlyPresent names the metadata fields that were seen to have a value, but not the right one.
	OnlyPresent []string `json:"only_present,omitempty"`
	// Leftovers are what the run changed and was not shown to have undone.
	Leftovers []Duty `json:"leftovers,omitempty"`
	// Undertaken has what else it did that has to be undone, such as issuing a key, whether or not that was done.
	Undertaken []Duty `json:"undertaken,omitempty"`
	// Edits is what explore created, changed and deleted.
	Edits []Edits `json:"edits,omitempty"`

	Findings  []Finding        `json:"findings"`
	Waived    []Finding        `json:"waived,omitempty"`
	Rules     []RuleResult     `json:"rules"`
	Scenarios []ScenarioResult `json:"scenarios"`
	SignOff   SignOff          `json:"signoff"`
	Checklist []ItemResult     `json:"checklist,omitempty"`

	Coverage    []ToolCoverage     `json:"coverage,omitempty"`
	Situations  []Meaning          `json:"situations,omitempty"`
	Explored    []Explored         `json:"explored,omitempty"`
	Lag         *Spread            `json:"audit_lag,omitempty"`
	Revocations []RevocationResult `json:"revocations,omitempty"`
	// Proofs are the calls that promises and tools point to, by their number from 1.
	Proofs []Proof `json:"proofs,omitempty"`
	// Timelines are samples when the run is large; the history has it all.
	Timelines []Timeline `json:"timelines,omitempty"`
}

// Matching is how rows were assigned to calls.
type Matching string

// The ways of matching.
const (
	ByMarker Matching = "marker"
	ByKey    Matching = "window and key"
	ByOwner  Matching = "window and owner"
)

// A Remark is a fixed sentence, with a code by which programs can know it.
type Remark struct {
	Code string `json:"code"`
	Text string `json:"text"`
}

// Totals counts what the run did.
type Totals struct {
	Scenarios int `json:"scenarios"`
	Steps     int `json:"steps"`
	Calls     int `json:"calls"`
	// Rows counts the rows that were matched to calls.
	Rows int `json:"rows"`
	// Lost counts the requests whose answers the network lost, and that the run made up for.
	Lost int `json:"lost_answers,omitempty"`
	// OtherRows counts set-up rows and other people's.
	OtherRows int `json:"other_rows"`
}

// A Finding is one kind of violation, or of doubt, at one step.
type Finding struct {
	Rule     Rule    `json:"rule"`
	Verdict  Verdict `json:"verdict"`
	Promise  string  `json:"promise"`
	Scenario string  `json:"scenario,omitempty"`
	Step     string  `json:"step,omitempty"`
	StepID   int     `json:"step_id,omitempty"`
	Place    string  `json:"place,omitempty"`
	// Count is how often it occurred; Witnesses shows the first few.
	Count     int       `json:"count"`
	Witnesses []Witness `json:"witnesses"`
	// Summary says in a few sentences which calls are faulty, and Patterns has the same as data.
	Summary  []Message `json:"summary,omitempty"`
	Patterns []Pattern `json:"patterns,omitempty"`
	// Cases has the traits of each occurrence, without repeats. Sporadic names the aspects under which like calls were sometimes faulty and sometimes not.
	Cases    []Case   `json:"cases,omitempty"`
	Sporadic []string `json:"sporadic,omitempty"`
	// About lists, for a finding of explore, each tool and situation that it occurred in.
	About []string `json:"about,omitempty"`
	// Waiver is the reason given for setting the finding aside.
	Waiver string `json:"waiver,omitempty"`
}

// A Witness is one occurrence of a finding.
type Witness struct {
	// Messages say what is wrong, and Detail is the same in English.
	Messages []Message `json:"messages"`
	Detail   []string  `json:"detail"`
	// Tool is the tool that it is about, where there is no call.
	Tool string `json:"tool,omitempty"`
	Case Case   `json:"case,omitzero"`
	// Caller is the identity that made the call.
	Caller string `json:"caller,omitempty"`
	Call   *Call  `json:"call,omitempty"`
	Rows   []*Row `json:"rows,omitempty"`
}

// Status is the state of a rule, step, scenario or checklist item.
type Status string

// The statuses. NotRun, for a rule, reads "not checked".
const (
	StatusPassed       Status = "passed"
	StatusFailed       Status = "failed"
	StatusInconclusive Status = "inconclusive"
	StatusNotRun       Status = "not-run"
	StatusWaived       Status = "waived"
)

// A RuleResult says what one rule concluded, in a scenario or in the run.
type RuleResult struct {
	Rule     Rule   `json:"rule"`
	Promise  string `json:"promise,omitempty"`
	Status   Status `json:"status"`
	Examined int    `json:"examined"`
	// Why says why the rule was not checked.
	Why Remark `json:"why,omitzero"`
}

// A ScenarioResult is the judgement of one scenario.
type ScenarioResult struct {
	Name    string       `json:"name"`
	Place   string       `json:"place"`
	Status  Status       `json:"status"`
	Skipped string       `json:"skipped,omitempty"`
	Seconds float64      `json:"seconds"`
	Steps   []StepResult `json:"steps"`
	Rules   []RuleResult `json:"rules,omitempty"`
}

// A StepResult is the judgement of one step, audit rules included.
type StepResult struct {
	PlannedStep
	Status  Status    `json:"status"`
	Started time.Time `json:"started,omitzero"`
	Seconds float64   `json:"seconds"`
	// Examined lists the rules that had something of this step to look at.
	Examined []Rule   `json:"examined,omitempty"`
	Vacuous  []string `json:"vacuous,omitempty"`
	Load     *Load    `json:"load,omitempty"`
	StepEvidence
}

// Load summarises the calls of a load step.
type Load struct {
	Outcomes  map[Outcome]int `json:"outcomes"`
	PerSecond float64         `json:"per_second"`
	Latency   Spread          `json:"latency"`
}

// A Spread describes measured durations, in milliseconds.
type Spread struct {
	Count int     `json:"count"`
	P50   float64 `json:"p50_ms"`
	P95   float64 `json:"p95_ms"`
	P99   float64 `json:"p99_ms"`
	Max   float64 `json:"max_ms"`
	// Histogram counts the durations in equal bins from 0 to Max.
	Histogram []int `json:"histogram"`
}

// SignOff says whether a release may rest on the run.
type SignOff string

// The states of a sign-off.
const (
	Accepted SignOff = "accepted"
	// Unfinished means that nothing failed, but something was not shown.
	Unfinished SignOff = "incomplete"
	Rejected   SignOff = "rejected"
)

// An ItemResult is the judgement of one checklist item.
type ItemResult struct {
	Item
	Status       Status        `json:"status"`
	Scenarios    []string      `json:"scenarios,omitempty"`
	Unchecked    []Rule        `json:"unchecked_rules,omitempty"`
	Attestations []Attestation `json:"attestations,omitempty"`
	// ShownBy says by what means.
	ShownBy []Message `json:"shown_by,omitempty"`
}

// ToolCoverage says how far one tool's audit trail was verified.
type ToolCoverage struct {
	Tool  string `json:"tool"`
	Calls int    `json:"calls"`
	// Verified counts the successful calls that left rows, all of them right.
	Verified int `json:"verified_calls"`
	Proof    int `json:"proof,omitempty"`
}

// A RevocationResult is the measured effect of revoking a key.
type RevocationResult struct {
	Identity string    `json:"identity"`
	At       time.Time `json:"at"`
	// Refused is false if the key was not seen to stop working.
	Refused bool    `json:"refused"`
	DelayMS float64 `json:"delay_ms"`
	GraceMS float64 `json:"grace_ms"`
	// Way is how the key was ended, if not by revoking it.
	Way string `json:"way,omitempty"`
	// Disabled is set if the person was disabled, rather than the key revoked.
	Disabled bool    `json:"disabled,omitempty"`
	Probed   *Probed `json:"probed,omitempty"`
}

// Probed says how far a revocation was proved.
type Probed struct {
	// Tools were called with the key afterwards, on sessions of the Revisions.
	Tools     []string `json:"tools,omitempty"`
	Revisions []string `json:"revisions,omitempty"`
	// Connections is how many had used the key before.
	Connections int `json:"connections,omitempty"`
}

// A Fact names something that was tested: a file with its digest, a version, an address or a label.
type Fact struct {
	Kind  string `json:"kind"`
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A Proof is one call with its rows, for a reader who wants to see what a tick rests on.
type Proof struct {
	Identity string `json:"identity"`
	Call     *Call  `json:"call"`
	// Rows has the first few of its RowCount. With Among, they are only its share of the rows of calls that were made at once.
	Rows     []*Row `json:"rows,omitempty"`
	RowCount int    `json:"row_count"`
	Among    bool   `json:"among,omitempty"`
	// Finding is the number, from 1, of one that is about the call.
	Finding int `json:"finding,omitempty"`
}

// A Timeline is what happened to one identity.
type Timeline struct {
	Identity string `json:"identity"`
	Marks    []Mark `json:"marks"`
	// Sampled is set if not every call and row has a mark.
	Sampled bool `json:"sampled,omitempty"`
}

// A Mark is a point on a timeline.
type Mark struct {
	// Kind is a call's outcome, or "row", "revoke", "restart", "notice", or "period" for a time in
	// which some call has a finding and it cannot be told which. Until is when that ends.
	Kind string `json:"kind"`
	// Seconds counts from the start of the run.
	Seconds float64 `json:"seconds"`
	Label   string  `json:"label"`
	Until   float64 `json:"until,omitempty"`
	// Finding is the number of the finding that it belongs to, from 1.
	Finding int `json:"finding,omitempty"`
	// Faulty is set if a finding is about it.
	Faulty bool `json:"faulty,omitempty"`
}
