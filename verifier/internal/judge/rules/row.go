package rules

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/internal/secret"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/match"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/view"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// Logged is a row with what is known of who wrote it.
type Logged struct {
	*history.Row
	Audit *history.Audit
	// In a run, these say which work it was matched to.
	view    *view.View
	work    *match.Work
	matched *match.Row
	// In a sweep there is no such work, and this has what the suite's queries say.
	swept *Swept
}

// Swept is what a sweep knows about rows that no call of the run caused.
type Swept struct {
	Run *history.Run
	// Users maps ids to emails, Owners key ids to user ids, and Revoked key ids to times. Each may be nil.
	Users, Owners map[string]string
	Revoked       map[string]time.Time
	Patterns      []*regexp.Regexp

	finders []func(string) bool
	// agentActions has the actions of the agents' rows so far that show a key at work: it was live, or the row says that it succeeded.
	agentActions map[string]bool
}

// Logged prepares a swept row for the rules.
func (s *Swept) Logged(row *history.Row) Logged {
	if s.agentActions == nil {
		s.agentActions = map[string]bool{}
	}
	if len(s.Revoked) > 0 && len(s.agentActions) < 10_000 && auditrow.IsAgent(s.Run.Audit, row) && !s.agentActions[row.Action] &&
		(row.Outcome == history.RowSuccess || !s.isAfterRevocation(row)) {
		s.agentActions[strings.Clone(row.Action)] = true
	}
	return Logged{Row: row, Audit: s.Run.Audit, swept: s}
}

// isAfterRevocation allows that a row's time may lie up to settle and skew after its call.
func (s *Swept) isAfterRevocation(row *history.Row) bool {
	at := s.Revoked[row.KeyID]
	return !at.IsZero() && row.Time.After(at.Add(s.Run.Grace+s.Run.Audit.Settle+s.Run.Audit.Skew))
}

// Matching returns a pattern that matches in one of the texts, or nil.
func (s *Swept) Matching(texts ...string) *regexp.Regexp {
	for i, pattern := range s.Patterns {
		if i == len(s.finders) {
			s.finders = append(s.finders, secret.Finder(pattern))
		}
		if slices.ContainsFunc(texts, s.finders[i]) {
			return pattern
		}
	}
	return nil
}

// IsCallers reports whether the row is that of a call with a good key, and so must say who made it.
func (l Logged) IsCallers() bool {
	if l.swept != nil {
		return auditrow.IsAgent(l.Audit, l.Row) && (l.Outcome != history.RowFailure || l.UserID+l.Email != "") // a refusal needs no owner
	}
	return l.work.Call != nil && !l.work.Nameless && !l.isSideEffect() && !l.mayBeSideEffect()
}

// isSideEffect reports whether the suite lets the row name nobody. The call must have a row of its own too.
func (l Logged) isSideEffect() bool {
	return slices.Contains(l.Audit.SideEffects, l.Action) && !hasOnlySideEffects(l.Audit, l.work)
}

// isSideEffect reports whether the suite says that the system does this by itself after a call, as with a notification.
// That does not hold for a tool whose own row it is: line.deleted is a side effect of deleting an order, and not of deleting a line.
func isSideEffect(v *view.View, w *match.Work, r *match.Row) bool {
	return slices.Contains(v.Audit.SideEffects, r.Action) && (!hasOnlySideEffects(v.Audit, w) || !soleActions.Of(v)[[2]string{w.Call.Tool, r.Action}])
}

func hasOnlySideEffects(audit *history.Audit, w *match.Work) bool {
	return !slices.ContainsFunc(w.Rows, func(r *match.Row) bool { return !slices.Contains(audit.SideEffects, r.Action) })
}

// soleActions has the tools, each with an action under audit.side_effects, that have succeeded with no other row.
var soleActions = view.NewFact(func(v *view.View) map[[2]string]bool {
	sole := map[[2]string]bool{}
	for _, w := range v.Calls {
		if w.Ending == outcome.Succeeded && hasOnlySideEffects(v.Audit, w) {
			for _, r := range w.Rows {
				sole[[2]string{w.Call.Tool, r.Action}] = true
			}
		}
	}
	return sole
})

// mayBeSideEffect reports whether a call's further row names nobody and no agent. It may be of a notification, or of
// the call's own work that is logged as the system's. Only the suite can say which.
func (l Logged) mayBeSideEffect() bool {
	return l.work.Should.Open && !auditrow.IsAgent(l.Audit, l.Row) && auditrow.Anonymous(l.Row) && !slices.Contains(l.Audit.Actions[l.work.Call.Tool], l.Action) &&
		slices.ContainsFunc(l.work.Rows, func(r *match.Row) bool { return auditrow.MarkedAsAgent(l.Audit, r.Row) })
}

func sideEffectAdvice(row *history.Row) message.Text {
	return message.New("If the system does that by itself, as with a notification, add %s to audit.side_effects. If it is the call's own work, it is logged under the wrong name.", auditrow.Quote(row.Action))
}

func (l Logged) name() message.Text { return auditrow.Name(l.Audit, l.Row) }

// A Result is what a rule makes of a row. The zero value says that the rule does not apply to it.
type Result struct {
	Examined bool
	// Lines or Parts are set unless the rule holds. Unsure is set if we cannot tell whether it does.
	Lines  []message.Text
	Parts  []Part
	Unsure bool

	aspect     string
	givesWayTo func(*Fault) bool
}

func holds(examined bool) Result          { return Result{Examined: examined} }
func broken(lines ...message.Text) Result { return Result{Examined: true, Lines: lines} }
func unsure(lines ...message.Text) Result {
	return Result{Lines: lines, Unsure: true, aspect: lines[0].ID}
}

// about gives a result its aspect.
func (r Result) about(aspect string) Result {
	r.aspect = aspect
	return r
}

// Holds reports whether the row is in order.
func (r Result) Holds() bool { return r.Lines == nil && r.Parts == nil }

// Verdict is that of a result that does not hold.
func (r Result) Verdict() history.Verdict {
	if r.Unsure {
		return history.Inconclusive
	}
	return history.Fail
}

// ForRows returns the rules that check single rows, and whose columns are mapped.
func ForRows(audit *history.Audit) []*Rule {
	return slices.DeleteFunc(slices.Clone(All), func(r *Rule) bool { return r.Row == nil || !r.IsMapped(audit) })
}

// checkRows applies those to each row that was matched in time.
func checkRows(v *view.View, report *Report) {
	var passes []*Pass
	for _, rule := range ForRows(v.Audit) {
		passes = append(passes, &Pass{v, rule, report})
	}
	for _, w := range slices.Concat(v.Calls, v.Revocations, v.SetUps) {
		for _, r := range w.Rows {
			for i := 0; i < len(passes) && !r.Late; i++ {
				checkRow(passes[i], w, r)
			}
		}
	}
}

func checkRow(p *Pass, w *match.Work, r *match.Row) {
	found := p.rule.Row(Logged{Row: r.Row, Audit: p.Audit, view: p.View, work: w, matched: r})
	if found.Examined && w.Call != nil {
		p.Examined(w)
	}
	if found.Holds() {
		return
	}
	f, lines := Fault{Verdict: found.Verdict(), Work: w, Row: r, Parts: found.Parts, Aspect: found.aspect, GivesWayTo: found.givesWayTo}, found.Lines
	// A row that does not name the call's key may be somebody else's, so only the fault that makes it look so is reported.
	if w.Call != nil && !found.Unsure && !p.ByMarker() && !slices.Contains(r.Keys, w.Key) {
		lines = append(lines, message.New("It came in the call's window, which lacks a row of its own."))
		yields := found.givesWayTo
		f.GivesWayTo = func(other *Fault) bool {
			return other.Row == r && other.Verdict == history.Fail && other.Rule.Index < p.rule.Index && (other.Rule.Name != history.WrongKey || r.KeyID != "") || yields != nil && yields(other)
		}
	}
	f.Describe = func() history.Witness {
		rows := []*history.Row{r.Row}
		if len(r.Changes) > 0 && r.Changes[0].Now != nil {
			rows = append(rows, r.Changes[0].Now)
		}
		return witness(w.Call, rows, lines...)
	}
	p.Report(f)
}
