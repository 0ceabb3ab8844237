package simulation

import (
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/verifier/history"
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

// blindSpot returns the assumption of a report that the fault has broken, or "".
func (w *world) blindSpot(h *history.History) string {
	i := slices.IndexFunc(h.Calls, func(c *history.Call) bool { return c.ID == w.struck.id })
	if i < 0 || w.fault.name == worksOn {
		return ""
	}
	call := h.Calls[i]
	switch {
	case call.Situation != "" && (w.fault.name == "doubles a row" || w.fault.name == "logs a failure both ways" && w.mode != history.ByMarker || call.Tool == "both" && w.withholds()):
		return "one-row"
	case w.mode == history.ByMarker && w.struck.kind == refusal && w.fault.name == "logs a failure both ways" && w.grace > 0 && (call.Usual.Open || call.Usual.Min > 1):
		return "partly"
	case w.mode == history.ByMarker:
	case call.Concurrent && !w.listed && slices.ContainsFunc(h.Calls, func(c *history.Call) bool { return c.Step == call.Step && c.Key == call.Key && c.Tool == "pages" }):
		return "blurred"
	case call.Concurrent && w.fault.name == "logs a failure both ways":
		return "totals"
	case w.struck.kind == refusal && w.fault.name == "logs a failure both ways":
		return "set-up" // probes open sessions, and no successful call has a refusal's action
	case !w.action && w.fault.name == "adds a copy as the person's" && w.mode == history.ByKey:
		return "set-up" // without an action, the copy is just like the row of a revocation
	case w.mode == history.ByOwner && w.fault.name == "doubles a row" && call.Tool == "both" && !w.listed && slices.ContainsFunc(h.Phases, func(p *history.Phase) bool {
		return p.Kind == history.PhaseIssue && p.Start.After(call.End) && p.Start.Sub(call.End) < settle
	}):
		return "set-up" // the copy fills the call, and its other row comes as the owner's next key is issued
	case w.mode == history.ByOwner && (w.fault.name == "adds a copy as the person's" || w.struck.kind == failure):
		return "owner"
	case call.Concurrent && slices.ContainsFunc(h.Calls, func(c *history.Call) bool {
		return c.Step == call.Step && c.Key == call.Key && (c.Outcome == history.OutcomeUnknown || c.Outcome == history.OutcomeRefused && c.Tool == "both" ||
			c.Outcome == history.OutcomeError && (!w.outcome || c.Excused || w.struck.kind == refusal))
	}):
		return "totals"
	case w.withholds() && slices.ContainsFunc(h.Calls, func(c *history.Call) bool {
		return c.Step == call.Step && c.Tool == "both" && c.Outcome == history.OutcomeRefused
	}):
		return "cut-short"
	case w.struck.kind == refusal && w.strangers:
		return "anonymous"
	}
	return ""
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
	if call.Outcome == history.OutcomeUnknown && w.fault.name == "writes a row late" {
		return true // a call without an answer may go on for any time
	}
	return call.Rows.Min == 0 && (call.Outcome == history.OutcomeUnknown || call.Excused || call.Outcome == history.OutcomeRefused && w.withholds())
}
