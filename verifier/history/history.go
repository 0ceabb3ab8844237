// Package history holds what a run recorded and what was concluded from it.
//
// Both are plain, versioned data. A History is written while the run goes on,
// one event to a line; a Result is a function of that History alone. Secrets
// are masked before they get here.
package history

import (
	"slices"
	"time"
)

// Version is the format version of history.jsonl and result.json.
const Version = 3

// An Event is one line of history.jsonl. Exactly one field is set.
type Event struct {
	Run *Run `json:"run,omitempty"`
	// Amended takes the place of Run. It has the answers to the questions that init had after its run.
	Amended *Run     `json:"amended,omitempty"`
	Store   *Store   `json:"store,omitempty"`
	Key     *Key     `json:"key,omitempty"`
	Session *Session `json:"session,omitempty"`
	Phase   *Phase   `json:"phase,omitempty"`
	Call    *Call    `json:"call,omitempty"`
	// Sent is a recorded call as it stands until a Call with its id and start follows.
	Sent        *Call               `json:"sent,omitempty"`
	Waits       *map[string]float64 `json:"waits,omitempty"`
	Tested      *Fact               `json:"tested,omitempty"`
	Revocation  *Revocation         `json:"revocation,omitempty"`
	Listing     *Listing            `json:"listing,omitempty"`
	Notice      *Notice             `json:"notice,omitempty"`
	Row         *Row                `json:"row,omitempty"`
	Change      *Change             `json:"change,omitempty"`
	FinalRead   *Interval           `json:"final_read,omitempty"`
	Observation *Observation        `json:"observation,omitempty"`
	Gap         *Gap                `json:"gap,omitempty"`
	Duty        *Duty               `json:"duty,omitempty"`
	Edit        *Edit               `json:"edit,omitempty"`
	Sighting    *Sighting           `json:"sighting,omitempty"`
	Effect      *Effect             `json:"effect,omitempty"`
	OnParent    *Effect             `json:"on_parent,omitempty"`
	Stored      *Stored             `json:"stored,omitempty"`
	Assumption  *Remark             `json:"assumption,omitempty"`
	Step        *Step               `json:"step,omitempty"`
	End         *time.Time          `json:"end,omitempty"`
}

// A History is the events of one run, by kind, each in recorded order.
type History struct {
	Run          Run
	Store        *Store
	Keys         []*Key
	Sessions     []*Session
	Phases       []*Phase
	Calls        []*Call
	Revocations  []*Revocation
	Listings     []*Listing
	Notices      []*Notice
	Rows         []*Row
	Changes      []*Change
	Observations []*Observation
	Steps        []*Step
	// Duties has the latest state of each.
	Duties    []*Duty
	Edits     []*Edit
	Sightings []*Sighting
	Effects   []*Effect
	// OnParents has what writes have done to the parents of their objects.
	OnParents   []*Effect
	Stored      []*Stored
	Assumptions []Remark
	Tested      []Fact
	Waits       map[string]float64
	Gaps        []*Gap
	// FinalRead is the latest complete read of the audit table. The absence of
	// a row proves nothing for a call that had not settled by then.
	FinalRead *Interval
	// End is zero if the run was cut short.
	End time.Time
}

// Add files an event under its kind.
func (h *History) Add(e Event) {
	switch {
	case e.Call != nil:
		h.Calls = append(h.Calls, e.Call)
	case e.Row != nil:
		h.Rows = append(h.Rows, e.Row)
	case e.Run != nil:
		h.Run = *e.Run
	case e.Amended != nil:
		h.Run = *e.Amended
	case e.Store != nil:
		h.Store = e.Store
	case e.Key != nil:
		h.Keys = append(h.Keys, e.Key)
	case e.Session != nil:
		h.Sessions = append(h.Sessions, e.Session)
	case e.Phase != nil:
		h.Phases = append(h.Phases, e.Phase)
	case e.Revocation != nil:
		h.Revocations = append(h.Revocations, e.Revocation)
	case e.Listing != nil:
		h.Listings = append(h.Listings, e.Listing)
	case e.Notice != nil:
		h.Notices = append(h.Notices, e.Notice)
	case e.Change != nil:
		h.Changes = append(h.Changes, e.Change)
	case e.FinalRead != nil:
		h.FinalRead = e.FinalRead
	case e.Observation != nil:
		h.Observations = append(h.Observations, e.Observation)
	case e.Step != nil:
		h.Steps = append(h.Steps, e.Step)
	case e.Duty != nil:
		if i := slices.IndexFunc(h.Duties, func(d *Duty) bool { return d.ID == e.Duty.ID }); i >= 0 {
			h.Duties[i] = e.Duty
		} else {
			h.Duties = append(h.Duties, e.Duty)
		}
	case e.Edit != nil:
		// A second edit of one call corrects the first, whose id has turned out not to be the new object's.
		h.Edits = append(slices.DeleteFunc(h.Edits, func(earlier *Edit) bool {
			return e.Edit.Call != "" && earlier.Call == e.Edit.Call && earlier.Item == e.Edit.Item
		}), e.Edit)
	case e.Sighting != nil:
		h.Sightings = append(h.Sightings, e.Sighting)
	case e.Stored != nil:
		h.Stored = append(h.Stored, e.Stored)
	case e.Effect != nil:
		h.Effects = append(h.Effects, e.Effect)
	case e.OnParent != nil:
		h.OnParents = append(h.OnParents, e.OnParent)
	case e.Tested != nil:
		h.Tested = append(h.Tested, *e.Tested)
	case e.Waits != nil:
		h.Waits = *e.Waits
	case e.Gap != nil:
		h.Gaps = append(h.Gaps, e.Gap)
	case e.Assumption != nil:
		h.Assumptions = append(h.Assumptions, *e.Assumption)
	case e.End != nil:
		h.End = *e.End
	}
}

// An Interval is a stretch of time on the verifier's clock.
type Interval struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// Duration is the interval's length.
func (i Interval) Duration() time.Duration { return i.End.Sub(i.Start) }
