package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Without a marker, a row is known by the window in which it comes. Say that a log is written once a second, and the suite allows
// 300 ms. Three calls then get no row in time, and the fourth gets all four. It looks doubled, wrong in its action and wrong in
// its outcome. The run fails for the late rows, and shows nothing else about the calls that were made while those were on their way.

// withLateRows replaces the faults that late rows may have caused by one doubt for each rule.
func (j *judge) withLateRows(all []*fault) []*fault {
	if j.Audit == nil || j.ByMarker() {
		return all
	}
	var onTheirWay match.Timeline[*match.Work]
	// Within a step each call may get the row of the one before, and then none of those seems late.
	hasLateRows := map[int]bool{}
	for _, f := range all {
		if f.isLate() && f.Verdict == history.Fail && f.waiver == "" {
			hasLateRows[f.Step] = true
			for _, r := range f.Work.Rows {
				onTheirWay.Add(match.Span{From: f.Work.Window.From, To: r.Arrival.To}, f.Work)
			}
		}
	}
	var doubts []*fault
	all = slices.DeleteFunc(all, func(f *fault) bool {
		// A row with the call's key and another owner is wrong whichever call left it.
		hasItsKey := f.Row != nil && f.Work != nil && auditrow.HasKeyID(j.Audit, f.Work.Key) && slices.Contains(f.Row.Keys, f.Work.Key)
		mayBeCaused := (f.Rule.RestsOnMatching || f.Rule.Unsettles && !hasItsKey || f.Rule.Name == history.UnloggedRefusal) && !f.isLate() && f.waiver == "" &&
			(hasLateRows[f.Step] || f.Work != nil && onTheirWay.Covers(f.Work.Window) || f.Row != nil && onTheirWay.Covers(f.Row.Arrival))
		if mayBeCaused && !slices.ContainsFunc(doubts, func(d *fault) bool { return d.Rule == f.Rule && d.Step == f.Step }) {
			doubt := rules.Incomplete(f.Step, message.New("Late rows may have been taken for those of other calls. Raise audit.settle, leave it out, or map marker."))
			doubt.Rule, doubts = f.Rule, append(doubts, &fault{Fault: doubt})
		}
		return mayBeCaused
	})
	return append(all, doubts...)
}

func (f *fault) isLate() bool { return f.Aspect == rules.CameLate }
