package rules

import (
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:     history.SecretLeak,
	Promise:  message.Fixed("No key may appear in a row, a result, stderr or a repository."),
	Controls: []string{"ASVS 16.2.5", "MCP01"},
	Order:    130,
	Row:      checkPatterns,
	Run:      checkLeaks,
	SelfTest: &SelfTest{
		Promise: message.Fixed("No key is written to the log"), Nothing: message.Fixed("give an identity a key"),
		Plants: []Plant{editing(func(_ *view.View, w *match.Work, r *history.Row) { r.Leaks = []int{w.Key.Ref} }).
			where(func(_ *view.View, w *match.Work, _ *match.Row) bool { return !w.Key.Unwatched })},
	},
})

// A use sums up what happened to a key.
type use struct{ worked, refused bool }

var uses = view.NewFact(func(v *view.View) map[int]use {
	all := map[int]use{}
	for _, call := range v.History.Calls {
		u := all[call.Key]
		all[call.Key] = use{u.worked || call.Outcome == history.OutcomeOK, u.refused || call.Outcome == history.OutcomeRefused}
	}
	return all
})

// isSecret tells a real key from a dummy, which a server may well echo.
func isSecret(v *view.View, ref int) bool {
	key, u := v.Key(ref), uses.Of(v)[ref]
	return !key.Unwatched && (key.Issued || u.worked || !key.Literal && !u.refused)
}

// checkLeaks finds keys in rows. Those in results, on stderr and in repositories come as observations.
func checkLeaks(p *Pass) {
	for _, w := range p.Calls {
		if !w.Unanswered() && isSecret(p.View, w.Call.Key) {
			p.Examined(w)
		}
	}
	changes := map[int][]*history.Row{}
	for _, change := range p.History.Changes {
		if change.Now != nil {
			changes[change.Ref] = append(changes[change.Ref], change.Now)
		}
	}
	for i, r := range p.Rows {
		leaksIn(p, p.History.Rows[i], r.Work)
		for _, now := range changes[r.Ref] {
			leaksIn(p, now, r.Work)
		}
	}
}

// leaksIn reports the secrets in a row. Its work may be nil.
func leaksIn(p *Pass, row *history.Row, w *match.Work) {
	report := func(aspect string, line message.Text) {
		f, call := Fault{Verdict: history.Fail, Work: w, Aspect: aspect}, (*history.Call)(nil)
		if w == nil {
			f.Step = p.StepAt(row.Seen)
		} else {
			call = w.Call
		}
		f.Describe = func() history.Witness { return witness(call, []*history.Row{row}, line) }
		p.Report(f)
	}
	for _, ref := range row.Leaks {
		what, key := message.New("a made-up secret that was passed as an argument"), p.Key(ref)
		switch {
		case ref == history.MadeUpSecret:
		case ref == history.ResultSecret:
			what = message.New("a secret that a tool's result held")
		case isSecret(p.View, ref) || !key.Unwatched && !key.Wordlike:
			// A server may echo a key that it rejects to whoever sent it, but must not log it: it may be a real one, mistyped.
			what = message.New("the value of %s", auditrow.KeyName(key))
		default:
			continue
		}
		aspect := what.ID
		if row.LeakedIn != nil && row.LeakedIn[0] != "record" {
			what = message.New("%s, in its column %s", what, strings.Join(row.LeakedIn, ", "))
		}
		report(aspect, message.New("%s contains %s, plain or encoded.", auditrow.Name(p.Audit, row), what))
	}
	// Whoever can read the log can try passwords against a hash at leisure.
	if row.PasswordHash != "" && w != nil && w.Call != nil && w.Call.Secret {
		report("hash", message.New("%s carried a secret, and %s has a password's hash in its column %s.", w.Call.Tool, auditrow.Name(p.Audit, row), row.PasswordHash))
	}
}

// checkPatterns looks in a swept row for keys that are not the run's, which only their pattern can find.
func checkPatterns(l Logged) Result {
	if l.swept == nil {
		return Result{}
	}
	if pattern := l.swept.Matching(l.Metadata, l.Action, l.Resource, l.ResourceID, l.Email, l.KeyID, l.Marker); pattern != nil {
		return broken(message.New("%s contains text that matches %s.", l.name(), pattern))
	}
	if l.LeakedIn != nil {
		return broken(message.New("%s has a key in its column %s.", l.name(), strings.Join(l.LeakedIn, ", ")))
	}
	return holds(len(l.swept.Patterns) > 0)
}
