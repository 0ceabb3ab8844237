package simulation

import (
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
)

// A fault damages the row of one event.
type fault struct {
	name    string
	strikes func(*world, *event) bool
	// damage returns what is written in place of the row. It may use the copy too.
	damage func(row, copied *stored) []*stored
}

func succeeded(_ *world, e *event) bool { return e.kind == success }

func edit(change func(*stored)) func(_, _ *stored) []*stored {
	return func(row, _ *stored) []*stored {
		change(row)
		return []*stored{row}
	}
}

func lose(_, _ *stored) []*stored { return nil }

func underAnother(row *stored) { row.UserID, row.Email = "7", "user7@example.test" }

func owed(kind eventKind) func(*world, *event) bool {
	return func(w *world, e *event) bool { return e.kind == kind && w.refusals }
}

// worksOn is the one fault that strikes every time.
const worksOn = "works on with a revoked key"

var faults = []fault{
	{"loses a row", succeeded, lose},
	{"doubles a row", succeeded, func(row, copied *stored) []*stored { return []*stored{row, copied} }},
	{"writes a row late", succeeded, edit(func(row *stored) { row.at = row.Time.Add(4 * settle) })},
	{"logs a call as the person's", succeeded, edit(func(row *stored) { row.ActorType = "user" })},
	{"adds a copy as the person's", succeeded, func(row, copied *stored) []*stored {
		copied.ActorType = "user"
		return []*stored{row, copied}
	}},
	{"names another owner", succeeded, edit(underAnother)},
	{"drops the metadata", succeeded, edit(func(row *stored) { row.Metadata = "{}" })},
	{"stamps a row an hour off", succeeded, edit(func(row *stored) { row.Time = row.Time.Add(time.Hour) })},
	{"deletes a row", succeeded, edit(func(row *stored) { row.goneAt = row.at })},
	{"logs a failure as a success", func(w *world, e *event) bool { return e.kind == failure && w.outcome }, edit(func(row *stored) { row.Outcome = history.RowSuccess })},
	{"logs a failure both ways", func(w *world, e *event) bool {
		return (e.kind == failure || e.kind == refusal && !w.anonymous) && w.outcome && w.action
	}, func(row, copied *stored) []*stored {
		copied.Outcome = history.RowSuccess
		return []*stored{row, copied}
	}},
	{"loses a refusal's row", owed(refusal), lose},
	{"logs a refusal under another", owed(refusal), edit(underAnother)},
	{"loses a revocation's row", owed(revocation), lose},
	{name: worksOn},
}

func (w *world) withholds() bool {
	return w.fault.name == "loses a row" || w.fault.name == "writes a row late"
}

// harmless reports whether the fault hit something that the run holds nobody to.
func (w *world) harmless(h *history.History) bool {
	if w.fault.name == worksOn {
		// Cleaning up tries keys too, and proves nothing by it.
		return !slices.ContainsFunc(h.Calls, func(c *history.Call) bool { return slices.Contains(w.worked, c.ID) })
	}
	if w.struck.kind == revocation {
		return !slices.ContainsFunc(h.Revocations, func(r *history.Revocation) bool { return h.Keys[r.Key-1].ID == w.struck.key.id })
	}
	i := slices.IndexFunc(h.Calls, func(c *history.Call) bool { return c.ID == w.struck.id })
	if i < 0 {
		return true
	}
	call := h.Calls[i]
	if call.Lost {
		return true // it may or may not have a row
	}
	if call.Outcome == history.OutcomeUnknown && w.fault.name == "writes a row late" {
		return true // a call without an answer may go on for any time
	}
	should := outcome.RowsOf(h.Run.Audit, call, outcome.Of(call, outcome.OthersIn(h)), nil)
	return should.Least == 0 && (call.Outcome == history.OutcomeUnknown || outcome.Excused(call) || call.Outcome == history.OutcomeRefused && w.withholds())
}
