package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// A migration brings a history from one format to the next as it is read. It sees each event beside its stored line, and then the whole.
type migration interface {
	event(e *Event, line []byte) error
	finish(*History)
}

func migrationsFrom(version int) ([]migration, error) {
	if version < 1 || version > Version {
		return nil, fmt.Errorf("the history has format version %d; this mcpverify reads versions 1 to %d", version, Version)
	}
	return []migration{&version1{}, &version2{}}[version-1:], nil
}

// version1 migrates a history of format 1 as it is read. In that format the driver wrote on each
// call how many rows it had to leave. Each becomes a call whose step asked for just those.
type version1 struct{ audit *Audit }

type callOfVersion1 struct {
	Rows, Usual, Allowed Count
	Due                  time.Time
	Denied, Excused      bool
}

func (v *version1) event(e *Event, line []byte) error {
	if e.Run != nil {
		if v.audit = e.Run.Audit; v.audit != nil {
			v.audit.Rows = map[string]Count{"*": {Min: 1}}
			v.audit.NamesNobody = true // a suite did not have to say so
		}
	}
	call := cmp.Or(e.Call, e.Sent)
	if call == nil {
		return nil
	}
	var stored struct{ Call, Sent *callOfVersion1 }
	if err := json.Unmarshal(line, &stored); err != nil {
		return err
	}
	old := cmp.Or(stored.Call, stored.Sent)
	call.Asks = &Asks{Rows: &old.Rows, RowsFor: call.Outcome, Status: true}
	if call.Outcome == OutcomeRefused && old.Rows == (Count{}) {
		call.Asks = &Asks{RefusalRows: &old.Allowed}
	}
	if call.Disturbed = old.Excused; old.Denied && call.Outcome == OutcomeError && call.Code == 0 {
		call.Code = http.StatusForbidden
	}
	if v.audit == nil {
		return nil
	}
	if call.Outcome != OutcomeOK {
		v.audit.Rows[call.Tool] = old.Usual
	}
	if due := call.End.Add(v.audit.Settle); old.Due.After(due) {
		call.Outage = &StoreOutage{End: old.Due.Add(-v.audit.Settle)}
	} else {
		call.WentOn = old.Due
	}
	return nil
}

// finish says when each changed row was last seen as it was, which the first release did not record.
func (*version1) finish(h *History) {
	// A sign-off did not depend on what explore covered, and no suite had to name what it left out.
	for _, step := range h.Steps {
		for i := 0; step.Survey != nil && i < len(step.Survey.Targets); i++ {
			step.Survey.Targets[i].Exempt = true
		}
	}
	for _, c := range h.Changes {
		i := slices.IndexFunc(h.Rows, func(r *Row) bool { return r.Ref == c.Ref })
		if c.Now == nil || !c.Found.IsZero() || i < 0 {
			continue
		}
		// The final read, which may be the first to look again, shows no delay.
		if c.Found, c.Now.Absent = h.Rows[i].Seen, c.Now.Seen; h.FinalRead != nil && !c.Now.Seen.Before(h.FinalRead.Start) {
			c.Now.Absent = c.Found
		}
	}
}
