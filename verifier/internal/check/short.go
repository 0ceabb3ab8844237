package check

import (
	"fmt"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// shortOfRows reports a slot that lacks rows. By window, a row with the wrong
// name on it looks like a missing one, so the nearest bystander names the finding.
func (j *judge) shortOfRows(s *slot, accounted map[int]bool) {
	var others []*history.Row
	if Mode(j.audit, s.key) != history.ByMarker {
		others = slices.DeleteFunc(j.bystanders(s), func(row *history.Row) bool { return accounted[row.Ref] })
		slices.SortStableFunc(others, func(a, b *history.Row) int { return j.nearness(s, b) - j.nearness(s, a) })
	}
	rule, detail, lacking := history.MissingRow, []string{s.tallyLine()}, s.need.Min-s.counted
	if len(others) > 0 && !s.refused {
		if named, why := j.misnamed(s, others[0]); named != "" {
			rule, detail = named, append(why, "It came in the call's window, which lacks a row of its own.")
			for _, row := range others[:min(lacking, len(others))] {
				accounted[row.Ref] = true
			}
			others = others[:1]
		}
	}
	if rule == history.MissingRow {
		if Mode(j.audit, s.key) == history.ByMarker && !s.calls[0].Concurrent {
			others = j.unmarkedFor(s, accounted)
			others = others[:min(lacking, len(others))]
			for _, row := range others {
				accounted[row.Ref], lacking = true, lacking-1
				detail = append(detail, fmt.Sprintf("%s may be its own, but has the marker %s; check that ${call.id} reaches that column.", rowName(j.audit, row), quote(row.Marker)))
			}
		}
		if len(j.rows) == 0 {
			detail = append(detail, "No row at all came during the run. If the table has new ones, check audit.where and audit.timezone or, where ids are out of order, set audit.columns.id to null.")
		}
		j.claimLate(s, lacking, accounted)
		for _, row := range s.late[:min(len(s.late), 1)] {
			detail = append(detail, fmt.Sprintf("%s came more than %s after the call; if that is in order, raise audit.settle from %s.",
				rowName(j.audit, row), about(row.Absent.Sub(s.End)), j.audit.Settle))
		}
		for _, row := range others[:min(len(others), 3)] {
			if Mode(j.audit, s.key) != history.ByMarker {
				detail = append(detail, "In its window, but not its own: "+j.says(row))
			}
		}
	}
	j.report(rule, history.Fail, s.step(), max(1, min(lacking, len(s.calls))), func() history.Witness {
		return witness(s.call(), slices.Concat(s.late, others, s.rows), detail...)
	})
}

// claimLate pairs a short slot with strays that came after its window.
func (j *judge) claimLate(s *slot, lacking int, accounted map[int]bool) {
	for _, stray := range j.strays {
		if len(s.late) < lacking && !accounted[stray.row.Ref] && stray.row.Seen.After(s.End) && Names(j.audit, s.key, stray.row) {
			s.late, accounted[stray.row.Ref] = append(s.late, stray.row), true
		}
	}
}

// nearness scores how much a bystander looks like the slot's own row.
func (j *judge) nearness(s *slot, row *history.Row) (score int) {
	for _, clue := range []struct {
		holds  bool
		weight int
	}{
		{namesOwner(j.audit, s.key, row), 4},
		{isAgent(j.audit, row), 3},
		{j.isRunKey(row.KeyID), 3},
		{row.KeyID == "", 1},
		{j.fits(s, row), 2},
	} {
		if clue.holds {
			score += clue.weight
		}
	}
	return score
}

func (j *judge) isRunKey(id string) bool {
	return id != "" && slices.ContainsFunc(j.h.Keys, func(k *history.Key) bool { return k.ID == id })
}

// misnamed returns the rule that the row breaks if it is taken as the slot's
// own, or nothing if it is plainly somebody else's.
func (j *judge) misnamed(s *slot, row *history.Row) (history.Rule, []string) {
	ours, agent := namesOwner(j.audit, s.key, row), isAgent(j.audit, row)
	byKey := Mode(j.audit, s.key) == history.ByKey
	var rule history.Rule
	switch {
	case !j.fits(s, row):
		return "", nil
	case ours && !agent:
		rule = history.WrongActorType
	case ours && row.KeyID == "" && len(missingFields(j.audit, row)) > 0:
		rule = history.MissingMetadata
	case ours:
		rule = history.WrongKey
	case agent && (!byKey || row.KeyID == "" || j.isRunKey(row.KeyID)):
		rule = history.WrongOwner
	default:
		return "", nil
	}
	return rule, j.explain(rule, s, row)
}
