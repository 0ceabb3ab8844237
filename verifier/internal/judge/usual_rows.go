package judge

import (
	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
)

// Nobody tells explore how many rows a tool leaves. Its plain calls show that, and its other calls are held to it.
// That takes a marker: by window, a call may hold its neighbour's row.

// A habit is what the plain successes of a tool left.
type habit struct {
	rows   int
	calls  int
	varies bool
	// requests has their keys and arguments, and results their digests.
	requests map[habitual]bool
	results  map[string]bool
}

type habitual struct {
	key  int
	args string
}

// checkUsualRows finds a success that left fewer rows than the tool's plain calls did, although it
// had the same arguments or gave the same result.
func (j *judge) checkUsualRows() {
	if !j.Audit.Has(history.FieldMarker) {
		return
	}
	habits := map[string]*habit{}
	counts := func(w *match.Work) bool {
		return w.Call.Situation != "" && !w.Call.NoTool && w.Ending == outcome.Succeeded && w.Settled && w.Should.Least > 0 && len(w.Rows) > 0
	}
	for _, w := range j.Calls {
		if !counts(w) || w.Call.Situation != history.Plain || w.Call.With != "" {
			continue
		}
		h := habits[w.Call.Tool]
		if h == nil {
			h = &habit{rows: inTime(w), requests: map[habitual]bool{}, results: map[string]bool{}}
			habits[w.Call.Tool] = h
		}
		h.calls, h.varies = h.calls+1, h.varies || h.rows != inTime(w)
		h.requests[habitual{w.Key.Ref, outcome.ArgumentsOf(w.Call)}], h.results[w.Call.Digest] = true, true
	}
	j.rowsVary = map[string]bool{}
	for _, w := range j.Calls {
		h := habits[w.Call.Tool]
		if h == nil || !counts(w) || j.faulty[w] || inTime(w) == h.rows {
			continue
		}
		alike := h.requests[habitual{w.Key.Ref, outcome.ArgumentsOf(w.Call)}] ||
			h.results[w.Call.Digest] && !w.Call.Varied && !w.Call.IsPlain()
		if h.varies || h.calls < 2 || !alike || inTime(w) > h.rows || w.Call.Cancelled {
			j.rowsVary[w.Call.Tool] = true
			continue
		}
		j.faulty[w] = true
		j.report(history.MissingRow, history.Fail, w.Step, 1, func() history.Witness {
			return witness(w.Call, rowsOf(w), message.New("Each of %d plain calls of %s left %s, and this one left %d.", h.calls, w.Call.Tool, message.New("%d rows", h.rows), inTime(w)))
		})
	}
}

func inTime(w *match.Work) (rows int) {
	for _, r := range w.Rows {
		if r.Arrival.From <= w.Window.To {
			rows++
		}
	}
	return rows
}
