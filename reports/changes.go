package reports

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// Reason writes a finding in one line.
func Reason(f history.Finding) string {
	text := string(f.Rule)
	if f.Scenario != "" {
		text += " in " + where(f)
	}
	if len(f.Summary) > 0 {
		text += ": " + f.Summary[0].String()
	} else if len(f.Witnesses) > 0 {
		text += ": " + strings.Join(f.Witnesses[0].Detail[:min(2, len(f.Witnesses[0].Detail))], " ")
	}
	return printable.Line(text)
}

// Changes writes what has changed from one run to another, for a terminal or a log.
func Changes(w io.Writer, before, after *history.Result, c history.Comparison) error {
	var b strings.Builder
	fmt.Fprintf(&b, "\nFrom the run %s (%s) to %s (%s):\n", before.Run.ID, before.Verdict, after.Run.ID, after.Verdict)
	for _, group := range []struct {
		label    string
		findings []history.Finding
	}{{"New", c.New}, {"Fixed", c.Fixed}, {"Still there", c.Still}, {"Not reached", c.NotReached}, {"Waived", c.Waived}} {
		for _, f := range group.findings {
			line := fmt.Sprintf("%s  %s  %s  %s", f.Rule, f.Place, where(f), f.Waiver)
			if group.label == "New" {
				line = printable.Cap(Reason(f), 400)
			}
			if line = strings.TrimSpace(line); f.About != nil {
				line += " (" + few(f.About, English) + ")"
			}
			fmt.Fprintf(&b, "%-12s %s\n", group.label, printable.Line(line))
		}
	}
	for _, group := range []struct {
		label string
		tools []string
	}{{"New tools", c.AddedTools}, {"Tools gone", c.RemovedTools}, {"Verified now", c.Verified}, {"Unverified", c.Unverified}} {
		if group.tools != nil {
			fmt.Fprintf(&b, "%-12s %s\n", group.label, printable.Line(few(group.tools, English)))
		}
	}
	fmt.Fprintf(&b, "%d new, %d fixed, %d still there, %d not reached. %s\n", len(c.New), len(c.Fixed), len(c.Still), len(c.NotReached), printable.Line(signOffLine(after, English)))
	_, err := io.WriteString(w, b.String())
	return err
}

// A cause is why a checklist item did not pass. Finding is its position among the result's, or -1.
type cause struct {
	Text    string
	Finding int
}

// causes gives one cause for each rule that kept the item from passing, or says what was not run.
func causes(r *history.Result, item history.ItemResult, l Language) (list []cause) {
	if item.Status == history.StatusPassed {
		return nil
	}
	var rules []history.Rule
	for i, f := range r.Findings {
		if (item.Summary || f.Scenario == "" || slices.Contains(item.Scenarios, f.Scenario)) && !slices.Contains(rules, f.Rule) && item.Status != history.StatusNotRun {
			text := l.say(f.Promise)
			if f.Rule == history.Incomplete || f.Rule == history.Expectation {
				text = printable.Cap(l.words(f.Witnesses[0].Messages)[0], 160)
			}
			rules, list = append(rules, f.Rule), append(list, cause{l.say("%s: %s", f.Rule, text), i})
		}
	}
	for _, scenario := range r.Scenarios {
		if why := (cause{l.say(scenario.Skipped), -1}); scenario.Skipped != "" && slices.Contains(item.Scenarios, scenario.Name) && !slices.Contains(list, why) {
			list = append(list, why)
		}
	}
	if list == nil && item.Unchecked == nil {
		why := l.say("no scenario that covers it ran to its end")
		if item.Summary {
			why = l.say("other items have not passed")
		}
		list = []cause{{why, -1}}
	}
	return list[:min(len(list), 3)]
}
