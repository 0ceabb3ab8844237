package view

import (
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
)

// Overdue has the rows of concurrent calls that were still absent a settling time after their own time. Where only
// totals are compared, those are the late ones. The database's clock may be off, so a row is held against the usual one.
var Overdue = NewFact(func(v *View) map[*match.Row]bool {
	var lags []time.Duration
	var rows []*match.Row
	for _, r := range v.Rows {
		if r.Work != nil && r.Work.Call != nil && v.ByTotals(r.Work) && !r.Time.IsZero() {
			rows, lags = append(rows, r), append(lags, r.Absent.Sub(r.Time))
		}
	}
	slices.Sort(lags)
	overdue := map[*match.Row]bool{}
	for _, r := range rows {
		// A time in whole seconds may be up to one early.
		if r.Absent.Sub(r.Time)-lags[len(lags)/2] > v.Audit.Settle+roundingOf(r.Time) {
			overdue[r] = true
		}
	}
	return overdue
})

func roundingOf(t time.Time) time.Duration {
	if t.Nanosecond() == 0 {
		return time.Second
	}
	return 0
}
