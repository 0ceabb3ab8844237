package judge

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Limits that keep a result, and the report made from it, small.
const (
	mostMatches = 300
	mostMarks   = 400
	bins        = 20
)

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// measure adds the timings and the samples that reports show.
func (j *judge) measure(r *history.Result) {
	var lags []time.Duration
	for _, w := range j.Calls {
		for _, row := range w.Rows {
			if !j.byTotals(w) && !row.Late {
				lags = append(lags, max(0, row.Seen.Sub(w.Call.End)))
			}
		}
	}
	if len(lags) > 0 {
		lag := spread(lags)
		r.Lag = &lag
	}
	for _, scenario := range r.Scenarios {
		for i, step := range scenario.Steps {
			if step.Verb == "load" {
				scenario.Steps[i].Load = j.load(step.ID)
			}
		}
	}
	r.Matches, r.Timelines = j.matches(), j.timelines()
}

func spread(durations []time.Duration) history.Spread {
	slices.Sort(durations)
	at := func(share float64) float64 {
		return milliseconds(durations[int(math.Ceil(share*float64(len(durations))))-1])
	}
	s := history.Spread{Count: len(durations), P50: at(0.5), P95: at(0.95), P99: at(0.99), Max: at(1), Histogram: make([]int, bins)}
	for _, d := range durations {
		s.Histogram[max(0, d)*bins/(durations[len(durations)-1]+1)]++
	}
	return s
}

func (j *judge) load(step int) *history.Load {
	load := &history.Load{Outcomes: map[history.Outcome]int{}}
	var latencies []time.Duration
	var span history.Interval
	for _, call := range j.History.Calls {
		if call.Step != step || !call.Concurrent {
			continue
		}
		if latencies == nil || call.Start.Before(span.Start) {
			span.Start = call.Start
		}
		if call.End.After(span.End) {
			span.End = call.End
		}
		load.Outcomes[call.Outcome]++
		latencies = append(latencies, max(0, call.Duration()))
	}
	if span.Duration() <= 0 {
		return nil
	}
	load.Latency, load.PerSecond = spread(latencies), float64(len(latencies))/span.Duration().Seconds()
	return load
}

// matches samples the matched rows, keeping room for the faulty ones.
func (j *judge) matches() (matches []history.Match) {
	room := map[bool]int{false: mostMatches, true: mostMatches / 3}
	for _, w := range j.Calls {
		faulty := j.faulty[w]
		for _, row := range w.Rows[:min(len(w.Rows), room[faulty])] {
			sample := history.Match{Identity: w.Key.Identity, Row: row.Row, Faulty: faulty}
			if !j.byTotals(w) {
				sample.Tool = w.Call.Tool
			}
			matches = append(matches, sample)
			room[faulty]--
		}
	}
	slices.SortStableFunc(matches, func(a, b history.Match) int { return map[bool]int{true: 1}[b.Faulty] - map[bool]int{true: 1}[a.Faulty] })
	return matches
}

// timelines thins out calls and rows evenly, and keeps every event and all that a finding names.
func (j *judge) timelines() (timelines []history.Timeline) {
	every := len(j.History.Calls)/mostMarks + 1
	add := func(key int, mark history.Mark, at time.Time) {
		identity := j.key(key).Identity
		i := slices.IndexFunc(timelines, func(t history.Timeline) bool { return t.Identity == identity })
		if i < 0 {
			i, timelines = len(timelines), append(timelines, history.Timeline{Identity: identity, Sampled: every > 1})
		}
		mark.Seconds = milliseconds(at.Sub(j.History.Run.Started)) / 1000
		timelines[i].Marks = append(timelines[i].Marks, mark)
	}
	faulty, shown := map[*history.Call]bool{}, 0
	for w, isFaulty := range j.faulty {
		faulty[w.Call] = isFaulty
	}
	seen := map[history.Outcome]int{}
	for _, call := range j.History.Calls {
		bad := faulty[call] || j.named[call] || len(j.observed) > 0 && j.observed[call.ID]
		if bad {
			shown++
		}
		if seen[call.Outcome]++; seen[call.Outcome] <= 20 || seen[call.Outcome]%every == 0 || j.named[call] || bad && shown <= mostMarks {
			add(call.Key, history.Mark{Kind: string(call.Outcome), Label: call.Tool, Faulty: bad}, call.Start)
		}
	}
	for i, row := range j.Rows {
		if w := row.Work; w != nil && w.Call != nil && (i%every == 0 || j.named[w.Call]) {
			add(w.Key.Ref, history.Mark{Kind: "row", Label: cmp.Or(row.Action, row.ID), Faulty: j.faulty[w]}, row.Seen)
		}
	}
	for _, x := range j.Extras[:min(len(j.Extras), mostMarks)] {
		add(x.Key.Ref, history.Mark{Kind: "row", Label: cmp.Or(x.Action, x.ID), Faulty: true}, x.Seen)
	}
	for _, r := range j.History.Revocations {
		add(r.Key, history.Mark{Kind: "revoke", Label: auditrow.KeyName(j.key(r.Key)).String()}, r.End)
	}
	for _, n := range j.History.Notices[:min(len(j.History.Notices), 100)] {
		if !n.Restart {
			add(n.Key, history.Mark{Kind: "notice", Label: n.Text}, n.At)
			continue
		}
		for i := range timelines {
			timelines[i].Marks = append(timelines[i].Marks, history.Mark{Kind: "restart", Label: n.Text, Seconds: milliseconds(n.At.Sub(j.History.Run.Started)) / 1000})
		}
	}
	return timelines
}
