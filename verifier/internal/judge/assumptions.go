package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// assumptions says which matching was used, the weakest if several, and what it takes on trust.
func (j *judge) assumptions() (history.Matching, []history.Remark) {
	if j.Audit == nil {
		return "", nil
	}
	if len(j.Calls) == 0 {
		return "", j.History.Assumptions // a sweep matches nothing
	}
	mode := auditrow.Mode(j.Audit, &history.Key{ID: "any"})
	var concurrent, open, anonymous bool
	for _, w := range j.Calls {
		if !w.Nameless && auditrow.Mode(j.Audit, w.Key) == history.ByOwner {
			mode = history.ByOwner
		}
		concurrent, open = concurrent || w.Call.Concurrent, open || w.Should.Open
		anonymous = anonymous || w.Nameless && slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return auditrow.Anonymous(r.Row) })
	}
	var remarks []history.Remark
	add := func(applies bool, code, text string) {
		if applies {
			remarks = append(remarks, history.Remark{Code: code, Text: text})
		}
	}
	byWindow := mode != history.ByMarker
	exclusive := slices.ContainsFunc(j.History.Keys, func(k *history.Key) bool { return auditrow.Exclusive(j.Audit, k) })
	add(!byWindow, "marker", message.Fixed("The backend copies each request's marker into that request's rows and no others."))
	add(!byWindow, "unmarked", message.Fixed("No call left a further row without its marker, other than a success that names a key which the run issued."))
	stream := j.History.Store != nil && j.History.Store.Stream
	add(byWindow && !stream, "primary", message.Fixed("The database is the primary, not a replica that lags by more than the settling time."))
	add(byWindow, "cancel", message.Fixed("A lost row and a duplicate of the same key did not cancel out."))
	add(byWindow && slices.ContainsFunc(j.History.Phases, func(p *history.Phase) bool { return p.Quiet }), "quiet",
		message.Fixed("Set-up work that left no row the first time left none later."))
	add((exclusive || byWindow) && len(j.History.Phases) > 0, "set-up", message.Fixed("A row that came during set-up was set-up's, if it looks like no call's or no call was still settling."))
	add(byWindow && j.History.Run.Recorded, "client", message.Fixed("The client's handshake and listings left no row that a call could take for its own."))
	add(byWindow && open, "open", message.Fixed("A call that failed, or may leave any number of rows, left none that looks like somebody else's."))
	add(byWindow && slices.ContainsFunc(j.Calls, func(w *match.Work) bool { return w.MayHaveBegun() > 0 }), "cut-short",
		message.Fixed("A call that a revocation may have cut short left no row that made up for a lost one."))
	add(byWindow && anonymous, "anonymous", message.Fixed("A refusal that names nobody, and came when one of ours was due, was ours."))
	add(mode == history.ByOwner, "owner", message.Fixed("No other agent of the same people was at work, and no call left a further row as a person's: without a key id, neither can be told."))
	add(byWindow && concurrent, "totals", message.Fixed("Concurrent calls were reconciled by totals for each key. That cannot see which call lost a row, two calls that swapped rows, a row that was less than three settling times late, or a loss or a duplicate that the rows of a failed or unanswered call made up for."))
	add(slices.ContainsFunc(j.Calls, j.MayBeCoveredFor), "covered-for",
		message.Fixed("Under load, a tool that may leave any number of rows did not cover for another's lost, doubled or faulty rows. Naming its actions in audit.actions would show that."))
	remarks = append(remarks, j.report.Assumptions...)
	explored := slices.ContainsFunc(j.History.Calls, func(c *history.Call) bool { return c.Situation != "" })
	add(explored && byWindow, "one-row", message.Fixed("One row of its own is enough for an explored call: without a lock file, explore may not see the loss of one row of several."))
	add(byWindow && explored, "explored",
		message.Fixed("No explored call left a further row later than twice the longest lag seen: that could stand in for the next call's."))
	whole := j.History.Store != nil && j.History.Store.Whole
	add(!whole, "columns", message.Fixed("The columns that are not mapped hold no key and did not change."))
	for _, assumed := range j.History.Assumptions {
		add(!slices.Contains(remarks, assumed), assumed.Code, assumed.Text)
	}
	add(j.Audit.Where != "", "where", message.Fixed("The rows that audit.where leaves out are of no concern."))
	return mode, remarks
}
