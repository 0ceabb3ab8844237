package judge

import (
	"maps"
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// This file picks, for each tick of a report, a call that shows it.

// Limits that keep a report small enough to mail.
const mostProofs, mostRowsShown = 2000, 4

// prove returns the number of a call's proof, which it adds to the result at first use. It is 0 if there is no call, or no room.
func (j *judge) prove(r *history.Result, w *match.Work) int {
	if w == nil || j.proved[w] > 0 || len(r.Proofs) == mostProofs {
		return j.proved[w]
	}
	// Its own rows come before those that come with any tool.
	own := j.OwnRows(w)
	rows := slices.Concat(own, slices.DeleteFunc(slices.Clone(w.Rows), func(r *match.Row) bool { return slices.Contains(own, r) }))
	proof := history.Proof{Identity: w.Key.Identity, Call: w.Call, Rows: view.Plain(rows[:min(len(rows), mostRowsShown)]), RowCount: len(rows), Among: j.ByTotals(w)}
	if j.isFaulty(w) {
		proof.Finding = 1 + slices.IndexFunc(j.findings, func(f *finding) bool {
			return slices.ContainsFunc(f.faults, func(one *fault) bool { return one.Work == w })
		})
	}
	r.Proofs = append(r.Proofs, proof)
	j.proved[w] = len(r.Proofs)
	return len(r.Proofs)
}

// clearest returns the call, of those that suit, which shows most: one with rows that are surely its own.
func (j *judge) clearest(calls []*match.Work, suits func(*match.Work) bool) (best *match.Work) {
	most := -1
	for _, w := range calls {
		points := 0
		for _, holds := range []bool{len(w.Rows) > 0, !j.ByTotals(w) && !j.MixedUp(w), w.Call.With == ""} {
			if points *= 2; holds {
				points++
			}
		}
		if points > most && suits(w) {
			best, most = w, points
		}
	}
	return best
}

func (j *judge) addProofs(r *history.Result) {
	j.proved = map[*match.Work]int{}
	for i, s := range r.Strengths {
		if s.Level == history.Shown || s.Level == history.PartlyShown {
			r.Strengths[i].Proof = j.prove(r, j.keeping(rules.Named(s.Rule)))
		}
	}
	byTool := map[string][]*match.Work{}
	for _, w := range j.Calls {
		byTool[w.Call.Tool] = append(byTool[w.Call.Tool], w)
	}
	for i, c := range r.Coverage {
		r.Coverage[i].Proof = j.prove(r, j.clearest(byTool[c.Tool], func(w *match.Work) bool {
			return c.Verified == 0 || w.Ending == outcome.Succeeded && len(w.Rows) > 0 && !j.isFaulty(w)
		}))
	}
	for i := range r.Explored {
		line := &r.Explored[i]
		line.Proofs, line.AccessProofs = map[history.Situation]int{}, map[string]int{}
		for _, s := range r.Situations {
			if status := line.Situations[s.Situation]; status != "" {
				line.Proofs[s.Situation] = j.prove(r, j.clearest(byTool[line.Name], func(w *match.Work) bool { return columnOf(w.Call) == s.Situation && j.statusOfCall(w) == status }))
			}
		}
		for _, identity := range slices.Sorted(maps.Keys(line.Access)) {
			line.AccessProofs[identity] = j.prove(r, j.clearest(byTool[line.Name], func(w *match.Work) bool {
				return w.Key.Identity == identity && columnOf(w.Call) == history.Plain && (w.Ending == outcome.Succeeded) == (line.Access[identity] == history.Allowed)
			}))
		}
	}
}

// keeping returns a call that a rule has examined and found right. It is one on which the self-test could plant a fault, if there is such.
func (j *judge) keeping(rule *rules.Rule) *match.Work {
	isRight := func(w *match.Work) bool { return j.report.ExaminedBy[w.Index]&(1<<rule.Index) != 0 && !j.isFaulty(w) }
	plantable := j.clearest(j.Calls, func(w *match.Work) bool {
		return isRight(w) && slices.ContainsFunc(rule.SelfTest.Plants, func(p rules.Plant) bool {
			if p.Call != nil {
				return p.Suits(j.View, w, nil)
			}
			return slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return p.Suits(j.View, w, r) })
		})
	})
	if plantable != nil {
		return plantable
	}
	return j.clearest(j.Calls, isRight)
}
