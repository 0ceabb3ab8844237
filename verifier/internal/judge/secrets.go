package judge

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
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
	changes := map[int][]*history.Row{}
	for _, change := range j.h.Changes {
		if change.Now != nil {
			changes[change.Ref] = append(changes[change.Ref], change.Now)
		}
	}
	for i, r := range j.Rows {
		j.leaksIn(j.h.Rows[i], r.Writer)
		for _, now := range changes[r.Ref] {
			j.leaksIn(now, r.Writer)
		}
	}
}

func (j *judge) leaksIn(row *history.Row, w *match.Writer) {
	for _, ref := range row.Leaks {
		// A server may echo a key that it rejects to whoever sent it, but must not log it: it may be a real one, mistyped.
		what := "a made-up secret that was passed as an argument"
		if key := j.key(ref); ref != history.MadeUpSecret {
			if what = "the value of " + keyName(key); !j.isSecret(ref) && (key.Unwatched || key.Wordlike) {
				continue
			}
		}
		if row.LeakedIn != nil && row.LeakedIn[0] != "record" {
			what += ", in its column " + strings.Join(row.LeakedIn, ", ")
		}
		w := cmp.Or(w, &match.Writer{Step: j.stepAt(row.Seen)})
		j.faulty[w] = true
		j.fail(history.SecretLeak, w.Step, func() history.Witness {
			return witness(w.Call, []*history.Row{row}, fmt.Sprintf("%s contains %s, plain or encoded.", auditrow.Name(j.audit, row), what))
		})
	}
}
