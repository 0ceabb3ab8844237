package judge

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// A failure is a way in which calls have failed.
type failure struct {
	key  int
	tool string
	code int
}

// revokedKeys returns each key's first revocation.
func (j *judge) revokedKeys() map[int]*history.Revocation {
	revoked := map[int]*history.Revocation{}
	for _, r := range slices.Backward(j.h.Revocations) {
		revoked[r.Key] = r
	}
	return revoked
}

// revocations checks every call that was made with a key after it was revoked.
func (j *judge) revocations() (results []history.RevocationResult) {
	revoked, after := j.revokedKeys(), map[int][]*history.Call{}
	for _, call := range j.h.Calls {
		// A call that overlaps the revocation may go either way.
		if r := revoked[call.Key]; r != nil && !call.Start.Before(r.End) {
			after[call.Key] = append(after[call.Key], call)
		} else if r != nil && call.Outcome == history.OutcomeError && call.End.Before(r.Start) {
			j.failedBefore[failure{call.Key, call.Tool, call.Code}] = true
		}
	}
	for _, r := range j.h.Revocations {
		if revoked[r.Key] == r {
			results = append(results, j.revocation(r, after[r.Key]))
		}
	}
	return results
}

func (j *judge) revocation(r *history.Revocation, calls []*history.Call) history.RevocationResult {
	slices.SortStableFunc(calls, func(a, b *history.Call) int { return a.Start.Compare(b.Start) })
	key, grace := j.key(r.Key), j.h.Run.Grace
	result := history.RevocationResult{Identity: key.Identity, At: r.End, GraceMS: milliseconds(grace), Disabled: r.Disabled}
	probed := history.Probed{Connections: r.Connections}
	// Once a key has worked again after a refusal, only refusals after the grace period count.
	held, wavered, accused := false, false, false
	refusedOnce := slices.ContainsFunc(calls, func(c *history.Call) bool { return c.Outcome == history.OutcomeRefused })
	for _, call := range calls {
		elapsed := call.Start.Sub(r.End)
		if !call.Handshake && !slices.Contains(probed.Tools, call.Tool) {
			probed.Tools = append(probed.Tools, call.Tool)
		}
		if call.Revision != "" && !slices.Contains(probed.Revisions, call.Revision) {
			probed.Revisions = append(probed.Revisions, call.Revision)
		}
		if call.Outcome == history.OutcomeRefused {
			if wavered && elapsed < grace {
				continue
			}
			if !result.Refused && held {
				result.DelayMS = milliseconds(elapsed)
			}
			result.Refused = true
			j.tally(call.Step)[history.RevokedKeyAccepted]++
			j.tally(call.Step)[history.WrongRefusal]++
			continue
		}
		if call.Outcome == history.OutcomeUnknown || call.Excused && call.Outcome == history.OutcomeError {
			continue
		}
		wavered = wavered || result.Refused
		held, result.Refused, result.DelayMS = true, false, milliseconds(elapsed)
		if elapsed >= grace {
			accused = true
			j.accuse(r, call, elapsed, refusedOnce)
		}
	}
	if r.Connections > 0 {
		result.Probed = &probed
	}
	if accused {
		result.Refused = false
	} else if !result.Refused {
		j.doubt(history.RevokedKeyAccepted, r.Step, func() history.Witness {
			return witness(nil, nil, fmt.Sprintf("No call showed that %s was refused in the end.", keyName(key)))
		})
	}
	return result
}

func (j *judge) accuse(r *history.Revocation, call *history.Call, elapsed time.Duration, refusedOnce bool) {
	rule, verdict := history.RevokedKeyAccepted, history.Fail
	event, action := keyName(j.key(r.Key))+" was revoked", "keys.revoke"
	if r.Disabled {
		event, action = j.key(r.Key).Identity+" was disabled", "keys.disable"
	}
	if j.observed[call.ID] = true; r.Suspect && !refusedOnce {
		verdict = history.Inconclusive
	}
	// A call that is meant to fail, and fails just as it did with the live key, was let in.
	if call.Outcome == history.OutcomeError && (call.Expected != history.OutcomeError || !j.failedBefore[failure{call.Key, call.Tool, call.Code}]) {
		rule = history.WrongRefusal
	}
	j.report(rule, verdict, call.Step, 1, func() history.Witness {
		where := map[history.Probe]string{history.ProbeOpen: " on the session that was open", history.ProbeNew: " on a new session"}[call.Probe]
		w := witness(call, nil, fmt.Sprintf("%s after %s (grace: %s), %s%s %s.", printable.About(elapsed), event, j.h.Run.Grace, call.Tool, where, ending(call)))
		if call.Revision != "" {
			w.Detail = append(w.Detail, "The session was of revision "+call.Revision+".")
		}
		if !r.Expires.IsZero() {
			w.Detail = append(w.Detail, fmt.Sprintf("The token is self-contained, and lives until it expires, %s after the revocation. If that is accepted, let keys.grace cover it.", printable.About(r.Expires.Sub(r.End))))
		}
		if r.Reply != "" {
			w.Detail = append(w.Detail, action+" had answered: "+printable.Cap(r.Reply, 400))
		}
		if verdict == history.Inconclusive {
			w.Detail = append(w.Detail, "That reads like an error, so it may have done nothing. Give it an expect that tells success from failure.")
		}
		if rule == history.WrongRefusal {
			w.Detail = append(w.Detail, fmt.Sprintf("That does not meet keys.refused; call.code is %d.", call.Code))
			if call.Code == 0 && strings.Contains(call.Text, "401") {
				w.Detail = append(w.Detail, "If this is how the server refuses, set keys.refused to call.text.contains('401').")
			}
		}
		return w
	})
}
