// Package reports renders a result. Each format has its own small renderer,
// and none reads anything but the result and the run's own attachments.
package reports

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// mostFindings is how many findings a report spells out; result.json has them all.
const mostFindings = 100

// Finding writes a finding as lines of plain text.
func Finding(f history.Finding) string {
	label := strings.ToUpper(f.Verdict.String())
	if f.Waiver != "" {
		label = "WAIVED"
	}
	lines := []string{strings.TrimSpace(fmt.Sprintf("%s  %s  %s  %s", label, f.Rule, f.Place, where(f)))}
	if f.Rule != history.Incomplete {
		lines = append(lines, "  "+f.Promise)
	}
	for _, line := range f.Summary {
		lines = append(lines, "  "+line.String())
	}
	for _, w := range f.Witnesses {
		for _, detail := range w.Detail {
			if line := "  " + detail; !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	if len(f.Witnesses) > 0 && f.Witnesses[0].Call != nil && f.Witnesses[0].Call.Repeat == "" && f.Witnesses[0].Caller != "" {
		w := f.Witnesses[0]
		lines = append(lines, strings.TrimRight(fmt.Sprintf("  Call %s, as %s: %s %s", w.Call.ID, w.Caller, w.Call.Tool, printable.Cap(w.Call.Args, 200)), " "))
	}
	if f.Count > len(f.Witnesses) && f.Summary == nil {
		lines = append(lines, fmt.Sprintf("  This happened %d times.", f.Count))
	}
	if f.Waiver != "" {
		lines = append(lines, "  Waived: "+f.Waiver)
	}
	for i, line := range lines {
		lines[i] = printable.Line(line)
	}
	return strings.Join(lines, "\n")
}

// Text writes, for a terminal or a log, the findings, the verdict, and how far each promise was shown.
func Text(w io.Writer, r *history.Result) error { return text(w, r, false) }

// Details is Text with what was tested, measured, assumed and not checked.
func Details(w io.Writer, r *history.Result) error { return text(w, r, true) }

func text(w io.Writer, r *history.Result, verbose bool) error {
	var b strings.Builder
	for _, f := range condense(slices.Concat(r.Findings, r.Waived)) {
		fmt.Fprintf(&b, "\n%s\n", f)
	}
	if verbose {
		writeFacts(&b, append(facts(r, English), measures(r)...))
	}
	fmt.Fprintf(&b, "\n%s  %s in %.1fs%s\n", strings.ToUpper(r.Verdict.String()), totals(r), r.Seconds, toolsCalled(r))
	if r.Strengths != nil {
		b.WriteString("\n")
	}
	for _, s := range strengths(r, English) {
		fmt.Fprintf(&b, "  %-33s %-13s %s\n", s.Promise, s.Level, printable.Line(s.Detail))
	}
	if slices.ContainsFunc(r.Strengths, func(s history.Strength) bool { return s.Planted > 0 }) {
		b.WriteString("  (Faults were planted in copies of this run's record, never in your system.)\n")
	}
	writeFacts(&b, toKnow(r))
	for _, survey := range surveys(r) {
		if survey.Writes != nil {
			b.WriteString("\n")
			writeWrites(&b, *survey.Writes)
			writeProposal(&b, *survey.Writes)
		}
	}
	if len(r.Checklist)+len(r.Waived) > 0 || exemptions(r, English) != nil || r.Verdict == history.Pass && r.SignOff != history.Accepted {
		b.WriteString("\n" + printable.Line(signOffLine(r, English)) + "\n")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func totals(r *history.Result) string {
	text := printable.Count(r.Totals.Scenarios, "scenario") + ", " + printable.Count(r.Totals.Calls, "call")
	if r.Audit != nil && r.Totals.Calls > 0 {
		text += fmt.Sprintf(", %s matched", printable.Count(r.Totals.Rows, "row"))
	}
	if len(r.Findings) > 0 {
		text += ", " + printable.Count(len(r.Findings), "finding")
	}
	return text
}

func toolsCalled(r *history.Result) string {
	called := slices.DeleteFunc(slices.Clone(r.Coverage), func(tool history.ToolCoverage) bool { return tool.Calls == 0 })
	if len(called) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d of %s called)", len(called), printable.Count(len(r.Coverage), "tool"))
}

func writeFacts(b *strings.Builder, list []fact) {
	previous := ""
	for i, fact := range list {
		label := fact.Label
		if i == 0 {
			b.WriteString("\n")
		} else if label == previous {
			label = ""
		}
		previous = fact.Label
		fmt.Fprintf(b, "%-12s %s\n", label, printable.Line(fact.Value))
	}
}

// toKnow is what no reader should have to ask for: what was left out, what was changed, and what may be left.
func toKnow(r *history.Result) (list []fact) {
	for _, line := range neverSucceeded(r, English) {
		list = append(list, fact{"Not covered", line})
	}
	for _, survey := range surveys(r) {
		for _, line := range survey.Plan {
			list = append(list, fact{"Plan", line})
		}
	}
	list = append(list, troubles(r, English)...)
	left := lasting(r, English)
	if list = append(list, edits(r, English)...); r.Edits != nil && r.Leftovers == nil && left == nil {
		left = []string{"nothing is left"}
	}
	for _, line := range left {
		list = append(list, fact{"Left", line})
	}
	for _, line := range leftovers(r, English) {
		list = append(list, fact{"May be left", line})
	}
	return list
}

// troubles says how much the network lost, and whether rows came later than usual.
func troubles(r *history.Result, l Language) (list []fact) {
	if r.Totals.Lost > 0 {
		list = append(list, fact{l.say("Network"), l.say("%d answers were lost; their cases were made again where that was safe", r.Totals.Lost)})
	}
	if a := r.Audit; a != nil && a.Patience > 0 && r.Lag != nil && r.Lag.Max > float64(a.Settle.Milliseconds()+200) {
		list = append(list, fact{l.say("Late rows"), l.say("the slowest took %s; to make that a failure, state audit.settle", millis(r.Lag.Max))})
	}
	return list
}

// condense spells out the first few findings of each rule. One fault in a
// backend breaks the same rule at every step.
func condense(findings []history.Finding) (texts []string) {
	const each = 3
	seen := map[history.Rule]int{}
	for _, f := range findings {
		if seen[f.Rule]++; seen[f.Rule] <= each || f.Waiver != "" || f.Scenario == "" {
			texts = append(texts, Finding(f))
		}
	}
	for _, rule := range slices.Sorted(maps.Keys(seen)) {
		if seen[rule] > each {
			texts = append(texts, fmt.Sprintf("%s at %s in all; the report has the rest.", rule, printable.Count(seen[rule], "step")))
		}
	}
	return texts
}

func measures(r *history.Result) (list []fact) {
	for _, assumption := range r.Assumptions {
		list = append(list, fact{"Assumes", assumption.Text})
	}
	for _, step := range loads(r) {
		l := step.Load
		list = append(list, fact{"Load", fmt.Sprintf("%d calls, %.0f a second; latency %s", l.Latency.Count, l.PerSecond, spread(l.Latency))})
	}
	if r.Lag != nil {
		list = append(list, fact{"Audit lag", spread(*r.Lag)})
	}
	for _, revocation := range r.Revocations {
		list = append(list, fact{"Revocation", revocation.Identity + ": " + revocationOutcome(revocation, English) + probed(revocation, English)})
	}
	var waits []string
	for _, what := range slices.Sorted(maps.Keys(r.Waits)) {
		if r.Waits[what] >= 0.05 {
			waits = append(waits, fmt.Sprintf("%.1f s for %s", r.Waits[what], what))
		}
	}
	if waits != nil {
		list = append(list, fact{"Waited", strings.Join(waits, ", ")})
	}
	if len(r.Coverage) > 0 {
		list = append(list, fact{"Coverage", coverageLine(r, English)})
	}
	for _, line := range notChecked(r, English) {
		list = append(list, fact{"Not checked", line})
	}
	return list
}
