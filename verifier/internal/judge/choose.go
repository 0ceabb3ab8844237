package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// Rules know nothing of each other, so one mistake in a log may break several. This file drops the faults that
// only repeat another, and sets aside those that a waiver covers.

// A fault is one that stands.
type fault struct {
	*rules.Fault
	// waiver is the reason for setting it aside. Parts are those of its parts that are not set aside, unless all are.
	waiver string
	parts  []rules.Part
}

func (j *judge) choose(reported []*rules.Fault) []*fault {
	all, ofWork, failedSteps := make([]*fault, len(reported)), map[*match.Work][]*fault{}, map[int]bool{}
	var ofRows []*fault
	for i, r := range reported {
		f := j.waive(r)
		if all[i] = f; f.waiver != "" {
			continue // it hides no other
		}
		if ofWork[f.Work] = append(ofWork[f.Work], f); f.Row != nil {
			ofRows = append(ofRows, f)
		}
		failedSteps[f.Step] = failedSteps[f.Step] || f.Verdict == history.Fail && f.Rule.Unsettles
	}
	all = slices.DeleteFunc(all, func(f *fault) bool {
		others := ofWork[f.Work]
		if f.Work == nil && f.GivesWayTo == nil {
			others = nil // there may be as many of those as there are rows
		} else if f.Work == nil {
			others = ofRows
		}
		return f.Echo && failedSteps[f.Step] || givesWay(f, others)
	})
	return j.withLateRows(j.withSharedKeys(j.withoutCoincidences(j.withoutBorrowedRows(all))))
}

func givesWay(f *fault, others []*fault) bool {
	isEarlier := true
	for _, other := range others {
		if other == f {
			isEarlier = false
			continue
		}
		// Two comparisons may find the same row lacking, or the same one doubled.
		isSame := isEarlier && other.Rule == f.Rule && f.Due > 0 && other.Due > 0
		saysItBetter := f.GivesWayTo != nil && (isSame || f.GivesWayTo(other.Fault)) || f.Work != nil && slices.Contains(other.Rule.Supersedes, f.Rule.Name)
		if other.Verdict.Worst(f.Verdict) == other.Verdict && saysItBetter {
			return true
		}
	}
	return false
}

// repeats counts how often explore made a call again, and how often that showed a fault of the rule.
type repeats struct{ made, showed int }

func (j *judge) repeatsOf(call *history.Call, isFaulty func(*match.Work) bool) (r repeats) {
	for _, w := range view.Repeats.Of(j.View)[call.ID] {
		if r.made++; isFaulty(w) {
			r.showed++
		}
	}
	return r
}

// withoutBorrowedRows drops, by window, what is wrong with the rows of a call whose repeats all fail for leaving none. Say that
// bob's call loses its row, and a late row of alice's comes while it waits. That looks like a wrong owner, until the call is made again.
func (j *judge) withoutBorrowedRows(all []*fault) []*fault {
	if j.ByMarker() || len(view.Repeats.Of(j.View)) == 0 {
		return all
	}
	leftNone := map[*match.Work]bool{}
	for _, f := range all {
		if f.Rule.Name == history.MissingRow && f.Verdict == history.Fail && f.waiver == "" && f.Work != nil && len(f.Work.Rows) == 0 {
			leftNone[f.Work] = true
		}
	}
	return slices.DeleteFunc(all, func(f *fault) bool {
		if f.Work == nil || f.Work.Call == nil || !f.Rule.RestsOnMatching && !f.Rule.Unsettles || leftNone[f.Work] {
			return false
		}
		r := j.repeatsOf(f.Work.Call, func(w *match.Work) bool { return leftNone[w] })
		return r.made > 0 && r.showed == r.made
	})
}

// withoutCoincidences drops a doubt about a stranger's row that came at the right moment, if the call was
// made again and most repeats had no such row. A fault repeats, and a coincidence does not.
func (j *judge) withoutCoincidences(all []*fault) []*fault {
	if len(view.Repeats.Of(j.View)) == 0 {
		return all
	}
	type showing struct {
		*match.Work
		aspect string
	}
	shown := map[showing]bool{}
	for _, f := range all {
		shown[showing{f.Work, f.Aspect}] = true
	}
	return slices.DeleteFunc(all, func(f *fault) bool {
		if !f.Chance || f.Verdict == history.Fail || f.Work == nil || f.Work.Call == nil {
			return false
		}
		first := f.Work
		if original := j.Call(first.Call.RepeatOf); original != nil {
			first = original
		}
		r := j.repeatsOf(first.Call, func(w *match.Work) bool { return shown[showing{w, f.Aspect}] })
		return r.made > 0 && (2*r.showed < r.made || !shown[showing{first, f.Aspect}] && r.showed < r.made)
	})
}
