package check

import (
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// CallIDs returns the run's call ids that a marker contains.
func CallIDs(run *history.Run, marker string) (ids []string) {
	for run.CallPrefix != "" {
		at := strings.Index(marker, run.CallPrefix)
		if at < 0 || len(marker)-at < run.CallIDLength {
			break
		}
		if id := marker[at : at+run.CallIDLength]; !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		marker = marker[at+len(run.CallPrefix):]
	}
	return ids
}

func (j *judge) matchByMarker() {
	byID := make(map[string]*slot, len(j.slots))
	for _, s := range j.slots {
		byID[s.calls[0].ID] = s
	}
	var unmarked []*history.Row
	for _, row := range j.rows {
		ids := CallIDs(&j.h.Run, row.Marker)
		for _, id := range ids {
			switch s := byID[id]; {
			case s == nil:
				j.setUp[row.Ref] = true
			case s.short() && row.Absent.After(s.End.Add(j.audit.Settle)):
				s.late, j.owner[row.Ref] = append(s.late, row), s
			default:
				s.take(row)
				j.owner[row.Ref] = s
			}
		}
		if ids == nil && row.KeyID != "" && isAgent(j.audit, row) && row.Outcome != history.RowFailure {
			unmarked = append(unmarked, row)
		}
	}
	// A retry that lost its marker still names the key, and nobody else holds a
	// key that the run issued.
	for _, row := range unmarked {
		i := slices.IndexFunc(j.h.Keys, func(k *history.Key) bool { return k.Issued && k.ID == row.KeyID })
		if i >= 0 && !j.explainedByPhase(row) {
			j.strays = append(j.strays, stray{row, j.h.Keys[i]})
		}
	}
}

// unmarkedFor returns rows of the slot's window that name its key but no call.
func (j *judge) unmarkedFor(s *slot, accounted map[int]bool) []*history.Row {
	return slices.DeleteFunc(j.bystanders(s), func(row *history.Row) bool { return accounted[row.Ref] || !Names(j.audit, s.key, row) })
}
