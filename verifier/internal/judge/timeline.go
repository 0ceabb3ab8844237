package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// mostMarks is about how many calls a timeline shows.
const mostMarks = 400

// timelines thins out calls and rows evenly, the faulty ones too. It keeps every event and each call that a finding names.
func (j *judge) timelines() (timelines []history.Timeline) {
	every := len(j.History.Calls)/mostMarks + 1
	seconds := func(at time.Time) float64 { return milliseconds(at.Sub(j.History.Run.Started)) / 1000 }
	add := func(key int, mark history.Mark, at time.Time) {
		identity := j.Key(key).Identity
		i := slices.IndexFunc(timelines, func(t history.Timeline) bool { return t.Identity == identity })
		if i < 0 {
			i, timelines = len(timelines), append(timelines, history.Timeline{Identity: identity, Sampled: every > 1 || j.shelved.calls > 0})
		}
		mark.Seconds = max(0, seconds(at))
		timelines[i].Marks = append(timelines[i].Marks, mark)
	}
	// A finding is known by its number, from 1: the one that names the call, or else its step's first.
	naming, ofStep := map[*history.Call]int{}, map[int]int{}
	for i, f := range slices.Backward(j.findings) {
		ofStep[f.StepID] = i + 1
		for _, w := range f.Witnesses {
			naming[w.Call] = i + 1
		}
	}
	// Where calls are reconciled by totals, one that is short of a row only stands for its period.
	faults := 0
	isBad := func(w *match.Work) bool { return j.isFaulty(w) && (!j.ByTotals(w) || !j.hasFaultyRows(w)) }
	for _, w := range j.Calls {
		if isBad(w) {
			faults++
		}
	}
	for _, period := range j.faultyPeriods() {
		add(period.key, history.Mark{Kind: "period", Until: seconds(period.End), Finding: ofStep[period.step]}, period.Start)
	}
	seen, shown := map[history.Outcome]int{}, 0
	for _, w := range j.Calls {
		call, bad := w.Call, isBad(w)
		mark := history.Mark{Kind: string(call.Outcome), Label: call.Tool, Faulty: bad}
		if bad {
			shown, mark.Finding = shown+1, cmp.Or(naming[call], ofStep[call.Step])
		}
		if seen[call.Outcome]++; seen[call.Outcome] <= 20 || seen[call.Outcome]%every == 0 || naming[call] > 0 || bad && shown%(faults/mostMarks+1) == 0 && shown <= 2*max(faults, mostMarks) {
			add(call.Key, mark, call.Start)
		}
	}
	isLate := func(r *match.Row) bool { return ofStep[r.Work.Step] > 0 && view.Overdue.Of(j.View)[r] }
	for i, row := range j.Rows {
		if w := row.Work; w != nil && w.Call != nil && (i%every == 0 || naming[w.Call] > 0 || isLate(row)) {
			add(w.Key.Ref, history.Mark{Kind: "row", Label: cmp.Or(row.Action, row.ID), Faulty: isBad(w) && j.hasFaultyRows(w) || j.faultyRows[row.Ref] || isLate(row)}, row.Seen)
		}
	}
	for _, x := range j.Extras[:min(len(j.Extras), mostMarks)] {
		add(x.Key.Ref, history.Mark{Kind: "row", Label: cmp.Or(x.Action, x.ID), Faulty: true}, x.Seen)
	}
	for _, r := range j.History.Revocations {
		add(r.Key, history.Mark{Kind: "revoke", Label: auditrow.KeyName(j.Key(r.Key)).String()}, r.End)
	}
	for _, n := range j.History.Notices[:min(len(j.History.Notices), 100)] {
		if n.Lost && n.Key == 0 {
			continue
		} else if !n.Restart {
			add(n.Key, history.Mark{Kind: "notice", Label: n.Text}, n.At)
			continue
		}
		for i := range timelines {
			timelines[i].Marks = append(timelines[i].Marks, history.Mark{Kind: "restart", Label: n.Text, Seconds: seconds(n.At)})
		}
	}
	return timelines
}

// A period is a time in which one of a key's concurrent calls has a finding, and it cannot be told which.
type period struct {
	history.Interval
	key, step int
}

// faultyPeriods returns the time around the calls that the totals leave short. A row that came late is marked itself.
func (j *judge) faultyPeriods() (periods []*period) {
	failed, latest := map[[2]int]bool{}, map[[2]int]*period{}
	for _, w := range j.Calls {
		if id := [2]int{w.Key.Ref, w.Step}; j.ByTotals(w) {
			failed[id] = failed[id] || j.hasFaultyRows(w)
		}
	}
	for _, w := range j.Calls {
		id, isLate := [2]int{w.Key.Ref, w.Step}, slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return r.Late })
		if !j.ByTotals(w) || !failed[id] || w.Lacks == 0 && (isLate && len(view.Overdue.Of(j.View)) > 0 || !isLate && !j.hasFaultyRows(w)) {
			continue
		}
		around := history.Interval{Start: w.Call.Start.Add(-j.Audit.Settle), End: w.Call.End.Add(j.Audit.Settle)}
		if p := latest[id]; p != nil && !around.Start.After(p.End) {
			p.Interval = widen(p.Interval, around)
		} else {
			latest[id] = &period{around, w.Key.Ref, w.Step}
			periods = append(periods, latest[id])
		}
	}
	return periods
}
