package judge

import (
	"math"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
)

const bins = 20

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// measure adds the timings and the samples that reports show.
func (j *judge) measure(r *history.Result) {
	lags, partial := j.shelved.lags, false
	for _, w := range j.Calls {
		for _, row := range w.Rows {
			if j.ByTotals(w) {
				partial = true // which call a row belongs to is not known, and so neither is its lag
			} else if j.wasLookingFor(row) {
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
	r.Timelines = j.timelines()
}

// wasLookingFor reports whether the trail was being read when a row came. Otherwise it may have been there long before it was seen.
func (j *judge) wasLookingFor(r *match.Row) bool { return r.Seen.Sub(r.Absent) <= j.Audit.Settle }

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
