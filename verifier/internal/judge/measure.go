package judge

import (
	"math"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// Limits that keep a result, and the report made from it, small.
const (
	mostMatches = 300
	bins        = 20
)

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// measure adds the timings and the samples that reports show.
func (j *judge) measure(r *history.Result) {
	lags, partial := j.shelved.lags, false
	for _, w := range j.Calls {
		for _, row := range w.Rows {
			if j.ByTotals(w) {
				partial = true // which call a row belongs to is not known, and so neither is its lag
			} else {
				lags = append(lags, max(0, row.Seen.Sub(w.Call.End)))
			}
		}
	}
	if len(lags) > 0 && !partial {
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
	latencies, span := j.shelved.latencies[step], j.shelved.spans[step]
	if latencies != nil {
		load.Outcomes[history.OutcomeOK] = len(latencies) // no others are shelved
	}
	for _, call := range j.History.Calls {
		if call.Step != step || !call.Concurrent {
			continue
		}
		span = widen(span, call.Interval)
		load.Outcomes[call.Outcome]++
		latencies = append(latencies, max(0, call.Duration()))
	}
	if span.Duration() <= 0 {
		return nil
	}
	load.Latency, load.PerSecond = spread(latencies), float64(len(latencies))/span.Duration().Seconds()
	return load
}

// widen returns the interval that covers both. The first may be zero.
func widen(span, by history.Interval) history.Interval {
	if span.Start.IsZero() || by.Start.Before(span.Start) {
		span.Start = by.Start
	}
	if by.End.After(span.End) {
		span.End = by.End
	}
	return span
}

// matches samples the matched rows, keeping room for the faulty ones.
func (j *judge) matches() (matches []history.Match) {
	room := map[bool]int{false: mostMatches, true: mostMatches / 3}
	for _, w := range j.Calls {
		faulty := j.hasFaultyRows(w)
		for _, row := range w.Rows[:min(len(w.Rows), room[faulty])] {
			sample := history.Match{Identity: w.Key.Identity, Row: row.Row, Faulty: faulty}
			if !j.ByTotals(w) {
				sample.Tool = w.Call.Tool
			}
			matches = append(matches, sample)
			room[faulty]--
		}
	}
	slices.SortStableFunc(matches, func(a, b history.Match) int { return map[bool]int{true: 1}[b.Faulty] - map[bool]int{true: 1}[a.Faulty] })
	return matches
}
