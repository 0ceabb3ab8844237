package rules

import (
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
)

// An endedKey is what became of the calls with a key after it was revoked, or ended in another way.
type endedKey struct {
	*history.Revocation
	result history.RevocationResult
	// refused are the calls that show the key to be dead, and accepted those that were not refused although the grace period was over.
	refused, accepted []*match.Work
	refusedOnce       bool
	// failedBefore has the ways in which calls failed while the key was live.
	failedBefore map[failure]bool
}

type failure struct {
	tool string
	code int
}

var endedKeys = view.NewFact(func(v *view.View) (all []*endedKey) {
	byKey, after := map[int]*endedKey{}, map[int][]*match.Work{}
	for _, r := range v.History.Revocations {
		if byKey[r.Key] == nil {
			byKey[r.Key] = &endedKey{Revocation: r, failedBefore: map[failure]bool{}}
			all = append(all, byKey[r.Key])
		}
	}
	for _, w := range v.Calls {
		// A call that overlaps the revocation may go either way.
		if call, e := w.Call, byKey[w.Call.Key]; e != nil && !call.Start.Before(e.End) {
			after[call.Key] = append(after[call.Key], w)
		} else if e != nil && call.Outcome == history.OutcomeError && call.End.Before(e.Start) {
			e.failedBefore[failure{call.Tool, call.Code}] = true
		}
	}
	for _, e := range all {
		e.follow(v, after[e.Key])
	}
	return all
})

// Revocations returns the measured effect of each.
func Revocations(v *view.View) (results []history.RevocationResult) {
	for _, e := range endedKeys.Of(v) {
		results = append(results, e.result)
	}
	return results
}

// follow goes through the later calls with the key, which are in order.
func (e *endedKey) follow(v *view.View, calls []*match.Work) {
	grace, result := v.History.Run.Grace, &e.result
	*result = history.RevocationResult{Identity: v.Key(e.Key).Identity, At: e.End, GraceMS: milliseconds(grace), Disabled: e.Disabled, Way: e.Way}
	// Once a key has worked again after a refusal, only refusals after the grace period count.
	held, wavered, worked := false, false, false
	for _, w := range calls {
		call, elapsed := w.Call, w.Call.Start.Sub(e.End)
		switch {
		case call.Outcome == history.OutcomeRefused:
			if e.refusedOnce = true; wavered && elapsed < grace {
				continue
			}
			if !result.Refused && held {
				result.DelayMS = milliseconds(elapsed)
			}
			result.Refused, e.refused = true, append(e.refused, w)
		case w.Unanswered() || outcome.InTransit(call) || call.Outcome == history.OutcomeError && outcome.Excused(call):
		default:
			wavered = wavered || result.Refused
			held, result.Refused, result.DelayMS = true, false, milliseconds(elapsed)
			// A key that still works deletes its probe's object. That the next probe does not find it is no wrong refusal.
			if elapsed >= grace && (!worked || call.Outcome == history.OutcomeOK || v.DeletedObjectIn(call) == "") {
				worked, e.accepted = worked || call.Outcome == history.OutcomeOK, append(e.accepted, w)
			}
		}
	}
	if result.Refused = result.Refused && e.accepted == nil; e.Connections > 0 {
		result.Probed = probed(calls, e.Connections)
	}
}

func probed(calls []*match.Work, connections int) *history.Probed {
	p := &history.Probed{Connections: connections}
	for _, w := range calls {
		if !w.Call.Handshake && !slices.Contains(p.Tools, w.Call.Tool) {
			p.Tools = append(p.Tools, w.Call.Tool)
		}
		if w.Call.Revision != "" && !slices.Contains(p.Revisions, w.Call.Revision) {
			p.Revisions = append(p.Revisions, w.Call.Revision)
		}
	}
	return p
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
