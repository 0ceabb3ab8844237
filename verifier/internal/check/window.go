package check

import (
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
)

func isAgent(audit *history.Audit, row *history.Row) bool {
	return row.ActorType == audit.ActorType || !audit.Has(history.FieldActorType)
}

func markedAsAgent(audit *history.Audit, row *history.Row) bool {
	return audit.Has(history.FieldActorType) && isAgent(audit, row)
}

func anonymous(row *history.Row) bool {
	return row.KeyID == "" && (row.UserID == "" || row.UserID == "0") && row.Email == ""
}

// ownerFields reports by which fields the table can name the key's owner.
func ownerFields(audit *history.Audit, key *history.Key) (byID, byEmail bool) {
	return key.UserID != "" && audit.Has(history.FieldUserID), key.Email != "" && audit.Has(history.FieldEmail)
}

// namesOwner reports whether the row has the owner's id or email. One is
// enough, so that a row with the other one wrong is claimed and then found out.
func namesOwner(audit *history.Audit, key *history.Key, row *history.Row) bool {
	byID, byEmail := ownerFields(audit, key)
	return byID && row.UserID == key.UserID || byEmail && row.Email == key.Email || !byID && !byEmail
}

// Names reports whether, matching by window, the row can be one of the key's.
func Names(audit *history.Audit, key *history.Key, row *history.Row) bool {
	if key.ID != "" && audit.Has(history.FieldKeyID) {
		return row.KeyID == key.ID
	}
	return isAgent(audit, row) && namesOwner(audit, key, row)
}

// Alike reports whether rows of the two keys can be mistaken for each other.
func Alike(audit *history.Audit, a, b *history.Key) bool {
	rowOf := func(k *history.Key) *history.Row {
		return &history.Row{ActorType: audit.ActorType, UserID: k.UserID, Email: k.Email, KeyID: k.ID}
	}
	return a.Ref == b.Ref || Names(audit, a, rowOf(b)) || Names(audit, b, rowOf(a))
}

// matchByWindow goes through the reads in order. Each offers its rows to the
// slots whose windows are open, those with the strongest claim first.
func (j *judge) matchByWindow() {
	var open []*slot
	waiting := j.slots
	for rows := j.rows; len(rows) > 0; {
		n := 1
		for n < len(rows) && rows[n].Seen.Equal(rows[0].Seen) {
			n++
		}
		batch := rows[:n]
		rows = rows[n:]
		for len(waiting) > 0 && !waiting[0].Start.After(batch[0].Seen) {
			open, waiting = append(open, waiting[0]), waiting[1:]
		}
		j.offer(batch, open)
		open = slices.DeleteFunc(open, func(s *slot) bool {
			full := !s.short() && !s.need.Open && !s.failing
			return full || batch[0].Absent.After(s.End.Add(j.audit.Settle))
		})
	}
}

func (j *judge) offer(batch []*history.Row, open []*slot) {
	give := func(row *history.Row, wants func(*slot) bool) {
		for _, s := range open {
			if j.owner[row.Ref] == nil && wants(s) && j.inTime(row, s.Interval) && j.mayOwn(s, row) {
				s.take(row)
				j.owner[row.Ref] = s
			}
		}
	}
	for _, row := range batch {
		if row.Outcome == history.RowFailure {
			give(row, func(s *slot) bool { return s.failing && len(s.rows) < len(s.calls) && j.fits(s, row) })
			give(row, func(s *slot) bool { return s.failing && len(s.rows) < len(s.calls) })
			give(row, func(s *slot) bool { return s.failing })
		}
	}
	// A late duplicate may come in the same read as the next call's own row.
	// Taking rows that fit first leaves the duplicate over, not the good row.
	for _, row := range batch {
		give(row, func(s *slot) bool { return s.short() && j.fits(s, row) })
	}
	for _, row := range batch {
		fitsOpen := func(s *slot) bool { return !s.refused && s.need.Open && j.fits(s, row) }
		if j.h.Run.Recorded {
			give(row, fitsOpen) // only a real client starts a call before the last one has its rows
		}
		give(row, (*slot).short)
		give(row, func(s *slot) bool { return s.refused && s.allowed != history.Count{} && len(s.rows) < len(s.calls) })
		give(row, fitsOpen)
		give(row, func(s *slot) bool {
			return !s.refused && s.need.Open || s.refused && (s.allowed.Open || len(s.rows) < s.allowed.Min)
		})
		if j.owner[row.Ref] == nil {
			j.leftOver(row)
		}
	}
}

func (j *judge) mayOwn(s *slot, row *history.Row) bool {
	if s.refused {
		// A backend need not know whose a bad key was.
		byID, byEmail := ownerFields(j.audit, s.key)
		return anonymous(row) || Names(j.audit, s.key, row) && (byID || byEmail || s.key.ID != "") ||
			row.KeyID == "" && row.Outcome == history.RowFailure && namesOwner(j.audit, s.key, row)
	}
	return Names(j.audit, s.key, row)
}

// fits reports whether the row has an action that one of the slot's tools may have.
func (j *judge) fits(s *slot, row *history.Row) bool {
	if len(j.audit.Actions) == 0 {
		return true
	}
	return slices.ContainsFunc(s.calls, func(call *history.Call) bool {
		actions, known := j.actionsOf(call.Tool)
		return !known || slices.Contains(actions, row.Action)
	})
}

func (j *judge) actionsOf(tool string) ([]string, bool) {
	if actions, ok := j.audit.Actions[tool]; ok {
		return actions, true
	}
	actions, ok := j.audit.Actions["*"]
	return actions, ok
}

// leftOver decides what a row is that no open slot took.
func (j *judge) leftOver(row *history.Row) {
	if j.explainedByPhase(row) {
		j.setUp[row.Ref] = true
		return
	}
	if !isAgent(j.audit, row) {
		return
	}
	for _, key := range slices.Backward(j.h.Keys) {
		// An identity that has only ever been refused, such as one with a dummy
		// key and no owner, must not be charged with everybody's rows.
		if Names(j.audit, key, row) && (Mode(j.audit, key) == history.ByKey || j.worked(key.Ref)) {
			j.strays = append(j.strays, stray{row: row, key: key})
			return
		}
	}
}

// bystanders returns the rows of the slot's window that belong to nothing.
func (j *judge) bystanders(s *slot) (rows []*history.Row) {
	first, _ := slices.BinarySearchFunc(j.rows, s, func(row *history.Row, s *slot) int { return row.Seen.Compare(s.Start) })
	for _, row := range j.rows[first:] {
		if !j.inTime(row, s.Interval) {
			break
		}
		if j.owner[row.Ref] == nil && !j.setUp[row.Ref] {
			rows = append(rows, row)
		}
	}
	return rows
}
