package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// extraRow reports a row that names one of the run's keys and belongs to nothing.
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
		return s.refused && j.within(s, x.row)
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
