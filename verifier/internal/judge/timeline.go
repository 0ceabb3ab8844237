package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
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
		mark.Seconds = seconds(at)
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
	for i, row := range j.Rows {
		if w := row.Work; w != nil && w.Call != nil && (i%every == 0 || naming[w.Call] > 0) {
			add(w.Key.Ref, history.Mark{Kind: "row", Label: cmp.Or(row.Action, row.ID), Faulty: isBad(w) && j.hasFaultyRows(w) || j.faultyRows[row.Ref]}, row.Seen)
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

// A period is the time of one key's concurrent calls in one step.
type period struct {
	history.Interval
	key, step int
	faulty    bool
}

// faultyPeriods returns those in which some call has a finding, and it cannot be told which.
func (j *judge) faultyPeriods() (periods []*period) {
	known := map[[2]int]*period{}
	for _, w := range j.Calls {
		if !j.ByTotals(w) {
			continue
		}
		id := [2]int{w.Key.Ref, w.Step}
		if known[id] == nil {
			known[id] = &period{Interval: w.Call.Interval, key: w.Key.Ref, step: w.Step}
			periods = append(periods, known[id])
		}
		known[id].End, known[id].faulty = w.Call.End, known[id].faulty || j.hasFaultyRows(w)
	}
	return slices.DeleteFunc(periods, func(p *period) bool { return !p.faulty })
}
