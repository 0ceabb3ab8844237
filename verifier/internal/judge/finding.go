package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/suite/policy"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// mostWitnesses is how many occurrences of one finding are shown.
const mostWitnesses = 3

// A group is what makes occurrences one finding.
type group struct {
	rule    history.Rule
	verdict history.Verdict
	step    int
	waiver  string
}

func (j *judge) fail(rule history.Rule, step int, describe func() history.Witness) {
	j.report(rule, history.Fail, step, 1, describe)
}

func (j *judge) doubt(rule history.Rule, step int, describe func() history.Witness) {
	j.report(rule, history.Inconclusive, step, 1, describe)
}

func (j *judge) doubtText(step int, detail string) {
	j.doubt(history.Incomplete, step, func() history.Witness { return witness(nil, nil, detail) })
}

// report counts occurrences. It calls describe only for those that are shown
// or might be waived, since a broken system has as many as it has rows.
func (j *judge) report(rule history.Rule, verdict history.Verdict, step, count int, describe func() history.Witness) {
	g := group{rule: rule, verdict: verdict, step: step}
	if verdict == history.Fail {
		g.waiver = policy.Waiver(j.h.Run.Waivers, rule, func() string { return strings.Join(describe().Detail, "\n") })
	}
	f := j.groups[g]
	if f == nil {
		f = &history.Finding{Rule: rule, Verdict: verdict, Promise: rule.Promise(), Waiver: g.waiver}
		if planned, ok := j.plan[step]; ok {
			f.StepID, f.Step, f.Place = step, planned.Name, planned.Place
			f.Scenario = j.h.Run.Scenarios[planned.scenario].Name
		}
		j.groups[g] = f
		if g.waiver != "" {
			j.waived = append(j.waived, f)
		} else {
			j.findings = append(j.findings, f)
		}
	}
	if verb := j.plan[step].Verb; verb == "explore" || verb == "load" && f.Count < 100_000 {
		if call := describe().Call; call != nil && !slices.Contains(f.About, call.About()) {
			f.About = append(f.About, call.About())
		}
	}
	if f.Count += count; len(f.Witnesses) < mostWitnesses && f.Count-count < 100 {
		w := describe()
		if w.Call != nil {
			w.Caller, j.named[w.Call] = j.key(w.Call.Key).Identity, true
		}
		if w.Call != nil && w.Call.Repeat != "" {
			w.Detail = append(slices.Clip(w.Detail), "To repeat it: - "+w.Call.Repeat)
		}
		if !slices.ContainsFunc(f.Witnesses, func(other history.Witness) bool { return slices.Equal(other.Detail, w.Detail) }) {
			f.Witnesses = append(f.Witnesses, w)
		}
	}
}

func witness(call *history.Call, rows []*history.Row, detail ...string) history.Witness {
	return history.Witness{Detail: detail, Call: call, Rows: rows[:min(len(rows), 5)]}
}

func keyName(key *history.Key) string {
	if key.ID == "" {
		return key.Identity + "'s key"
	}
	return fmt.Sprintf("%s's key %s", key.Identity, key.ID)
}

// says sums up a row for a reader who has to decide whose it is.
func (j *judge) says(row *history.Row) string {
	parts := []string{auditrow.Person(row.UserID, row.Email)}
	for _, field := range []history.Field{history.FieldActorType, history.FieldKeyID, history.FieldAction} {
		if j.audit.Has(field) {
			parts = append(parts, fmt.Sprintf("%s %s", field, auditrow.Quote(*auditrow.Of(row, field))))
		}
	}
	return fmt.Sprintf("%s: %s.", auditrow.Name(j.audit, row), strings.Join(parts, "; "))
}

// ending reads "was refused with code 401: …".
func ending(call *history.Call) string {
	if call.Outcome == history.OutcomeOK {
		return "succeeded"
	}
	if call.Outcome == history.OutcomeUnknown {
		return "got no answer: " + call.Text
	}
	text := "failed"
	if call.Outcome == history.OutcomeRefused {
		text = "was refused"
	}
	if call.Handshake {
		text += " in the handshake"
	}
	if call.Code != 0 {
		text += fmt.Sprintf(" with code %d", call.Code)
	}
	if call.Text != "" {
		text += ": " + printable.Cap(call.Text, 400)
	}
	return text
}
