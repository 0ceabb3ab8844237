package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// auditRules applies the rules that read the audit table.
func (j *judge) auditRules() {
	var twoWays []*match.Writer
	for _, w := range j.Calls {
		j.rowRules(w)
		if !j.outcomeRule(w) {
			twoWays = append(twoWays, w)
		}
		if !w.Settled {
			j.unsettled(w)
		}
	}
	for _, w := range slices.Concat(j.Revocations, j.SetUp) {
		j.rowRules(w)
	}
	j.resources()
	j.counts()
	for _, x := range j.Extras {
		j.extraRow(x)
	}
	for _, w := range twoWays {
		if !j.echo(w) {
			j.faulty[w] = true
			j.doubt(history.WrongOutcome, w.Step, func() history.Witness { return j.asSuccess(w) })
		}
	}
	for _, d := range j.Doubts {
		j.doubtRows(d)
	}
}

func (j *judge) unsettled(w *match.Writer) {
	scenario := j.scenarioOf(w.Step)
	// A run that could not read the table has said so once, with the cause.
	explained := slices.ContainsFunc(j.findings, func(f *history.Finding) bool { return f.StepID == 0 && f.Rule == history.Incomplete })
	if !j.unaudited[scenario] && !explained {
		j.doubtText(w.Step, "The audit table was not read after this call had settled, so its rows cannot be judged.")
	}
	j.unaudited[scenario] = true
}

// rowRules checks what each of a writer's rows says, and that it stays so.
func (j *judge) rowRules(w *match.Writer) {
	examined := 0
	for _, r := range w.Rows {
		if r.Late {
			continue
		}
		examined++
		for _, rule := range j.Broken(w, r) {
			if j.faulty[w] = true; rule == history.WrongTime && j.gapFor(w) != "" && r.Time.Before(r.Seen.Add(j.audit.Skew)) && r.Time.After(j.h.Run.Started) {
				j.doubtText(w.Step, fmt.Sprintf("A row has a later time than its call, but %s at the time, so that may not be the system's fault.", j.gapFor(w)))
				continue
			}
			j.fail(rule, w.Step, func() history.Witness { return witness(w.Call, []*history.Row{r.Row}, j.explain(rule, w, r)...) })
		}
		if len(r.Changes) > 0 {
			j.faulty[w] = true
			j.fail(history.RowChanged, w.Step, func() history.Witness { return j.changed(w, r) })
		}
	}
	if examined > 0 && w.Call != nil {
		j.tallyRows(w, examined)
	}
}

// tallyRows counts a call's rows under each rule that could have found fault with them.
func (j *judge) tallyRows(w *match.Writer, rows int) {
	a, tally := j.audit, j.tally(w.Step)
	count := func(rule history.Rule, applies bool) {
		if applies {
			tally[rule] += rows
		}
	}
	count(history.WrongTime, a.Has(history.FieldTime))
	count(history.RowChanged, (j.h.Store == nil || !j.h.Store.Stream) && w.Settled && w.Rows[0].Seen.Before(j.h.FinalRead.End))
	if w.Nameless() {
		return
	}
	byID, byEmail := auditrow.OwnerFields(a, w.Key)
	// Concurrent calls that swap owners keep every total, so without a key or a
	// marker to hold the owner against, a match would prove nothing.
	count(history.WrongOwner, (byID || byEmail) && (!j.byTotals(w) || auditrow.HasKeyID(a, w.Key)))
	count(history.WrongActorType, a.Has(history.FieldActorType))
	count(history.WrongKey, auditrow.HasKeyID(a, w.Key))
	count(history.MissingMetadata, a.Has(history.FieldMetadata) && len(a.Metadata) > 0)
	count(history.WrongAction, auditrow.ActionsOf(a, w.Call.Tool) != nil)
	if !byID && !byEmail && (!w.Key.Unwatched || w.Key.UserID+w.Key.Email != "") && (a.Has(history.FieldUserID) || a.Has(history.FieldEmail)) {
		j.doubt(history.WrongOwner, w.Step, func() history.Witness {
			return witness(w.Call, rowsOf(w), fmt.Sprintf("The identity %s has no owner to compare its rows with, in any column that is mapped.", w.Key.Identity))
		})
	}
}

// byTotals reports whether the call's rows cannot be told from those of the calls beside it.
func (j *judge) byTotals(w *match.Writer) bool {
	return w.Call != nil && w.Call.Concurrent && !j.h.Run.Recorded && !j.audit.Has(history.FieldMarker)
}

func rowsOf(w *match.Writer) []*history.Row {
	rows := make([]*history.Row, len(w.Rows))
	for i, r := range w.Rows {
		rows[i] = r.Row
	}
	return rows
}

// outcomeRule finds a failed call none of whose rows says so. A tool may fail on its third request
// after two that worked, but not after all of them, and one request cannot both work and fail.
// It is not decided if the row of a success may be that of a call beside it.
func (j *judge) outcomeRule(w *match.Writer) (decided bool) {
	if len(w.Rows) == 0 || !w.Failed() {
		return true
	}
	rows := sinceFailing(w)
	if j.partlyDone = j.partlyDone || len(rows) < len(w.Rows); len(rows) == 0 || !j.audit.Has(history.FieldOutcome) {
		return true
	}
	success := slices.ContainsFunc(rows, func(r *history.Row) bool { return r.Outcome == history.RowSuccess })
	says := slices.ContainsFunc(rows, func(r *history.Row) bool { return r.Outcome == history.RowFailure })
	switch {
	case says && !j.alsoASuccess(w, rows) && (w.Standing != match.Dead || !slices.ContainsFunc(w.Rows, w.Worked)):
		j.tally(w.Step)[history.WrongOutcome]++
		j.partlyDone = j.partlyDone || success
	case says && j.byTotals(w):
		return false
	case success:
		j.faulty[w] = true
		j.fail(history.WrongOutcome, w.Step, func() history.Witness { return j.asSuccess(w) })
	default:
		j.doubt(history.WrongOutcome, w.Step, func() history.Witness {
			return witness(w.Call, rows, auditrow.Name(j.audit, rows[0])+" has an outcome that is neither true nor false.",
				"audit.columns.outcome must be a condition, such as status = 'ok' in SQL.")
		})
	}
	return true
}

// sinceFailing returns a call's rows without those from before its key stopped working.
func sinceFailing(w *match.Writer) (rows []*history.Row) {
	for _, r := range w.Rows {
		if !r.Begun {
			rows = append(rows, r.Row)
		}
	}
	return rows
}

func (j *judge) asSuccess(w *match.Writer) history.Witness {
	rows := sinceFailing(w)
	i := slices.IndexFunc(rows, func(r *history.Row) bool { return r.Outcome == history.RowSuccess })
	return witness(w.Call, slices.Concat(rows[i:], rows[:i]), fmt.Sprintf("%s %s.", w.Call.Tool, ending(w.Call)), auditrow.Name(j.audit, rows[i])+" is marked as a success.")
}

// alsoASuccess reports whether a failed call has all the rows of a success, one of them just like the failure's.
func (j *judge) alsoASuccess(w *match.Writer, rows []*history.Row) bool {
	successes := slices.DeleteFunc(slices.Clone(rows), func(r *history.Row) bool { return r.Outcome != history.RowSuccess })
	usual := w.Call.Usual
	if w.Call.Outcome == history.OutcomeRefused {
		usual = history.Count{} // what it did before the refusal is not among these
	}
	// Explore does not know a tool's number of rows.
	if usual.Open || usual.Min == 0 && !w.Denied() || len(successes) < usual.Min || w.Call.Situation != "" && !j.audit.Has(history.FieldAction) {
		return false
	}
	// Calls that ran together may hold each other's rows, so it shows nothing that theirs are unlike.
	return j.byTotals(w) && len(successes) > 0 || slices.ContainsFunc(rows, func(failure *history.Row) bool {
		return failure.Outcome == history.RowFailure && slices.ContainsFunc(successes, func(r *history.Row) bool {
			return r.Action == failure.Action && r.Resource == failure.Resource && r.ResourceID == failure.ResourceID
		})
	})
}

// explain says how a row breaks a rule.
func (j *judge) explain(rule history.Rule, w *match.Writer, r *match.Row) []string {
	name, key, used := auditrow.Name(j.audit, r.Row), w.Key, "The call"
	if w.Call == nil {
		key, used = cmp.Or(j.Named(r), key), "Set-up"
	}
	var detail []string
	switch rule {
	case history.WrongActorType:
		detail = []string{fmt.Sprintf("%s has the actor type %s, not %s.", name, auditrow.Quote(r.ActorType), auditrow.Quote(j.audit.ActorType))}
		if !slices.Contains([]string{"", "user", "human", "person", strings.ToLower(j.audit.ActorType)}, strings.ToLower(r.ActorType)) {
			detail = append(detail, "If that is how this table marks an agent, set audit.actor_type.")
		}
	case history.WrongOwner:
		if auditrow.OtherTenant(j.audit, key, r.Row) {
			return []string{fmt.Sprintf("%s used the key of %s, of the tenant %s.", used, key.Identity, auditrow.Quote(key.Tenant)), fmt.Sprintf("%s is filed under the tenant %s, and names %s.", name, auditrow.Quote(r.Tenant), auditrow.Person(r.UserID, r.Email))}
		}
		detail = []string{
			fmt.Sprintf("%s used %s's key (%s).", used, key.Identity, auditrow.Person(key.UserID, key.Email)),
			fmt.Sprintf("%s names %s.", name, auditrow.Person(r.UserID, r.Email)),
		}
	case history.WrongKey:
		detail = []string{fmt.Sprintf("The call used %s.", keyName(key)), fmt.Sprintf("%s names the key %s.", name, auditrow.Quote(r.KeyID))}
	case history.MissingMetadata:
		detail = []string{auditrow.LacksMetadata(j.audit, r.Row)}
	case history.WrongAction:
		detail = []string{fmt.Sprintf("%s has the action %s; %s may have %s.", name, auditrow.Quote(r.Action), w.Call.Tool, strings.Join(auditrow.ActionsOf(j.audit, w.Call.Tool), ", "))}
	default:
		return j.explainTime(w, r)
	}
	if w.Call != nil && !j.audit.Has(history.FieldMarker) && !auditrow.Names(j.audit, key, r.Row) {
		detail = append(detail, "It came in the call's window, which lacks a row of its own.")
	}
	return detail
}

func (j *judge) explainTime(w *match.Writer, r *match.Row) []string {
	name, when, at := auditrow.Name(j.audit, r.Row), "The row was first read", r.Seen
	if r.Time.IsZero() {
		return []string{fmt.Sprintf("%s has %s where its time should be.", name, auditrow.Quote(r.BadTime))}
	}
	if w.Call != nil {
		when, at = "The call was made", w.Call.Start
	}
	return []string{
		fmt.Sprintf("%s at %s.", when, printable.Clock(at)),
		fmt.Sprintf("%s says %s, which is off by %s.", name, printable.Clock(r.Time), printable.About(r.Time.Sub(at))),
		"If the table keeps local times, set audit.timezone; if the clocks differ, audit.skew.",
	}
}

func (j *judge) changed(w *match.Writer, r *match.Row) history.Witness {
	name, change := auditrow.Name(j.audit, r.Row), r.Changes[0]
	if change.Now == nil {
		return witness(w.Call, []*history.Row{r.Row}, name+" was there during the run and is gone now.")
	}
	found := witness(w.Call, []*history.Row{r.Row, change.Now}, name+" was rewritten.")
	for _, field := range change.Fields {
		found.Detail = append(found.Detail, fmt.Sprintf("Its %s was %s and is now %s.", field, show(r.Row, field), show(change.Now, field)))
	}
	return found
}

func show(row *history.Row, field history.Field) string {
	switch field {
	case history.FieldTime:
		return auditrow.Quote(printable.Clock(row.Time))
	case history.FieldOutcome:
		return auditrow.Quote(string(row.Outcome))
	}
	return auditrow.Quote(*auditrow.Of(row, field))
}
