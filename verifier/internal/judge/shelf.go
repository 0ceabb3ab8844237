package judge

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A large load does not fit in memory, so most of its calls are judged a part at a time. No rule knows of that.
// The history is judged with a part and without it. If both times the same is found, the part has only added to
// what was examined: that is counted, and the part is put away. Otherwise the calls that made the difference
// join the history. In the end the history has every call that a finding needs, and is judged as any other.

// A Shelf has the calls and rows that a history lacks, in parts. Each part has whole calls with their rows.
type Shelf interface {
	Len() int
	Part(n int) (*history.History, error)
}

// mostJoined is how many calls may join the history one part at a time. Each is judged again with
// every later part, so beyond that it is quicker to read them all.
const mostJoined = 50_000

// shelved is what the calls that were put away add to a result.
type shelved struct {
	calls, rows int
	examined    map[int]map[history.Rule]int
	coverage    map[string]history.ToolCoverage
	lags        []time.Duration
	latencies   map[int][]time.Duration
	spans       map[int]history.Interval
	cases       map[shelvedCase]int
}

// A shelvedCase is what a finding's pattern needs to know of such a call.
type shelvedCase struct {
	history.Case
	step       int
	examinedBy uint64
}

// WithShelf is Judge for a history of which some calls are on a shelf.
func WithShelf(h *history.History, shelf Shelf) (*history.Result, error) {
	if shelf.Len() == 0 {
		return Judge(h), nil
	}
	j, err := applyRulesInParts(h, shelf)
	if err != nil {
		return nil, err
	}
	return j.conclude(), nil
}

func applyRulesInParts(h *history.History, shelf Shelf) (*judge, error) {
	// joined has the ids of the shelf's calls that the history has now.
	kept, away, joined := applyRules(h), shelved{}, map[string]bool{}
	asked := kept.openQuestions()
	for n := 0; n < shelf.Len(); n++ {
		if len(joined) > mostJoined {
			return applyRulesToAll(h, shelf)
		}
		part, err := shelf.Part(n)
		if err != nil {
			return nil, err
		}
		part = only(part, &h.Run, func(id string) bool { return !joined[id] })
		whole, before := applyRules(with(kept.History, part)), kept
		needed := whole.neededOf(part, kept.History)
		if len(needed) > 0 {
			kept = applyRules(with(before.History, only(part, &h.Run, func(id string) bool { return needed[id] })))
		}
		if !kept.findsTheSame(whole) {
			kept = whole
			for _, call := range part.Calls {
				needed[call.ID] = true
			}
		}
		maps.Copy(joined, needed)
		away.add(whole, kept, part, needed)
		if n == shelf.Len()-1 && kept.openQuestions() != asked {
			n, away, asked = -1, shelved{}, kept.openQuestions()
		}
	}
	kept.include(away)
	return kept, nil
}

// openQuestions counts what rules hold every call against. If there is more of that, the parts that were put away are read again.
func (j *judge) openQuestions() [2]int { return [2]int{len(j.report.Learned), len(j.report.Needed)} }

// applyRulesToAll judges the history with all parts at once.
func applyRulesToAll(h *history.History, shelf Shelf) (*judge, error) {
	all := &history.History{}
	for n := range shelf.Len() {
		part, err := shelf.Part(n)
		if err != nil {
			return nil, err
		}
		all.Calls, all.Rows = append(all.Calls, part.Calls...), append(all.Rows, part.Rows...)
	}
	return applyRules(with(h, all)), nil
}

// with returns a history that has a part's calls and rows too.
func with(h, part *history.History) *history.History {
	both := *h
	both.Calls, both.Rows = slices.Concat(h.Calls, part.Calls), slices.Concat(h.Rows, part.Rows)
	slices.SortStableFunc(both.Calls, func(a, b *history.Call) int { return a.End.Compare(b.End) })
	slices.SortFunc(both.Rows, func(a, b *history.Row) int { return cmp.Compare(a.Ref, b.Ref) })
	return &both
}

// only returns the calls of a part whose ids are wanted, and their rows.
func only(part *history.History, run *history.Run, wanted func(id string) bool) *history.History {
	return &history.History{
		Calls: slices.DeleteFunc(slices.Clone(part.Calls), func(c *history.Call) bool { return !wanted(c.ID) }),
		Rows:  slices.DeleteFunc(slices.Clone(part.Rows), func(r *history.Row) bool { return !slices.ContainsFunc(auditrow.CallIDs(run, r.Marker), wanted) }),
	}
}

// neededOf returns the ids of the part's calls that a finding is about, or that the rest of
// the history speaks of: by a row that came later, a change of their own rows, or an observation.
func (j *judge) neededOf(part, rest *history.History) map[string]bool {
	spokenOf, changed, inPart := map[string]bool{}, map[int]bool{}, map[*history.Call]bool{}
	for _, o := range rest.Observations {
		spokenOf[o.Call] = true
	}
	for _, f := range j.faults {
		if f.Work != nil && f.Work.Call != nil {
			spokenOf[f.Work.Call.ID] = true
		}
	}
	for _, row := range rest.Rows {
		for _, id := range auditrow.CallIDs(&rest.Run, row.Marker) {
			spokenOf[id] = true
		}
	}
	for _, c := range rest.Changes {
		changed[c.Ref] = true
	}
	for _, call := range part.Calls {
		inPart[call] = true
	}
	needed := map[string]bool{}
	for _, w := range j.Calls {
		if inPart[w.Call] && (spokenOf[w.Call.ID] || j.report.Needed[w] ||
			slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return changed[r.Ref] })) {
			needed[w.Call.ID] = true
		}
	}
	return needed
}

// findsTheSame reports whether two judges have as many of each finding, and have learned the same.
func (j *judge) findsTheSame(other *judge) bool {
	counts := func(j *judge) map[group]int {
		all := map[group]int{}
		for _, f := range slices.Concat(j.findings, j.waived) {
			all[f.group()] = f.Count
		}
		return all
	}
	return maps.Equal(counts(j), counts(other)) && reflect.DeepEqual(rules.Revocations(j.View), rules.Revocations(other.View)) && maps.Equal(j.report.Learned, other.report.Learned)
}

// add counts the calls of a part that whole has judged, and kept has not.
func (s *shelved) add(whole, kept *judge, part *history.History, needed map[string]bool) {
	if s.examined == nil {
		s.examined, s.coverage = map[int]map[history.Rule]int{}, map[string]history.ToolCoverage{}
		s.latencies, s.spans, s.cases = map[int][]time.Duration{}, map[int]history.Interval{}, map[shelvedCase]int{}
	}
	for step, counts := range whole.report.Examined {
		if s.examined[step] == nil {
			s.examined[step] = map[history.Rule]int{}
		}
		for rule, n := range counts {
			s.examined[step][rule] += n - kept.report.Examined[step][rule]
		}
	}
	for i, tool := range whole.coverage {
		sum := s.coverage[tool.Tool]
		sum.Calls += tool.Calls - kept.coverage[i].Calls
		sum.Verified += tool.Verified - kept.coverage[i].Verified
		s.coverage[tool.Tool] = sum
	}
	isAway := map[*history.Call]bool{}
	for _, call := range part.Calls {
		isAway[call] = !needed[call.ID]
	}
	for _, w := range whole.Calls {
		if !isAway[w.Call] {
			continue
		}
		s.cases[shelvedCase{whole.CaseOf(w), w.Step, whole.report.ExaminedBy[w.Index]}]++
		s.calls, s.rows = s.calls+1, s.rows+len(w.Rows)
		s.latencies[w.Step], s.spans[w.Step] = append(s.latencies[w.Step], max(0, w.Call.Duration())), widen(s.spans[w.Step], w.Call.Interval)
		for _, row := range w.Rows {
			if whole.wasLookingFor(row) {
				s.lags = append(s.lags, max(0, row.Seen.Sub(w.Call.End)))
			}
		}
	}
}

// include adds the calls that were put away to what the rules have examined.
func (j *judge) include(s shelved) {
	j.shelved = s
	for step, counts := range s.examined {
		for rule, n := range counts {
			j.report.Count(step, rule, n)
		}
	}
	for i := range j.coverage {
		tool := &j.coverage[i]
		tool.Calls, tool.Verified = tool.Calls+s.coverage[tool.Tool].Calls, tool.Verified+s.coverage[tool.Tool].Verified
	}
}
