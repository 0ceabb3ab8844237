package check

import (
	"fmt"

	"github.com/mcpverify/mcpverify/verifier/history"
)

// use sums up what happened to a key.
type use struct{ worked, refused bool }

func (j *judge) useOf(ref int) use {
	if j.uses == nil {
		j.uses = map[int]use{}
		for _, call := range j.h.Calls {
			u := j.uses[call.Key]
			u.worked = u.worked || call.Outcome == history.OutcomeOK
			u.refused = u.refused || call.Outcome == history.OutcomeRefused
			j.uses[call.Key] = u
		}
	}
	return j.uses[ref]
}

// worked reports whether the server ever took the key.
func (j *judge) worked(ref int) bool { return j.useOf(ref).worked }

// nameless reports whether a slot's rows need no owner: its calls were refused,
// or failed with a key that is nobody's and never worked.
func (j *judge) nameless(s *slot) bool {
	return s.refused || s.failing && s.key.UserID+s.key.Email == "" && !j.worked(s.key.Ref)
}

// isSecret tells a real key from a dummy, which a server may well echo.
func (j *judge) isSecret(ref int) bool {
	key, u := j.key(ref), j.useOf(ref)
	return !key.Unwatched && (key.Issued || u.worked || !key.Literal && !u.refused)
}

// leaks finds keys in rows. Those in results, on stderr and in repositories
// come as observations.
func (j *judge) leaks() {
	for _, call := range j.h.Calls {
		if call.Outcome != history.OutcomeUnknown && j.isSecret(call.Key) {
			j.tally(call.Step)[history.SecretLeak]++
		}
	}
	report := func(row *history.Row) {
		for _, ref := range row.Leaks {
			if !j.isSecret(ref) {
				continue
			}
			var call *history.Call
			if s := j.owner[row.Ref]; s != nil {
				s.faulty, call = true, s.call()
			}
			j.fail(history.SecretLeak, j.stepOfRow(row), func() history.Witness {
				return witness(call, []*history.Row{row}, fmt.Sprintf("%s contains the value of %s, plain or encoded.", rowName(j.audit, row), keyName(j.key(ref))))
			})
		}
	}
	if j.audit == nil {
		return
	}
	for _, row := range j.h.Rows {
		report(row)
	}
	for _, change := range j.h.Changes {
		if change.Now != nil {
			report(change.Now)
		}
	}
}
