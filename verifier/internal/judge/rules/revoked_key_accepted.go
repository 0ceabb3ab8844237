package rules

import (
	"math"
	"slices"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

var _ = register(Rule{
	Name:        history.RevokedKeyAccepted,
	Promise:     message.Fixed("A revoked key must stop working, on open sessions too."),
	Needs:       "a step that [ends a key](#revocation), or `explore` with `keys.issue`",
	Controls:    access,
	Order:       150,
	AboutEnding: true,
	Broken:      message.Fixed("%s work with an ended key"),
	Row:         checkSweptUse,
	Run:         checkRevocations,
	SelfTest: &SelfTest{
		Promise: message.Fixed("Revoked keys are refused"), Nothing: message.Fixed("add keys.issue and keys.revoke, or a revoke step"),
		Plants: []Plant{{
			Suits: func(_ *view.View, w *match.Work, _ *match.Row) bool { return w.Grace != 0 },
			Call:  func(c *history.Call) { c.Outcome, c.Code, c.Handshake = history.OutcomeOK, 0, false },
		}},
		Contrast: func(v *view.View) history.Strength {
			if v.History.Revocations == nil && v.History.Run.EndsKeys {
				return history.Strength{Level: history.NotShown, Advice: message.Fixed("no step has ended a key; an explore or a revoke step does")}
			}
			return history.Strength{}
		},
	},
})

func checkRevocations(p *Pass) {
	for _, e := range endedKeys.Of(p.View) {
		for _, w := range e.refused {
			p.Examined(w)
			p.under(history.WrongRefusal).Examined(w)
		}
		for _, w := range e.accepted {
			reportAccepted(p, e, w)
		}
		if e.accepted == nil && !e.result.Refused {
			p.Report(Fault{Step: e.Step, Describe: saying(message.New("No call showed that %s was refused in the end.", auditrow.KeyName(p.Key(e.Key))))})
		}
		doubtWorkAfter(p, e.Revocation)
	}
}

func reportAccepted(p *Pass, e *endedKey, w *match.Work) {
	r, call, name, verdict := e.Revocation, w.Call, history.RevokedKeyAccepted, history.Fail
	event, action := message.New("%s was revoked", auditrow.KeyName(p.Key(r.Key))), "keys.revoke"
	switch {
	case r.Disabled:
		event, action = message.New("%s was disabled", p.Key(r.Key).Identity), "keys.disable"
	case r.Way == "rotate":
		event, action = message.New("%s was rotated", auditrow.KeyName(p.Key(r.Key))), "keys.rotate"
	case r.Way == "expire":
		event, action = message.New("%s expired", auditrow.KeyName(p.Key(r.Key))), "keys.expire"
	case r.Way == "lifetime":
		event = message.New("the lifetime of %s was over", auditrow.KeyName(p.Key(r.Key)))
	case r.Way != "":
		event, action = message.New("%s's access was ended (%s)", p.Key(r.Key).Identity, r.Way), "keys.endings"
	}
	mayBeStillLive := r.Suspect && !e.refusedOnce
	if mayBeStillLive || mayBeRefused(w) {
		verdict = history.Inconclusive
	}
	// A call that is meant to fail, and fails just as it did with the live key, was let in.
	if call.Outcome == history.OutcomeError && (call.Expected != history.OutcomeError || !e.failedBefore[failure{call.Tool, call.Code}]) {
		name = history.WrongRefusal
	}
	p.under(name).Report(Fault{Verdict: verdict, Work: w, Describe: func() history.Witness {
		what := message.Of(call.Tool)
		switch call.Probe {
		case history.ProbeOpen:
			what = message.New("%s on the session that was open", call.Tool)
		case history.ProbeNew:
			what = message.New("%s on a new session", call.Tool)
		}
		found := witness(call, nil, message.New("%s after %s (grace: %s), %s %s.", printable.About(call.Start.Sub(r.End)), event, p.History.Run.Grace, what, howItEnded(call)))
		add := func(applies bool, line message.Text) {
			if applies {
				found.Messages = append(found.Messages, line)
			}
		}
		// The error may be that of a tool which the key has reached. Calling that a refusal would hide the fault.
		someWorked := slices.ContainsFunc(e.accepted, func(w *match.Work) bool { return w.Call.Outcome == history.OutcomeOK })
		if mayBeRefused(w) {
			found.Messages = append(found.Messages, askAboutTheResult(call)...)
		}
		add(call.Revision != "", message.New("The session was of revision %s.", call.Revision))
		add(!r.Expires.IsZero(), message.New("The token is self-contained, and lives until it expires, %s after the revocation. If that is accepted, let keys.grace cover it.", printable.About(r.Expires.Sub(r.End))))
		add(r.SameKey, message.New("keys.rotate returned the same key as before."))
		add(r.Reply != "", message.New("%s had answered: %s", action, printable.Cap(r.Reply, 400)))
		add(mayBeStillLive, message.New("That reads like an error, so it may have done nothing. Give it an expect that tells success from failure."))
		add(name == history.WrongRefusal, message.New("That does not meet keys.refused; call.code is %d.", call.Code))
		add(name == history.WrongRefusal && call.Code <= 0 && !someWorked, message.New("If this is how the server refuses, set keys.refused to call.text.contains('…'), with words of that answer."))
		return found
	}})
}

func askAboutTheResult(call *history.Call) []message.Text {
	return []message.Text{
		message.New("%s answered a bad key with no error, but not as it answers a good key.", call.Tool),
		message.New("If the server returns its errors as ordinary results, say how to tell them in server.failed, and its refusals in keys.refused."),
	}
}

// mayBeRefused reports whether a call with a bad key got no error, and neither its result nor a row shows that it was let in.
func mayBeRefused(w *match.Work) bool {
	return outcome.IsUnclearResult(w.Call, w.Ending) && !slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return showsWork(w, r) })
}

// showsWork reports whether a refused call's row says that work was done with its key.
func showsWork(w *match.Work, r *match.Row) bool {
	return w.Should.Unmarked == history.Count{} && r.Outcome == history.RowSuccess && !auditrow.Anonymous(r.Row)
}

// doubtWorkAfter wants each tool to be refused once more after the last row that may be of work with the key.
// Otherwise the server may answer 401 and do the work all the same.
func doubtWorkAfter(p *Pass, r *history.Revocation) {
	calls := slices.DeleteFunc(slices.Clone(p.Calls), func(w *match.Work) bool { return w.Key.Ref != r.Key })
	refused := slices.DeleteFunc(slices.Clone(calls), func(w *match.Work) bool { return w.Grace == 0 })
	if len(refused) == 0 {
		return
	}
	var last *match.Row
	var until time.Duration
	for _, w := range calls {
		for _, row := range w.Rows {
			by, may := mayBeWork(p, w, row, refused[0])
			if w.Grace == match.WithinGrace {
				by = max(by, p.Since(r.End)+p.History.Run.Grace) // a key that works again after a refusal may do so until then
			}
			if may && w.Call.Lost && refused[0].Should.Unmarked == (history.Count{}) && row.Excuse == match.NoExcuse && isAfterAllWork(p, r, calls, row) {
				by = math.MaxInt64 // no later refusal makes up for that
			}
			if may && (last == nil || by > until) {
				last, until = row, by
			}
		}
	}
	seen := map[string]bool{}
	for _, w := range slices.Backward(refused) {
		if last == nil || w.Call.Handshake || seen[w.Call.Tool] {
			continue
		}
		if seen[w.Call.Tool] = true; w.Window.From <= until {
			p.Report(Fault{Work: w, Echo: true, Describe: twoReadings(p.Audit, w, last,
				message.New("%s was refused, but work was logged under its key until then, and no later refusal shows that this stopped.", w.Call.Tool),
				message.New("With a keys.grace of 0s and a marker, any such row is a failure."))})
		}
	}
}

// isAfterAllWork reports whether a row came after the grace period, and too late for any call that succeeded with the key.
// If a probe whose answer was lost holds it, then that probe or a refused one beside it has done work.
func isAfterAllWork(p *Pass, r *history.Revocation, calls []*match.Work, row *match.Row) bool {
	return row.Work.Window.From >= p.Since(r.End)+p.History.Run.Grace && !auditrow.Anonymous(row.Row) &&
		!slices.ContainsFunc(calls, func(w *match.Work) bool { return w.Ending == outcome.Succeeded && w.Window.Overlaps(row.Arrival) })
}

// mayBeWork reports whether a call's row may be of work that a refused call did, and the time by which that call had begun.
func mayBeWork(p *Pass, w *match.Work, r *match.Row, firstRefused *match.Work) (by time.Duration, may bool) {
	switch {
	case w.Grace == match.AfterGrace:
		return 0, false // that is no matter of doubt
	case p.ByMarker():
		return w.Window.From, w.Grace != 0 && showsWork(w, r)
	}
	// By window, a call that may leave any number of rows takes those of a refused call after it.
	spare := r.Spare && (w.Ending == outcome.Succeeded || w.Call.Probe != "" && outcome.Excused(w.Call) && r.Outcome != history.RowFailure)
	return r.Arrival.To, r.Begun || spare && r.Arrival.To >= firstRefused.Window.From
}

// checkSweptUse finds a swept row that shows a key in use after its revocation, whatever actor type it gives.
// A person's row may name a key without using it, as when an administrator looks at it. It counts if it says what agents' rows say,
// and does not if the key is its object.
func checkSweptUse(l Logged) Result {
	if l.swept == nil || l.swept.Revoked == nil || l.Outcome == history.RowFailure || l.KeyID == "" || l.Time.IsZero() ||
		!auditrow.IsAgent(l.Audit, l.Row) && (l.ResourceID == l.KeyID || l.Resource == l.KeyID || slices.Contains(l.Audit.Revoked, l.Action)) {
		return Result{}
	}
	switch {
	case !l.swept.isAfterRevocation(l.Row):
		return holds(true)
	case l.swept.agentActions[l.Action]:
		return broken(message.New("%s shows the key %s in use %s after its revocation.", l.name(), auditrow.Quote(l.KeyID), printable.About(l.Time.Sub(l.swept.Revoked[l.KeyID]))))
	case auditrow.IsAgent(l.Audit, l.Row):
		return unsure(message.New("%s names the key %s, after its revocation, and has an action that no live key's row has had: %s.", l.name(), auditrow.Quote(l.KeyID), auditrow.Quote(l.Action)),
			message.New("It may record a refusal. Map audit.columns.outcome to tell."))
	}
	return unsure(message.New("%s names the key %s, after its revocation. It is a person's, and has an action that no agent's row has had: %s.", l.name(), auditrow.Quote(l.KeyID), auditrow.Quote(l.Action)),
		message.New("If such rows are about a key and no use of it, leave them out with audit.where."))
}
