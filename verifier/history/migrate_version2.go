package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/mcpverify/mcpverify/internal/message"
)

// version2 migrates a history of format 2. In that format a situation's name stood for what had been done to
// a call, and the run's objects were known only by numbered edits.
type version2 struct {
	// creations has the edit that made each object, by its number. Deleted has those that are gone.
	creations []numberedEdit
	deleted   map[int]bool
}

type numberedEdit struct {
	*Edit
	own int
}

// situationsOfVersion2 are in the order of its reports.
var situationsOfVersion2 = []struct {
	name Situation
	Manner
}{
	{Plain, Manner{}}, {"optional", Manner{Varied: true}}, {"choice", Manner{Varied: true}}, {"several", Manner{Varied: true, Several: true}},
	{"invalid", Manner{Malformed: true}}, {"unknown-id", Manner{MadeUpID: true}}, {"awkward", Manner{Garbled: true}}, {"secret", Manner{}},
	{"impersonation", Manner{Claims: true}}, {"other-session", Manner{Borrowed: true}}, {"batch", Manner{Batched: true}}, {"cancelled", Manner{}},
	{"at-once", Manner{}}, {"other-tenant", Manner{}}, {"outage", Manner{}}, {"no-key", Manner{BadKey: true}}, {"made-up-key", Manner{BadKey: true}},
}

func (v *version2) event(e *Event, line []byte) error {
	var stored struct {
		Edit     struct{ Own int }
		Sighting struct{ Changed bool }
		Row      struct {
			Rest, Requests uint64 `json:",string"`
		}
	}
	if e.Edit != nil || e.Sighting != nil || e.Row != nil && bytes.Contains(line, []byte(`"rest":`)) {
		if err := json.Unmarshal(line, &stored); err != nil {
			return err
		}
	}
	switch call := cmp.Or(e.Call, e.Sent); {
	case call != nil:
		for _, s := range situationsOfVersion2 {
			if s.name == call.Situation || s.name == call.With {
				call.Manner = call.And(s.Manner)
			}
		}
	case stored.Row.Rest != 0:
		// There were two digests for all the columns that are not mapped.
		e.Row.Unmapped = map[string]uint32{"rest": uint32(stored.Row.Rest >> 32), "requests": uint32(stored.Row.Requests >> 32)}
	case e.Step != nil && e.Step.Survey != nil:
		for _, s := range situationsOfVersion2 {
			e.Step.Survey.Situations = append(e.Step.Survey.Situations, Meaning{Situation: s.name})
		}
	case e.Sighting != nil && stored.Sighting.Changed:
		// Which fields had changed was not kept.
		*e = Event{Effect: &Effect{Call: e.Sighting.Call, Object: e.Sighting.Text, Fields: []FieldChange{{}}}}
	case e.Sighting != nil:
		e.Sighting.Stored = true
	case e.Edit != nil && stored.Edit.Own != 0:
		v.edit(e, stored.Edit.Own)
	}
	return nil
}

func (v *version2) edit(e *Event, own int) {
	i := slices.IndexFunc(v.creations, func(c numberedEdit) bool { return c.own == own })
	switch {
	case e.Edit.Kind == Created && i < 0:
		v.creations = append(v.creations, numberedEdit{e.Edit, own})
	case e.Edit.Kind == Created: // a second creation only gave the object's id
		v.creations[i].Object, e.Edit = e.Edit.Object, nil
	case e.Edit.Kind == Deleted && v.deleted == nil:
		v.deleted = map[int]bool{own: true}
	case e.Edit.Kind == Deleted:
		v.deleted[own] = true
	}
}

// finish names the objects that were not deleted as duties.
func (v *version2) finish(h *History) {
	for _, c := range v.creations {
		if !v.deleted[c.own] {
			h.Duties = append(h.Duties, &Duty{
				ID: len(h.Duties) + 1, Kind: OwnObject, Identity: c.Identity, Why: message.Fixed("the run did not delete it"),
				Object: &MadeObject{Kind: c.Tool, IDs: map[string]string{c.Tool: strconv.Quote(c.Object)}},
			})
		}
	}
}
