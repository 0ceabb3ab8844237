package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// A shortfall is writers that lack rows, told as one: a single one, or the concurrent calls with one key.
type shortfall struct {
	first       *match.Writer
	calls       int
	owed, lacks int
	open        bool
	late        []*history.Row
	short       []*match.Writer
}

// counts reports the writers that have not left their rows in time.
func (j *judge) counts() {
	type together struct {
		step    int
		key     *history.Key
		refused bool
	}
	var all []*shortfall
	totals := map[together]*shortfall{}
	for _, w := range slices.Concat(j.Calls, j.Revocations) {
		if !w.Settled {
			continue
		}
		one := shortfall{first: w}
		s := &one
		if j.byTotals(w) {
			id := together{w.Step, w.Key, w.Call.Outcome == history.OutcomeRefused}
			if s = totals[id]; s == nil {
				s = &shortfall{first: w}
				totals[id], all = s, append(all, s)
			}
		}
		if j.count(w, s); s.lacks > 0 && !j.byTotals(w) {
			all = append(all, new(*s))
		}
	}
	for _, s := range all {
		if s.lacks > 0 {
			j.lacking(s)
		}
	}
}

func (j *judge) count(w *match.Writer, s *shortfall) {
	lacks := w.Lacks
	for _, r := range w.Rows {
		if r.Late {
			lacks, s.late = lacks+1, append(s.late, r.Row)
		}
	}
	if s.calls, s.lacks = s.calls+1, s.lacks+lacks; lacks > 0 {
		j.faulty[w], s.short = true, append(s.short, w)
	}
	tally := j.tally(w.Step)
	if j.audit.Refusals && (w.Call == nil && !w.Revocation.Disabled || w.Denied()) {
		tally[history.UnloggedRefusal]++
	}
	if w.Call == nil {
		return
	}
	s.owed, s.open = s.owed+w.Call.Rows.Min, s.open || w.Call.Rows.Open
	if j.Blurred(w) {
		return
	}
	if !w.Call.Rows.Open && w.Call.Outcome != history.OutcomeRefused {
		tally[history.ExtraRow]++
	}
	if w.Call.Rows.Min > 0 && lacks == 0 {
		tally[history.MissingRow]++
	}
}

// owedUnder returns the rule under which a writer owes rows.
func (j *judge) owedUnder(w *match.Writer) history.Rule {
	if w.Call == nil || w.Denied() && w.Call.Rows.Min == 0 {
		return history.UnloggedRefusal
	}
	return history.MissingRow
}

func (j *judge) lacking(s *shortfall) {
	w, rule := s.first, j.owedUnder(s.first)
	unmarked := j.unmarkedFor(w)
	if rule == history.UnloggedRefusal && len(unmarked) >= s.lacks {
		j.doubt(rule, w.Step, func() history.Witness {
			return witness(w.Call, unmarked, fmt.Sprintf("A row came that may be the refusal of %s, but it does not carry the call's marker.", w.Call.Tool),
				j.says(unmarked[0]), "Have the backend log the marker with refusals too, or match by key.")
		})
		return
	}
	if why := j.gapFor(s.short...); why != "" {
		j.doubtText(w.Step, fmt.Sprintf("Rows are lacking, but %s at the time, so that may not be the system's fault.", why))
		return
	}
	j.report(rule, history.Fail, w.Step, min(s.lacks, s.calls), func() history.Witness {
		if w.Call == nil {
			return witness(nil, nil, fmt.Sprintf("The revocation of %s left no row.", keyName(w.Key)),
				`Such a row carries the action's marker, names the key's id, or has "revok" in its action.`)
		}
		subject, call := w.Call.Tool, w.Call
		if s.calls > 1 {
			subject, call = fmt.Sprintf("%d concurrent calls with %s", s.calls, keyName(w.Key)), nil
		}
		line := fmt.Sprintf("%s should have left %s%s and left %d.", subject, map[bool]string{true: "at least "}[s.open], printable.Count(s.owed, "row"), s.owed-s.lacks)
		if rule == history.UnloggedRefusal {
			line = fmt.Sprintf("The refusal of %s left no row.", subject)
			if s.calls > 1 {
				line = fmt.Sprintf("%s were refused, and %d of them left no row.", subject, s.lacks)
			}
		}
		if call != nil && call.Outcome != history.OutcomeOK && rule == history.MissingRow {
			line += " It " + strings.TrimSuffix(ending(call), ".") + "."
		}
		hints, others := j.hints(s, unmarked)
		return witness(call, slices.Concat(s.late, others, rowsOf(w)), append([]string{line}, hints...)...)
	})
}

// gapFor says why the store was out of reach, if it was so in the time of every one of the writers.
func (j *judge) gapFor(writers ...*match.Writer) (why string) {
	for _, w := range writers {
		var work history.Interval
		if w.Call != nil {
			work = w.Call.Interval
		} else if w.Revocation != nil {
			work = w.Revocation.Interval
		}
		// A writer that retries takes a while to catch up.
		i := slices.IndexFunc(j.h.Gaps, func(g *history.Gap) bool {
			return !g.Start.After(work.End.Add(j.audit.Settle)) && !g.End.Add(min(g.Duration(), time.Minute)).Before(work.Start)
		})
		if i < 0 {
			return ""
		}
		why = j.h.Gaps[i].Why
	}
	return why
}

// around returns the rows of a call's window that no writer holds.
func (j *judge) around(call *history.Call) (rows []*match.Row) {
	first, _ := slices.BinarySearchFunc(j.Rows, call.Start, func(r *match.Row, t time.Time) int { return r.Seen.Compare(t) })
	for _, r := range j.Rows[first:min(len(j.Rows), first+200)] {
		if r.Writer == nil && !r.Absent.After(call.End.Add(j.audit.Settle)) {
			rows = append(rows, r)
		}
	}
	return rows
}

// unmarkedFor returns rows that would be the call's but for their marker. They raise no finding of their own.
func (j *judge) unmarkedFor(w *match.Writer) (rows []*history.Row) {
	if w.Call == nil || !j.audit.Has(history.FieldMarker) {
		return nil
	}
	for _, r := range j.around(w.Call) {
		its := auditrow.Names(j.audit, w.Key, r.Row) || w.Nameless() && auditrow.Anonymous(r.Row) && r.Outcome != history.RowSuccess
		if its && len(rows) < w.Lacks && !j.explained[r] && auditrow.CallIDs(&j.h.Run, r.Marker) == nil {
			rows, j.explained[r] = append(rows, r.Row), true
		}
	}
	return rows
}

// hints says where the rows that are lacking may have gone.
func (j *judge) hints(s *shortfall, unmarked []*history.Row) (hints []string, rows []*history.Row) {
	call := s.first.Call
	for _, row := range unmarked {
		hints = append(hints, fmt.Sprintf("%s may be its own, but has the marker %s; check that ${call.id} reaches that column.", auditrow.Name(j.audit, row), auditrow.Quote(row.Marker)))
	}
	if len(j.Rows) == 0 {
		hints = append(hints, "No row at all came during the run. If the table has new ones, check audit.where and audit.timezone or, where ids are out of order, set audit.columns.id to null.")
	}
	if len(s.late) > 0 {
		by := j.audit.Settle
		if s.calls == 1 {
			by = printable.About(s.late[0].Absent.Sub(call.End))
		}
		hints = append(hints, fmt.Sprintf("%s may be its own, and came more than %s after the call; if that is in order, raise audit.settle from %s.", auditrow.Name(j.audit, s.late[0]), by, j.audit.Settle))
	}
	if s.calls > 1 || j.audit.Has(history.FieldMarker) {
		return hints, unmarked
	}
	others := j.around(call)
	for _, r := range others[:min(len(others), 3)] {
		hints, rows = append(hints, "In its window, but not its own: "+j.says(r.Row)), append(rows, r.Row)
	}
	return hints, rows
}

// extraRow reports a row of the run that no writer can hold.
func (j *judge) extraRow(x match.Extra) {
	if j.explained[x.Row] {
		return
	}
	verdict, step, hints := history.Fail, j.stepAt(x.Seen), []string{j.says(x.Row.Row)}
	var call *history.Call
	w := cmp.Or(x.Twin, x.During)
	if w != nil {
		j.faulty[w], step, call = true, w.Step, w.Call
	}
	line := fmt.Sprintf("A row that belongs to no call is logged under %s.", keyName(x.Key))
	switch {
	case w == nil:
	case slices.Contains(auditrow.CallIDs(&j.h.Run, x.Marker), call.ID):
		line = fmt.Sprintf("%s should have left %s and left more.", call.Tool, printable.Count(call.Rows.Min, "row"))
	case x.During != nil && x.During.Call.Outcome == history.OutcomeRefused && !j.audit.Has(history.FieldOutcome):
		hints = append(hints, "It came during a refused call. If refusals are logged, map audit.columns.outcome or give that step rows.")
	case x.Twin != nil:
		hints = append(hints, "It looks like a second copy of a row of "+call.Tool+".")
	}
	if auditrow.Mode(j.audit, x.Key) == history.ByOwner {
		verdict = history.Inconclusive
		hints = append(hints, "Without key_id or marker it could also be another agent of the same person; map one of them.")
	}
	j.report(history.ExtraRow, verdict, step, 1, func() history.Witness {
		rows := []*history.Row{x.Row.Row}
		if x.Twin != nil {
			rows = append(rows, rowsOf(x.Twin)...)
		}
		return witness(call, rows, append([]string{line}, hints...)...)
	})
}

// echo reports whether the call's load has totals that do not add up. Rows that are left over say nothing more then.
func (j *judge) echo(w *match.Writer) bool {
	return j.byTotals(w) && slices.ContainsFunc(j.findings, func(f *history.Finding) bool {
		return f.StepID == w.Step && f.Verdict == history.Fail && (f.Rule == history.MissingRow || f.Rule == history.WrongOutcome)
	})
}

// doubtRows reports a writer whose rows can be read in two ways.
func (j *judge) doubtRows(d match.Doubt) {
	if d.Reason == match.Copy && j.echo(d.Writer) {
		return
	}
	subject, event := "", "the revocation of "+keyName(d.Key)
	if d.Call != nil {
		subject, event = d.Call.Tool, "the refusal of "+d.Call.Tool
	}
	rule, line, advice := j.owedUnder(d.Writer), "", "Name the tools' actions in audit.actions, or have every row of the session carry the marker."
	switch {
	case d.Reason == match.Copy:
		rule, line = history.ExtraRow, "A row is either one too many for "+subject+", or that of set-up or of a failed call at the same time."
	case d.Reason == match.StillWorking:
		rule, line = history.RevokedKeyAccepted, subject+" was refused, but work was logged under its key until then, and no later refusal shows that this stopped."
		advice = "With a keys.grace of 0s and a marker, any such row is a failure."
	case d.Reason == match.StandIn && rule == history.UnloggedRefusal:
		line, advice = "Nothing ties the rows in its window to "+event+".", "Map audit.columns.outcome or marker."
	case d.Reason == match.StandIn:
		line = subject + " left enough rows only if one can be counted that set-up of the same time may have written."
	case auditrow.HasKeyID(j.audit, d.Key):
		rule, line, advice = history.WrongKey, subject+" may leave any number of rows, and an agent's row that names no key came in its window.", "Give it an exact number of rows, or map marker."
	default:
		line, advice = subject+" may leave any number of rows, and others came in its window that might be its own.", "Give it an exact number of rows, or map key_id or marker."
	}
	j.faulty[d.Writer] = true
	j.doubt(rule, d.Step, func() history.Witness {
		if d.Row == nil {
			return witness(d.Call, nil, line, advice)
		}
		return witness(d.Call, []*history.Row{d.Row.Row}, line, j.says(d.Row.Row), advice)
	})
}
