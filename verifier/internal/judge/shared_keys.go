package judge

import (
	"cmp"
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Without a marker, a row is known by its key. If another job uses the same key at the same time, its rows
// look like copies of ours, and ours that are lost go unnoticed. Nothing can be concluded about that key's rows then.

// withSharedKeys replaces the faults in the rows of such a key by one doubt, which says what was seen.
func (j *judge) withSharedKeys(all []*fault) []*fault {
	if j.Audit == nil || j.ByMarker() {
		return all
	}
	keyOf := func(f *fault) *history.Key {
		if f.Work != nil {
			return f.Work.Key
		} else if f.Row != nil {
			return j.OwnKey(f.Row)
		}
		return nil
	}
	for _, key := range j.History.Keys {
		i := slices.IndexFunc(all, func(f *fault) bool { return f.Rule.Name == history.ExtraRow && keyOf(f) == key })
		if i < 0 || key.Issued || key.Bogus {
			continue
		}
		if rows := j.foreignRows(key); len(rows) > 1 {
			doubt := rules.Incomplete(all[i].Step, message.New("Something else seems to be using %s: %d rows name it that no call of this run can have left, such as %s with the action %s. Give each job a key of its own, or map marker.",
				auditrow.KeyName(key), len(rows), auditrow.Name(j.Audit, rows[0].Row), auditrow.Quote(rows[0].Action)))
			all = append(slices.DeleteFunc(all, func(f *fault) bool { return keyOf(f) == key && restsOnMatching(f) }), &fault{Fault: doubt})
		}
	}
	return all
}

// restsOnMatching reports whether a fault takes a row to be that of one call. A row with the wrong owner is wrong whoever caused it.
func restsOnMatching(f *fault) bool {
	return f.Rule.RestsOnMatching ||
		f.Rule.Name == history.MissingRow && (f.Due > 0 || f.Work != nil && f.Work.Call != nil && f.Work.Call.Explored() && f.Work.Should.Least > 1)
}

// foreignRows returns the key's rows that cannot be a call's or a copy of one: no call of ours that leaves their like had
// begun when they came, or the last one was long over. A copy has the action of its original, and follows it closely.
func (j *judge) foreignRows(key *history.Key) (rows []*match.Row) {
	// Regular has the events that we know to come with a call every time.
	mayLeave, regular := map[view.Event]*match.Timeline[*match.Work]{}, map[view.Event]bool{}
	for _, w := range j.Calls {
		if w.Key != key {
			continue
		}
		// A call that needs any one row gets the earliest. Beside a row of another action, that may be a late one of the call before.
		gotItsOwn := !w.Call.Explored() || len(j.Events(w.Rows)) == 1
		usual := view.UsualRows.Of(j.View)[w.Call.Tool]
		for _, r := range w.Rows {
			if event := j.EventOf(r); !r.Spare && gotItsOwn || usual.Has(event) || w.Ending != outcome.Succeeded && r.Look.Failure {
				mayLeave[event] = cmp.Or(mayLeave[event], &match.Timeline[*match.Work]{})
				mayLeave[event].Add(w.Window, w)
				regular[event] = regular[event] || !w.Call.Explored() || usual.Has(event)
			}
		}
	}
	for _, r := range j.Rows {
		isSetUps, calls := r.Work != nil && r.Work.Call == nil && !r.Look.OfCalls, mayLeave[j.EventOf(r)]
		if slices.Contains(r.Keys, key) && r.Look.Agent && !isSetUps && (r.Work == nil || r.Spare || r.Work.Call == nil) && (calls == nil || !calls.Covers(r.Arrival)) &&
			(r.Work == nil || r.Work.Call == nil || r.Work.Call.IsPlain() || calls != nil) {
			rows = append(rows, r)
		}
	}
	// A tool may leave a row only now and then, as for a second page. All such rows then come with that tool's calls.
	ofTool, like := map[string]*match.Timeline[*match.Work]{}, map[view.Event][]*match.Row{}
	for _, w := range j.Calls {
		if w.Key == key && w.Should.Open {
			ofTool[w.Call.Tool] = cmp.Or(ofTool[w.Call.Tool], &match.Timeline[*match.Work]{})
			ofTool[w.Call.Tool].Add(w.Window, w)
		}
	}
	for _, r := range rows {
		like[j.EventOf(r)] = append(like[j.EventOf(r)], r)
	}
	for event, all := range like {
		for _, calls := range ofTool {
			if !regular[event] && !slices.ContainsFunc(all, func(r *match.Row) bool { return !calls.Covers(r.Arrival) }) {
				delete(like, event)
			}
		}
	}
	return slices.DeleteFunc(rows, func(r *match.Row) bool { return like[j.EventOf(r)] == nil })
}
