package judge

import (
	"cmp"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(rule{
	Rule: Rule{
		Name:     history.SecretLeak,
		Promise:  message.Fixed("No key may appear in a row, a result, stderr or a repository."),
		Controls: []string{"ASVS 16.2.5", "MCP01"},
	},
	order: 130,
	row:   checkPatterns,
	run:   (*judge).leaks,
})

// use sums up what happened to a key.
type use struct{ worked, refused bool }

func (j *judge) useOf(ref int) use {
	if j.uses == nil {
		j.uses = map[int]use{}
		for _, call := range j.History.Calls {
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
	for _, call := range j.History.Calls {
		if call.Outcome != history.OutcomeUnknown && j.isSecret(call.Key) {
			j.tally(call.Step)[history.SecretLeak]++
		}
	}
	changes := map[int][]*history.Row{}
	for _, change := range j.History.Changes {
		if change.Now != nil {
			changes[change.Ref] = append(changes[change.Ref], change.Now)
		}
	}
	for i, r := range j.Rows {
		j.leaksIn(j.History.Rows[i], r.Work)
		for _, now := range changes[r.Ref] {
			j.leaksIn(now, r.Work)
		}
	}
}

func (j *judge) leaksIn(row *history.Row, w *match.Work) {
	for _, ref := range row.Leaks {
		// A server may echo a key that it rejects to whoever sent it, but must not log it: it may be a real one, mistyped.
		what := message.New("a made-up secret that was passed as an argument")
		if key := j.key(ref); ref == history.ResultSecret {
			what = message.New("a secret that a tool's result held")
		} else if ref != history.MadeUpSecret {
			if what = message.New("the value of %s", auditrow.KeyName(key)); !j.isSecret(ref) && (key.Unwatched || key.Wordlike) {
				continue
			}
		}
		if row.LeakedIn != nil && row.LeakedIn[0] != "record" {
			what = message.New("%s, in its column %s", what, strings.Join(row.LeakedIn, ", "))
		}
		w := cmp.Or(w, &match.Work{Step: j.stepAt(row.Seen)})
		j.faulty[w] = true
		j.fail(history.SecretLeak, w.Step, func() history.Witness {
			return witness(w.Call, []*history.Row{row}, message.New("%s contains %s, plain or encoded.", auditrow.Name(j.Audit, row), what))
		})
	}
}

// checkPatterns looks in a swept row for keys that are not the run's, which only their pattern can find.
func checkPatterns(l logged) result {
	if l.sweep == nil {
		return result{}
	}
	if pattern := l.sweep.Matching(l.Metadata, l.Action, l.Resource, l.ResourceID, l.Email, l.KeyID, l.Marker); pattern != nil {
		return broken(message.New("%s contains text that matches %s.", l.name(), pattern))
	}
	if l.LeakedIn != nil {
		return broken(message.New("%s has a key in its column %s.", l.name(), strings.Join(l.LeakedIn, ", ")))
	}
	return holds(len(l.sweep.Patterns) > 0)
}
