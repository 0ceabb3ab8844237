package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// auditRules applies the rules that read the audit table.
func (j *judge) auditRules() {
	// accounted holds rows that one finding has explained, so that they raise no second.
	accounted := map[int]bool{}
	for _, s := range j.slots {
		j.rowRules(s)
		if j.h.FinalRead == nil || j.h.FinalRead.Start.Before(s.End.Add(j.audit.Settle)) {
			j.unsettled(s)
			continue
		}
		j.changedRows(s)
		j.count(s, accounted)
		j.refusalLogged(s)
	}
	for _, stray := range j.strays {
		if !accounted[stray.row.Ref] {
			j.extraRow(stray)
		}
	}
	j.revocationsLogged()
}

func (j *judge) unsettled(s *slot) {
	scenario := j.scenarioOf(s.step())
	// A run that could not read the table has said so once, with the cause.
	explained := slices.ContainsFunc(j.findings, func(f *history.Finding) bool { return f.StepID == 0 && f.Rule == history.Incomplete })
	if !j.unaudited[scenario] && !explained {
		j.doubtText(s.step(), "The audit table was not read after this call had settled, so its rows cannot be judged.")
	}
	j.unaudited[scenario] = true
}

// subject reads "get_vulnerability" or "500 concurrent calls with alice's key".
func (s *slot) subject() string {
	if call := s.call(); call != nil {
		return call.Tool
	}
	return fmt.Sprintf("%d concurrent calls with %s", len(s.calls), keyName(s.key))
}

func (s *slot) tallyLine() string {
	needed := printable.Count(s.need.Min, "row")
	if s.need.Open {
		needed = "at least " + needed
	}
	return fmt.Sprintf("%s should have left %s and left %d.", s.subject(), needed, s.counted)
}

func (j *judge) count(s *slot, accounted map[int]bool) {
	tally, mode := j.tally(s.step()), Mode(j.audit, s.key)
	if !s.need.Open && !s.refused {
		tally[history.ExtraRow] += len(s.calls)
	}
	switch {
	case s.short():
		s.faulty = true
		j.shortOfRows(s, accounted)
		return
	case s.need.Min > 0:
		j.countByAction(s)
		for _, call := range s.calls {
			if !j.blurred(s, call) {
				tally[history.MissingRow]++
			}
		}
	}
	switch {
	case !s.need.Open && s.counted > s.need.Min && (!s.refused || s.need.Min > 0 && mode == history.ByMarker):
		s.faulty = true
		j.fail(history.ExtraRow, s.step(), func() history.Witness {
			w := witness(s.call(), s.rows, s.tallyLine())
			for _, row := range w.Rows {
				w.Detail = append(w.Detail, j.says(row))
			}
			return w
		})
	case mode == history.ByOwner && s.need.Open && s.need.Min > 0 && s.call() != nil:
		if others := j.bystanders(s); len(others) > 0 {
			s.faulty = true
			j.doubt(history.MissingRow, s.step(), func() history.Witness {
				return witness(s.call(), others,
					fmt.Sprintf("%s may leave any number of rows, and others came in its window that might be its own.", s.subject()),
					j.says(others[0]), "Give it an exact number of rows, or map key_id or marker.")
			})
		}
	case mode == history.ByKey && s.need.Open && !j.nameless(s):
		j.keyless(s)
	}
}

// keyless doubts agents' rows without a key id near a call that is never short
// of rows, since nothing else would show that they are its own.
func (j *judge) keyless(s *slot) {
	others := slices.DeleteFunc(j.bystanders(s), func(row *history.Row) bool {
		return row.KeyID != "" || anonymous(row) || !markedAsAgent(j.audit, row) || row.Outcome == history.RowFailure && !s.failing || !j.fits(s, row)
	})
	if len(others) > 0 && !s.faulty {
		s.faulty = true
		j.doubt(history.WrongKey, s.step(), func() history.Witness {
			return witness(s.call(), others, fmt.Sprintf("%s may leave any number of rows, and an agent's row that names no key came in its window.", s.subject()), j.says(others[0]))
		})
	}
}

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
		j.claimLate(s, lacking, accounted)
		for _, row := range s.late[:min(len(s.late), 1)] {
			detail = append(detail, fmt.Sprintf("%s came more than %s after the call; if that is in order, raise audit.settle from %s.",
				rowName(j.audit, row), about(row.Absent.Sub(s.End)), j.audit.Settle))
		}
		for _, row := range others[:min(len(others), 3)] {
			detail = append(detail, "In its window, but not its own: "+j.says(row))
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

func (j *judge) extraRow(x stray) {
	// A failed call is never short of rows, so its misnamed one turns up here.
	for _, s := range j.slots {
		if !j.nameless(s) && s.need.Open && len(s.rows) == 0 && j.inTime(x.row, s.Interval) && Mode(j.audit, s.key) == history.ByKey && s.key != x.key {
			if rule, why := j.misnamed(s, x.row); rule != "" {
				j.fail(rule, s.step(), func() history.Witness { return witness(s.call(), []*history.Row{x.row}, why...) })
				return
			}
		}
	}
	verdict, step := history.Fail, j.stepAt(x.row.Seen)
	var call *history.Call
	original := j.original(x.row)
	if original != nil {
		original.faulty, step, call = true, original.step(), original.call()
	}
	refusal := slices.IndexFunc(j.slots, func(s *slot) bool {
		return s.refused && j.inTime(x.row, s.Interval) && Names(j.audit, s.key, x.row)
	})
	hint := ""
	if refusal >= 0 {
		step, call = j.slots[refusal].step(), j.slots[refusal].call()
		hint = "It came during a refused call. If refusals are logged, map audit.columns.outcome or give that step rows."
	} else if original != nil {
		hint = "It looks like a second copy of a row of " + original.subject() + "."
	}
	if Mode(j.audit, x.key) == history.ByOwner {
		verdict = history.Inconclusive
		hint += " Without key_id or marker it could also be another agent of the same person; map one of them."
	}
	j.report(history.ExtraRow, verdict, step, 1, func() history.Witness {
		w := witness(call, []*history.Row{x.row}, fmt.Sprintf("A row that belongs to no call is logged under %s.", keyName(x.key)), j.says(x.row))
		if hint != "" {
			w.Detail = append(w.Detail, strings.TrimSpace(hint))
		}
		return w
	})
}
