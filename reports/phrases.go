package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/message"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// This file holds the sentences that more than one format uses.

func spread(s history.Spread) string {
	return fmt.Sprintf("p50 %s, p95 %s, p99 %s, max %s", millis(s.P50), millis(s.P95), millis(s.P99), millis(s.Max))
}

func millis(ms float64) string {
	switch {
	case ms >= 1000:
		return fmt.Sprintf("%.2f s", ms/1000)
	case ms >= 10 || ms == 0:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return fmt.Sprintf("%.1f ms", ms)
}

func loads(r *history.Result) (steps []history.StepResult) {
	for _, scenario := range r.Scenarios {
		for _, step := range scenario.Steps {
			if step.Load != nil {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// wayName words a way in which a key ended. Those under keys.endings have the suite's own names.
func wayName(way string, l Language) string {
	switch way {
	case "":
		return l.say("revoked")
	case "disable":
		return l.say("owner disabled")
	case "rotate":
		return l.say("rotated")
	case "expire":
		return l.say("expired")
	case "lifetime":
		return l.say("lifetime over")
	}
	return way
}

func revocationOutcome(r history.RevocationResult, l Language) string {
	if way := r.Way; way != "" {
		r.Way = ""
		return l.say("%s: %s", wayName(way, l), revocationOutcome(r, l))
	}
	switch {
	case !r.Refused:
		return l.say("not shown to be refused")
	case r.DelayMS == 0:
		return l.say("refused at once")
	}
	return l.say("refused after %s", millis(r.DelayMS))
}

func coverageLine(r *history.Result, l Language) string {
	verified := 0
	for _, tool := range r.Coverage {
		verified += min(tool.Verified, 1)
	}
	return l.say("rows verified for %d of %d tools", verified, len(r.Coverage))
}

// few joins the first names of a list that may be long.
func few(names []string, l Language) string {
	const most = 12
	if len(names) > most {
		names = append(names[:most:most], l.say("and %d more", len(names)-most))
	}
	return strings.Join(names, l.say(", "))
}

// notChecked lists what a pass does not speak for.
func notChecked(r *history.Result, l Language) (lines []string) {
	if r.Totals.Steps == 0 {
		return []string{l.say("everything: no step was run")}
	}
	var reasons []string
	byReason := map[string][]string{}
	add := func(reason, name string) {
		if byReason[reason] == nil {
			reasons = append(reasons, reason)
		}
		byReason[reason] = append(byReason[reason], name)
	}
	for _, rule := range r.Rules {
		if rule.Status == history.StatusNotRun {
			add(rule.Why.Text, string(rule.Rule))
		}
	}
	for _, scenario := range r.Scenarios {
		if scenario.Skipped != "" {
			add(scenario.Skipped, l.name(r, scenario.Name))
		}
		for _, step := range scenario.Steps {
			for _, condition := range step.Vacuous {
				add("true only because the list was empty", condition)
			}
		}
	}
	for _, tool := range r.Coverage {
		if tool.Calls == 0 && !slices.ContainsFunc(r.Explored, func(e history.Explored) bool { return e.Name == tool.Tool && e.Skipped != "" }) {
			add("never called", tool.Tool)
		}
	}
	for _, field := range r.OnlyPresent {
		add("only seen to be present; audit.expect can check the value", "metadata."+field)
	}
	if r.Audit != nil {
		for _, kind := range r.Audit.Unlogged {
			add("the suite does not promise rows for these attempts", l.say(kind))
		}
	}
	uncovered := notExplored(r, l, add)
	for _, reason := range reasons {
		lines = append(lines, l.say("%s (%s)", few(byReason[reason], l), l.say(reason)))
	}
	return append(lines, uncovered...)
}

// probed says how far a revocation was proved.
func probed(r history.RevocationResult, l Language) string {
	p := r.Probed
	if p == nil || p.Tools == nil {
		return ""
	}
	tools := few(p.Tools, l)
	if len(p.Tools) > 3 {
		tools = l.say("%d tools", len(p.Tools))
	}
	text := l.say("; probed with %s; connections that had used the key: %d", tools, p.Connections)
	if p.Revisions != nil {
		text += l.say("; protocol versions: %s", few(p.Revisions, l))
	}
	return text
}

// signOffLine says in a sentence whether a release may rest on the run.
func signOffLine(r *history.Result, l Language) string {
	ids := func(status history.Status) (ids []string) {
		for _, item := range r.Checklist {
			if item.Status == status && !item.Optional && !item.Summary {
				ids = append(ids, item.ID)
			}
		}
		return ids
	}
	parts := []string{map[history.SignOff]string{
		history.Accepted: l.say("The sign-off is accepted."), history.Rejected: l.say("The sign-off is rejected."),
		history.Unfinished: l.say("The sign-off is incomplete."),
	}[r.SignOff]}
	for _, status := range []history.Status{history.StatusFailed, history.StatusInconclusive, history.StatusNotRun} {
		if list := ids(status); list != nil {
			parts = append(parts, l.say("%s: %s.", l.status(status), few(list, l)))
		}
	}
	if r.SignOff == history.Rejected && ids(history.StatusFailed) == nil { // no item of a checklist gives the reason
		var rules []string
		for _, f := range r.Findings {
			if f.Verdict == history.Fail && !slices.Contains(rules, string(f.Rule)) {
				rules = append(rules, string(f.Rule))
			}
		}
		if rules != nil {
			parts = slices.Insert(parts, 1, l.say("%s: %s.", l.status(history.StatusFailed), few(rules, l)))
		}
	}
	if len(parts) == 1 && r.SignOff == history.Unfinished && slices.ContainsFunc(r.Scenarios, func(s history.ScenarioResult) bool { return s.Skipped != "" }) {
		parts = append(parts, l.say("Some scenarios were not run."))
	}
	parts = append(parts, exemptions(r, l)...)
	parts = append(parts, unshown(r, l)...)
	var waived []string
	for _, f := range r.Waived {
		waived = append(waived, string(f.Rule))
	}
	if slices.Sort(waived); waived != nil {
		parts = append(parts, l.say("%s: %s.", l.say("Waived"), few(slices.Compact(waived), l)))
	}
	return strings.Join(parts, " ")
}

// itemNote says what an item's status alone does not.
func itemNote(r *history.Result, item history.ItemResult, l Language) string {
	var notes []string
	if item.ShownBy != nil && item.Status == history.StatusPassed {
		notes = append(notes, l.say("shown by %s", strings.Join(l.words(item.ShownBy), l.say(", "))))
	}
	for _, a := range item.Attestations {
		notes = append(notes, l.say("attested by %s, %s", a.By, local(r, a.At, "2006-01-02 15:04")))
	}
	for _, rule := range item.Unchecked {
		notes = append(notes, l.say("%s was not checked", rule))
	}
	if item.Optional {
		notes = append(notes, l.say("optional"))
	}
	return strings.Join(slices.Compact(notes), "; ")
}

// itemStatus sets an item that rests on a person's word apart from one that the machine verified.
func itemStatus(item history.ItemResult) history.Status {
	if item.Status == history.StatusPassed && len(item.Attestations) > 0 {
		return attested
	}
	return item.Status
}

const attested history.Status = "attested"

func (l Language) status(s history.Status) string {
	return l.say(map[history.Status]string{
		history.StatusPassed: "Passed", history.StatusFailed: "Failed", history.StatusInconclusive: "Inconclusive",
		history.StatusNotRun: "Not run", history.StatusWaived: "Waived", attested: "Attested",
	}[s])
}

func (l Language) verdict(v history.Verdict) string {
	return l.say(map[history.Verdict]string{history.Pass: "Pass", history.Fail: "Fail", history.Inconclusive: "Inconclusive"}[v])
}

func (l Language) title(item history.ItemResult) string {
	if l == Chinese && item.TitleZH != "" {
		return item.TitleZH
	}
	return item.Title
}

// identification is the full statement of what was tested.
func identification(r *history.Result, l Language) []fact {
	list := facts(r, l)
	for _, s := range r.Servers {
		// For "node server.js" the digest is node's, so the reader has to see whose it is.
		program, _, _ := strings.Cut(s.Address, " ")
		f := fact{l.say("Program"), fmt.Sprintf("%s, SHA-256 %s", program, s.Digest)}
		if s.Digest == "" {
			f = fact{l.say("Address"), s.Address}
		}
		if !slices.Contains(list, f) {
			list = append(list, f)
		}
	}
	for _, f := range r.Tested {
		switch f.Kind {
		case "file", "suite":
			list = append(list, fact{l.say(map[string]string{"file": "File", "suite": "Included"}[f.Kind]), f.Name + ", SHA-256 " + f.Value})
		case "version":
			list = append(list, fact{l.say("Build"), f.Value})
		default:
			list = append(list, fact{l.say(map[string]string{"address": "Address", "label": "Label"}[f.Kind]), f.Name + ": " + f.Value})
		}
	}
	return append(list,
		fact{l.say("Suite"), fmt.Sprintf("%s, SHA-256 %.16s…", r.Run.SuiteFile, r.Run.SuiteDigest)},
		fact{l.say("Time"), fmt.Sprintf("%s, %.1f s", local(r, r.Run.Started, "2006-01-02 15:04:05"), r.Seconds)},
		fact{l.say("Run"), fmt.Sprintf("%s, mcpverify %s", r.Run.ID, r.Run.Verifier)},
	)
}

func totalsLine(r *history.Result, l Language) string {
	if r.Audit == nil {
		return l.say("Scenarios: %d. Calls: %d. Findings: %d.", r.Totals.Scenarios, r.Totals.Calls, len(r.Findings))
	}
	return l.say("Scenarios: %d. Calls: %d. Audit rows matched: %d. Findings: %d.", r.Totals.Scenarios, r.Totals.Calls, r.Totals.Rows, len(r.Findings))
}

var referenceNotice = message.Fixed("This run tested mcpverify's own reference system. It says nothing about any real deployment.")

func where(f history.Finding) string {
	if f.Scenario == "" {
		return ""
	}
	return f.Scenario + " › " + f.Step
}

// name gives the name of a scenario or a step in the language, if the suite has it.
func (l Language) name(r *history.Result, name string) string {
	if l == Chinese {
		// A step without a name of its own is known by its verb, and whom or what that is about.
		verb, object, _ := strings.Cut(name, " ")
		if word := chineseVerbs[verb]; r.Titles[name] == "" && word != "" && !strings.Contains(object, " ") {
			return strings.TrimSpace(word + " " + object)
		}
		return cmp.Or(r.Titles[name], name)
	}
	return name
}

func (l Language) where(r *history.Result, f history.Finding) string {
	f.Scenario, f.Step = l.name(r, f.Scenario), l.name(r, f.Step)
	return where(f)
}

// A fact is a line about what was tested.
type fact struct{ Label, Value string }

func facts(r *history.Result, l Language) (list []fact) {
	for _, s := range r.Servers {
		var revisions []string
		for _, o := range r.Servers {
			if o.Name == s.Name && o.Version == s.Version && o.Transport == s.Transport && !slices.Contains(revisions, o.Protocol) {
				revisions = append(revisions, o.Protocol)
			}
		}
		name := cmp.Or(strings.TrimSpace(s.Name+" "+s.Version), s.Address)
		f := fact{l.say("Server"), fmt.Sprintf("%s (%s, %s)", name, s.Transport, strings.Join(revisions, ", "))}
		if r.Run.Reference {
			f.Value += l.say(", the reference system")
		}
		if !slices.Contains(list, f) {
			list = append(list, f)
		}
	}
	if r.Store != nil && r.Store.Stream {
		list = append(list, fact{l.say("Source"), l.say("%s; %d other lines were skipped", r.Store.Address, r.Store.Skipped)})
	} else if r.Store != nil {
		list = append(list, fact{l.say("Database"), fmt.Sprintf("%s %s, %s", r.Store.Product, r.Store.Version, r.Store.Address)})
	}
	if r.Matching != "" {
		list = append(list, fact{l.say("Matching"), l.say("by " + string(r.Matching))})
	}
	return list
}
