package judge

import (
	"fmt"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// A slice is as much of the history as it takes to judge a fault, and how many findings it has without one.
type slice struct {
	*history.History
	findings map[history.Rule]int
}

func newSlice(h *history.History) *slice { return &slice{h, countFindings(h)} }

func countFindings(h *history.History) map[history.Rule]int {
	counts := map[history.Rule]int{}
	for _, f := range applyRules(h).findings {
		counts[f.Rule] += f.Count
	}
	return counts
}

type slicer struct {
	*judge
	slices map[string]*slice
}

// sliceFor cuts the history down. By marker, a tool's calls depend only on those for the same object. By window they
// depend on all, so only a load is cut, to its start. A revocation takes the calls of its key, and no rows.
func (s *slicer) sliceFor(t trial) *slice {
	name, near, named := "", func(*history.Call) bool { return true }, t.work.Call.Objects
	if made := s.MadeBy(t.work.Call); made != "" {
		named = []string{made}
	}
	switch call := t.work.Call; {
	case t.at == nil:
		name, near = fmt.Sprint("key ", call.Key), func(c *history.Call) bool { return c.Key == call.Key && c.Outcome == history.OutcomeRefused }
	case s.ByMarker() && t.Throughout:
		name, near = "failures", func(c *history.Call) bool { return c.Outcome == history.OutcomeError }
	case s.ByMarker():
		name, near = fmt.Sprint("tool ", call.Tool, named), func(c *history.Call) bool { return c.Tool == call.Tool }
	}
	isForItsObject := func(c *history.Call) bool {
		return t.at != nil && !t.Throughout && s.ByMarker() && (slices.ContainsFunc(c.Objects, func(o string) bool { return slices.Contains(named, o) }) ||
			c.Intent == history.Created && slices.Contains(named, s.MadeBy(c)))
	}
	if known := s.slices[name]; known != nil && slices.Contains(known.Calls, t.work.Call) {
		return known
	}
	most := mostSliced
	if name != "" {
		most /= 10 // there is such a slice for each tool and key
	}
	h := *s.History
	h.Observations, h.Changes, h.Listings, h.Calls = nil, nil, nil, nil
	var rows []*history.Row
	for _, w := range s.Calls {
		if w == t.work || near(w.Call) && len(h.Calls) < most || isForItsObject(w.Call) && len(h.Calls) < 2*most {
			h.Calls, rows = append(h.Calls, w.Call), append(rows, view.RowsOf(w)...)
		}
	}
	switch {
	case t.at == nil:
		h.Run.Audit, h.Run.Grace, h.Rows = nil, 0, nil // a key that worked on would have been probed until its grace was over
	case name != "":
		h.Rows, h.Phases, h.Revocations = slices.SortedFunc(slices.Values(rows), func(a, b *history.Row) int { return a.Ref - b.Ref }), nil, nil
	case len(h.Calls) < len(s.Calls):
		kept := map[*history.Call]bool{}
		for _, call := range h.Calls {
			kept[call] = true
		}
		h.Rows = nil
		for _, r := range s.Rows {
			if r.Work == nil && len(h.Rows) < 2*mostSliced || r.Work != nil && (r.Work.Call == nil || kept[r.Work.Call]) {
				h.Rows = append(h.Rows, r.Row)
			}
		}
	}
	s.slices[name] = newSlice(&h)
	return s.slices[name]
}

// notices reports whether the slice has more findings of some rule with the fault in it.
func (s *slice) notices(j *judge, t trial) bool {
	h := *s.History
	if t.at == nil {
		changed := *t.work.Call
		t.Call(&changed)
		h.Calls = slices.Clone(h.Calls)
		h.Calls[slices.Index(h.Calls, t.work.Call)] = &changed
		return slices.ContainsFunc(applyRules(&h).findings, func(f *finding) bool {
			return f.Rule == history.RevokedKeyAccepted && f.Verdict == history.Fail
		})
	}
	struck := map[int]*match.Work{t.at.Ref: t.work}
	for i := 0; t.Throughout && i < len(j.Calls); i++ {
		if w := j.Calls[i]; len(w.Rows) > 0 && t.Suits(j.View, w, w.Rows[0]) {
			struck[w.Rows[0].Ref] = w
		}
	}
	h.Rows = nil
	for _, row := range s.Rows {
		if struck[row.Ref] == nil {
			h.Rows = append(h.Rows, row)
			continue
		}
		for _, planted := range t.Row(j.View, struck[row.Ref], *row) {
			h.Rows = append(h.Rows, &planted)
		}
	}
	slices.SortStableFunc(h.Rows, func(a, b *history.Row) int { return a.Seen.Compare(b.Seen) })
	for rule, n := range countFindings(&h) {
		if n > s.findings[rule] {
			return true
		}
	}
	return false
}
