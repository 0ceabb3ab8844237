package check

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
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
	for _, call := range j.h.Calls {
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
	return matches
}

// timelines thins out calls and rows evenly, and keeps every revocation.
func (j *judge) timelines() (timelines []history.Timeline) {
	add := func(key int, kind string, at time.Time, label string) {
		identity := j.key(key).Identity
		i := slices.IndexFunc(timelines, func(t history.Timeline) bool { return t.Identity == identity })
		if i < 0 {
			i, timelines = len(timelines), append(timelines, history.Timeline{Identity: identity})
		}
		timelines[i].Marks = append(timelines[i].Marks, history.Mark{Kind: kind, Seconds: milliseconds(at.Sub(j.h.Run.Started)) / 1000, Label: label})
	}
	seen := map[history.Outcome]int{}
	for _, call := range j.h.Calls {
		if seen[call.Outcome]++; seen[call.Outcome] <= 20 || seen[call.Outcome]%(len(j.h.Calls)/mostMarks+1) == 0 {
			add(call.Key, string(call.Outcome), call.Start, call.Tool)
		}
	}
	for i, row := range j.Rows {
		if w := row.Writer; w != nil && w.Call != nil && i%(len(j.Calls)/mostMarks+1) == 0 {
			add(w.Key.Ref, "row", row.Seen, cmp.Or(row.Action, row.ID))
		}
	}
	for _, r := range j.h.Revocations {
		add(r.Key, "revoke", r.End, keyName(j.key(r.Key)))
	}
	for _, n := range j.h.Notices[:min(len(j.h.Notices), 100)] {
		add(n.Key, "notice", n.At, n.Text)
	}
	return timelines
}
