package setup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/internal/typed"
	"github.com/mcpverify/mcpverify/verifier/history"
	"github.com/mcpverify/mcpverify/verifier/internal/judge"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/outcome"
	"github.com/mcpverify/mcpverify/verifier/internal/judge/rules"
	"github.com/mcpverify/mcpverify/verifier/internal/trail/auditrow"
)

// This file makes questions of a first run's findings.

// wrongUnderAnyReading are the rules about which nobody is asked.
var wrongUnderAnyReading = []history.Rule{
	history.WrongOwner, history.SecretLeak, history.RevokedKeyAccepted, history.CrossTenant, history.ForeignToken,
	history.HiddenToolRuns, history.DeniedWriteApplied, history.Incomplete,
}

// mostAskedSingly is for how many tools of one finding there is a question each.
const mostAskedSingly = 6

// question raises what the findings leave open, and reports whether anything is new.
func (s *survey) question(h *history.History) bool {
	before, rows := len(s.questions), judge.RowsByTool(h)
	for _, f := range judge.Findings(h).Findings {
		isSettled := slices.ContainsFunc(s.questions[:before], func(q *question) bool { return q.rule == f.Rule && q.answer == typed.No })
		switch {
		case isSettled || slices.Contains(wrongUnderAnyReading, f.Rule) || s.askAboutSideEffects(f):
		case f.Rule == history.ExtraRow && s.askAboutLikeRows(f, rows):
		case f.Rule == history.KeylessAccess:
			s.askAboutOpenTools(f, h)
		case f.Verdict != history.Fail:
		case f.Rule == history.MissingRow:
			s.askAboutMissingRows(f, rows)
		default:
			s.askForWaivers(f, s.askWhoseOutcome(f, h))
		}
	}
	return len(s.questions) > before
}

// unloggedKinds words what audit.unlogged can name, other than denials.
var unloggedKinds = map[history.Case]struct{ entry, subject string }{
	{Ending: "invalid"}:       {"invalid", "Calls with invalid arguments"},
	{Situation: "invalid"}:    {"invalid", "Calls with invalid arguments"},
	{Ending: "failed"}:        {"failed", "Calls that fail"},
	{Ending: "throttled"}:     {"throttled", "Calls that meet the rate limit"},
	{Situation: "unknown-id"}: {"unknown-id", "Calls for an id that does not exist"},
	{Situation: "cancelled"}:  {"cancelled", "Calls that are cancelled"},
	{Tool: "resources/read"}:  {"resources", "Reads of resources"},
	{Tool: "prompts/get"}:     {"prompts", "Requests for prompts"},
}

// askAboutMissingRows asks where a whole kind of call is not logged. Nobody means to lose
// rows now and then, or a denial's, or one person's, or those that come at once, or all.
func (s *survey) askAboutMissingRows(f history.Finding, rows map[string]*judge.RowsSeen) {
	patterns := slices.Clone(f.Patterns)
	// A tool that was called once makes no pattern.
	for _, tool := range toolsOf(f, func(c history.Case) bool {
		return !slices.ContainsFunc(f.Patterns, func(p history.Pattern) bool { return c.Has(p.Traits) })
	}) {
		if rows[tool] != nil && rows[tool].All == 0 {
			patterns = append(patterns, history.Pattern{Traits: history.Case{Tool: tool}, Calls: 1})
		}
	}
	for _, p := range patterns {
		traits, count := p.Traits, fmt.Sprintf("%d of %[1]d", p.Calls)
		traits.Aspect = ""
		kind, isKind := unloggedKinds[traits]
		switch {
		case slices.ContainsFunc(f.Cases, func(c history.Case) bool { return c.Has(traits) && c.Ending == "denied" }):
		case isKind:
			s.raise(question{text: fmt.Sprintf("%s leave no row (%s). Is that meant?", kind.subject, count), key: "audit.unlogged", entries: []string{kind.entry}, rule: f.Rule})
		case traits == history.Case{Tool: traits.Tool} && traits.Tool != "":
			s.raise(question{text: fmt.Sprintf("%s never leaves a row of its own (%s). Is that meant?", traits.Tool, count), key: "audit.rows", entries: []string{literal(traits.Tool) + ": 0"}, rule: f.Rule})
		case traits.Tool != "" && traits.Identity == "" && traits.Situation != "burst" && traits.Situation != "at-once", traits.Ending == "" && traits.Argument != "":
			s.askForWaiver(f, traits, "", p.Tools, fmt.Sprintf("%s leave no row (%s).", describeCalls(traits), count))
		}
	}
}

func describeCalls(c history.Case) string {
	text := "Calls"
	for _, part := range [][2]string{{" of ", c.Tool}, {" that end as ", c.Ending}, {" with the argument ", c.Argument}, {" in the situation ", string(c.Situation)}, {" by ", c.Identity}} {
		if part[1] != "" {
			text += part[0] + part[1]
		}
	}
	return text
}

// toolsOf returns the tools of a finding's cases that meet a condition.
func toolsOf(f history.Finding, meets func(history.Case) bool) (tools []string) {
	for _, c := range f.Cases {
		if c.Tool != "" && meets(c) && !slices.Contains(tools, c.Tool) {
			tools = append(tools, c.Tool)
		}
	}
	return tools
}

// inGroups has each tool alone or, if there are many, all together.
func inGroups(tools []string) [][]string {
	if len(tools) > mostAskedSingly {
		return [][]string{tools}
	}
	return slices.Collect(slices.Chunk(tools, 1))
}

func (s *survey) askAboutLikeRows(f history.Finding, rows map[string]*judge.RowsSeen) (asked bool) {
	for _, tools := range inGroups(toolsOf(f, func(c history.Case) bool {
		return c.Aspect == rules.LikeRows && rows[c.Tool] != nil && rows[c.Tool].Fewest > 1
	})) {
		q := question{text: fmt.Sprintf("Each call of %s leaves several rows, and some are alike. Is that meant?", printable.Cap(strings.Join(tools, ", "), 300)), key: "audit.rows", rule: f.Rule}
		q.unseen = f.Verdict != history.Fail
		for _, tool := range tools {
			count := fmt.Sprint(rows[tool].Fewest)
			if rows[tool].Most > rows[tool].Fewest {
				count = quoted(count + "+")
			}
			q.entries = append(q.entries, literal(tool)+": "+count)
		}
		asked = s.raise(q) != nil
	}
	return asked
}

func (s *survey) askAboutSideEffects(f history.Finding) (asked bool) {
	for _, c := range f.Cases {
		if action, is := strings.CutPrefix(c.Aspect, rules.SideEffect); is {
			text := fmt.Sprintf("%s leaves a further row, %s, that names nobody. Does the system do that by itself, as with a notification?", c.Tool, action)
			asked = s.raise(question{text: text, key: "audit.side_effects", entries: []string{literal(action)}, rule: f.Rule, unseen: true}) != nil
		}
	}
	return asked
}

// askAboutOpenTools asks unless the server turns no bad key away at all.
func (s *survey) askAboutOpenTools(f history.Finding, h *history.History) {
	turnsAway := map[string]bool{}
	for _, call := range h.Calls {
		if call.BadKey && call.Outcome != history.OutcomeOK {
			turnsAway[call.Tool] = true
		}
	}
	if len(turnsAway) == 0 {
		return
	}
	for _, tools := range inGroups(toolsOf(f, func(c history.Case) bool { return !turnsAway[c.Tool] })) {
		q := question{text: fmt.Sprintf("%s answers without a valid key. Is it meant to be open to all?", printable.Cap(strings.Join(tools, ", "), 300)), key: "explore.public", rule: f.Rule}
		for _, tool := range tools {
			q.entries = append(q.entries, literal(tool))
		}
		s.raise(q)
	}
	// A tool that turns a made-up key away stays among those that a revoked key is tried on.
	for _, c := range f.Cases {
		if turnsAway[c.Tool] && c.Situation == "no-key" && f.Verdict == history.Fail {
			s.askForWaiver(f, history.Case{Situation: c.Situation}, "", []string{c.Tool}, c.Tool+" answers with no key at all, though not with a made-up one.")
		}
	}
}

// askWhoseOutcome is for a server on the caller's side, whose backend keeps the trail. A backend that finds nothing has not
// failed, and yet the server may make an error of that. It returns nil unless the trail is seen to mark other failures.
func (s *survey) askWhoseOutcome(f history.Finding, h *history.History) *question {
	isOther := func(c history.Case) bool { return c.Ending != outcome.Failed.String() }
	marksFailures := slices.ContainsFunc(h.Rows, func(r *history.Row) bool {
		return r.Outcome == history.RowFailure && auditrow.Names(h.Run.Audit, h.Keys[0], r)
	})
	if f.Rule != history.WrongOutcome || f.Sporadic != nil || s.remote || s.Stream.Output || s.Stream.OTLP || len(f.Cases) == 0 || slices.ContainsFunc(f.Cases, isOther) || !marksFailures {
		return nil
	}
	return s.raise(question{
		text: fmt.Sprintf("%s failed, and its row says that it succeeded. Does the trail say how the backend's request ended, so that the server may still fail the call, as when nothing is found?", f.Cases[0].Tool),
		key:  "waivers", entries: []string{"{rule: wrong-outcome, ending: failed, reason: " + waiverReason + "}"}, rule: f.Rule,
	})
}

// askForWaivers asks about any other finding, unless like calls were sometimes right and sometimes not. A wider question may go first.
func (s *survey) askForWaivers(f history.Finding, wider *question) {
	if f.Sporadic != nil {
		return
	}
	ask := func(traits history.Case, tools []string, found string) {
		if f.Rule == history.MissingMetadata {
			s.askAboutFields(f, traits, tools)
		} else if q := s.askForWaiver(f, traits, "", tools, found); q != wider {
			q.after = wider
		}
	}
	found := printable.Cap(strings.Join(f.Witnesses[0].Detail[:min(len(f.Witnesses[0].Detail), 2)], " "), 300)
	for _, p := range f.Patterns {
		ask(p.Traits, p.Tools, fmt.Sprintf("%s break the rule %s (%d of %[3]d). For example: %s", describeCalls(p.Traits), f.Rule, p.Calls, found))
	}
	if f.Patterns == nil {
		ask(history.Case{}, toolsOf(f, func(history.Case) bool { return true }), found)
	}
}

// askAboutFields asks about each field that the metadata lacks, so that a yes leaves the others required. Metadata that is not JSON is not asked about.
func (s *survey) askAboutFields(f history.Finding, traits history.Case, tools []string) {
	for _, c := range f.Cases {
		if c.Aspect != "" && c.Has(traits) {
			s.askForWaiver(f, traits, wordsAbout(c.Aspect), tools, fmt.Sprintf("%s leave rows whose metadata has no %s.", describeCalls(traits), c.Aspect))
		}
	}
}

// wordsAbout returns words that only the line about this field has. Its name alone may be a part of another's, or be quoted in another line.
func wordsAbout(field string) string { return ", " + field + " is" }

// askForWaiver offers the narrowest waiver: one for each of the tools, unless they are many. If words is set, it is for findings that have them.
func (s *survey) askForWaiver(f history.Finding, traits history.Case, words string, tools []string, found string) *question {
	if len(tools) == 0 || len(tools) > mostAskedSingly {
		tools = []string{""}
	}
	q := question{text: found + " Is that meant?", key: "waivers", rule: f.Rule}
	for _, tool := range tools {
		entry := "{rule: " + string(f.Rule)
		for _, part := range [][2]string{{"match", words}, {"tool", tool}, {"ending", traits.Ending}, {"situation", string(traits.Situation)}, {"identity", traits.Identity}, {"argument", traits.Argument}} {
			if part[1] != "" {
				entry += ", " + part[0] + ": " + literal(part[1])
			}
		}
		q.entries = append(q.entries, entry+", reason: "+waiverReason+"}")
	}
	return s.raise(q)
}

const waiverReason = "it is meant"
