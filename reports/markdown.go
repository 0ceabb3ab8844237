package reports

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mcpverify/mcpverify/internal/printable"
	"github.com/mcpverify/mcpverify/verifier/history"
)

// plain keeps text from becoming markup, a link, a mention or a table's cell border.
var plain = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "@", "@<!-- -->", "://", ":<!-- -->//", "www.", "www<!-- -->.",
)

func escape(text string) string { return plain.Replace(printable.Line(text)) }

var marks = map[history.Status]string{
	history.StatusPassed: "✅", history.StatusFailed: "❌", history.StatusInconclusive: "⚠️", history.StatusNotRun: "⬜", attested: "✍️",
}

// Markdown writes the sign-off in short, for a pull request or a job summary.
func Markdown(w io.Writer, r *history.Result, l Language) error {
	var b strings.Builder
	fmt.Fprintf(&b, "# %s: %s\n\n", l.say("MCP audit sign-off"), escape(r.Run.Suite))
	fmt.Fprintf(&b, "**%s: %s.** %s\n\n%s\n\n", l.say("Verdict"), l.verdict(r.Verdict), escape(signOffLine(r, l)), totalsLine(r, l))
	if r.Run.Reference {
		fmt.Fprintf(&b, "> %s\n\n", l.say(referenceNotice))
	}
	if r.Strengths != nil {
		fmt.Fprintf(&b, "| %s | | |\n|---|---|---|\n", l.say("What this run shows"))
		for _, s := range strengths(r, l) {
			fmt.Fprintf(&b, "| %s | %s %s | %s |\n", s.Promise, marks[history.Status(s.Class)], s.Level, escape(s.Detail))
		}
		b.WriteString("\n")
	}
	for _, f := range append(identification(r, l), troubles(r, l)...) {
		fmt.Fprintf(&b, "- **%s:** %s\n", f.Label, escape(f.Value))
	}
	if len(r.Checklist) > 0 {
		fmt.Fprintf(&b, "\n## %s\n\n| %s | %s | %s |\n|---|---|---|\n", l.say("Checklist"), l.say("Item"), l.say("What must hold"), l.say("Status"))
	}
	for _, item := range r.Checklist {
		status := marks[itemStatus(item)] + " " + l.status(itemStatus(item))
		notes := []string{itemNote(r, item, l)}
		for _, c := range causes(r, item, l) {
			notes = append(notes, c.Text)
		}
		if note := strings.Trim(strings.Join(notes, "; "), "; "); note != "" {
			status = l.say("%s (%s)", status, escape(note))
		}
		fmt.Fprintf(&b, "| %s | %s | %s |\n", escape(item.ID), escape(l.title(item)), status)
	}
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&b, "\n## %s\n\n- %s\n", l.say(title), strings.Join(lines, "\n- "))
		}
	}
	section("Findings", findingLines(r, r.Findings, l))
	section("Waivers", findingLines(r, r.Waived, l))
	var unchecked, assumptions []string
	for _, line := range append(neverSucceeded(r, l), notChecked(r, l)...) {
		unchecked = append(unchecked, escape(line))
	}
	for _, assumption := range r.Assumptions {
		assumptions = append(assumptions, l.say(assumption.Text))
	}
	var left []string
	for _, line := range leftovers(r, l) {
		left = append(left, escape(line))
	}
	section("May be left behind", left)
	var edited []string
	for _, f := range changes(r, l) {
		edited = append(edited, l.say("%s: %s", f.Label, escape(f.Value)))
	}
	section("What the run changed", edited)
	section("Not checked", unchecked)
	if assumptions != nil {
		fmt.Fprintf(&b, "\n<details><summary>%s</summary>\n\n- %s\n\n</details>\n", l.say("Assumptions"), strings.Join(assumptions, "\n- "))
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func findingLines(r *history.Result, findings []history.Finding, l Language) (lines []string) {
	const most = 10
	for _, f := range findings[:min(len(findings), most)] {
		parts := slices.DeleteFunc([]string{f.Place, l.where(r, f), l.say(f.Promise), strings.Join(l.words(slices.Concat(f.Summary, f.Witnesses[0].Messages)), " "), f.Waiver}, func(s string) bool { return s == "" })
		lines = append(lines, fmt.Sprintf("**%s** · %s", f.Rule, escape(printable.Cap(strings.Join(parts, " · "), 1000))))
	}
	if len(findings) > most {
		lines = append(lines, l.say("%d more findings are in result.json.", len(findings)-most))
	}
	return lines
}
