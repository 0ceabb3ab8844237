package judge

import (
	"slices"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// assumptions says which matching was used, the weakest if several, and what it takes on trust.
func (j *judge) assumptions() (history.Matching, []history.Remark) {
	if j.audit == nil {
		return "", nil
	}
	mode := auditrow.Mode(j.audit, &history.Key{ID: "any"})
	var concurrent, open, anonymous bool
	for _, w := range j.Calls {
		if !w.Nameless() && auditrow.Mode(j.audit, w.Key) == history.ByOwner {
			mode = history.ByOwner
		}
		concurrent, open = concurrent || w.Call.Concurrent, open || w.Call.Rows.Open
		anonymous = anonymous || w.Nameless() && slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return auditrow.Anonymous(r.Row) })
	}
	var remarks []history.Remark
	add := func(applies bool, code, text string) {
		if applies {
			remarks = append(remarks, history.Remark{Code: code, Text: text})
		}
	}
	byWindow := mode != history.ByMarker
	exclusive := slices.ContainsFunc(j.h.Keys, func(k *history.Key) bool { return auditrow.Exclusive(j.audit, k) })
	add(!byWindow, "marker", "The backend copies each request's marker into that request's rows and no others.")
	add(!byWindow, "unmarked", "No call left a further row without its marker, other than a success that names a key which the run issued.")
	stream := j.h.Store != nil && j.h.Store.Stream
	add(byWindow && !stream, "primary", "The database is the primary, not a replica that lags by more than the settling time.")
	add(byWindow, "cancel", "A lost row and a duplicate of the same key did not cancel out.")
	add(byWindow && slices.ContainsFunc(j.h.Phases, func(p *history.Phase) bool { return p.Quiet }), "quiet",
		"Set-up work that left no row the first time left none later.")
	add((exclusive || byWindow) && len(j.h.Phases) > 0, "set-up", "A row that came during set-up was set-up's, if it looks like no call's or no call was still settling.")
	add(byWindow && j.h.Run.Recorded, "client", "The client's handshake and listings left no row that a call could take for its own.")
	add(byWindow && open, "open", "A call that failed, or may leave any number of rows, left none that looks like somebody else's.")
	add(byWindow && slices.ContainsFunc(j.Calls, (*match.Writer).CutShort), "cut-short",
		"A call that a revocation may have cut short left no row that made up for a lost one.")
	add(byWindow && anonymous, "anonymous", "A refusal that names nobody, and came when one of ours was due, was ours.")
	add(mode == history.ByOwner, "owner", "No other agent of the same people was at work, and no call left a further row as a person's: without a key id, neither can be told.")
	add(byWindow && concurrent, "totals", "Concurrent calls were reconciled by totals for each key. That cannot see which call lost a row, two calls that swapped rows, a row that was less than three settling times late, or a loss or a duplicate that the rows of a failed or unanswered call made up for.")
	add(slices.ContainsFunc(j.Calls, j.Blurred), "blurred",
		"Under load, a tool that may leave any number of rows did not cover for another's lost, doubled or faulty rows. Naming its actions in audit.actions would show that.")
	add(j.partlyDone, "partly", "Where a failed call has a row that says so, or a revocation may have cut it short, its rows of successes are of work that was done before it failed.")
	add(j.audit.Has(history.FieldResourceID), "resource", "Rows name the right object where they hold ids of another kind than calls give.")
	explored := slices.ContainsFunc(j.h.Calls, func(c *history.Call) bool { return c.Situation != "" })
	add(explored, "one-row", "One row is enough for an explored call: explore may not see a duplicate, or the loss of one row of several.")
	add(byWindow && explored, "explored",
		"No explored call left a further row after its rows had stopped for twice the longest lag seen: that could stand in for the next call's.")
	whole := j.h.Store != nil && j.h.Store.Whole
	add(!whole, "columns", "The columns that are not mapped hold no key and did not change.")
	add(whole && !stream, "unchanged", "The columns that are not mapped did not change.")
	for _, assumed := range j.h.Assumptions {
		add(!slices.Contains(remarks, assumed), assumed.Code, assumed.Text)
	}
	add(j.audit.Where != "", "where", "The rows that audit.where leaves out are of no concern.")
	return mode, remarks
}
