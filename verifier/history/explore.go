package history

import "strings"

// A Situation is a way in which explore calls a tool. It is a name for people: the judge goes by the call's Manner.
type Situation string

// Plain is the situation of a call with nothing special about it. Other calls are compared with those.
const Plain Situation = "plain"

// A Meaning explains a situation to a report's reader.
type Meaning struct {
	Situation Situation `json:"situation"`
	Text      string    `json:"text,omitempty"`
}

// A Manner is what explore did to a call on purpose.
type Manner struct {
	// Varied is set if its arguments may ask for other work than the plain call's. Several is set if a list names two objects.
	Varied  bool `json:"varied,omitempty"`
	Several bool `json:"several,omitempty"`
	// Garbled is set if it has a text that is hard to store. MadeUpID is set if it names an object that does not exist.
	Garbled  bool `json:"garbled,omitempty"`
	MadeUpID bool `json:"made_up_id,omitempty"`
	// Malformed is set if a server may rightly turn the arguments down, as when they break the tool's schema.
	Malformed bool `json:"malformed,omitempty"`
	// Empty is set if it gives a field an empty text or zero, which a server may take for no value at all.
	Empty bool `json:"empty,omitempty"`
	// Duplicate is set if it creates what is there already, or makes a change a second time. It is not set if that gave a second object.
	Duplicate bool `json:"duplicate,omitempty"`
	// Claims is set if it claims to come from somebody or somewhere else.
	Claims bool `json:"claims,omitempty"`
	// BadKey is set if it has no key, or one that nobody has issued.
	BadKey bool `json:"bad_key,omitempty"`
	// AtOnce is set if a few other calls were made at the same moment.
	AtOnce bool `json:"at_once,omitempty"`
	// Batched is set if it went in a batch, and Borrowed if it went on a session that another key had opened.
	Batched  bool `json:"batched,omitempty"`
	Borrowed bool `json:"borrowed,omitempty"`
}

// And returns the manner of a call that is both.
func (m Manner) And(o Manner) Manner {
	return Manner{
		Varied: m.Varied || o.Varied, Several: m.Several || o.Several, Garbled: m.Garbled || o.Garbled, MadeUpID: m.MadeUpID || o.MadeUpID,
		Malformed: m.Malformed || o.Malformed, Duplicate: m.Duplicate || o.Duplicate, Claims: m.Claims || o.Claims, BadKey: m.BadKey || o.BadKey,
		Batched: m.Batched || o.Batched, Borrowed: m.Borrowed || o.Borrowed, Empty: m.Empty || o.Empty, AtOnce: m.AtOnce || o.AtOnce,
	}
}

// InvitesRefusal reports whether a tool is likely to say no to such a call. Some do that in an ordinary result, and rightly log a failure.
func (m Manner) InvitesRefusal() bool { return m.MadeUpID || m.Malformed || m.Duplicate }

// MixesIDs reports whether the call has a list with both an object that exists and one that does not.
func (m Manner) MixesIDs() bool { return m.MadeUpID && m.Several }

// Explored reports whether explore made the call.
func (c *Call) Explored() bool { return c.Situation != "" }

// HasMark reports whether a text holds the mark of a call. A store may have put it in capitals, as it does with a code or a name.
func HasMark(text, mark string) bool {
	return mark != "" && strings.Contains(strings.ToLower(text), mark)
}

// IsPlain reports whether explore made the call with nothing special about it.
func (c *Call) IsPlain() bool { return c.Situation == Plain && c.With == "" }

// ClaimedAddress is where explore claims to call from, in the headers that proxies use.
const ClaimedAddress = "203.0.113.9"

// A Survey is what an explore step found to call.
type Survey struct {
	Targets []Target `json:"targets"`
	// Omitted names further cases that were not made, each with the reason.
	Omitted []Message `json:"omitted,omitempty"`
	// Situations are those that explore knows, in the order of reports.
	Situations []Meaning `json:"situations,omitempty"`
	// Plan has the reads that a dry run would have begun with.
	Plan []string `json:"plan,omitempty"`
	// Writes is set for a dry run, and for one that was asked for writes that the suite does not spell out.
	Writes *WritePlan `json:"writes,omitempty"`
}

// A WritePlan says what a run would write.
type WritePlan struct {
	Writes []PlannedWrite `json:"writes,omitempty"`
	// PileUp names the kinds of object that would be made, and that the suite has no way to delete.
	PileUp []string `json:"pile_up,omitempty"`
	// Proposal is YAML that spells out calls of the writing tools that have none. It is guessed from names, for a person to read.
	Proposal string `json:"proposal,omitempty"`
}

// A PlannedWrite is a writing call that a run would make.
type PlannedWrite struct {
	// Place is that of its step.
	Place string `json:"place"`
	Tool  string `json:"tool"`
	// Args are JSON, as the suite has them. Vary names those that explore may give values of its own.
	Args string   `json:"args"`
	Vary []string `json:"vary,omitempty"`
	// Times is about how often it is sent.
	Times int `json:"times"`
	// Disposable is set if explore may change any argument, and name existing objects.
	Disposable bool `json:"disposable,omitempty"`
}

// A Target is a tool, or the method that reads resources or prompts.
type Target struct {
	Name string `json:"name"`
	// Skipped says why it was not called.
	Skipped string `json:"skipped,omitempty"`
	// Exempt is set if the suite leaves it out by name. Public is set if it says that no key is needed.
	Exempt bool `json:"exempt,omitempty"`
	Public bool `json:"public,omitempty"`
	// Named is set if the suite asks for it by name.
	Named bool `json:"named,omitempty"`
	// Rejected has the arguments under vary with which no call succeeded.
	Rejected []string `json:"rejected,omitempty"`
	// Omitted says, for each situation, why it was not called in it or not in full.
	Omitted map[Situation]string `json:"omitted,omitempty"`
}

// Access is how an identity's plain calls of a tool ended.
type Access string

// The kinds of access.
const (
	Allowed Access = "allowed"
	Denied  Access = "denied"
	// Unclear means that its calls failed, and nothing shows that the caller was the cause.
	Unclear Access = "unclear"
)

// An Explored is one line of the report's two matrices.
type Explored struct {
	Target
	Situations map[Situation]Status `json:"situations,omitempty"`
	Access     map[string]Access    `json:"access,omitempty"`
	// Callers has the identities that called it in each situation.
	Callers map[Situation][]string `json:"callers,omitempty"`
	// Faulty has those of them whose calls have a finding, and Proofs the number of a call that shows each status.
	Faulty map[Situation][]string `json:"faulty,omitempty"`
	Proofs map[Situation]int      `json:"proofs,omitempty"`
	// AccessProofs is the same for each identity's access.
	AccessProofs map[string]int `json:"access_proofs,omitempty"`
	// Covered is set if a call of it succeeded, in any step. RowsVary is set if like calls left different rows.
	Covered  bool `json:"covered,omitempty"`
	RowsVary bool `json:"rows_vary,omitempty"`
	// Leaves counts, by action, the rows that each of its plain successes left.
	Leaves map[string]int `json:"leaves,omitempty"`
	// LastError is set if it was called, and never succeeded.
	LastError string `json:"last_error,omitempty"`
}

// An Edit is something that the run did to the system's data.
type Edit struct {
	Kind     EditKind `json:"kind"`
	Identity string   `json:"identity"`
	Tool     string   `json:"tool"`
	// Object is an id or a name, where one is known.
	Object string `json:"object,omitempty"`
	// Call is the id of the call that made the object. Item is 1 for the second that it made.
	Call string `json:"call,omitempty"`
	Item int    `json:"item,omitempty"`
}

// EditKind says what a writing call did.
type EditKind string

// The kinds of edit.
const (
	Created EditKind = "created"
	Changed EditKind = "changed"
	Deleted EditKind = "deleted"
	// Wrote is a call of a writing tool that is none of an object's, such as one that sends a message.
	Wrote EditKind = "wrote"
)

// Edits sums up the edits of one kind that one tool made.
type Edits struct {
	Kind    EditKind `json:"kind"`
	Tool    string   `json:"tool"`
	Count   int      `json:"count"`
	Objects []string `json:"objects,omitempty"`
}

// A Sighting notes that a result, which is not kept, held a text that the judge needs to know of.
type Sighting struct {
	Call string `json:"call"`
	Text string `json:"text"`
	// Stored is set if the result showed it as the system's data, and not as the record of a call.
	Stored bool `json:"stored,omitempty"`
}

// An Effect says how one of the run's objects read after a writing call, compared with before.
type Effect struct {
	Call string `json:"call"`
	// Object is its id. Owner is the key of the identity that made it.
	Kind   string `json:"kind,omitempty"`
	Object string `json:"object"`
	Owner  int    `json:"owner,omitempty"`
	// Indirect is set if the call did not name it, as with the children of an object that is deleted.
	Indirect bool `json:"indirect,omitempty"`
	// Gone is set if it could not be read any more. Otherwise Fields are those that read differently, apart from noise.
	Gone   bool          `json:"gone,omitempty"`
	Fields []FieldChange `json:"fields,omitempty"`
	// PassedOver is set if it had been deleted before, and the call's result is not what it is for objects that exist.
	PassedOver bool `json:"passed_over,omitempty"`
	// Kept has the CRC-32 of each field that read as before while others changed, other than empty ones and secrets.
	Kept map[string]uint32 `json:"kept,omitempty"`
}

// Happened reports whether the call did anything to the object.
func (e *Effect) Happened() bool { return e.Gone || len(e.Fields) > 0 }

// Stored has the values that an object read with just as the run had sent them: after its creation, or before its deletion.
type Stored struct {
	Call string `json:"call"`
	// Deleted is the object's id, if the call is its deletion.
	Deleted string `json:"deleted,omitempty"`
	// Values are by the read's name for each field. If the read is prose, there are only the run's texts, by their arguments.
	Values map[string]string `json:"values"`
}

// A FieldChange is a field of an object that a call changed. Its values are texts, or JSON for anything else.
// A read that is prose is one field with no name.
type FieldChange struct {
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
	// InProse is set if the values were picked out of a text. Name is then an argument's, and more than the value may be stored.
	InProse bool `json:"in_prose,omitempty"`
	// NewOnly is set if the old value is not known.
	NewOnly bool `json:"new_only,omitempty"`
	// Sent is set if the new value is one that the call sent. Any other, such as a time or a version, is the system's own doing.
	Sent bool `json:"sent,omitempty"`
}
