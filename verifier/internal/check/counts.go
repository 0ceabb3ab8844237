package check

import (
	"fmt"
	"slices"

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
		j.countWithoutBorrowed(s)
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
