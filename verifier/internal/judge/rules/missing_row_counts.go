package rules

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file finds work that has fewer rows than it owes, for missing-row and unlogged-refusal.

// CameLate is the aspect of a fault whose rows are all there, and were not in time.
const CameLate = "late"

func isForRefusal(w *match.Work) bool { return w.Should.ForRefusal }

// A shortfall is work that lacks rows, told as one: a single call, or the concurrent calls with one key.
type shortfall struct {
	calls        int
	least, lacks int
	open         bool
	late         []*history.Row
	short        []*match.Work
}

// checkCounts reports the work that has not left its rows in time.
func checkCounts(p *Pass, work []*match.Work) {
	type together struct {
		step int
		key  *history.Key
	}
	var all []*shortfall
	totals := map[together]*shortfall{}
	for _, w := range work {
		switch id := (together{w.Step, w.Key}); {
		case !w.Settled, w.Call != nil && p.RowWentElsewhere(w):
		case p.ByTotals(w):
			if totals[id] == nil {
				totals[id] = &shortfall{}
				all = append(all, totals[id])
			}
			count(p, w, totals[id])
		default:
			one := shortfall{}
			if count(p, w, &one); one.lacks > 0 {
				all = append(all, new(one))
			}
		}
	}
	for _, s := range all {
		if s.lacks > 0 {
			reportShortfall(p, s)
		}
	}
	for _, d := range p.Doubts {
		if d.Reason != match.MayBeCopy && isForRefusal(d.Work) == (p.rule.Name == history.UnloggedRefusal) {
			doubtCount(p, d)
		}
	}
}

func count(p *Pass, w *match.Work, s *shortfall) {
	lacks := w.Lacks
	for _, r := range w.Rows {
		if r.Late {
			lacks, s.late = lacks+1, append(s.late, r.Row)
		}
	}
	s.calls, s.lacks, s.least, s.open = s.calls+1, s.lacks+lacks, s.least+w.Should.Least, s.open || w.Should.Open
	if lacks > 0 {
		s.short = append(s.short, w)
	}
	if w.Should.ForRefusal || w.Should.Least > 0 && lacks == 0 && !p.MayBeCoveredFor(w) {
		p.Examined(w)
	}
}

func reportShortfall(p *Pass, s *shortfall) {
	w := s.short[0]
	unmarked := unmarkedRows.Of(p.View).of[w]
	if p.rule.Name == history.UnloggedRefusal && len(unmarked) >= s.lacks {
		p.Doubt(w, func() history.Witness {
			return witness(w.Call, unmarked, message.New("A row came that may be the refusal of %s, but it does not carry the call's marker.", w.Call.Tool),
				says(p.Audit, unmarked[0]), message.New("Have the backend log the marker with refusals too, or match by key."))
		})
		return
	}
	if why := p.GapFor(s.short...); !why.IsZero() {
		p.Incomplete(w.Step, message.New("Rows are lacking, but %s at the time, so that may not be the system's fault.", why))
		return
	}
	f := Fault{Verdict: history.Fail, Work: w, Count: min(s.lacks, s.calls)}
	if w.Call != nil && w.Ending == outcome.Unanswered && outcome.IsBareError(w.Call) && !endsSoEachTime(p, w) || w.Call != nil && mayNotHaveBegun(p, w) {
		f.Verdict, f.Chance = history.Inconclusive, true // something on the way may have had a bad moment
	}
	if len(s.late) >= s.lacks {
		f.Aspect = CameLate
	} else if len(w.Rows) == 0 {
		// Its row may have gone to a failed call beside it, for being marked as a failure.
		f.GivesWayTo = func(other *Fault) bool { return other.Rule.Name == history.WrongOutcome }
	}
	f.Describe = func() history.Witness {
		if w.Call == nil {
			return witness(nil, nil, message.New("The revocation of %s left no row.", auditrow.KeyName(w.Key)),
				message.New("Such a row names the key, carries the marker of keys.revoke, or has an action that audit.revoked names."))
		}
		subject, call, least := message.Of(w.Call.Tool), w.Call, message.New("%d rows", s.least)
		if s.calls > 1 {
			subject, call = message.New("%d concurrent calls with %s", s.calls, auditrow.KeyName(w.Key)), nil
		}
		if s.open {
			least = message.New("at least %s", least)
		}
		var line message.Text
		switch {
		case f.Aspect == CameLate && s.calls > 1:
			line = message.New("Of the rows of %s, %d came late. An audit.settle of %s would have covered them.", subject, s.lacks, longEnoughSettle.Of(p.View))
		case f.Aspect == CameLate:
			line = message.New("The rows of %s came late. An audit.settle of %s would have covered them.", subject, longEnoughSettle.Of(p.View))
		case p.rule.Name == history.UnloggedRefusal && s.calls > 1:
			line = message.New("%s were refused, and %d of them left no row.", subject, s.lacks)
		case p.rule.Name == history.UnloggedRefusal:
			line = message.New("The refusal of %s left no row.", subject)
		case call != nil && call.Outcome != history.OutcomeOK:
			line = message.New("%s should have left %s and left %d. It %s.", subject, least, s.least-s.lacks, howItEnded(call))
		default:
			line = message.New("%s should have left %s and left %d.", subject, least, s.least-s.lacks)
		}
		hints, others := whereRowsWent(p, s, unmarked)
		inTime := slices.DeleteFunc(view.RowsOf(w), func(r *history.Row) bool { return slices.Contains(s.late, r) })
		return witness(call, slices.Concat(s.late, others, inTime), append([]message.Text{line}, hints...)...)
	}
	p.Report(f)
}

// endsSoEachTime reports whether the call was made more than once, and got the same code each time.
func endsSoEachTime(p *Pass, w *match.Work) bool {
	first := cmp.Or(p.Call(w.Call.RepeatOf), w)
	repeats := view.Repeats.Of(p.View)[first.Call.ID]
	return repeats != nil && !slices.ContainsFunc(repeats, func(again *match.Work) bool { return again.Call.Code != first.Call.Code })
}

// mayNotHaveBegun reports whether a cancellation may have come before the tool ran: the call changed nothing that we saw, and most of its repeats were logged.
func mayNotHaveBegun(p *Pass, w *match.Work) bool {
	if !w.Call.Cancelled || slices.ContainsFunc(view.Effects.Of(p.View), func(e view.Effect) bool { return e.Write == w && e.Happened() }) {
		return false
	}
	repeats := view.Repeats.Of(p.View)[cmp.Or(w.Call.RepeatOf, w.Call.ID)]
	return 2*len(slices.DeleteFunc(slices.Clone(repeats), func(again *match.Work) bool { return again.Lacks > 0 })) > len(repeats)
}

// longEnoughSettle is the longest that any late row took after its call, in whole seconds.
//
// By window, each of explore's calls may hold the row of the one before, and the row that is left over at their end then goes to the first.
// So if the rows' own times show them to be late, and by less, it goes by those.
var longEnoughSettle = view.NewFact(func(v *view.View) time.Duration {
	var lag, byOwnTime time.Duration
	for _, r := range v.Rows {
		if r.Work == nil || r.Work.Call == nil {
			continue
		}
		if r.Late {
			lag = max(lag, r.Seen.Sub(r.Work.Call.End))
		}
		if !v.ByMarker() && r.Work.Call.Explored() && !r.Time.IsZero() {
			byOwnTime = max(byOwnTime, r.Absent.Sub(r.Time))
		}
	}
	if byOwnTime > v.Audit.Settle {
		lag = min(lag, byOwnTime)
	}
	return (lag + time.Second).Truncate(time.Second)
})

// doubtCount reports work that may or may not have its rows.
func doubtCount(p *Pass, d match.Doubt) {
	var line, advice message.Text
	name := p.rule.Name
	switch {
	case d.Call == nil:
		line = message.New("A row came that may record the revocation of %s, and may be about something else.", auditrow.KeyName(d.Key))
		advice = message.New("If it does, name its action in audit.revoked.")
		if d.Row.Action == "" {
			advice = message.New("It has no action. Map audit.columns.action to the column that says what was done, and name that action in audit.revoked.")
		}
	case d.Reason == match.Borrowed && p.rule.Name == history.UnloggedRefusal:
		line, advice = message.New("Nothing ties the rows in its window to the refusal of %s.", d.Call.Tool), message.New("Map audit.columns.outcome or marker.")
		if p.Audit.Has(history.FieldOutcome) {
			advice = message.New("Have the backend log a request id, and map audit.columns.marker.")
		}
	case d.Reason == match.Borrowed:
		line = message.New("A row came for %s, but a session opened or closed at that time, and the row may be that session's.", d.Call.Tool)
		advice = message.New("Name the tools' actions in audit.actions, or have every row of the session carry the marker.")
	case auditrow.HasKeyID(p.Audit, d.Key):
		name, line = history.WrongKey, message.New("%s may leave any number of rows, and an agent's row that names no key came in its window.", d.Call.Tool)
		advice = message.New("Give it an exact number of rows, or map marker.")
	default:
		line = message.New("%s may leave any number of rows, and others came in its window that might be its own.", d.Call.Tool)
		advice = message.New("Give it an exact number of rows, or map key_id or marker.")
	}
	p.under(name).Report(Fault{Work: d.Work, Chance: d.Reason == match.MayBeOurs, Aspect: strangerIn(d), Describe: twoReadings(p.Audit, d.Work, d.Row, line, advice)})
}

// strangerIn says who wrote the row that a doubt is about, and what they did. If the call is made again, it is the like of that row which counts.
func strangerIn(d match.Doubt) string {
	if d.Row == nil || d.Reason == match.Borrowed {
		return ""
	}
	return strings.Join([]string{d.Row.ActorType, d.Row.UserID, d.Row.Action}, " ")
}

// Rows withoutMarker would be those of a call that lacks some, but for their marker. They raise no finding of their own.
type withoutMarker struct {
	of    map[*match.Work][]*history.Row
	taken map[*match.Row]bool
}

var unmarkedRows = view.NewFact(func(v *view.View) withoutMarker {
	u := withoutMarker{map[*match.Work][]*history.Row{}, map[*match.Row]bool{}}
	for _, w := range v.Calls {
		if w.Lacks == 0 || !v.ByMarker() {
			continue
		}
		for _, r := range v.Around(w.Call) {
			// A made-up key has no owner, so it fits the row of anybody who is at work meanwhile.
			its := auditrow.Names(v.Audit, w.Key, r.Row) && (!w.Key.Bogus || r.Outcome != history.RowSuccess) || w.Nameless && auditrow.Anonymous(r.Row) && r.Outcome != history.RowSuccess
			if its && len(u.of[w]) < w.Lacks && !u.taken[r] && r.CallIDs == nil {
				u.of[w], u.taken[r] = append(u.of[w], r.Row), true
			}
		}
	}
	return u
})

// logsOnlyWrites holds if no successful read of explore's has a row, unless writes were made and have none either,
// or somebody's row came with each read: those may be its own, under another name.
var logsOnlyWrites = view.NewFact(func(v *view.View) bool {
	logged := slices.DeleteFunc(slices.Clone(v.Calls), func(w *match.Work) bool { return w.Ending != outcome.Succeeded || len(w.Rows) == 0 })
	wrote := slices.ContainsFunc(v.Calls, func(w *match.Work) bool { return w.Call.Intent != "" })
	cameWithNoRow := func(w *match.Work) bool {
		return w.Call.OnlyReads() && w.Ending == outcome.Succeeded && len(v.Around(w.Call)) == 0
	}
	return (len(logged) > 0 || !wrote) && !slices.ContainsFunc(logged, func(w *match.Work) bool { return w.Call.OnlyReads() }) && slices.ContainsFunc(v.Calls, cameWithNoRow)
})

// whereRowsWent says where the rows that are lacking may have gone.
func whereRowsWent(p *Pass, s *shortfall, unmarked []*history.Row) (hints []message.Text, rows []*history.Row) {
	call := s.short[0].Call
	for _, row := range unmarked {
		hints = append(hints, message.New("%s may be its own, but has the marker %s; check that %s reaches that column.", auditrow.Name(p.Audit, row), auditrow.Quote(row.Marker), "${call.id}"))
	}
	switch {
	case call == nil || len(s.late) >= s.lacks || call.Situation == "" || call.Outcome == history.OutcomeOK || len(p.Rows) == 0:
	case call.BadKey:
		hints = append(hints, message.New("If your system turns such requests away before it logs anything, add a waiver with situation: %s.", string(cmp.Or(call.With, call.Situation))))
	default:
		hints = append(hints, message.New("If such attempts need no row in your system, name their kind in audit.unlogged."))
	}
	if call != nil && call.OnlyReads() && call.Outcome == history.OutcomeOK && logsOnlyWrites.Of(p.View) {
		hints = append(hints, message.New("If your system logs no reads, add reads to audit.unlogged."))
	}
	if call != nil && s.late == nil && p.ChangedNothing(call) {
		hints = append(hints, message.New("Its object read the same afterwards. If a write that changes nothing needs no row, add unchanged to audit.unlogged."))
	}
	if len(p.Rows) == 0 {
		hints = append(hints, message.New("No row at all came during the run. If the table has new ones, check audit.where and audit.timezone or, where ids are out of order, set audit.columns.id to null."))
	}
	if len(s.late) > 0 {
		by := p.Audit.Settle
		if s.calls == 1 {
			by = printable.About(s.late[0].Absent.Sub(call.End))
		}
		hints = append(hints, message.New("%s may be its own, and came more than %s after the call; if that is in order, raise audit.settle from %s.", auditrow.Name(p.Audit, s.late[0]), by, p.Audit.Settle))
	}
	if s.calls > 1 || p.ByMarker() {
		return hints, unmarked
	}
	others := p.Around(call)
	for _, r := range others[:min(len(others), 3)] {
		hints, rows = append(hints, message.New("In its window, but not its own: %s", says(p.Audit, r.Row))), append(rows, r.Row)
	}
	return hints, rows
}
