package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/rowtext"
)

// rowRules checks what each of a slot's rows says.
func (j *judge) rowRules(s *slot) {
	if len(s.rows) == 0 {
		return
	}
	a, tally := j.audit, j.tally(s.step())
	j.settleInFlight(s)
	apply := func(rule history.Rule, applies bool, holds func(*history.Row) bool) {
		if !applies {
			return
		}
		tally[rule] += len(s.rows)
		for _, row := range s.rows {
			if !holds(row) {
				s.faulty = true
				j.fail(rule, s.step(), func() history.Witness { return witness(s.call(), []*history.Row{row}, j.explain(rule, s, row)...) })
			}
		}
	}
	earliest, latest := s.Start.Add(-a.Skew), s.End.Add(a.Settle+a.Skew)
	apply(history.WrongTime, a.Has(history.FieldTime), func(r *history.Row) bool { return !r.Time.Before(earliest) && !r.Time.After(latest) })
	j.outcomeRule(s)
	if j.nameless(s) {
		return
	}
	apply(history.WrongActorType, a.Has(history.FieldActorType), func(r *history.Row) bool { return isAgent(a, r) })
	// Concurrent calls that swap owners keep every total, so without a key or a
	// marker to hold the owner against, a match would prove nothing.
	byID, byEmail := ownerFields(a, s.key)
	blind := s.calls[0].Concurrent && Mode(a, s.key) == history.ByOwner && !j.h.Run.Recorded
	apply(history.WrongOwner, byID || byEmail, func(r *history.Row) bool {
		return (!byID || r.UserID == s.key.UserID) && (!byEmail || r.Email == s.key.Email)
	})
	if blind && (byID || byEmail) {
		tally[history.WrongOwner] -= len(s.rows)
	}
	if !byID && !byEmail && (!s.key.Unwatched || s.key.UserID+s.key.Email != "") && (a.Has(history.FieldUserID) || a.Has(history.FieldEmail)) {
		j.doubt(history.WrongOwner, s.step(), func() history.Witness {
			return witness(s.call(), s.rows, fmt.Sprintf("The identity %s has no owner to compare its rows with, in any column that is mapped.", s.key.Identity))
		})
	}
	apply(history.WrongKey, a.Has(history.FieldKeyID) && s.key.ID != "", func(r *history.Row) bool {
		// An empty key id that comes from a missing field is that field's finding.
		return r.KeyID == s.key.ID || r.KeyID == "" && len(missingFields(a, r)) > 0
	})
	apply(history.MissingMetadata, a.Has(history.FieldMetadata) && len(a.Metadata) > 0, func(r *history.Row) bool { return missingFields(a, r) == nil })
	_, known := j.actionsOf(s.calls[0].Tool)
	apply(history.WrongAction, known, func(r *history.Row) bool { return j.fits(s, r) })
}

// outcomeRule finds a failed call none of whose rows says so. One is enough: a
// tool may fail on its third request after two that worked.
func (j *judge) outcomeRule(s *slot) {
	call := s.call()
	if call == nil || call.Outcome == history.OutcomeOK || call.Outcome == history.OutcomeUnknown || call.Excused || !j.audit.Has(history.FieldOutcome) {
		return
	}
	success := slices.IndexFunc(s.rows, func(r *history.Row) bool { return r.Outcome == history.RowSuccess })
	switch {
	case slices.ContainsFunc(s.rows, func(r *history.Row) bool { return r.Outcome == history.RowFailure }):
		j.tally(s.step())[history.WrongOutcome]++
	case success >= 0:
		s.faulty = true
		j.fail(history.WrongOutcome, s.step(), func() history.Witness {
			return witness(call, s.rows, fmt.Sprintf("%s %s.", call.Tool, ending(call)), rowName(j.audit, s.rows[success])+" is marked as a success.")
		})
	default:
		j.doubt(history.WrongOutcome, s.step(), func() history.Witness {
			return witness(call, s.rows, rowName(j.audit, s.rows[0])+" has an outcome that is neither true nor false.",
				"audit.columns.outcome must be an SQL condition, such as status = 'ok'.")
		})
	}
}

// explain says how a row breaks a rule.
func (j *judge) explain(rule history.Rule, s *slot, row *history.Row) []string {
	name := rowName(j.audit, row)
	switch rule {
	case history.WrongActorType:
		detail := []string{fmt.Sprintf("%s has the actor type %s, not %s.", name, quote(row.ActorType), quote(j.audit.ActorType))}
		if !slices.Contains([]string{"", "user", "human", "person", strings.ToLower(j.audit.ActorType)}, strings.ToLower(row.ActorType)) {
			detail = append(detail, "If that is how this table marks an agent, set audit.actor_type.")
		}
		return detail
	case history.WrongOwner:
		return []string{
			fmt.Sprintf("The call used %s's key (%s).", s.key.Identity, person(s.key.UserID, s.key.Email)),
			fmt.Sprintf("%s names %s.", name, person(row.UserID, row.Email)),
		}
	case history.WrongKey:
		return []string{fmt.Sprintf("The call used %s.", keyName(s.key)), fmt.Sprintf("%s names the key %s.", name, quote(row.KeyID))}
	case history.MissingMetadata:
		return []string{lacksMetadata(j.audit, row)}
	case history.WrongAction:
		actions, _ := j.actionsOf(s.calls[0].Tool)
		if s.call() == nil {
			return []string{fmt.Sprintf("%s has the action %s, which none of the called tools may have.", name, quote(row.Action))}
		}
		return []string{fmt.Sprintf("%s has the action %s; %s may have %s.", name, quote(row.Action), s.subject(), strings.Join(actions, ", "))}
	}
	if row.Time.IsZero() {
		return []string{fmt.Sprintf("%s has %s where its time should be.", name, quote(row.BadTime))}
	}
	return []string{
		fmt.Sprintf("The call was made at %s.", clock(s.Start)),
		fmt.Sprintf("%s says %s, which is off by %s.", name, clock(row.Time), about(row.Time.Sub(s.Start))),
		"If the table keeps local times, set audit.timezone; if the clocks differ, audit.skew.",
	}
}

// settleInFlight judges a row that was read in the middle of its call by its
// next version: some backends complete a row when the response is there.
func (j *judge) settleInFlight(s *slot) {
	if len(j.changes) == 0 || s.call() == nil {
		return
	}
	for i, row := range s.rows {
		if changes := j.changes[row.Ref]; len(changes) > 0 && changes[0].Now != nil && row.Seen.Before(s.End) {
			s.rows[i], j.changes[row.Ref] = asUpdated(row, changes[0].Now), changes[1:]
		}
	}
}

func (j *judge) changedRows(s *slot) {
	for _, row := range s.rows {
		if row.Seen.Before(j.h.FinalRead.End) {
			j.tally(s.step())[history.RowChanged]++
		}
		changes := j.changes[row.Ref]
		if len(changes) == 0 {
			continue
		}
		s.faulty = true
		j.fail(history.RowChanged, s.step(), func() history.Witness {
			now := changes[0].Now
			if now == nil {
				return witness(s.call(), []*history.Row{row}, rowName(j.audit, row)+" was there after the call and is gone now.")
			}
			w := witness(s.call(), []*history.Row{row, now}, rowName(j.audit, row)+" was rewritten.")
			for _, field := range changes[0].Fields {
				w.Detail = append(w.Detail, fmt.Sprintf("Its %s was %s and is now %s.", field, quote(show(row, field)), quote(show(now, field))))
			}
			return w
		})
	}
}

func show(row *history.Row, field history.Field) string {
	switch field {
	case history.FieldTime:
		return clock(row.Time)
	case history.FieldOutcome:
		return string(row.Outcome)
	}
	return *rowtext.Of(row, field)
}
